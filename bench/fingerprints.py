"""A short summary of every item's score in an hour and a day, to compare contenders by.

It is the number of items and the sum of a hash of each item and its score. Scores are taken to a
thousandth, because contenders that use ZINCRBY gather rounding errors. An item that is no
number stands for the start of its SHA-1.
"""

import time

from kit import Bench

Fingerprint = list[list[int]]

# Both compute the same hash, which stays below 2^53 so that Lua's doubles hold it exactly.
LUA = """
local count, sum = redis.call('ZCARD', KEYS[1]), 0
for first = 0, count - 1, 10000 do
  local page = redis.call('ZRANGE', KEYS[1], first, first + 9999, 'WITHSCORES')
  for i = 1, #page, 2 do
    local item = tonumber(page[i]) or tonumber(string.sub(redis.sha1hex(page[i]), 1, 8), 16)
    local mixed = (item * 48271 + math.floor(page[i + 1] * 1000 + 0.5)) % 67108859
    sum = sum + mixed * mixed % 67108837
  end
end
return {count, sum}"""
SQL = """
SELECT count(*), coalesce(sum(mixed * mixed %% 67108837), 0)::bigint
FROM peer.score, LATERAL (SELECT (item * 48271 + points * 100 + 67108859) %% 67108859) m (mixed)
WHERE label = %s"""


def labels(bench: Bench) -> list[str]:
    return [time.strftime(form, time.gmtime(bench.hour)) for form in ("%Y%m%d%H", "%Y%m%d")]


def of_redis(bench: Bench, prefix: str) -> Fingerprint:
    return [bench.redis.eval(LUA, 1, f"{prefix}:{label}") for label in labels(bench)]


def of_table(bench: Bench) -> Fingerprint:
    return [list(bench.db.row(SQL, int(label))) for label in labels(bench)]
