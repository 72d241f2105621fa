/* One sorted set in Redis, as the worker believes it to be, and the commands that change it. */
#ifndef RANKING_SET_H
#define RANKING_SET_H

#include "worker/publish/owned_keys.h"
#include "worker/publish/write_list.h"

/* This is small enough that no command holds up Redis's other clients for long. */
#define COMMAND_MEMBERS 500

/* What the sets of one window share. */
typedef struct SetGroup
{
	Link *link;
	OwnedKeys *owned;
	const Catalog *catalog;
	Window window;
	const char *name; /* of the list, and its database */
	bool is_retired;  /* the window is no longer published, but replies may still come */

	/* These are set for each update. */
	MemoryContext update_context;
	int64 expiry_ms;
	bool stays_staged; /* it is a rolling window, whose keys are still its predecessor's */

	int unanswered; /* commands */
	int in_flight;  /* their weight, in members */
	bool is_whole;  /* no set has been lost since the last update began */
	bool has_lost;  /* a set was lost, and no update has put it back yet */
} SetGroup;

/* docs/architecture.md shows how a set moves between these. */
typedef enum SetState
{
	SET_ABSENT,  /* nothing in Redis can be relied on */
	SET_PENDING, /* this update will build it afresh */
	SET_STAGED,  /* it is being built under another name */
	SET_ADOPTED, /* it is being overwritten in place, for want of room to stage it */
	SET_INSTALLED
} SetState;

typedef struct Set
{
	SetGroup *group;
	uint64 serial; /* of its segment in the catalog */
	char *key;
	char *stamp;
	SetState state;
	int64 sequence;   /* in its stamp, once all that was sent has landed */
	bool touched;     /* this update has sent a command for it */
	bool was_adopted; /* if that fails, it is staged after all */
	int64 written;    /* members, since it was adopted */
} Set;

extern Set *set_create(SetGroup *group, MemoryContext context, const char *key, uint64 serial);

/* Deletes the set from Redis and frees it. No command for it may be unanswered. */
extern void set_delete(Set *set);

/* Deletes what was staged for the set with this key. */
extern void set_unlink_staging(Link *link, const char *key, Window window);

/* Each of the following sends one command, for which the caller lends a buffer. */

/* Begins to build a pending set, under another name or else in place. */
extern void set_send_stage(Set *set, RedisCommand *command, bool has_members);

/* Takes at most COMMAND_MEMBERS. With none, it only checks the set and renews its expiry. */
extern void set_send_writes(Set *set, RedisCommand *command, const Write *writes, int count);

/* These finish building a staged set and an adopted one. */
extern void set_send_install(Set *set, RedisCommand *command);
extern void set_send_confirm(Set *set, RedisCommand *command);

#endif
