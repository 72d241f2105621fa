/* One sorted set in Redis, as the worker believes it to be, and the commands that change it. */
#ifndef RANKING_SET_H
#define RANKING_SET_H

#include "common/redis/client.h"
#include "worker/publish/outlet.h"

/* Small enough that no command holds up Redis's other clients for long. */
#define COMMAND_MEMBERS 500

typedef enum SetState
{
	SET_ABSENT,  /* nothing in Redis can be relied on */
	SET_EMPTIED, /* this round will stage it */
	SET_STAGED,
	SET_ADOPTED, /* being overwritten in place, for want of room to stage it */
	SET_INSTALLED
} SetState;

typedef struct Set
{
	Outlet *outlet;
	char *key;
	char *stamp;
	SetState state;
	int64 sequence;   /* in its stamp, once all that was sent has landed */
	bool touched;     /* in this round */
	bool was_adopted; /* if that fails, it is staged after all */
	int64 written;    /* members, since it was adopted */
} Set;

/* Each sends one command, for which the caller lends a buffer. */

/* Begins a refill, in a staging set or else in place. */
extern void set_send_stage(Set *set, RedisCommand *command, bool has_members);

/* Takes at most COMMAND_MEMBERS. With none, it only checks the set and sets its expiry. */
extern void set_send_writes(Set *set, RedisCommand *command, const Write *writes, int count);

/* These end the refill of a staged and of an adopted set. */
extern void set_send_install(Set *set, RedisCommand *command);
extern void set_send_confirm(Set *set, RedisCommand *command);

#endif
