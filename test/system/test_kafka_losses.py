"""When Kafka loses or replaces records, the board says so, and counts nothing twice."""

import os
import shutil
import signal
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from confluent_kafka import Consumer, TopicPartition

from harness import assert_exact, unique_name, wait_until
from harness.dumps import pg_config
from kafka_support import (
    Transactions,
    by_partition,
    delete_records,
    paused,
    recreate_topic,
    spread,
    views,
    wait_for_trouble,
)


@pytest.fixture
def board(make_board):
    """One partition, of which ten records have been counted."""
    board = make_board(partitions=1)
    board.send(views(10))
    board.sync()
    return board


def assert_stopped_until_seek(board, counted=10):
    assert wait_for_trouble(board, "ranking.seek").state == "error"
    with pytest.raises(psycopg.Error, match="recreated or truncated"):
        board.sync()
    assert board.status().counted == counted

    board.call("seek", board.topic, "earliest")
    assert_exact(board)
    board.wait_for_state("running")


def test_retention_that_overtakes_the_board_leaves_a_gap(board, stack, clock):
    logged = stack.postgres.watch_log()
    with paused(board):
        board.produce(views(6))
        board.send(views(4))
        delete_records(board, before=16)
    assert_exact(board)
    assert [(g.partition, g.first_offset, g.last_offset, g.lost) for g in board.view("gaps")] == [
        (0, 10, 15, 6)
    ]
    assert "offsets 10 to 15" in logged()

    board.restart_worker()
    assert wait_for_trouble(board, "offsets 10 to 15").state == "degraded"
    clock.advance(timedelta(minutes=61))
    board.wait_for_state("running")


def test_retention_behind_the_board_is_no_gap(board):
    delete_records(board, before=10)
    board.restart_worker()
    board.send(views(3))
    assert_exact(board)
    assert not board.view("gaps")
    assert board.status().state == "running"


@pytest.mark.parametrize("records", [3, 10, 25], ids=["shorter", "as long", "longer"])
def test_a_topic_recreated_while_the_board_is_paused(board, records):
    with paused(board):
        recreate_topic(board)
        board.send(views(records))
    assert_stopped_until_seek(board)


@pytest.mark.parametrize("records", [3, 25], ids=["shorter", "longer"])
def test_a_topic_recreated_under_a_running_worker(board, records):
    recreate_topic(board)
    board.send(views(records))
    assert_stopped_until_seek(board)


@pytest.mark.slow
def test_a_topic_recreated_under_a_suspended_worker(board):
    worker = board.worker_pid()
    os.kill(worker, signal.SIGSTOP)
    try:
        recreate_topic(board)
        board.send(views(25))
    finally:
        os.kill(worker, signal.SIGCONT)
    assert_stopped_until_seek(board)


def test_a_recreated_topic_with_a_marker_where_the_last_record_was(board):
    with paused(board):
        recreate_topic(board)
        Transactions(board).begin(views(9)).commit()
        board.send(views(5))
    assert_stopped_until_seek(board)


def test_a_stopped_partition_stays_stopped_as_its_log_grows(board):
    with paused(board):
        recreate_topic(board)
    wait_for_trouble(board, "ranking.seek")
    board.send(views(25))
    board.restart_worker()
    assert_stopped_until_seek(board)


def test_a_deleted_topic_is_a_trouble_until_its_source_is_dropped(board):
    board.kafka.delete_topic(board.topic)
    assert wait_for_trouble(board, "has no topic").state == "degraded"
    with pytest.raises(psycopg.Error, match="has no topic"):
        board.sync("300 ms")
    with pytest.raises(psycopg.errors.UndefinedObject, match="has no topic"):
        board.call("seek", board.topic, "earliest")
    with pytest.raises(psycopg.Error, match="no longer exists"):
        board.call("replay", "2020-01-01")

    board.call("drop_source", board.topic)
    assert_exact(board)
    board.wait_for_state("running")


def test_seek_may_come_before_the_worker_has_noticed(board):
    with paused(board):
        recreate_topic(board)
        board.send(views(25))
        board.call("seek", board.topic, "earliest")
    assert_exact(board)


