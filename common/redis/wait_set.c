/* Waits in one system call, where WaitLatchOrSocket would also make and free a kernel object. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/redis/connection.h"
#include "common/redis/wait_set.h"

/* With either owner, the set outlives transactions. */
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
rebuild(WaitSet *wait_set, dlist_head *connections)
{
	dlist_iter each;

	if (wait_set->events)
		FreeWaitEventSet(wait_set->events);
	wait_set->events = NULL;
	wait_set->events = CreateWaitEventSet(SET_OWNER, wait_set->socket_count + MAX_OTHER_EVENTS);
	dlist_foreach (each, connections)
	{
		Connection *connection = dlist_container(Connection, link, each.cur);

		if (has_socket(connection))
			AddWaitEventToSet(wait_set->events, WL_SOCKET_READABLE, connection->stream.socket, NULL,
			                  connection);
	}
	AddWaitEventToSet(wait_set->events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(wait_set->events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	if (wait_set->other != PGINVALID_SOCKET)
		AddWaitEventToSet(wait_set->events, WL_SOCKET_READABLE, wait_set->other, NULL, NULL);
}

/* Serial numbers only rise, so the sockets are unchanged if their count and newest serial are. */
static void
follow_sockets(WaitSet *wait_set, dlist_head *connections, pgsocket other)
{
	WaitSet now = {.events = wait_set->events, .other = other};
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
	if (wait_set->events == NULL || now.other != wait_set->other ||
	    now.socket_count != wait_set->socket_count || now.newest_serial != wait_set->newest_serial)
	{
		*wait_set = now;
		rebuild(wait_set, connections);
	}
}

/* Sets what each socket waits for, and returns the timeout cut short to the nearest deadline. */
static long
arm(WaitSet *wait_set, dlist_head *connections, long timeout_ms)
{
	int position = 0;
	dlist_iter each;

	dlist_foreach (each, connections)
	{
		const Connection *connection = dlist_container(Connection, link, each.cur);

		if (has_socket(connection))
			ModifyWaitEvent(wait_set->events, position++,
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
wait_set_sleep(WaitSet *wait_set, dlist_head *connections, pgsocket other, long timeout_ms)
{
	WaitEvent event;

	follow_sockets(wait_set, connections, other);
	timeout_ms = arm(wait_set, connections, timeout_ms);
	if (WaitEventSetWait(wait_set->events, timeout_ms, &event, 1, PG_WAIT_EXTENSION) > 0 &&
	    event.user_data)
		((Connection *) event.user_data)->readable = true;
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
