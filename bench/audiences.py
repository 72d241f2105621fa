"""Measures what audiences cost in ingest rate and memory, and how fast they are read."""

from dataclasses import dataclass
from itertools import product

from contenders import Topic, meter_with_servers
from kit import (
    PATIENCE,
    Bench,
    Board,
    Cell,
    Results,
    Samples,
    arguments,
    cpu_seconds,
    memory_bytes,
    running,
    wait_until,
)

INGEST, READING = "Audiences", "Reading an audience"
PLAIN, STORED, LIVE = "no attributes", "1,000 combinations", "1,000 combinations, 50 countries live"
BOARD, LIVE_AUDIENCE, OTHER_AUDIENCE = "the board", "a live audience", "one that is not live"
ATTRIBUTES = ("country", "age", "platform")
READS = {
    "top 20": "SELECT * FROM ranking.top({name})",
    "rank_of": "\\set item random(1, {items})\n"
    "SELECT * FROM ranking.rank_of({name}, :item::int::text)",
}


@dataclass
class Drained:
    counted_seconds: float
    published_seconds: float
    cpu: dict[str, float]
    peak_bytes: int
    worker_bytes: int
    scores: int


def has_counted(board: Board, topic: Topic) -> bool:
    status = board.status()
    return bool(status.counted + status.duplicates == topic.events)


def drain(bench: Bench, board: Board, topic: Topic) -> Drained:
    """Times a paused board from `resume` until all is committed, and until `sync` returns."""
    board.call("pause")
    board.call("add_source", topic.name)
    bench.cache(topic.name)
    meter = meter_with_servers(bench)
    board.call("resume")
    wait_until(lambda: has_counted(board, topic), "the backlog to be counted", timeout=600)
    counted = meter.seconds()
    board.sync(PATIENCE)
    published, worker = meter.seconds(), board.worker_pid()
    cpu = meter.cpu() | {"own": cpu_seconds(worker)}
    keys = bench.redis.scan_iter(f"{board.key_prefix}:*", count=1000)
    scores = sum(bench.redis.zcard(key) for key in keys)
    board.sync(PATIENCE)
    return Drained(
        counted, published, cpu, memory_bytes(worker), board.status().memory_bytes, scores
    )


def check_countries(bench: Bench, board: Board) -> None:
    """Every event has a country, so the countries' scores add up to the board's."""
    keys = list(bench.redis.scan_iter(f"{board.key()}:country=*", count=1000))
    for item, score in bench.redis.zrevrange(board.key(), 0, 9, withscores=True):
        if (
            len(keys) != 50
            or abs(sum(bench.redis.zscore(k, item) or 0 for k in keys) - score) > 1e-3
        ):
            raise SystemExit("the countries' sets do not add up to the board's")


def cells(topic: Topic, runs: list[Drained]) -> dict[str, Cell]:
    return {
        "events": topic.events,
        "counted events/s": [topic.events / run.counted_seconds for run in runs],
        "events/s": [topic.events / run.published_seconds for run in runs],
        "CPU s": [run.cpu["own"] for run in runs],
        "Redis CPU s": [run.cpu["redis"] for run in runs],
        "scores": runs[0].scores,
        "peak MiB": max(run.peak_bytes for run in runs) / 2**20,
        "worker MiB": [run.worker_bytes / 2**20 for run in runs],
    }


def read(bench: Bench, results: Results, board: Board, items: int, turns: int) -> None:
    """Takes the rankings in turn, so that a slow spell of the machine falls on all alike."""
    names = {BOARD: "", LIVE_AUDIENCE: ":country=US", OTHER_AUDIENCE: ":age=20-24,country=US"}
    rates: dict[str, dict[str, Samples]] = {row: {} for row in names}
    for (title, script), (row, audience) in [*product(READS.items(), names.items())] * turns:
        name = board.name + audience
        bench.db.call("top", name)
        # pgbench would take a colon for the start of a variable, even within quotes.
        literal = "E'" + name.replace(":", r"\x3a") + "'"
        queries = bench.pgbench(script.format(name=literal, items=items), 1)
        rates[row].setdefault(f"{title}, queries/s", []).append(queries.per_second)
    for row, samples in rates.items():
        results.add(READING, row, {**samples})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    events, items = (1_000_000, 100_000) if options.quick else (options.events, options.items)
    results = Results("audiences")
    runs: dict[str, list[Drained]] = {PLAIN: [], STORED: [], LIVE: []}
    with running() as bench:
        topic = Topic(bench.topic(events, items=items, keyed=True, attributes=True), events)
        for row in [*runs] * options.repeats:
            bench.enter_hour()
            with bench.board(carry=0) as board:
                board.add_attribute(*ATTRIBUTES if row != PLAIN else ())
                board.alter(audiences=["country"] if row == LIVE else [])
                runs[row].append(drain(bench, board, topic))
                results.add(INGEST, row, cells(topic, runs[row]))
                if row == LIVE and len(runs[row]) == options.repeats:
                    check_countries(bench, board)
                    board.wait_for_compaction(timeout=600)
                    read(bench, results, board, items, 1 if options.quick else 5)
    live, stored = runs[LIVE][-1], runs[STORED][-1]
    added = (live.worker_bytes - stored.worker_bytes) / (live.scores - stored.scores)
    results.add("Live audiences in the worker", "bytes a score", {"measured": added})
    results.print()


if __name__ == "__main__":
    main()