@pytest.mark.parametrize("noticed_by", ["worker", "seek"])
def test_a_recreated_topic_is_known_by_its_id_when_no_record_can_be_compared(board, noticed_by):
    stored = """SELECT topic_id FROM ranking._partition
                JOIN ranking._source s ON s.id = source_id WHERE topic = %s"""
    library = Path(pg_config("--pkglibdir"), "ranking.so")
    if b"rd_kafka_DescribeTopics" not in library.read_bytes():
        pytest.skip("librdkafka gives topic ids from version 2.3 on")
    old_id = wait_until(lambda: board.db.value(stored, board.topic), "the topic's id")

    with paused(board):
        recreate_topic(board)
        board.produce(views(10))
        board.send(views(5))
        delete_records(board, before=10)
        if noticed_by == "seek":
            with pytest.raises(psycopg.Error, match="recreated or truncated"):
                board.call("replay", "2020-01-01", force=True)
            board.call("seek", board.topic, "earliest")
    if noticed_by == "worker":
        wait_for_trouble(board, "id has changed")
        assert_stopped_until_seek(board)
    assert_exact(board)
    assert board.db.value(stored, board.topic) not in (None, old_id)


def test_a_topic_recreated_with_fewer_partitions(make_board):
    board = make_board(partitions=3)
    spread(board, 4)
    board.sync()
    with paused(board):
        recreate_topic(board, partitions=2)
        spread(board, 6, partitions=2)
    assert_stopped_until_seek(board, counted=12)
    assert by_partition(board, "next_offset") == [6, 6]


def test_recreation_is_noticed_before_anything_has_been_counted(make_board):
    board = make_board(partitions=1)
    with paused(board):
        board.produce(views(5))
        board.call("seek", board.topic, "latest")
    wait_until(lambda: all(by_partition(board, "last_record_at")), "a look at the last record")
    with paused(board):
        recreate_topic(board)
        board.send(views(25))
    assert_stopped_until_seek(board, counted=0)


@pytest.mark.slow
@pytest.mark.parametrize("records", [2, 25], ids=["shorter", "longer"])
def test_a_truncated_log_counts_only_what_is_new(board, stack, tmp_path, records):
    log = stack.kafka.data / f"{board.topic}-0"
    shutil.copytree(log, tmp_path / "backup")
    board.send(views(5))
    board.sync()
    with paused(board):
        with stack.kafka.killed():
            shutil.rmtree(log)
            shutil.copytree(tmp_path / "backup", log)
        del board.kafka.producer
        board.send(views(records))
    assert_stopped_until_seek(board, counted=15)


@pytest.mark.slow
def test_a_broker_that_comes_back_with_another_longer_log(board, stack):
    """No fetch fails here: the only sign is that the connection was lost."""
    board.topics.append(other := unique_name("topic"))
    board.kafka.create_topic(other, 1)
    board.send(views(25), topic=other)
    with stack.kafka.killed():
        for file in (stack.kafka.data / f"{other}-0").glob("0*"):
            shutil.copy(file, stack.kafka.data / f"{board.topic}-0")
    assert_stopped_until_seek(board)


@pytest.mark.slow
def test_compaction_of_the_last_record_read_is_no_error(make_board):
    board = make_board(partitions=0)
    eager = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
    board.add_topic(1, config=eager)
    board.send(views(1), key="kept")
    board.send(views(1), key="replaced")
    board.sync()

    def offsets():
        reader = Consumer(board.kafka.properties | {"group.id": board.name})
        reader.assign([TopicPartition(board.topic, 0, 0)])
        found = [record.offset() for record in reader.consume(2, timeout=30)]
        reader.close()
        return found

    with paused(board):
        board.produce(views(4), key="replaced")
        board.send(views(1), key="replaced")
        board.send(views(1), key="in the active segment")
        wait_until(lambda: offsets() == [0, 6], "compaction", timeout=120)
    assert_exact(board)
    assert (board.status().state, board.status().lag, board.view("gaps")) == ("running", 0, [])
