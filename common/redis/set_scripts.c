/* With "#!lua", a script is refused whole when memory is full, rather than failing halfway. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/redis/keys.h"
#include "common/redis/set_scripts.h"

/* pcall, because a key of the wrong type must read as a mismatch. */
#define DEFINE_IS_WHOLE                                                                            \
	"local function is_whole(set, stamp, generation, sequence)\n"                                  \
	"  local found = redis.pcall('HMGET', stamp,\n"                                                \
	"    '" STAMP_GENERATION "', '" STAMP_SEQUENCE "', '" STAMP_SIZE "')\n"                        \
	"  return found[1] == generation and found[2] == sequence\n"                                   \
	"    and tonumber(found[3]) == redis.pcall('ZCARD', set)\n"                                    \
	"end\n"

/*
 * Our writes keep the size true, so members in a set that we left empty are someone else's. A name
 * can pass to another board of the database before the first has deleted its sets, so a set that
 * was written under the same name is not foreign. The last argument is that name.
 */
#define RETURN_IF_FOREIGN                                                                          \
	"if ARGV[2] ~= '2' then\n"                                                                     \
	"  local stamp = redis.pcall('HMGET', KEYS[2],\n"                                              \
	"    '" STAMP_OWNER "', '" STAMP_SIZE "', '" STAMP_NAME "')\n"                                 \
	"  local size = redis.pcall('ZCARD', KEYS[1])\n"                                               \
	"  if not stamp[1] then\n"                                                                     \
	"    if ARGV[2] == '0' and size ~= 0 then return -1 end\n"                                     \
	"  elseif (stamp[1] ~= ARGV[1] and stamp[3] ~= ARGV[#ARGV])\n"                                 \
	"    or (stamp[2] == '0' and (tonumber(size) or 0) > 0) then\n"                                \
	"    return -1\n"                                                                              \
	"  end\n"                                                                                      \
	"end\n"

/* clang-format off */
RedisScript script_stage = {
	"#!lua\n"
	RETURN_IF_FOREIGN
	"redis.call('UNLINK', KEYS[3], KEYS[4])\n"
	"redis.call('HSET', KEYS[4], '" STAMP_OWNER "', ARGV[1], '" STAMP_GENERATION "', ARGV[3],\n"
	"  '" STAMP_SEQUENCE "', ARGV[4], '" STAMP_WINDOW "', ARGV[5], '" STAMP_SIZE "', 0,\n"
	"  '" STAMP_NAME "', ARGV[7])\n"
	"redis.call('PEXPIREAT', KEYS[4], ARGV[6])\n"
	"return 1"};

/* RENAME would free the old set in the foreground. */
RedisScript script_install = {
	"#!lua\n"
	DEFINE_IS_WHOLE
	RETURN_IF_FOREIGN
	"if not is_whole(KEYS[3], KEYS[4], ARGV[3], ARGV[4]) then return 0 end\n"
	"redis.call('UNLINK', KEYS[1], KEYS[2])\n"
	"if redis.call('EXISTS', KEYS[3]) == 1 then redis.call('RENAME', KEYS[3], KEYS[1]) end\n"
	"redis.call('RENAME', KEYS[4], KEYS[2])\n"
	"return 1"};

/* The stamp names no window until the set is confirmed, so SQL readers keep away. */
RedisScript script_adopt = {
	"#!lua\n"
	RETURN_IF_FOREIGN
	"local size = redis.pcall('ZCARD', KEYS[1])\n"
	"if type(size) ~= 'number' or size == 0 then return 0 end\n"
	"redis.call('UNLINK', KEYS[2])\n"
	"redis.call('HSET', KEYS[2], '" STAMP_OWNER "', ARGV[1], '" STAMP_GENERATION "', ARGV[3],\n"
	"  '" STAMP_SEQUENCE "', ARGV[4], '" STAMP_SIZE "', size, '" STAMP_NAME "', ARGV[7])\n"
	"redis.call('PEXPIREAT', KEYS[2], ARGV[6])\n"
	"return 1"};

/* Every member has been written, so any more than those are strays. */
RedisScript script_confirm = {
	"#!lua\n"
	DEFINE_IS_WHOLE
	"if not is_whole(KEYS[1], KEYS[2], ARGV[3], ARGV[4]) then return 0 end\n"
	"if redis.call('ZCARD', KEYS[1]) ~= tonumber(ARGV[6]) then\n"
	"  redis.call('UNLINK', KEYS[1], KEYS[2])\n"
	"  return 0\n"
	"end\n"
	"redis.call('HSET', KEYS[2], '" STAMP_WINDOW "', ARGV[5])\n"
	"return 1"};

RedisScript script_write = {
	"#!lua\n"
	DEFINE_IS_WHOLE
	"if not is_whole(KEYS[1], KEYS[2], ARGV[1], ARGV[2]) then return 0 end\n"
	"if ARGV[6] ~= '' then\n"
	"  redis.call(ARGV[5], KEYS[1], cmsgpack.unpack(ARGV[6]))\n"
	"  redis.call('HSET', KEYS[2], '" STAMP_SEQUENCE "', ARGV[3],\n"
	"    '" STAMP_SIZE "', redis.call('ZCARD', KEYS[1]))\n"
	"end\n"
	"if redis.call('PEXPIRETIME', KEYS[1]) ~= tonumber(ARGV[4]) then\n"
	"  redis.call('PEXPIREAT', KEYS[1], ARGV[4])\n"
	"  redis.call('PEXPIREAT', KEYS[2], ARGV[4])\n"
	"end\n"
	"return 1"};

RedisScript script_lease = {
	"#!lua\n"
	"local lease = redis.pcall('GET', KEYS[1])\n"
	"if type(lease) == 'string' and ARGV[4] ~= '1' and lease:sub(1, #ARGV[1]) ~= ARGV[1] then\n"
	"  return lease\n"
	"end\n"
	"redis.call('SET', KEYS[1], ARGV[1] .. ARGV[2], 'PX', ARGV[3])\n"
	"return 1"};

static RedisScript script_delete = {
	"#!lua flags=allow-oom\n"
	RETURN_IF_FOREIGN
	"redis.call('UNLINK', KEYS[1], KEYS[2])\n"
	"return 1"};
/* clang-format on */

void
command_to_delete(RedisCommand *command, const char *set, const char *owner, Right right)
{
	redis_begin_script(command, &script_delete, 2);
	redis_add_key(command, text_of(set));
	redis_add_key(command, text_of(stamp_key(set)));
	redis_add(command, text_of(owner));
	redis_add_int(command, right);

	/* No name is given, so a set that has passed to another board stays. */
	redis_add(command, text_of(""));
}

/* A physical copy has the same owner as its original, but was started at another time. */
char *
lease_holder(const char *owner)
{
	return psprintf("%s " INT64_FORMAT " ", owner, PgStartTime);
}
