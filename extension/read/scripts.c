/* The readers' scripts. Scores stay strings in them, as Lua would print too few digits. */
#include "postgres.h"

#include "extension/keys.h"
#include "extension/read/scripts.h"

/* clang-format off */
#define CHECK_STAMP \
	"#!lua flags=no-writes\n" \
	"local set, call = KEYS[1], redis.call\n" \
	"local stamp = call('HMGET', KEYS[2], '" STAMP_OWNER "', '" STAMP_WINDOW "',\n" \
	"                   '" STAMP_SIZE "', '" STAMP_GENERATION "')\n" \
	"if not stamp[1] then return 0 end\n" \
	"local size = call('ZCARD', set)\n" \
	"if stamp[1] ~= ARGV[1] or stamp[2] ~= ARGV[2] or tonumber(stamp[3]) ~= size then\n" \
	"  return 1\n" \
	"end\n"

#define RETURN_FIRST_TO_LAST \
	"last = math.min(last, size - 1)\n" \
	"if first > last then return {stamp[4], size, 0, 0, {}} end\n" \
	"if last - first >= " CppAsString2(SCRIPT_MAX_ROWS) " then return 1 end\n" \
	"local rows = call('ZREVRANGE', set, first, last, 'WITHSCORES')\n" \
	"local above = first > 0 and call('ZCOUNT', set, '(' .. rows[2], '+inf') or 0\n" \
	"return {stamp[4], size, first, above + 1, rows}\n"

RedisScript page_script = {.source =
	CHECK_STAMP
	"local first = tonumber(ARGV[3])\n"
	"local last = first + ARGV[4] - 1\n"
	RETURN_FIRST_TO_LAST};

RedisScript around_script = {.source =
	CHECK_STAMP
	"local first, last = 0, -1\n"
	"local at = call('ZREVRANK', set, ARGV[3])\n"
	"if at then first, last = math.max(0, at - ARGV[4]), at + ARGV[4] end\n"
	RETURN_FIRST_TO_LAST};

/* Ties are common, so each score's rank is counted once. */
RedisScript items_script = {.source =
	CHECK_STAMP
	"local reply, ranks, places = {stamp[4], size}, {}, ARGV[3] == '1'\n"
	"for i = 4, #ARGV do\n"
	"  local score, rank, place = call('ZSCORE', set, ARGV[i]), 0, 0\n"
	"  if score then\n"
	"    rank = ranks[score] or call('ZCOUNT', set, '(' .. score, '+inf') + 1\n"
	"    ranks[score] = rank\n"
	"    if places then place = call('ZREVRANK', set, ARGV[i]) + 1 end\n"
	"  end\n"
	"  reply[3 * i - 9], reply[3 * i - 8], reply[3 * i - 7] = score, rank, place\n"
	"end\n"
	"return reply\n"};
/* clang-format on */
