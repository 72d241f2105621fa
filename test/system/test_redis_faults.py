"""Whatever happens to Redis, readers stay right, status tells the truth, and the sets come back."""

from contextlib import closing
from random import Random

import psycopg
import pytest

from harness import assert_exact, wait_until
from harness.board import stamp_of
from harness.faults import FAULTS
from harness.outages import (
    assert_all_keys_expire,
    assert_degraded,
    assert_readers_follow,
    assert_readers_right,
    assert_recovers,
    count_more,
    eventually,
    today,
)
from harness.topologies import Proxy, client, use_redis

slow = pytest.mark.slow


@pytest.fixture
def board(board):
    count_more(board)
    board.sync()
    return board


@pytest.mark.parametrize(
    "fault, words",
    [
        ("redis_killed", ["Connection refused", "check that it is running"]),
        ("redis_full", ["maxmemory"]),
        pytest.param("redis_suspended", ["has not answered"], marks=slow),
    ],
)
def test_an_outage_is_reported_and_outlived(stack, board, fault, words):
    with FAULTS[fault](stack, board, Random(1)):
        assert_readers_follow(board)
        assert_degraded(board, *words)
        with pytest.raises(psycopg.Error) as error:
            board.sync("1 s")
        assert "Redis" in str(error.value)
    assert_recovers(board)


