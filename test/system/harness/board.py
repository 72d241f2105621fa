"""A board with a topic of its own, and an oracle that follows what is done to it."""

import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

from psycopg.types.json import Jsonb

from . import windows
from .oracle import Oracle
from .waiting import wait_until

SCORING_OPTIONS = ("preset", "carry", "carry_top")


def unique_name(stem="t"):
    return f"{stem}_{secrets.token_hex(5)}"


def stamp_of(key):
    return f"{{{key}}}:stamp"


class Ranking:
    """What a board and a list have in common. Each has db, redis, name, options and oracle."""

    is_published = True  # whether its live periods are in Redis

    def call(self, function, *positional, **named):
        """The rows of ranking.function(this name, ...)."""
        return self.db.call(function, self.name, *positional, **named)

    def view(self, relation):
        """Its rows in one of the extension's views or tables."""
        return self.db.rows(f"SELECT * FROM ranking.{relation} WHERE board = %s", self.name)

    @property
    def periods(self):
        periods = self.options.get("periods", ["hour", "day"])
        return periods.strip("{}").split(",") if isinstance(periods, str) else list(periods)

    def set_item(self, item, name=None, segments=(), hidden=False, groups=None):
        """Without `groups`, the item keeps those that it has."""
        row = {"name": name, "segments": list(segments), "hidden": hidden}
        if groups is not None:
            row["groups"] = Jsonb(groups)
        self.db.execute(
            f"""INSERT INTO ranking.items (board, item, {", ".join(row)})
                VALUES (%s, %s{", %s" * len(row)}) ON CONFLICT (board, item) DO UPDATE
                SET {", ".join(f"{column} = excluded.{column}" for column in row)}""",
            *(self.name, item, *row.values()),
        )
        self.oracle.set_item(item, name, segments, hidden, groups)

    def sync(self, timeout="120 s"):
        self.call("sync", timeout=timeout)

    def top(self, period="day", **named):
        return self.call("top", period, **named)

    @property
    def key_prefix(self):
        return self.options.get("key_prefix", f"ranking:{self.name}")

    def key(self, period="day", at=None, segment=None):
        """A set's Redis key, for the default day_format and a segment that needs no escaping."""
        prefix = self.key_prefix
        if segment is not None:
            prefix = f"{self.options.get('segment_prefix', prefix)}:{segment}"
        return f"{prefix}:{windows.label(period, at or self.db.now(), self.oracle.zone)}"

    def in_redis(self, period="day", at=None, segment=None):
        """The (item, score) pairs that an application would read."""
        pairs = self.redis.zrevrange(self.key(period, at, segment), 0, -1, withscores=True)
        return [tuple(pair) for pair in pairs]


class Board(Ranking):
    def __init__(self, db, kafka, redis, timezone="UTC", name=None, **options):
        """Calls create_board, with `options` as its named arguments."""
        self.db, self.kafka, self.redis = db, kafka, redis
        self.name = name or unique_name("b")
        self.options = options
        self.topics = []
        self.oracle = Oracle(timezone, **{k: options[k] for k in SCORING_OPTIONS if k in options})
        self.call("create_board", timezone, **options)

    def add_topic(self, partitions=3, config=None, **source):
        """Makes a topic and adds it as a source. `source` may give mapping and start."""
        topic = unique_name("topic")
        self.kafka.create_topic(topic, partitions, config)
        self.topics.append(topic)
        self.call("add_source", topic, **source)
        return topic

    @property
    def topic(self):
        return self.topics[0]

    def produce(self, messages, topic=None, timestamp=None, **record):
        """Produces any messages, stamped by the extension's clock. The oracle is not told."""
        self.kafka.produce(topic or self.topic, messages, timestamp or self.db.now(), **record)

    def send(self, events, timestamp=None, **record):
        """Produces events of the default format and gives them to the oracle too."""
        events, timestamp = list(events), timestamp or self.db.now()
        self.produce(events, timestamp=timestamp, **record)
        for event in events:
            self.oracle.add(event, timestamp)

    def alter(self, **options):
        self.call("alter_board", **options)
        self.options |= options
        for name in options.keys() & {"carry", "carry_top"}:
            setattr(self.oracle, name, options[name])

    def set_signal(self, name, weight, **valuation):
        self.call("set_signal", name, weight, **valuation)
        self.oracle.set_signal(name, weight, **valuation)

    def block(self, *users):
        """Events that were sent before must have been counted."""
        self.db.execute(
            "INSERT INTO ranking.blocked_users SELECT %s, unnest(%s::text[])",
            self.name,
            list(users),
        )
        self.oracle.blocked.update(users)

    def add_attribute(self, *names):
        """Events that were sent before must have been counted."""
        for name in names:
            self.call("add_attribute", name)
            self.oracle.attributes[name] = object()
        self.oracle.forget_results()

    def drop_attribute(self, name):
        self.call("drop_attribute", name)
        del self.oracle.attributes[name]

    def status(self):
        (status,) = self.view("status")
        return status

    def wait_for_state(self, state):
        wait_until(lambda: self.status().state == state, f"state {state}")
        return self.status()

    def wait_for_compaction(self, timeout=60):
        settled = """SELECT bool_and(settled) FROM ranking._window
                     WHERE board_id = ranking._board_id(%s)"""
        wait_until(lambda: self.db.value(settled, self.name), "compaction to end", timeout)

    def worker_pid(self):
        return wait_until(lambda: self.status().pid, "a worker")

    def consumer_threads(self):
        """Each has a Kafka client, as has the thread that asks for metadata."""
        clients = 0
        for name in Path(f"/proc/{self.worker_pid()}/task").glob("*/comm"):
            with suppress(OSError):  # The thread has just ended.
                clients += name.read_text() == "rdk:main\n"
        return max(clients - 1, 0)

    def restart_worker(self):
        """Ends the worker with SIGTERM and waits for the next one."""
        old = self.worker_pid()
        os.kill(old, signal.SIGTERM)
        wait_until(lambda: self.worker_pid() != old, "a new worker")

    def drop(self):
        if self.view("boards"):
            self.call("drop_board", cascade=True)
        for topic in self.topics:
            self.kafka.delete_topic(topic)
        for key in self.redis.scan_iter(f"*{self.key_prefix}:*", count=1000):
            self.redis.unlink(key)
