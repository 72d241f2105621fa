"""Making topics and producing to them."""

import json
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from .waiting import wait_until

TIMEOUT = 120


def as_json(value):
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    raise TypeError(f"cannot write {value!r} as JSON")


def encode(message):
    """Text and bytes go as they are, None as a tombstone, and anything else as JSON."""
    if message is None or isinstance(message, str | bytes):
        return message
    return json.dumps(message, default=as_json, ensure_ascii=False)


class Kafka:
    def __init__(self, brokers):
        self.properties = {
            "bootstrap.servers": brokers,
            "message.max.bytes": 16 << 20,
            "reconnect.backoff.max.ms": 250,
            "log_level": 0,
        }

    @cached_property
    def admin(self):
        return AdminClient(self.properties)

    @cached_property
    def producer(self):
        return self.new_producer()

    def new_producer(self, **properties):
        return Producer(self.properties | {"enable.idempotence": True} | properties)

    def create_topic(self, topic, partitions=3, config=None, replicas=1):
        new = NewTopic(topic, partitions, replicas, config=config or {})
        self.admin.create_topics([new])[topic].result(TIMEOUT)
        wait_until(lambda: self.partition_count(topic) == partitions, f"topic {topic}")

    def partition_count(self, topic):
        """Counts the partitions that have a leader."""
        found = self.admin.list_topics(timeout=TIMEOUT).topics.get(topic)
        return sum(p.leader >= 0 for p in found.partitions.values()) if found else 0

    def delete_topic(self, topic):
        """Also drops the producer, whose sequence numbers would not fit a topic made anew."""
        if self.partition_count(topic):
            self.admin.delete_topics([topic])[topic].result(TIMEOUT)
            wait_until(lambda: not self.partition_count(topic), f"topic {topic} to go")
        self.__dict__.pop("producer", None)

    def produce(self, topic, messages, timestamp=None, **record):
        """Returns once the broker has them all. `record` may give partition, key and headers."""
        if isinstance(timestamp, datetime):
            timestamp = int(timestamp.timestamp() * 1000)
        errors = []
        record |= {"timestamp": timestamp or 0, "on_delivery": lambda e, _: e and errors.append(e)}
        for count, message in enumerate(messages, 1):
            self.producer.produce(topic, encode(message), **record)
            if count % 50_000 == 0:
                self.producer.flush(TIMEOUT)
        assert self.producer.flush(TIMEOUT) == 0, "Kafka did not take every message"
        assert not errors, errors[0]
