"""What the tests of the Kafka consumer share."""

import itertools
import json
from contextlib import contextmanager

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from harness import wait_until
from harness.kafka import TIMEOUT

serial = itertools.count()


def views(count, **fields):
    """Events without ids, so that a record read twice shows. No two are alike."""
    numbers = itertools.islice(serial, count)
    return [{"type": "view", "item": f"i{n * n % 23}", "user": f"u{n}"} | fields for n in numbers]


def spread(board, count, partitions=3, **record):
    for partition in range(partitions):
        board.send(views(count), partition=partition, **record)


def by_partition(board, column):
    return [getattr(p, column) for p in sorted(board.view("partitions"), key=lambda p: p.partition)]


def wait_for_trouble(board, words):
    def status():
        status = board.status()
        return status if words in (status.last_error or "") else None

    return wait_until(status, f"a trouble with {words!r}")


@contextmanager
def paused(board):
    board.call("pause")
    yield
    board.call("resume")


def add_partitions(board, total):
    """Also drops the producer, which would take minutes to learn of them."""
    board.kafka.admin.create_partitions([NewPartitions(board.topic, total)])[board.topic].result()
    wait_until(lambda: board.kafka.partition_count(board.topic) == total, "the new partitions")
    board.kafka.__dict__.pop("producer", None)


def delete_records(board, before, partition=0):
    """Does what retention would."""
    where = TopicPartition(board.topic, partition, before)
    for future in board.kafka.admin.delete_records([where]).values():
        future.result(TIMEOUT)


def recreate_topic(board, partitions=1):
    board.kafka.delete_topic(board.topic)
    board.kafka.create_topic(board.topic, partitions)


class Transactions:
    """A transactional producer, which tells the oracle of what it commits."""

    def __init__(self, board):
        self.board = board
        self.producer = board.kafka.new_producer(**{"transactional.id": board.name})
        self.producer.init_transactions(TIMEOUT)

    def begin(self, events):
        self.events, self.at = events, self.board.db.now()
        self.producer.begin_transaction()
        for event in events:
            self.producer.produce(self.board.topic, json.dumps(event), partition=0)
        assert self.producer.flush(TIMEOUT) == 0
        return self

    def commit(self):
        self.producer.commit_transaction(TIMEOUT)
        for event in self.events:
            self.board.oracle.add(event, self.at)

    def abort(self):
        self.producer.abort_transaction(TIMEOUT)


@contextmanager
def notices(db):
    """Collects the notices and warnings of the session."""
    found = []

    def collect(notice):
        found.append(notice.message_primary)

    db.connection.add_notice_handler(collect)
    yield found
    db.connection.remove_notice_handler(collect)
