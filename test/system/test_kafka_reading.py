"""The consumer reads every committed record once, whatever shape the topic has or takes."""

import json
import random

import psycopg
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from harness import assert_exact, unique_name, wait_until
from kafka_support import (
    Transactions,
    add_partitions,
    by_partition,
    notices,
    paused,
    spread,
    views,
    wait_for_trouble,
)


def test_partitions_shows_offsets_and_lag(board):
    for partition, count in enumerate([5, 0, 2]):
        board.send(views(count), partition=partition)
    assert_exact(board)
    assert by_partition(board, "next_offset") == by_partition(board, "end_offset") == [5, 0, 2]
    assert by_partition(board, "lag") == [0, 0, 0]
    assert [at is not None for at in by_partition(board, "last_record_at")] == [True, False, True]


def test_records_count_without_a_sync(board):
    spread(board, 4)
    wait_until(lambda: board.status().counted == 12, "the events")


def test_very_unequal_partitions_across_a_restart(make_board):
    board = make_board(partitions=8)
    with paused(board):
        board.send(views(20_000), partition=5)
        board.send(views(1), partition=2)
    board.restart_worker()
    assert_exact(board)
    assert board.status().counted == 20_001


def test_a_backlog_reads_each_message_as_it_would_alone(make_board):
    """A backlog's messages are parsed in groups, where these could mend or spoil each other."""
    board, chance = make_board(partitions=1), random.Random(1)
    good = '{"type":"view","item":"%s"}'
    deepest = '{"type":"view","item":"deep","x":%s}' % ("[" * 63 + "]" * 63)
    oddities = [
        ([f"{good},{good}" % ("a", "b"), '{"type":"view","item":"c","x":[{}', "{}]}"], []),
        (['{"type":"view","item":"d', '{e"}'], []),
        ([deepest.replace("[", "[[", 1).replace("]", "]]", 1), "{"], []),
        ([], [deepest]),
        ([], [" " + good % "spaced", good % "line" + "\n", good % r"\u00e9\""]),
        ([], [json.dumps(views(1, padding="x" * 9000)[0])]),
    ]
    messages, faulty, now = [], 0, board.db.now()
    for _ in range(300):
        bad, odd = chance.choice(oddities)
        sound = odd + [json.dumps(event) for event in views(chance.randrange(300))]
        messages += bad + sound
        faulty += len(bad)
        for message in sound:
            board.oracle.add(json.loads(message), now)

    with paused(board):
        board.produce(messages, timestamp=now)
    assert_exact(board)
    assert (board.status().counted, board.status().rejected) == (len(messages) - faulty, faulty)


def test_headers_keys_and_tombstones_reach_the_mapping(make_board):
    board = make_board(mapping={"type": "header:kind", "item": "key"})
    board.produce(["{}"], key="mug", headers=[("trace", None), ("kind", "like")])
    board.produce([None], key="mug")
    board.sync()
    assert [tuple(row) for row in board.top()] == [(1, "mug", 0.2)]
    assert board.status().ignored == 1


def test_a_record_larger_than_a_fetch_counts(board):
    spread(board, 2)
    board.send(views(2, padding="x" * 6_000_000), partition=1)
    spread(board, 2)
    assert_exact(board)


def test_an_absurd_timestamp_is_rejected_alone(make_board):
    board = make_board(partitions=1)
    board.produce(views(1), timestamp=2**63 - 1)
    board.send(views(3))
    assert_exact(board)
    assert board.status().rejected == 1


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches(make_board, codec):
    board = make_board(partitions=1)
    board.kafka.producer = board.kafka.new_producer(**{"compression.codec": codec})
    board.send(views(500))
    board.sync()
    board.restart_worker()
    board.send(views(500))
    assert_exact(board)


def test_an_added_partition_is_read_from_its_beginning(make_board):
    board = make_board(partitions=0)
    board.add_topic(1, start="latest")
    board.send(views(3))
    board.sync()
    add_partitions(board, 3)
    spread(board, 4)
    assert_exact(board)
    assert by_partition(board, "next_offset") == [7, 4, 4]


def test_a_topic_that_does_not_exist_yet(make_board, stack):
    logged = stack.postgres.watch_log()
    board = make_board()
    late = unique_name("late")
    board.call("add_source", late, start="latest")
    assert wait_for_trouble(board, f'no topic "{late}"').state == "degraded"

    spread(board, 2)
    with notices(board.db) as warnings:
        assert_exact(board)
    assert any(late in warning for warning in warnings)
    assert not board.kafka.partition_count(late)
    assert sum(late in line and "worker" in line for line in logged().splitlines()) == 1

    board.topics.append(late)
    board.kafka.create_topic(late, 2)
    board.send(views(5), topic=late)
    assert_exact(board)
    board.wait_for_state("running")


def test_only_committed_transactions_count_and_lag_reaches_zero(make_board):
    board = make_board(partitions=1)
    producer = Transactions(board)
    producer.begin(views(5)).commit()
    producer.begin(views(7)).abort()
    producer.begin(views(2)).commit()
    producer.begin(views(3)).abort()
    wait_until(lambda: by_partition(board, "next_offset") == [17 + 4], "the last marker")
    assert by_partition(board, "lag") == [0]
    board.restart_worker()
    assert_exact(board)
    assert board.status().state == "running"


def test_sync_warns_of_an_open_transaction(make_board):
    board = make_board(partitions=1)
    board.send(views(2))
    producer = Transactions(board).begin(views(5))
    board.send(views(3))
    with notices(board.db) as warnings:
        board.sync()
    assert any("open transaction" in warning for warning in warnings)
    assert (board.status().counted, board.status().lag) == (2, 8)

    producer.commit()
    assert_exact(board)


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["killed", "suspended"])
def test_an_outage_is_reported_once_and_loses_nothing(board, stack, outage):
    spread(board, 100)
    board.sync()
    spread(board, 3000)
    logged = stack.postgres.watch_log()
    with getattr(stack.kafka, outage)():
        status = wait_for_trouble(board, "could not reach Kafka")
        assert status.state == "degraded"
        assert "ranking.kafka_brokers" in status.last_error
        with pytest.raises(psycopg.Error, match="could not reach Kafka"):
            board.sync("5 s")
        assert len([line for line in logged().splitlines() if "ranking worker" in line]) <= 3
        board.restart_worker()
    spread(board, 100)
    assert_exact(board)
    board.wait_for_state("running")


@pytest.mark.slow
def test_offsets_are_mirrored_to_a_group_of_the_boards_own(board):
    group = ConsumerGroupTopicPartitions(f"ranking.postgres.{board.name}")

    def mirrored():
        (answer,) = board.kafka.admin.list_consumer_group_offsets([group]).values()
        return {p.partition: p.offset for p in answer.result().topic_partitions}

    for partition, count in enumerate([5, 1, 2]):
        board.send(views(count), partition=partition)
    wait_until(lambda: mirrored() == {0: 5, 1: 1, 2: 2}, "the mirror")


@pytest.mark.slow
def test_a_backlog_in_many_partitions_takes_bounded_memory(make_board):
    board = make_board(partitions=100)
    padding = random.Random(1).randbytes(10_000).hex()
    with paused(board):
        board.produce([json.dumps(views(1, padding=padding)[0])] * 25_000)
    board.sync()
    assert board.status().counted == 25_000

    with open(f"/proc/{board.worker_pid()}/status") as status:
        (peak_kb,) = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
    assert peak_kb < 150_000, "of a backlog of 500 MB"
