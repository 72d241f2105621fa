"""What the worker keeps for items and segments is given back when they are no longer used."""

from datetime import timedelta
from random import Random

import pytest

from event_support import one_view_each
from harness import assert_exact, wait_until
from harness.faults import FAULTS
from harness.memory import assert_own_memory_falls_below, own_memory

KB = 1024


@pytest.fixture
def board(make_board, clock):
    """Early in an hour, so that windows change only when a test moves the clock."""
    clock.set(clock.now().replace(minute=5) + timedelta(hours=1))
    return make_board(periods="{hour}", carry=0)


def numbered(count, stem="item"):
    return [f"{stem}{number}" for number in range(count)]


def set_segments(board, segments_by_item):
    board.db.execute(
        """INSERT INTO ranking.items (board, item, segments)
           SELECT %s, item, string_to_array(segments, ',')
           FROM unnest(%s::text[], %s::text[]) given (item, segments)
           ON CONFLICT (board, item) DO UPDATE SET segments = excluded.segments""",
        *(board.name, list(segments_by_item), [",".join(s) for s in segments_by_item.values()]),
    )
    for item, segments in segments_by_item.items():
        board.oracle.set_item(item, None, segments, False)


def recorded_keys(board):
    query = "SELECT count(*) FROM ranking._redis_key WHERE board_id = ranking._board_id(%s)"
    return board.db.value(query, board.name)


def test_reshuffled_items_leave_nothing_behind(stack, board):
    items, segments, random = numbered(4000), numbered(60, "s"), Random(1)
    board.send(one_view_each(items[:500]))
    pid = board.worker_pid()

    def reshuffle(times):
        for _ in range(times):
            set_segments(board, {item: random.sample(segments, 4) for item in items})
            board.sync()

    reshuffle(4)
    before = own_memory(stack, board)
    reshuffle(12)
    assert_own_memory_falls_below(stack, board, before + 1024 * KB)
    assert_exact(board, segments=[None, *segments[:5]])
    assert board.worker_pid() == pid


def test_renamed_segments_leave_no_keys_or_rows(board, redis):
    items = numbered(300)
    board.send(one_view_each(items))
    for name in "abcd":
        set_segments(board, {item: [f"{name}_{item}"] for item in items})
        board.sync()

    # This hour's and the last hour's, for each segment and the whole board.
    sets = 2 * (len(items) + 1)
    assert len(redis.keys(f"{{{board.key_prefix}:*}}:stamp")) == sets
    assert len(redis.keys(f"{board.key_prefix}:*")) == len(items) + 1
    assert recorded_keys(board) == sets
    assert len(board.view("segments")) == len(items)
    assert_exact(board, segments=[None, "a_item1", "c_item2", "d_item3"])


@pytest.mark.slow
def test_renamed_segments_leave_no_memory_behind(stack, board):
    items = numbered(1000)
    board.send(one_view_each(items))

    def rename(numbers):
        for number in numbers:
            set_segments(board, {item: [f"{number}_{item}"] for item in items})
            board.sync()

    rename(range(8))
    before = own_memory(stack, board)
    rename(range(8, 28))
    assert_own_memory_falls_below(stack, board, before + 1024 * KB)


def test_a_segment_can_come_back(board):
    board.send(one_view_each(["mug", "cup"]))
    for segments in (["shoes"], [], ["shoes"], ["hats"], ["shoes", "hats"]):
        board.set_item("mug", segments=segments)
        assert_exact(board, segments=["shoes", "hats"])
    assert board.status().state == "running"


def test_a_segment_that_goes_while_redis_is_away_is_deleted_afterwards(stack, board):
    board.send(one_view_each(["mug"]))
    board.set_item("mug", segments=["shoes"])
    board.sync()
    with FAULTS["redis_full"](stack, board, Random(1)):
        board.send(one_view_each(["cup"]))
        board.wait_for_state("degraded")
        board.set_item("mug")
        wait_until(lambda: not board.view("segments"), "the change to be applied")
    board.sync()
    assert board.redis.keys(f"*{board.key_prefix}:shoes:*") == []
    assert recorded_keys(board) == 2


def test_a_segment_of_a_rolling_window_that_is_about_to_open_can_go(make_board, clock, redis):
    clock.set(clock.now().replace(minute=55) + timedelta(hours=1))
    board = make_board(periods="{24h}")
    board.send(one_view_each(["mug"]))
    board.set_item("mug", segments=["shoes"])
    board.sync()
    assert redis.keys(f"{{{board.key_prefix}:shoes:24h}}:new:*")
    board.set_item("mug")
    board.sync()
    assert redis.keys(f"*{board.key_prefix}:shoes:*") == []
    clock.advance(timedelta(minutes=10))
    assert_exact(board, segments=[None, "shoes"])


def test_saving_a_key_does_not_read_the_others(board, db):
    def rows_read():
        db.execute("SELECT pg_stat_clear_snapshot()")
        return db.value(
            """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
               WHERE relid = 'ranking._redis_key'::regclass"""
        )

    def rows_inserted():
        return db.value("SELECT pg_stat_get_tuples_inserted('ranking._redis_key'::regclass)")

    def add_segments(names):
        """Waits until the statistics show their keys."""
        expected = rows_inserted() + 2 * sum(map(len, names))
        for number, segments in enumerate(names):
            set_segments(board, {f"{segments[0]} {number}": segments})
            board.sync()
        wait_until(lambda: board.sync() or rows_inserted() >= expected, "the statistics")

    add_segments([numbered(500, "old")])
    before = rows_read()
    add_segments([[name] for name in numbered(10, "new")])
    assert rows_read() - before < 500


def test_items_of_past_windows_are_freed_by_the_running_worker(stack, board, clock):
    board.set_item("unsold", segments=["shoes"])
    board.send(one_view_each(["mug"]))
    board.sync()
    pid = board.worker_pid()

    # The oracle is not told, as these will be in no window that is checked.
    board.produce(one_view_each(numbered(20_000, "x" * 200)))
    board.sync()
    clock.advance(timedelta(hours=1))
    board.send(one_view_each(["mug", "cup", "cup"]))
    board.set_item("cup", segments=["shoes"])
    board.sync()
    full = own_memory(stack, board)

    clock.advance(timedelta(hours=1))
    board.send(one_view_each(["unsold", "plate"]))
    assert_exact(board)
    assert_own_memory_falls_below(stack, board, full - 3000 * KB)

    # The last hour's scores have moved with their items.
    last_hour = clock.now() - timedelta(hours=1)
    board.send(one_view_each(["cup"]), timestamp=last_hour)
    board.sync()
    assert board.in_redis("hour", last_hour) == [("cup", 0.3), ("mug", 0.1)]
    assert board.in_redis("hour", last_hour, "shoes") == [("cup", 0.3)]
    assert board.worker_pid() == pid
