"""A stack to measure, and the topics and boards that the drivers put on it."""

import argparse
import copy
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any

from harness import Board, Clock, Server, Settings, Stack, simulator, unique_name, wait_until
from harness.clusters import ranking_settings

from . import measure
from .results import say

HOUR = 3600
PARTITIONS = 4
PATIENCE = "10 minutes"

# The tests' broker is tuned to start fast; this one, to run fast.
BROKER_OPTIONS = "-XX:TieredStopAtLevel=4 -Xmx1g"


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with the options that every driver takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small sizes, for a first look")
    return parser


class Bench:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.db = stack.database()
        self.redis = stack.redis_client()
        self.kafka = stack.kafka_client()
        self.settings = Settings(self.db)
        self.clock = Clock(self.settings)
        # Loaded events fall in the first half of this hour. It is fixed for a stack, so that its
        # topics can be used again, and ahead of real time, by which Redis expires keys.
        born = (stack.kafka.path / "port").stat().st_mtime
        self.hour = (int(born) // (24 * HOUR) + 2) * 24 * HOUR + 12 * HOUR

    def set_clock(self, epoch: int) -> None:
        self.clock.set(datetime.fromtimestamp(epoch, UTC))

    def enter_hour(self) -> None:
        """Puts the extension's clock just after the loaded events, with 30 minutes to run."""
        self.set_clock(self.hour + HOUR // 2)

    def topic(
        self,
        events: int,
        partitions: int = PARTITIONS,
        producer: Sequence[str] = (),
        **options: object,
    ) -> str:
        """A topic of simulated events, loaded unless the stack has it. See enter_hour.

        `producer` has librdkafka properties, each as NAME=VALUE.
        """
        options = {"events": events, "start": self.hour, "span": HOUR // 2} | options
        recipe = repr([partitions, *producer, *sorted(options.items())])
        topic = "bench-" + hashlib.sha256(recipe.encode()).hexdigest()[:12]
        command = simulator.command(brokers=self.stack.kafka.address, topic=topic, **options)
        command += [f"-X{setting}" for setting in producer]
        return self._load_once(
            topic, events, partitions, lambda: subprocess.run(command, check=True)
        )

    def catalogue(self, items: int) -> str:
        """A topic with one view of every item."""
        topic = f"bench-catalogue-{items}"
        views = (f'{{"type":"view","item":{item}}}' for item in range(1, items + 1))
        return self._load_once(
            topic, items, PARTITIONS, lambda: self.kafka.produce(topic, views, self.hour * 1000)
        )

    def _load_once(
        self, topic: str, events: int, partitions: int, load: Callable[[], object]
    ) -> str:
        loaded = self.stack.kafka.path / f"{topic}.loaded"
        if not loaded.exists():
            say(f"Loading {events:,} events")
            self.kafka.delete_topic(topic)
            self.kafka.create_topic(topic, partitions)
            load()
            os.sync()  # or the disk would be written during a measurement
            loaded.touch()
        return topic

    def cache(self, topic: str) -> None:
        """Reads a topic's files into the page cache, so that no contender waits for the disk."""
        if logs := list(self.stack.kafka.data.glob(f"{topic}-*/*.log")):
            subprocess.run(["cat", *logs], stdout=subprocess.DEVNULL, check=True)

    @contextmanager
    def another_postgres(self, *settings: str, **environment: str) -> Iterator["Bench"]:
        """A bench with a new PostgreSQL server of its own, and the same Kafka and Redis."""
        stack = copy.copy(self.stack)
        stack.postgres = Server.create(
            stack.dir / unique_name("postgres"),
            "postgres",
            *ranking_settings(stack),
            *settings,
            **environment,
        )
        stack.env = stack.env | {"PGPORT": str(stack.postgres.port)}
        try:
            stack.postgres.start()
            other = Bench(stack)
            other.db.execute("CREATE EXTENSION ranking")
            yield other
        finally:
            stack.postgres.remove()

    @contextmanager
    def board(self, **options: Any) -> Iterator[Board]:
        """An empty board in UTC, dropped afterwards. The options go to create_board."""
        board = Board(self.db, self.kafka, self.redis, **options)
        try:
            yield board
        finally:
            board.drop()
            self._clear_up()

    def _clear_up(self) -> None:
        """Keeps the servers from clearing up after one measurement during the next."""
        if not self.db.rows("SELECT FROM ranking.boards"):
            self.db.execute("TRUNCATE ranking._event_ids, ranking._chunk, ranking._journal")
            self.db.execute("TRUNCATE ranking._order_chunk")
            self.db.execute("TRUNCATE ranking._window_users, ranking._held_counts")
            self.db.execute("VACUUM")
            self.db.execute("CHECKPOINT")
            wait_until(
                lambda: not self.redis.info("memory")["lazyfree_pending_objects"],
                "Redis to free its sets",
            )

    @contextmanager
    def filled_board(
        self, items: int, attributes: Sequence[str] = (), **options: Any
    ) -> Iterator[Board]:
        """A board whose current hour and day rank the items 1 to `items`, with skewed scores."""
        self.enter_hour()
        with self.board(**options) as board:
            board.add_attribute(*attributes)
            shape: dict[str, Any] = {"attributes": True} if attributes else {}
            board.call("add_source", self.catalogue(items))
            board.call("add_source", self.topic(2 * items, items=items, **shape))
            board.sync(PATIENCE)
            yield board

    @contextmanager
    def traffic(
        self, board: Board, rate: int, topic: str | None = None, **options: object
    ) -> Iterator[str]:
        """Sends `rate` events a second, by the extension's clock, to `topic` or a new source."""
        topic = topic or board.add_topic(PARTITIONS)
        board.sync(PATIENCE)
        now = int(self.db.now().timestamp())
        options = {"events": rate * HOUR, "start": now, "span": HOUR, "seed": now} | options
        command = simulator.command(
            brokers=self.stack.kafka.address, topic=topic, rate=rate, **options
        )
        with subprocess.Popen(command) as shoppers:
            try:
                yield topic
                if shoppers.poll():
                    raise subprocess.CalledProcessError(shoppers.returncode, command)
            finally:
                shoppers.terminate()

    def pgbench(
        self, script: str, seconds: int = 5, clients: int = 4, protocol: str = "prepared"
    ) -> measure.Queries:
        return measure.pgbench(self.stack.env, script, seconds, clients, protocol)


@contextmanager
def running() -> Iterator[Bench]:
    """The stack in $RANKING_STACK, as it is, or else one that lasts for the block."""
    with ExitStack() as cleanup:
        if directory := os.environ.get("RANKING_STACK"):
            stack = Stack(directory)
        else:
            directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))
            stack = Stack.up(directory, KAFKA_OPTS=BROKER_OPTIONS)
            cleanup.callback(stack.down)
        bench = Bench(stack)
        cleanup.callback(bench.settings.reset)
        yield bench
