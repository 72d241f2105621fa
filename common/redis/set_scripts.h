/*
 * The Lua scripts that change Redis.
 *
 * A write that timed out may still land later, and a set may be evicted or rolled back at any time.
 * So each change names the stamp that it expects and leaves a new one; if the stamp or the set's
 * size is not as expected, nothing is done.
 */
#ifndef RANKING_SCRIPTS_H
#define RANKING_SCRIPTS_H

#include "common/redis/client.h"

typedef enum Verdict
{
	VERDICT_FOREIGN = -1, /* the key is someone else's */
	VERDICT_LOST = 0,     /* the set is not as it was left */
	VERDICT_DONE = 1
} Verdict;

/* Which keys may be replaced, besides those with our stamp and those that don't exist. */
typedef enum Right
{
	RIGHT_STAMPED,
	RIGHT_RECORDED, /* PostgreSQL says that it is ours, so it may lack a stamp */
	RIGHT_TAKE_OVER
} Right;

/*
 * KEYS: set, stamp, staging set, staging stamp
 * ARGV: owner, right, generation, sequence, for script_stage the window and expiry, and the name
 */
extern RedisScript script_stage;   /* makes an empty staging set */
extern RedisScript script_install; /* renames it into place */

/*
 * Their counterparts for when Redis has no room for a second copy, which overwrite the set where it
 * is. Both take what script_stage does, but script_confirm has the expected size for the expiry.
 */
extern RedisScript script_adopt;
extern RedisScript script_confirm;

/*
 * KEYS: set, stamp
 * ARGV: generation, sequence, next sequence, expiry, ZADD or ZREM, and its arguments as one run of
 * MessagePack strings, which costs Redis a tenth less than to pass them one by one
 */
extern RedisScript script_write;

/* KEYS: lease. ARGV: holder, beat, milliseconds, 1 to take over. Returns 1, or another's lease. */
extern RedisScript script_lease;

/* Writes a command that deletes a set and its stamp, unless they are someone else's. */
extern void command_to_delete(RedisCommand *command, const char *set, const char *owner,
                              Right right);

/* How the lease names this board of this running server. */
extern char *lease_holder(const char *owner);

#endif