@slow
@pytest.mark.parametrize("damage", [{}, {"stray": 5}], ids=["a wrong score", "and a stray member"])
def test_a_rebuild_fits_where_one_copy_does(make_server, make_board, settings, damage):
    server = make_server("redis")
    board = use_redis(settings, make_board, f"redis://{server.address}", client(server))
    empty = board.redis.info()["used_memory"]
    count_more(board, events=30_000, items=1_000_000)
    board.sync()
    used = board.redis.info()["used_memory"]
    board.redis.config_set("maxmemory", used + (used - empty) // 4)
    board.redis.zadd(board.key(), {"item1": -1} | damage)
    board.call("rebuild")
    board.sync("30 s")
    assert_recovers(board)


DAMAGE = {
    "flushed": lambda redis, key: redis.flushall(),
    "set evicted": lambda redis, key: redis.delete(key),
    "stamp evicted": lambda redis, key: redis.delete(stamp_of(key)),
    "member removed": lambda redis, key: redis.zpopmax(key),
    "set of the wrong type": lambda redis, key: redis.set(key, "text", keepttl=True),
    "stamp of the wrong type": lambda redis, key: redis.set(stamp_of(key), "text", keepttl=True),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_never_served_and_is_mended(board, redis, damage):
    DAMAGE[damage](redis, board.key())
    assert_readers_right(board)
    assert_recovers(board)
    assert redis.type(stamp_of(board.key())) == "hash"


def test_sync_does_not_return_before_a_lost_set_is_back(board, redis):
    redis.delete(board.key())
    assert_exact(board)


def test_an_evicted_segment_comes_back(board, redis):
    board.set_item("item1", segments=["shoes"])
    board.sync()
    key = board.key(segment="shoes")
    assert redis.delete(key)
    wait_until(lambda: redis.exists(key), "the segment's set")
    assert_exact(board)


def test_a_segment_that_lost_its_last_item_is_not_brought_back_by_a_snapshot(stack, board):
    board.set_item("item1", segments=["shoes"])
    board.sync()
    assert board.in_redis(segment="shoes")
    with FAULTS["redis_rolled_back"](stack, board, Random(1)):
        board.set_item("item1", segments=["shoes"], hidden=True)
        board.sync()
    board.sync()
    assert board.in_redis(segment="shoes") == []


def test_a_restart_from_an_old_snapshot_is_noticed(stack, board):
    with FAULTS["redis_rolled_back"](stack, board, Random(1)):
        count_more(board)
        board.sync()
    assert_readers_right(board)
    assert_recovers(board)


def test_closed_connections_and_flushed_scripts_are_no_trouble(stack, board, redis):
    logged = stack.postgres.watch_log()
    for disturb in (redis.script_flush, lambda: redis.client_kill_filter(_type="normal")):
        disturb()
        count_more(board)
        assert_exact(board)
    assert "NOSCRIPT" not in logged()


@slow
def test_a_write_that_lands_after_its_timeout_changes_nothing(stack, settings, make_board):
    with closing(Proxy(stack.redis)) as proxy:
        settings.set("ranking.redis_url", proxy.url)
        board = make_board()
        count_more(board)
        board.sync()

        proxy.hold(b"latecomer")
        board.send([{"type": "view", "item": "latecomer"}])
        wait_until(lambda: proxy.abandoned, "the worker to give up")
        board.send([{"type": "order", "item": "latecomer"}])
        assert_exact(board)

        assert proxy.deliver(), "Redis never saw the late write"
        today(board).check_redis()
        assert_recovers(board)


@pytest.mark.parametrize(
    "right, wrong", [(b":1\r\n", b"*0\r\n"), (b"+OK\r\n", b"$-1\r\n")], ids=["scripts", "SET"]
)
def test_a_reply_of_the_wrong_type_is_not_taken_for_success(
    stack, settings, make_board, right, wrong
):
    with closing(Proxy(stack.redis)) as proxy:
        board = use_redis(settings, make_board, proxy.url, client(stack.redis))
        proxy.rewrite_replies = lambda data: data.replace(right, wrong)
        assert_degraded(board, "unexpected type")
        proxy.rewrite_replies = lambda data: data
        assert_recovers(board)


def test_rebuild_mends_what_no_stamp_can_show(board, redis):
    redis.zadd(board.key(), {board.top()[0].item: -1})
    board.call("rebuild")
    assert_exact(board)
    assert_all_keys_expire(board)


def test_an_older_consumer_keeps_its_keys_until_take_over(make_board, redis):
    board = make_board()
    board.call("pause")
    prefix = f"old_{board.name}"
    theirs = board.key().replace(board.key_prefix, prefix)
    redis.zadd(theirs, {"theirs": 5})
    board.alter(key_prefix=prefix)
    board.call("resume")

    assert_degraded(board, "take_over")
    assert_readers_follow(board)
    board.call("rebuild")
    assert_readers_follow(board)
    assert_degraded(board, "take_over")
    assert redis.zrange(theirs, 0, -1, withscores=True) == [("theirs", 5)]
    assert redis.ttl(theirs) == -1

    board.call("rebuild", take_over=True)
    assert_recovers(board)


def test_a_writer_that_fills_a_set_left_empty_is_not_overwritten(make_board, redis):
    board = make_board()
    board.sync()
    redis.zadd(board.key(), {"theirs": 5})
    assert_degraded(board, board.key(), "take_over")
    assert_readers_follow(board)
    assert board.in_redis() == [("theirs", 5)]


def test_dropping_a_board_deletes_only_its_own_keys(board, redis):
    neighbour = f"{board.key_prefix}:banner"
    redis.set(neighbour, "sale")
    board.call("drop_board")

    def check():
        assert redis.keys(f"*{board.key_prefix}*") == [neighbour]

    eventually(check, "the keys to go")


@slow
def test_the_worker_puts_back_no_set_while_its_board_is_being_dropped(board, db, redis):
    blocked = "SELECT cardinality(pg_blocking_pids(%s))"
    pid = board.worker_pid()
    # Compaction would keep the worker waiting for the board before it had looked at Redis.
    board.wait_for_compaction()
    with db.connect() as session, session.transaction():
        board_id = db.value("SELECT ranking._board_id(%s)", board.name)
        session.execute("SELECT ranking.drop_board(%s)", [board.name])
        session.execute("SELECT ranking._commit_edit(%s)", [board_id])  # as a slow commit would
        wait_until(lambda: db.value(blocked, pid), "the worker to wait for the drop")
    assert not redis.exists(board.key())


def test_no_key_is_ever_seen_without_an_expiry(board, redis):
    """A script sees Redis between any two of the worker's commands, here during rebuilds."""
    lasting = redis.register_script(
        """for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
               if redis.call('TTL', key) == -1 then return key end
           end"""
    )
    count_more(board, events=10_000, items=10_000)
    board.sync()

    def generation():
        assert lasting(args=[f"*{board.key_prefix}*"]) is None
        return redis.hget(stamp_of(board.key()), "generation")

    for _ in range(3):
        old = generation()
        board.call("rebuild")
        while generation() == old:
            pass
    assert_exact(board)


def test_a_cancelled_reader_does_not_take_the_late_reply_for_the_next_one(stack, board, db):
    assert_readers_right(board)
    with stack.redis.suspended(), db.connection.transaction(force_rollback=True):
        db.execute("SET LOCAL statement_timeout = 100")
        with pytest.raises(psycopg.errors.QueryCanceled):
            board.call("rank_of", "never asked for before")
    assert_readers_right(board)
