"""add_source, alter_source, drop_source and seek."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest
from psycopg import errors

from harness import assert_exact, free_port, unique_name
from kafka_support import by_partition, notices, paused, spread, views


@pytest.fixture
def bare(make_board):
    """A board with a topic that is not its source yet."""
    board = make_board("Asia/Seoul", partitions=0)
    board.topics.append(unique_name("topic"))
    board.kafka.create_topic(board.topic, 3)
    return board


def test_earliest_reads_what_was_there(bare):
    spread(bare, 5)
    bare.call("add_source", bare.topic)
    assert_exact(bare)


def test_latest_is_the_end_at_the_call_whatever_the_timestamps(bare):
    now = bare.db.now()
    bare.produce(views(5), timestamp=now + timedelta(minutes=5))
    with paused(bare):
        bare.call("add_source", bare.topic, start="latest")
        spread(bare, 4, timestamp=now - timedelta(minutes=5))
    assert_exact(bare)
    assert bare.status().counted == 12


def test_latest_goes_by_time_if_kafka_is_unreachable(bare, settings):
    bare.produce(views(5), timestamp=bare.db.now() - timedelta(seconds=1))
    settings.set("ranking.kafka_brokers", f"127.0.0.1:{free_port()}")
    with notices(bare.db) as warnings:
        bare.call("add_source", bare.topic, start="latest")
    assert "timestamp of now or later" in warnings[0]
    with pytest.raises(errors.ConnectionFailure, match="Connection refused"):
        bare.call("seek", bare.topic, "latest")

    spread(bare, 4)
    settings.reset()
    assert_exact(bare)


def test_a_time_without_a_zone_is_the_boards(bare):
    start = bare.db.now().replace(microsecond=0) - timedelta(minutes=2)
    for partition in range(3):
        bare.produce(views(3), timestamp=start - timedelta(seconds=1), partition=partition)
    spread(bare, 4, partitions=2, timestamp=start)
    bare.call("add_source", bare.topic, start=f"{start.astimezone(ZoneInfo('Asia/Seoul')):%F %T}")
    assert_exact(bare)
    assert by_partition(bare, "start_offset") == [3, 3, 3]


def test_a_source_added_again_resumes(board):
    spread(board, 3)
    board.sync()
    board.call("drop_source", board.topic)
    spread(board, 2)
    board.sync()
    assert (board.status().counted, board.view("partitions")) == (9, [])

    board.call("add_source", board.topic, start="earliest")
    assert_exact(board)


def test_two_boards_read_one_topic_independently(board, make_board):
    spread(board, 3)
    board.sync()
    other = make_board(partitions=0)
    other.call("add_source", board.topic)
    spread(board, 2)
    assert_exact(board)
    assert_exact(other, board.oracle)


def test_a_new_mapping_applies_to_the_records_not_read_yet(board):
    board.produce([{"type": "view", "item": "old", "sku": "unread"}])
    board.sync()
    board.call("alter_source", board.topic, mapping={"item": "$.sku"})
    board.call("alter_source", board.topic)
    board.produce([{"type": "like", "item": "unread", "sku": "new"}])
    board.sync()
    assert [row.item for row in board.top()] == ["new", "old"]


def test_seek_skips_ahead_to_a_time_or_the_end(board):
    now = board.db.now()
    with paused(board):
        board.produce(views(5), timestamp=now - timedelta(minutes=2))
        spread(board, 2, timestamp=now)
        board.call("seek", board.topic, now - timedelta(minutes=1))
    assert_exact(board)

    with paused(board):
        board.produce(views(5))
        board.call("seek", board.topic, "latest")
        spread(board, 2)
    assert_exact(board)
    assert (board.status().counted, board.view("gaps")) == (12, [])


@pytest.mark.parametrize("start", ["earliest", "2020-01-01", date(2020, 1, 1)])
def test_seek_does_not_go_back(board, start):
    spread(board, 3)
    board.sync()
    with notices(board.db) as told:
        board.call("seek", board.topic, start)
    assert "not moved back" in told[0]
    assert_exact(board)


def test_bad_arguments_are_refused_and_change_nothing(board):
    before = board.view("sources")
    for function, arguments, error, words in [
        ("add_source", [board.topic], errors.DuplicateObject, "already has source"),
        ("add_source", ["two words"], errors.InvalidParameterValue, "invalid topic"),
        ("add_source", ["^events.*"], errors.InvalidParameterValue, "invalid topic"),
        ("add_source", ["x" * 250], errors.InvalidParameterValue, "invalid topic"),
        ("add_source", [None], errors.InvalidParameterValue, "invalid topic"),
        ("add_source", ["t", {"colour": "$.a"}], errors.InvalidParameterValue, "colour"),
        ("add_source", ["t", {}, "soon"], errors.InvalidParameterValue, "invalid start"),
        ("add_source", ["t", {}, "infinity"], errors.InvalidParameterValue, "invalid start"),
        ("add_source", ["t", {}, "03/04/2026"], errors.InvalidParameterValue, "invalid start"),
        ("alter_source", [board.topic, {"item": "$."}], errors.InvalidParameterValue, "path"),
        ("alter_source", ["t", {}], errors.UndefinedObject, "has no source"),
        ("drop_source", ["t"], errors.UndefinedObject, "has no source"),
        ("seek", ["t", "latest"], errors.UndefinedObject, "has no source"),
        ("seek", [board.topic, None], errors.InvalidParameterValue, "invalid start"),
    ]:
        with pytest.raises(error, match=words):
            board.call(function, *arguments)
    assert board.view("sources") == before


def test_a_start_runs_none_of_the_callers_code(board):
    with board.db.connect() as session:
        session.execute(
            """CREATE TYPE pg_temp.mine AS ENUM ('latest');
               CREATE FUNCTION pg_temp.spell(pg_temp.mine) RETURNS json
                   LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
               CREATE CAST (pg_temp.mine AS json) WITH FUNCTION pg_temp.spell"""
        )
        for call in ("seek(%s, %s,", "alter_source(%s, %s, NULL,", "add_source(%s, %s, NULL,"):
            for start in ("'latest'::pg_temp.mine", "ROW('latest'::pg_temp.mine, 1)"):
                with pytest.raises(errors.InvalidParameterValue, match="invalid type of start"):
                    session.execute(f"SELECT ranking.{call} {start})", (board.name, board.topic))


@pytest.mark.slow
def test_a_wait_for_kafka_can_be_cancelled(board, stack):
    with stack.kafka.suspended(), board.db.connect(options="-c statement_timeout=300") as session:
        for call in ("seek(%s, %s, 'latest')", "add_source(%s, %s || '2', start => 'latest')"):
            with pytest.raises(errors.QueryCanceled):
                session.execute(f"SELECT ranking.{call}", (board.name, board.topic))
    spread(board, 2)
    assert_exact(board)
