"""Measures what counting people costs: the rate, each user's memory, and a shuffled backfill."""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from threading import Event

from contenders import CONTENDERS, NO_CARRY, NO_IDS, Contender, Run, Topic, time_backlog
from ingest import MILLION, WARM_UP_EVENTS, WORKLOADS, cells
from kit import HOUR, Bench, Board, Results, arguments, memory_bytes, running, say, wait_until

RATES, MEMORY, BACKFILL = "People", "Remembered users", "A shuffled backfill of people"
EACH_USER = "a user and item in each open window"
OPEN_WINDOWS = 2

COUNTS = Contender("ranking, counts", "ranking", settings=CONTENDERS["ranking"].settings)
PEOPLE = Contender("ranking, people", "ranking", settings=NO_CARRY | {"preset": "people"})
FLINK = Contender("Flink, people", "flink", settings={"people": True})

# Flink's state for this job would nearly fill the usual heap, and keep its collector busy.
LARGER_HEAP = ("-Xms13g", "-Xmx13g")


def measure_rates(bench: Bench, results: Results, options: argparse.Namespace) -> None:
    """The contenders take turns, and Flink's rankings must be the same as ours."""
    workload = WORKLOADS["zipf"]
    topic = workload.topic(bench, options.events)
    warm_up = partial(workload.topic, bench, min(options.events, WARM_UP_EVENTS))
    contenders = [COUNTS, PEOPLE, FLINK] if options.flink else [COUNTS, PEOPLE]
    runs: dict[str, list[Run]] = {contender.title: [] for contender in contenders}
    rankings = []
    with ExitStack() as cleanup:
        drains = [
            cleanup.enter_context(each.ready(bench, warm_up, LARGER_HEAP)) for each in contenders
        ]
        for repeat in range(options.repeats):
            for contender, drain in zip(contenders, drains, strict=True):
                bench.cache(topic.name)
                with drain(topic) as run:
                    say(f"{contender.title}: {run.seconds:.2f} s")
                    if repeat == 0 and contender is not COUNTS:
                        rankings.append(run.fingerprint())
                runs[contender.title].append(run)
                results.add(RATES, contender.title, cells(topic, runs[contender.title]))
            if rankings[-1] != rankings[0]:
                raise SystemExit(f"Flink ranked {rankings[-1]}, not {rankings[0]}")


def measure_memory(bench: Bench, results: Results, events: int) -> None:
    """Two boards drain one topic, and differ only in their preset."""
    topic = WORKLOADS["zipf"].topic(bench, events)
    used = {}
    for preset in ("counts", "people"):
        bench.enter_hour()
        with bench.board(preset=preset, **NO_CARRY) as board:
            time_backlog(bench, board, topic, NO_IDS)
            board.wait_for_compaction(600)
            used[preset] = memory_bytes(board.worker_pid(), "RssAnon")
            users, stored = bench.db.row(
                """SELECT sum(people)::bigint, pg_total_relation_size('ranking._window_users')
                   FROM ranking.daily_metrics WHERE board = %s""",
                board.name,
            )
    each = (used["people"] - used["counts"]) / users / OPEN_WINDOWS
    results.add(MEMORY, EACH_USER, {"bytes": each, "among": users})
    results.add(MEMORY, "an event, on disk", {"bytes": stored / events, "among": events})


@contextmanager
def private_memory(bench: Bench, board: Board) -> Iterator[list[int]]:
    """Samples it, because the kernel's peak includes the shared buffers that were touched."""
    samples: list[int] = []
    done = Event()

    def sample() -> None:
        with closing(bench.stack.database()) as db:
            query = "SELECT pid FROM ranking.status WHERE board = %s"
            pid = wait_until(lambda: db.value(query, board.name), "the worker")
        while not done.wait(0.02):
            samples.append(memory_bytes(pid, "RssAnon"))

    with ThreadPoolExecutor() as pool:
        sampler = pool.submit(sample)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()


def measure_backfill(bench: Bench, results: Results, days: int, events_a_day: int) -> None:
    span, events = days * 24 * HOUR, days * events_a_day
    name = bench.topic(events, start=bench.hour - span, span=span, shuffled=True, ids=0)
    bench.enter_hour()
    bench.cache(name)
    with bench.board(preset="people") as board:
        topic = Topic(name, events)
        board.call("pause")
        wait_until(lambda: board.status().pid is None, "the idle worker to end")
        with private_memory(bench, board) as samples:
            run = time_backlog(bench, board, topic, {})
        row = cells(topic, [run]) | {"private peak MiB": max(samples) / 2**20}
        row["MiB after"] = board.status().memory_bytes / 2**20
    results.add(BACKFILL, f"{days} days", row)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=20 * MILLION)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--no-flink", dest="flink", action="store_false")
    parser.add_argument("--only", choices=("rates", "memory", "backfill"))
    if parser.parse_args().quick:
        parser.set_defaults(events=MILLION, repeats=1)
    options = parser.parse_args()
    results = Results("people")
    with running() as bench:
        if options.only in (None, "rates"):
            measure_rates(bench, results, options)
        if options.only in (None, "memory"):
            measure_memory(bench, results, options.events)
        if options.only in (None, "backfill"):
            for days in (30, 90):
                measure_backfill(bench, results, days, options.events // 100)
    results.print()


if __name__ == "__main__":
    main()
