"""The contenders of the ingest benchmark. Each drains a loaded topic and says what that cost."""

import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import fingerprints
from kit import (
    PATIENCE,
    ROOT,
    Bench,
    Board,
    Meter,
    cpu_seconds,
    main_thread_seconds,
    memory_bytes,
    simulate,
    unique_name,
)

NO_IDS = {"id": "header:none"}
JVM = [
    "java",
    "-XX:+UseParallelGC",
    "-XX:+UseTransparentHugePages",
    "-Xms8g",
    "-Xmx8g",
    "-Xmn4g",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    f"--class-path={ROOT}/build/peers/classes:{ROOT}/build/peers/dependency/*",
]


@dataclass(frozen=True)
class Topic:
    name: str
    events: int
    format: str = "default"  # the simulator's

    def mapping(self) -> dict[str, Any]:
        return json.loads(simulate(format=self.format, print_mapping=True)[0])


@dataclass
class Run:
    seconds: float
    cpu: dict[str, float]  # seconds of "own", "redis" and "kafka", and of a worker's "main" thread
    memory: int | None = None
    fingerprint: Callable[[], fingerprints.Fingerprint] = list  # reads the final ranking


Drain = Callable[[Topic], AbstractContextManager[Run]]


def meter_with_servers(bench: Bench, **pids: int) -> Meter:
    return Meter(redis=bench.stack.redis.pid, kafka=bench.stack.kafka.pid, **pids)


@contextmanager
def drain_bare(bench: Bench, topic: Topic) -> Iterator[Run]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    meter = meter_with_servers(bench)
    command = [f"{ROOT}/build/bare_consumer", bench.stack.kafka.address, topic.name]
    report = json.loads(subprocess.check_output(command))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if report["messages"] != topic.events:
        raise SystemExit(f"the bare loop read {report['messages']} of {topic.events} messages")
    own = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    yield Run(report["seconds"], meter.cpu() | {"own": own})


def time_backlog(bench: Bench, board: Board, topic: Topic, mapping: dict[str, Any]) -> Run:
    """Times a paused board from `resume` until `sync` returns, so the worker's start counts."""
    board.call("pause")
    board.call("add_source", topic.name, mapping)
    meter = meter_with_servers(bench)
    board.call("resume")
    board.sync(PATIENCE)
    seconds, worker = meter.seconds(), board.worker_pid()
    cpu = meter.cpu() | {"main": main_thread_seconds(worker), "own": cpu_seconds(worker)}
    fingerprint = partial(fingerprints.of_redis, bench, board.key_prefix)
    return Run(seconds, cpu, memory_bytes(worker), fingerprint)


@contextmanager
def drain_ranking(bench: Bench, topic: Topic, ids: bool, **settings: Any) -> Iterator[Run]:
    bench.enter_hour()
    with bench.board(**settings) as board:
        yield time_backlog(bench, board, topic, topic.mapping() | ({} if ids else NO_IDS))


class JavaPeer:
    """A JVM that runs one contender again and again. Main.java is the other side."""

    def __init__(self, bench: Bench, program: str, process: subprocess.Popen[str]) -> None:
        self.bench, self.program, self.process = bench, program, process
        self.expect("ready")
        self.backend = bench.db.value(
            "SELECT max(pid) FROM pg_stat_activity WHERE application_name = 'peer'"
        )

    def expect(self, word: str) -> None:
        assert self.process.stdout
        # The flight recorder and the garbage collector may log here too.
        if not any(line.strip() == word for line in self.process.stdout):
            raise SystemExit(f"{self.program} ended before it was {word}")

    @contextmanager
    def drain(self, topic: Topic) -> Iterator[Run]:
        name = unique_name("peer")
        in_tables = self.program == "postgres"
        print(name, topic.name, topic.events, file=self.process.stdin, flush=True)
        self.expect("started")
        backend = {"backend": self.backend} if in_tables else {}
        meter = meter_with_servers(self.bench, own=self.process.pid, **backend)
        self.expect("finished")
        seconds, cpu = meter.seconds(), meter.cpu()
        cpu["own"] += cpu.pop("backend", 0)
        read = fingerprints.of_table if in_tables else partial(fingerprints.of_redis, prefix=name)
        yield Run(seconds, cpu, memory_bytes(self.process.pid), partial(read, self.bench))
        self.expect("ready")
        self.clean_up(name)

    def clean_up(self, name: str) -> None:
        self.bench.redis.flushall()
        self.bench.db.execute("DROP SCHEMA IF EXISTS peer CASCADE")
        for topic in self.bench.kafka.admin.list_topics().topics:
            if topic.startswith(name):
                self.bench.kafka.delete_topic(topic)


@dataclass(frozen=True)
class Contender:
    title: str
    program: str  # "bare", "ranking", or the argument of the peers' Main
    ids: bool = True
    shortening: int = 1  # a slow contender drains a topic with so many times fewer events
    settings: dict[str, Any] = field(default_factory=dict)  # create_board's, or Java properties

    @property
    def ranks(self) -> bool:
        return self.program != "bare" and "sink.off" not in self.settings

    @contextmanager
    def ready(
        self, bench: Bench, warm_up: Callable[[], Topic], java: Sequence[str] = ()
    ) -> Iterator[Drain]:
        """Gives the function that makes a timed run. `java` has more options for the JVM."""
        if self.program == "bare":
            yield partial(drain_bare, bench)
        elif self.program == "ranking":
            yield partial(drain_ranking, bench, ids=self.ids, **self.settings)
        else:
            topic = warm_up()
            with self._jvm(bench, [f"-Dformat={topic.format}", *java]) as peer:
                with peer.drain(topic):
                    pass
                yield peer.drain

    @contextmanager
    def _jvm(self, bench: Bench, java: Sequence[str]) -> Iterator[JavaPeer]:
        with tempfile.TemporaryDirectory(prefix="peer-") as scratch:
            properties = {"ids": self.ids, "java.io.tmpdir": scratch} | self.settings
            options = [f"-D{name}={value}" for name, value in properties.items()]
            with subprocess.Popen(
                [*JVM, *options, *java, "peers.Main", self.program],
                env=os.environ | bench.stack.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            ) as process:
                try:
                    yield JavaPeer(bench, self.program, process)
                finally:
                    process.terminate()


NO_CARRY = {"carry": 0}
SINK_OFF = {"sink.off": True}

CONTENDERS = {
    "bare": Contender("bare librdkafka loop", "bare"),
    "ranking": Contender("ranking", "ranking", settings=NO_CARRY),
    "ranking-defaults": Contender("ranking, default settings", "ranking"),
    "ranking-no-ids": Contender("ranking, no id check", "ranking", ids=False, settings=NO_CARRY),
    "flink": Contender("Flink", "flink"),
    "flink-no-ids": Contender("Flink, no id check", "flink", ids=False),
    "flink-no-sink": Contender("Flink, sink off", "flink", settings=SINK_OFF),
    "streams": Contender("Kafka Streams", "streams", shortening=4),
    "streams-no-ids": Contender("Kafka Streams, no id check", "streams", ids=False, shortening=4),
    "batches": Contender("batched ZINCRBY, no id check", "batches", ids=False, shortening=4),
    "lua": Contender("a Lua call an event", "lua", shortening=40),
    "postgres": Contender("PostgreSQL alone", "postgres", shortening=40),
}
