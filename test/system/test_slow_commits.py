"""A board keeps counting and publishing when each commit waits for a synchronous standby."""

import time
from datetime import timedelta

import pytest

from harness import assert_exact, simulate, wait_until
from harness.slow_commits import DELAYS, slow_commits, steady_writes

SLOW = [pytest.param(delay, marks=pytest.mark.slow) for delay in DELAYS]


def patience(delay):
    return 30 + 10 * delay


def views(item, count):
    return [{"type": "view", "item": item}] * count


def recording(board):
    def write(session, number):
        event = {"type": "view", "item": f"recorded {number % 7}"}
        session.call("record", board.name, event)
        recorded.append((event, session.now()))

    recorded = []
    return write, recorded


def updating_items(board):
    def write(session, number):
        session.execute(
            """INSERT INTO ranking.items (board, item, hidden) VALUES (%s, 'unsold', %s)
               ON CONFLICT (board, item) DO UPDATE SET hidden = excluded.hidden""",
            *(board.name, number % 2 == 0),
        )

    return write, []


@pytest.fixture
def board(make_board, clock):
    """Early in an hour, so that the hour turns only when a test moves the clock."""
    clock.set(clock.now().replace(minute=5) + timedelta(hours=1))
    board = make_board()
    board.send(views("mug", 3))
    board.sync()
    return board


def test_the_harness_makes_commits_slow(stack, db):
    with slow_commits(stack.postgres, 0.5):
        started = time.monotonic()
        db.execute("BEGIN; CREATE TABLE slow (); DROP TABLE slow; COMMIT")
        assert time.monotonic() - started >= 0.45


def test_a_worker_that_counts_nothing_waits_for_no_standby(stack, board):
    with slow_commits(stack.postgres, 3600):
        board.restart_worker()
        wait_until(lambda: board.status().redis, "the new worker to load and reach Redis", 20)


def check_counting(stack, board, delay, traffic):
    write, recorded = traffic(board)
    read = "SELECT sum(next_offset) FROM ranking.partitions WHERE board = %s"
    with slow_commits(stack.postgres, delay), steady_writes(board.db, write):
        for sent in (2003, 4003):
            board.send(views(f"cup {sent}", 2000))
            wait_until(
                lambda sent=sent: board.db.value(read, board.name) == sent,
                "Kafka's events to be counted",
                patience(delay),
            )
        board.sync(f"{patience(delay)} s")
    for event, at in recorded:
        board.oracle.add(event, at)
    assert_exact(board)


def test_kafka_is_counted_while_commits_take_over_a_second(stack, board):
    check_counting(stack, board, 1.1, recording)


@pytest.mark.parametrize("traffic", [recording, updating_items])
@pytest.mark.parametrize("delay", SLOW)
def test_kafka_is_counted_beside_steady_writes(stack, board, delay, traffic):
    check_counting(stack, board, delay, traffic)


@pytest.mark.parametrize("delay", SLOW)
def test_a_new_hour_reaches_redis(stack, board, clock, delay):
    write, _ = updating_items(board)
    with slow_commits(stack.postgres, delay), steady_writes(board.db, write):
        clock.advance(timedelta(hours=2))
        board.send(views("cup", 2))
        wait_until(lambda: "cup" in dict(board.in_redis("hour")), "the new hour", patience(delay))
        board.sync(f"{patience(delay)} s")
    assert_exact(board)


@pytest.mark.parametrize("delay", SLOW)
def test_a_new_weight_reaches_redis(stack, board, delay):
    write, _ = updating_items(board)
    with slow_commits(stack.postgres, delay), steady_writes(board.db, write):
        board.set_signal("view", 7)
        wait_until(lambda: board.in_redis() == [("mug", 21)], "the new weight", patience(delay))
        board.sync(f"{patience(delay)} s")
    assert_exact(board)


@pytest.mark.parametrize(
    "delay", [pytest.param(delay, marks=pytest.mark.slow) for delay in (1.1, 5)]
)
def test_a_large_set_is_rewritten_within_a_few_commits(stack, board, delay):
    """It takes dozens of exchanges with Redis, which must not each wait for a commit."""
    board.produce({"type": "view", "item": f"item {number}"} for number in range(200_000))
    board.sync()
    write, _ = updating_items(board)
    with slow_commits(stack.postgres, delay), steady_writes(board.db, write):
        board.set_signal("view", 7)
        wait_until(lambda: board.redis.zscore(board.key(), "mug") == 21, "Redis", 10 + 10 * delay)


@pytest.mark.slow
def test_a_day_s_users_are_loaded_within_a_few_commits(stack, make_board, clock):
    """They take some 50 MB, and a quick commit loads only a tenth of that."""
    clock.set(clock.now().replace(minute=5) + timedelta(hours=1))
    board = make_board(preset="people")
    traffic = {"events": 3_000_000, "ids": 0, "start": int(clock.now().timestamp()), "span": 1}
    simulate(**traffic, brokers=stack.kafka.address, topic=board.topic)
    board.sync("300 s")
    with slow_commits(stack.postgres, 5):
        board.restart_worker()
        board.produce([{"type": "view", "item": "mug", "user": "ann"}] * 2)
        board.sync("45 s")
    assert board.redis.zscore(board.key(), "mug") == 0.1
