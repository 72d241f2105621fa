"""Times each contender from a backlog in Kafka to complete hour and day rankings."""

import argparse
import json
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from contenders import CONTENDERS, Contender, Run, Topic
from fingerprints import Fingerprint
from kit import Bench, Cell, Results, arguments, running, say

MILLION = 1_000_000
WARM_UP_EVENTS = 2 * MILLION
QUICK_WORKLOADS = ("zipf", "shop")

# How many runs each contender has. Flink's ranking without ids is checked against ours without.
RIVALS = {"ranking": 3, "flink": 3}
WITHOUT_IDS = {"ranking-no-ids": 1, "flink-no-ids": 1}


@dataclass(frozen=True)
class Workload:
    title: str
    events: int
    items: int
    options: dict[str, Any] = field(default_factory=dict)  # for Bench.topic
    major: dict[str, int] = field(default_factory=lambda: RIVALS | WITHOUT_IDS)
    minor: tuple[str, ...] = ()  # these run once each, afterwards

    def topic(self, bench: Bench, events: int) -> Topic:
        name = bench.topic(events, items=self.items, keyed=True, **self.options)
        return Topic(name, events, self.options.get("format", "default"))


WORKLOADS = {
    "zipf": Workload(
        "Zipf over 1 million items",
        20 * MILLION,
        MILLION,
        major=RIVALS | WITHOUT_IDS | {"flink-no-ids": 3},
        minor=("bare", "ranking-defaults", "streams", "batches", "lua", "postgres"),
    ),
    "shop": Workload(
        "A shop's 600-byte messages",
        5 * MILLION,
        MILLION,
        {
            "format": "shop",
            "partitions": 24,
            "producer": ("compression.type=lz4", "batch.size=16384"),
        },
        minor=("bare", "streams"),
    ),
    "few": Workload("Zipf over 10,000 items", 10 * MILLION, 10_000),
    "uniform": Workload("Uniform over 1 million items", 10 * MILLION, MILLION, {"zipf": 0}),
    "large": Workload("1 KB messages", 4 * MILLION, MILLION, {"size": 1024}),
    "growth": Workload(
        "Zipf over 10 million items", 20 * MILLION, 10 * MILLION, major={"ranking": 2, "flink": 2}
    ),
    "backlog": Workload(
        "A backlog of 10 million events", 10 * MILLION, MILLION, major={}, minor=("bare", "ranking")
    ),
}


class Referee:
    """Checks that every contender's ranking of a topic is the extension's."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.ours: dict[Path, Fingerprint] = {}

    def check(self, contender: Contender, topic: Topic, found: Fingerprint) -> None:
        # A ranking on which two systems have agreed stays with the stack, like its topic.
        agreed = self.bench.stack.kafka.path / f"{topic.name}.{contender.ids}.ranking"
        if agreed.exists():
            self.ours[agreed] = json.loads(agreed.read_text())
        elif agreed not in self.ours:
            by_us = contender.program == "ranking"
            self.ours[agreed] = found if by_us else self.rank(topic, contender.ids)
        if found != self.ours[agreed] or not all(items for items, _ in found):
            raise SystemExit(f"{contender.title} ranked {found}, not {self.ours[agreed]}")
        if contender.program != "ranking":
            agreed.write_text(json.dumps(found))

    def rank(self, topic: Topic, ids: bool) -> Fingerprint:
        ours = CONTENDERS["ranking" if ids else "ranking-no-ids"]
        with ours.ready(self.bench, lambda: topic) as drain, drain(topic) as run:
            return run.fingerprint()


def cells(topic: Topic, runs: list[Run]) -> dict[str, Cell]:
    row: dict[str, Cell] = {
        "events": topic.events,
        "events/s": [topic.events / run.seconds for run in runs],
        "CPU s": [run.cpu["own"] for run in runs],
        "Redis CPU s": [run.cpu["redis"] for run in runs],
        "broker CPU s": [run.cpu["kafka"] for run in runs],
    }
    if "main" in runs[0].cpu:
        row["main thread %"] = [100 * run.cpu["main"] / run.cpu["own"] for run in runs]
    if peaks := [run.memory / 2**20 for run in runs if run.memory]:
        row["peak MiB"] = max(peaks)
    return row


def turns(workload: Workload, options: argparse.Namespace) -> list[str]:
    """The contenders in the order of their runs. They alternate, so that drift hits all alike."""
    major, minor = workload.major, workload.minor
    if options.contenders:
        major, minor = dict.fromkeys(options.contenders, 3), ()
    if options.repeats:
        major = dict.fromkeys(major, options.repeats)
    repeats = range(max(major.values(), default=0))
    alternated = [name for repeat in repeats for name, runs in major.items() if repeat < runs]
    return {"major": alternated, "minor": [*minor], None: [*alternated, *minor]}[options.only]


def runs_of(
    referee: Referee, workload: Workload, contender: Contender, options: argparse.Namespace
) -> Generator[dict[str, Cell], None, None]:
    """Makes one more run at each step, and gives the row so far. A peer keeps its JVM between."""
    bench = referee.bench
    events = options.events or workload.events
    topic = workload.topic(bench, events // contender.shortening)
    warm_up = partial(workload.topic, bench, min(events, WARM_UP_EVENTS) // contender.shortening)
    runs: list[Run] = []
    with contender.ready(bench, warm_up, options.java) as drain:
        while True:
            bench.cache(topic.name)
            with drain(topic) as run:
                say(f"{contender.title}: {run.seconds:.2f} s")
                checked = not runs and contender.ranks and options.check
                found = run.fingerprint() if checked else None
            if found:
                referee.check(contender, topic, found)
            runs.append(run)
            yield cells(topic, runs)


def measure(
    referee: Referee, results: Results, workload: Workload, options: argparse.Namespace
) -> None:
    order = turns(workload, options)
    with ExitStack() as cleanup:
        rows = {
            name: cleanup.enter_context(
                closing(runs_of(referee, workload, CONTENDERS[name], options))
            )
            for name in set(order)
        }
        while order:
            name = order.pop(0)
            results.add(workload.title, CONTENDERS[name].title, next(rows[name]))
            if name not in order:
                rows[name].close()  # to free its JVM's memory


def parse_options() -> argparse.Namespace:
    parser = arguments(__doc__)
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS)
    )
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, metavar="NAME", help=", ".join(CONTENDERS)
    )
    parser.add_argument("--events", type=int, help="instead of each workload's own number")
    parser.add_argument("--repeats", type=int, help="for each contender that takes turns")
    parser.add_argument(
        "--only", choices=("major", "minor"), help="those that take turns, or those that follow"
    )
    parser.add_argument(
        "--java",
        action="append",
        default=[],
        metavar="OPTION",
        help="for the peers' JVM, as in --java=-XX:StartFlightRecording=filename=peer.jfr",
    )
    parser.add_argument(
        "--no-check", dest="check", action="store_false", help="skip comparing the rankings"
    )
    if parser.parse_args().quick:
        parser.set_defaults(workloads=QUICK_WORKLOADS, events=MILLION, repeats=1)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    results = Results("ingest")
    names = options.workloads or WORKLOADS
    with running() as bench:
        referee = Referee(bench)
        for name in names:
            measure(referee, results, WORKLOADS[name], options)
    results.print(*(WORKLOADS[name].title for name in names))


if __name__ == "__main__":
    main()
