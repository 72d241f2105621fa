"""A change to how a board scores takes effect in its running worker."""

import time
from datetime import timedelta

import pytest

from harness import assert_exact
from harness.board import stamp_of
from harness.memory import assert_own_memory_falls_below, own_memory
from harness.outages import assert_readers_right, count_more
from harness.topologies import assert_reads_from, client

HOUR = timedelta(hours=1)


@pytest.fixture
def board(make_board, clock):
    """The segment "viewed" has views of this hour alone, and "liked" has a like that carries."""
    clock.set((clock.now() + timedelta(days=1)).replace(hour=12, minute=5))
    board = make_board()
    board.set_item("mug", segments=["viewed"])
    board.set_item("cup", segments=["liked"])
    board.send([{"type": "view", "item": "mug", "event_id": "first"}])
    board.send([{"type": "like", "item": "cup"}, {"type": "order", "item": "plate"}])
    board.send(
        [{"type": "like", "item": "cup"}, {"type": "order", "item": "jug"}],
        timestamp=clock.now() - HOUR,
    )
    board.sync()
    return board


def stamps(board):
    """Each set's stamp, which changes whenever the set is written."""
    keys = board.redis.keys(f"{board.key_prefix}:*")
    return {key: board.redis.hgetall(stamp_of(key)) for key in keys}


def rewritten_by(board, change):
    before = stamps(board)
    change()
    board.sync()
    after = stamps(board)
    return {key for key in before | after if before.get(key) != after.get(key)}


CHANGES = {
    "a weight": lambda board: board.set_signal("like", 5),
    "a weight of 0": lambda board: board.set_signal("order", 0),
    "carry": lambda board: board.alter(carry=0.5),
    "no carry": lambda board: board.alter(carry=0),
    "carry_top": lambda board: board.alter(carry_top=1),
    "more periods": lambda board: board.alter(periods="{hour,day,week,24h}"),
    "history": lambda board: board.alter(history_top=3, history_percent=50),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_worker_follows_a_change(stack, board, change):
    pid = board.worker_pid()
    CHANGES[change](board)
    assert_readers_right(board)
    assert_exact(board)
    board.send([{"type": "like", "item": "jug"}], timestamp=board.db.now() - HOUR)
    assert_exact(board)
    assert_reads_from(board, stack.redis)
    assert board.worker_pid() == pid


def test_changes_in_quick_succession_beside_events(board):
    pid = board.worker_pid()
    board.alter(carry_top=2)
    for number in range(1, 16):
        board.send({"type": "like", "item": f"item{i}"} for i in range(number * 10))
        board.set_signal("like", number)
        board.set_item("item1", segments=[f"s{number % 3}"])
        board.alter(carry=number % 4 / 10)
    assert_exact(board)
    assert board.worker_pid() == pid


def test_a_new_weight_rewrites_only_the_sets_that_it_changes(board):
    assert rewritten_by(board, lambda: board.set_signal("view", 3)) == {
        board.key(period, segment=segment)
        for period in ("hour", "day")
        for segment in (None, "viewed")
    }


def test_a_new_carry_rewrites_only_the_sets_that_it_changes(board):
    assert rewritten_by(board, lambda: board.alter(carry=0.5)) == {
        board.key("hour"),
        board.key("hour", segment="liked"),
    }


def test_other_periods_and_history_leave_the_sets_alone(board):
    def week_keys():
        return {board.key("week", segment=segment) for segment in (None, "viewed", "liked")}

    assert rewritten_by(board, lambda: board.alter(history_top=3)) == set()
    assert rewritten_by(board, lambda: board.alter(periods="{hour,day,week}")) == week_keys()
    assert rewritten_by(board, lambda: board.alter(periods="{hour,day}")) == week_keys()
    assert not board.redis.exists(*week_keys())


def test_an_application_never_sees_old_and_new_scores_together(board, redis):
    """A script sees Redis between any two of the worker's commands."""
    board.produce({"type": "view", "item": f"item{number}"} for number in range(20_000))
    board.sync()
    count_at = redis.register_script("return redis.call('ZCOUNT', KEYS[1], ARGV[1], ARGV[1])")
    board.set_signal("view", 3)
    deadline = time.monotonic() + 60
    while (rescored := count_at([board.key()], [3])) == 0:
        assert time.monotonic() < deadline
    assert rescored == 20_001


def test_readers_leave_a_replica_that_has_the_old_scores(board, make_server, settings):
    replica = make_server("redis")
    settings.set("ranking.redis_read_url", f"redis://{replica.address}")
    with client(replica) as copy:
        # This copy stands still, and its keys do not expire.
        board.sync()
        for key in board.redis.keys(f"*{board.key_prefix}:*"):
            board.redis.migrate("127.0.0.1", replica.port, key, 0, 5000, copy=True)
            copy.persist(key)
        assert_reads_from(board, replica)
        board.set_signal("view", 3)
        board.sync()
        assert_readers_right(board)


RESTARTS = {
    "a new signal": lambda board: board.set_signal("share", 1),
    "a new value": lambda board: board.set_signal("unlike", -1, value="quantity"),
    "a dropped signal": lambda board: board.call("drop_signal", "unlike"),
    "retention": lambda board: board.alter(carry=0.3, retention="100 days"),
}


@pytest.mark.parametrize("change", RESTARTS)
def test_a_change_to_counting_starts_another_worker(board, db, change):
    pid = board.worker_pid()
    with db.connection.transaction():
        RESTARTS[change](board)
        board.set_signal("view", 2)
    assert_exact(board)
    assert board.worker_pid() != pid


def test_changes_leave_no_memory_behind(stack, board):
    def change(times):
        for number in range(times):
            board.set_signal("view", number + 1)
            board.sync()

    count_more(board)
    change(20)
    pid, before = board.worker_pid(), own_memory(stack, board)
    change(150)
    assert_own_memory_falls_below(stack, board, before + 50_000)
    assert board.worker_pid() == pid
