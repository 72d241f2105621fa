/* Sleeps on the latch and a client's sockets. */
#ifndef RANKING_REDIS_WAIT_SET_H
#define RANKING_REDIS_WAIT_SET_H

#include "lib/ilist.h"
#include "storage/latch.h"

/*
 * A zeroed struct is ready for use. It keeps its event set for as long as the sockets stay the
 * same.
 */
typedef struct WaitSet
{
	WaitEventSet *events;
	pgsocket other;
	int socket_count;
	uint64 newest_serial;
} WaitSet;

/* Sleeps as redis_sleep does, but not past a deadline. Marks a connection that can be read. */
extern void wait_set_sleep(WaitSet *wait_set, dlist_head *connections, pgsocket other,
                           long timeout_ms);

#endif
