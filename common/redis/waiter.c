/* Waits in one system call, where WaitLatchOrSocket would also make and free a kernel object. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/redis/connection.h"
#include "common/redis/waiter.h"

/* Either way, the set outlives transactions. */
#if PG_VERSION_NUM >= 170000
#define SET_OWNER NULL
#else
#define SET_OWNER TopMemoryContext
#endif

#define MAX_OTHER_EVENTS 3

static bool
has_socket(const Connection *connection)
{
	return connection->stream.state != STREAM_CLOSED;
}

/* Connections come first, so that their positions in the set are their places in the list. */
static void
rebuild(Waiter *waiter, dlist_head *connections)
{
	dlist_iter each;

	if (waiter->set)
		FreeWaitEventSet(waiter->set);
	waiter->set = NULL;
	waiter->set = CreateWaitEventSet(SET_OWNER, waiter->socket_count + MAX_OTHER_EVENTS);
	dlist_foreach (each, connections)
	{
		Connection *connection = dlist_container(Connection, link, each.cur);

		if (has_socket(connection))
			AddWaitEventToSet(waiter->set, WL_SOCKET_READABLE, connection->stream.socket, NULL,
			                  connection);
	}
	AddWaitEventToSet(waiter->set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(waiter->set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	if (waiter->other != PGINVALID_SOCKET)
		AddWaitEventToSet(waiter->set, WL_SOCKET_READABLE, waiter->other, NULL, NULL);
}

/* Serials only rise, so the sockets are the same if their number and the newest are. */
static void
follow_sockets(Waiter *waiter, dlist_head *connections, pgsocket other)
{
	Waiter now = {.set = waiter->set, .other = other};
	dlist_iter each;

	dlist_foreach (each, connections)
	{
		const Connection *connection = dlist_container(Connection, link, each.cur);

		if (has_socket(connection))
		{
			now.socket_count++;
			now.newest_serial = Max(now.newest_serial, connection->stream.serial);
		}
	}
	if (waiter->set == NULL || now.other != waiter->other ||
	    now.socket_count != waiter->socket_count || now.newest_serial != waiter->newest_serial)
	{
		*waiter = now;
		rebuild(waiter, connections);
	}
}

/* Says what each socket waits for, which is free if unchanged. Returns how long to sleep. */
static long
arm(Waiter *waiter, dlist_head *connections, long timeout_ms)
{
	int position = 0;
	dlist_iter each;

	dlist_foreach (each, connections)
	{
		const Connection *connection = dlist_container(Connection, link, each.cur);

		if (has_socket(connection))
			ModifyWaitEvent(waiter->set, position++,
			                WL_SOCKET_READABLE |
			                    (connection->stream.wants_write ? WL_SOCKET_WRITEABLE : 0),
			                NULL);
		if (connection_is_busy(connection))
		{
			long left =
				TimestampDifferenceMilliseconds(GetCurrentTimestamp(), connection->deadline);

			timeout_ms = timeout_ms < 0 ? left : Min(timeout_ms, left);
		}
	}
	return timeout_ms;
}

void
waiter_sleep(Waiter *waiter, dlist_head *connections, pgsocket other, long timeout_ms)
{
	WaitEvent event;

	follow_sockets(waiter, connections, other);
	timeout_ms = arm(waiter, connections, timeout_ms);
	if (WaitEventSetWait(waiter->set, timeout_ms, &event, 1, PG_WAIT_EXTENSION) > 0 &&
	    event.user_data)
		((Connection *) event.user_data)->readable = true;
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
