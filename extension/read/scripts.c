/* The readers' scripts. Scores stay strings in them, as Lua would print too few digits. */
#include "postgres.h"

#include "common/redis/keys.h"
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

/*
 * In Redis a score is a hash lookup, but a rank or a place is a walk down the skip list. So the
 * rank of each score is counted once, and items outside the best ones asked for are left out.
 * Scores are fetched in batches because Lua's unpack can't take all the items at once.
 */
RedisScript items_script = {.source =
	CHECK_STAMP
	"local places, best, scores, least = ARGV[3] == '1', tonumber(ARGV[4]), {}, -math.huge\n"
	"for first = 5, #ARGV, 1000 do\n"
	"  local some = call('ZMSCORE', set, unpack(ARGV, first, math.min(first + 999, #ARGV)))\n"
	"  for i = 1, #some do scores[first + i - 5] = some[i] end\n"
	"end\n"
	"local numbers = {}\n"
	"if best > 0 and best < #scores then\n"
	"  local counts, distinct = {}, {}\n"
	"  for i = 1, #scores do\n"
	"    local score = scores[i]\n"
	"    if score then counts[score] = (counts[score] or 0) + 1 end\n"
	"  end\n"
	"  for score in pairs(counts) do\n"
	"    distinct[#distinct + 1], numbers[score] = score, tonumber(score)\n"
	"  end\n"
	"  table.sort(distinct, function(a, b) return numbers[a] > numbers[b] end)\n"
	"  for _, score in ipairs(distinct) do\n"
	"    least, best = numbers[score], best - counts[score]\n"
	"    if best <= 0 then break end\n"
	"  end\n"
	"end\n"
	"local rows, ranks, n = {}, {}, 0\n"
	"for i = 1, #scores do\n"
	"  local score = scores[i]\n"
	"  if score and (numbers[score] or least) >= least then\n"
	"    ranks[score] = ranks[score] or call('ZCOUNT', set, '(' .. score, '+inf') + 1\n"
	"    rows[n + 1], rows[n + 2], rows[n + 3] = i - 1, score, ranks[score]\n"
	"    rows[n + 4], n = places and call('ZREVRANK', set, ARGV[i + 4]) + 1 or 0, n + 4\n"
	"  end\n"
	"end\n"
	"return {stamp[4], size, rows}\n"};
/* clang-format on */
