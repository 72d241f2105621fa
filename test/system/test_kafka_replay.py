"""replay recounts from Kafka, or refuses and changes nothing."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from psycopg import errors

from harness import Oracle, assert_exact
from kafka_support import (
    by_partition,
    delete_records,
    notices,
    paused,
    recreate_topic,
    spread,
    views,
)

ZONE = "Asia/Seoul"
DAY = timedelta(days=1)
HISTORY = ("hourly_top", "daily_top")


def midnight(board, days_ago=0):
    today = board.db.now().astimezone(ZoneInfo(ZONE)).date()
    return datetime.combine(today - days_ago * DAY, datetime.min.time(), ZoneInfo(ZONE))


def assert_exact_for_days(board, days):
    for days_ago in range(days):
        assert_exact(board, periods=["day"], at=midnight(board, days_ago))


def history(board):
    board.call("backup")
    return {table: sorted(row[1:] for row in board.view(table)) for table in HISTORY}


@pytest.fixture
def board(make_board):
    return make_board(ZONE, partitions=1)


def test_a_wrong_mapping_noticed_two_days_late_is_repaired(make_board):
    right = make_board(ZONE, mapping={"item": ["$.sku", "$.item"]})
    board = make_board(ZONE, partitions=0)
    board.call("add_source", right.topic)

    # From two days ago on the producer wrote `sku`, and `item` meant something else or was absent.
    chance = random.Random(4)
    for hours in range(0, 4 * 24, 5):
        at = midnight(board, 4) + timedelta(hours=hours)
        events = [e | {"at": at, "event_id": e["user"]} for e in views(8)]
        for event in events:
            right.oracle.add(event, at)
        if at >= midnight(board, 2):
            events = [e | {"sku": e["item"], "item": chance.choice(["shop", None])} for e in events]
        right.produce(events + events[:2], timestamp=at)
    board.sync()
    right.sync()
    assert history(board) != history(right)
    assert board.view("rejected")

    board.call("alter_source", right.topic, mapping={"item": ["$.sku", "$.item"]})
    board.call("replay", midnight(board, 2).date())
    board.oracle = right.oracle
    assert_exact_for_days(board, 5)
    assert history(board) == history(right)
    assert not board.view("rejected")


def test_events_on_either_side_of_the_day_count_once(board):
    since, minute = midnight(board, 1), timedelta(minutes=1)
    board.send(views(3), timestamp=since - 120 * minute)
    board.send(views(4, at=since + minute), timestamp=since - 50 * minute)
    board.send(views(5), timestamp=since - 10 * minute)
    board.send(views(6), timestamp=since)
    board.send(views(7, at=since - DAY), timestamp=since + 10 * minute)
    board.sync()
    with paused(board):
        board.send(views(8, at=since - minute))
        board.call("replay", since.date())
        assert by_partition(board, "next_offset") == [3]
    assert_exact_for_days(board, 4)


def test_a_second_replay_may_come_before_the_first_has_ended(board):
    for days_ago in (3, 2, 1, 0):
        board.send(views(5), timestamp=midnight(board, days_ago))
        board.send(views(5, at=midnight(board, 4)), timestamp=midnight(board, days_ago))
    for first, second in [(1, 2), (2, 1)]:
        board.sync()
        with paused(board):
            board.call("replay", midnight(board, first).date())
            board.call("replay", midnight(board, second).date())
        assert_exact_for_days(board, 5)


def test_rejected_records_neither_double_nor_count_twice(board):
    since = midnight(board, 1)
    mended = [
        {"type": "view", "at": since - DAY, "sku": "earlier"},
        {"type": "view", "at": since, "sku": "later"},
    ]
    board.produce([*mended, "never readable"])
    board.sync()
    for _ in range(2):
        board.call("replay", since.date())
        board.sync()
        assert sorted(row.offset for row in board.view("rejected")) == [0, 1, 2]
        assert board.status().rejected == 3

    with paused(board):
        board.call("alter_source", board.topic, mapping={"item": "$.sku"})
        board.call("retry_rejected")
        board.call("replay", since.date())
    board.sync()
    board.call("retry_rejected")
    for event in mended:
        board.oracle.add(event | {"item": event["sku"]}, event["at"])
    assert_exact_for_days(board, 3)
    assert [row.offset for row in board.view("rejected")] == [2]


def test_records_before_the_start_stay_unread(board):
    with paused(board):
        board.produce(views(5))
        board.call("seek", board.topic, "latest")
    board.send(views(3))
    board.sync()
    board.call("replay", midnight(board, 1).date())
    assert_exact(board)


def test_a_replay_that_is_rolled_back_changes_nothing(board):
    board.send(views(5))
    board.sync()
    with board.db.connection.transaction(force_rollback=True):
        board.call("replay", midnight(board, 1).date())
    assert_exact(board)
    assert board.status().counted == 5


def test_redis_keeps_the_old_sets_meanwhile(board, stack):
    board.send(views(5))
    board.sync()
    before = board.in_redis()
    with paused(board):
        board.call("replay", midnight(board, 1).date())
        stack.kafka.suspend()
    board.worker_pid()
    with pytest.raises(errors.Error, match="Kafka"):
        board.sync("500 ms")
    assert board.in_redis() == before != []
    stack.kafka.resume()
    assert_exact(board)


def lose_to_retention(board):
    delete_records(board, before=5)


def lose_to_seek(board):
    with paused(board):
        board.produce(views(2))
        board.call("seek", board.topic, "latest")


def lose_to_recreation(board):
    with paused(board):
        recreate_topic(board)
        board.send(views(9))
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="recreated"):
            board.call("replay", midnight(board, 1).date(), force=True)
        board.call("seek", board.topic, "latest")
        del board.kafka.producer


def lose_to_dropping(board):
    board.call("drop_source", board.topic)
    board.topics.insert(0, board.add_topic(1))


@pytest.mark.parametrize(
    ("lose", "words"),
    [
        (lose_to_retention, "retention"),
        (lose_to_seek, "moved by seek"),
        (lose_to_recreation, "moved by seek"),
        (lose_to_dropping, "was dropped"),
    ],
)
def test_it_refuses_to_lose_events_unless_forced(board, lose, words):
    board.produce(views(5), timestamp=midnight(board, 1))
    board.sync()
    lose(board)
    board.oracle = Oracle(ZONE)
    board.send(views(3))
    board.sync()

    before = board.top(), board.view("partitions"), board.view("daily_metrics")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=words):
        board.call("replay", midnight(board, 1).date())
    assert (board.top(), board.view("partitions"), board.view("daily_metrics")) == before

    board.call("replay", midnight(board).date())
    board.sync()
    assert board.top() == before[0]

    with notices(board.db) as warnings:
        board.call("replay", midnight(board, 1).date(), force=True)
    assert words in warnings[0]
    assert_exact_for_days(board, 2)


def test_it_refuses_to_discard_recorded_events(board):
    spread(board, 3, partitions=1)
    board.call("record", {"type": "view", "item": "mug"})
    board.sync()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=r"ranking\.record"):
        board.call("replay", midnight(board, 1).date())
    board.call("replay", midnight(board, 1).date(), force=True)
    assert_exact(board)


def test_extreme_days(board):
    board.send(views(3))
    board.sync()
    for since in ("4000-01-01 BC", "9999-12-31"):
        board.call("replay", since)
        assert_exact(board)
    for since in (None, "infinity"):
        with pytest.raises(errors.InvalidParameterValue, match="invalid since"):
            board.call("replay", since)


def test_it_refuses_a_compacted_topic(make_board):
    board = make_board(ZONE, partitions=0)
    board.add_topic(1, config={"cleanup.policy": "compact"})
    board.send(views(3), key="k")
    board.sync()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="compacted"):
        board.call("replay", midnight(board, 1).date())


def test_it_knows_that_it_needs_a_record_that_counted_on_retry(board):
    board.produce([{"type": "view", "sku": "mug"}])
    board.sync()
    board.call("alter_source", board.topic, mapping={"item": "$.sku"})
    board.call("retry_rejected")
    board.sync()
    board.call("replay", midnight(board, 1).date())
    board.sync()
    assert [tuple(row) for row in board.top()] == [(1, "mug", 0.1)]

    delete_records(board, before=1)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="retention"):
        board.call("replay", midnight(board, 1).date())
