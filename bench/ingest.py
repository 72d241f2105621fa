"""Times each contender from a backlog in Kafka to complete hour and day rankings."""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path

from contenders import CONTENDERS, Contender, Run, Topic
from fingerprints import Fingerprint
from kit import Bench, Cell, Results, arguments, running, say

MILLION = 1_000_000
WARM_UP_EVENTS = 2 * MILLION

FASTEST = ("bare", "ranking", "flink", "flink-no-ids", "streams", "streams-no-ids", "batches")
QUICK = (*FASTEST, "lua", "postgres")


@dataclass(frozen=True)
class Workload:
    title: str
    events: int
    items: int
    simulator: dict[str, object] = field(default_factory=dict)
    contenders: tuple[str, ...] = FASTEST

    def topic(self, bench: Bench, events: int) -> Topic:
        return Topic(bench.topic(events, items=self.items, keyed=True, **self.simulator), events)


WORKLOADS = {
    "zipf": Workload(
        "Zipf over 1 million items", 20 * MILLION, MILLION, contenders=tuple(CONTENDERS)
    ),
    "few": Workload("Zipf over 10,000 items", 10 * MILLION, 10_000),
    "uniform": Workload("Uniform over 1 million items", 10 * MILLION, MILLION, {"zipf": 0}),
    "large": Workload("1 KB messages", 4 * MILLION, MILLION, {"size": 1024}),
    "growth": Workload("Zipf over 10 million items", 20 * MILLION, 10 * MILLION),
    "backlog": Workload(
        "A backlog of 10 million events", 10 * MILLION, MILLION, contenders=("bare", "ranking")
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
    if peaks := [run.memory / 2**20 for run in runs if run.memory]:
        row["peak MiB"] = max(peaks)
    return row


def measure(
    referee: Referee, workload: Workload, contender: Contender, options: argparse.Namespace
) -> dict[str, Cell]:
    bench = referee.bench
    events = options.events or workload.events
    topic = workload.topic(bench, events // contender.shortening)
    warm_up_events = min(events, WARM_UP_EVENTS) // contender.shortening
    runs: list[Run] = []
    found = None
    with contender.ready(
        bench, lambda: workload.topic(bench, warm_up_events), options.java
    ) as drain:
        while len(runs) < options.repeats:
            with drain(topic) as run:
                say(f"{contender.title}: {run.seconds:.2f} s")
                if not runs and contender.ranks and options.check:
                    found = run.fingerprint()
                runs.append(run)
    if found:
        referee.check(contender, topic, found)
    return cells(topic, runs)


def parse_options() -> argparse.Namespace:
    parser = arguments(__doc__)
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS)
    )
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, metavar="NAME", help=", ".join(CONTENDERS)
    )
    parser.add_argument("--events", type=int, help="instead of each workload's own number")
    parser.add_argument("--repeats", type=int, default=3)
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
        parser.set_defaults(workloads=["zipf"], contenders=QUICK, events=2 * MILLION, repeats=1)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    results = Results("ingest")
    with running() as bench:
        referee = Referee(bench)
        for name in options.workloads or WORKLOADS:
            workload = WORKLOADS[name]
            for contender in map(CONTENDERS.__getitem__, options.contenders or workload.contenders):
                results.add(
                    workload.title, contender.title, measure(referee, workload, contender, options)
                )
    results.print()


if __name__ == "__main__":
    main()
