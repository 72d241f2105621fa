"""Measures what live traffic costs: WAL, stored ids, and CPU while an old snapshot is held.

Each board has a PostgreSQL server to itself, since WAL and snapshots belong to a whole server. So
all can wait out the same five minutes side by side. CPU is measured once the other traffic is over.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from kit import (
    HOUR,
    PATIENCE,
    Bench,
    Board,
    Cell,
    Results,
    arguments,
    cpu_seconds,
    main_thread_seconds,
    running,
    say,
)

RATES = (5, 500, 20_000)
MANY_PARTITIONS = 200
PARTITIONED_RATE = 1000

WAL = "Steady traffic"
COMMITS = f"A commit with {MANY_PARTITIONS} partitions"
FREE, HELD = "no snapshot held", "a snapshot held"

# Only a transaction that writes takes a transaction id.
COUNTERS = """
SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::bigint"""

# Rows and index entries with their four-byte line pointers, whatever the pages have free.
LIVE_ID_BYTES = """
WITH tables AS (
    SELECT unnest(ARRAY[oid, reltoastrelid]) AS oid
    FROM pg_class WHERE oid = 'ranking._event_ids'::regclass)
SELECT sum(tuple_len + 4 * tuple_count)
FROM (TABLE tables UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (TABLE tables)) r,
     pgstattuple(r.oid::regclass)"""


@dataclass
class Usage:
    """A server's running totals at one moment, or what they grew by between two."""

    seconds: float
    events: float
    wal_bytes: float
    commits: float
    worker_cpu: float
    main_cpu: float


class Gauge:
    """Counts what a board and its server use from the gauge's making."""

    def __init__(self, board: Board) -> None:
        self.board, self.worker = board, board.worker_pid()
        self.before = self._totals()

    def _totals(self) -> list[float]:
        status = self.board.status()
        if status.pid != self.worker or status.state == "error":
            raise SystemExit(f"the worker did not run undisturbed: {status}")
        wal_bytes, commits = self.board.db.row(COUNTERS)
        cpu = cpu_seconds(self.worker), main_thread_seconds(self.worker)
        return [time.monotonic(), status.counted, float(wal_bytes), commits, *cpu]

    def read(self) -> Usage:
        return Usage(*(now - then for now, then in zip(self._totals(), self.before, strict=True)))


@contextmanager
def lone_board(bench: Bench) -> Iterator[tuple[Bench, Board]]:
    """A board with default settings, alone on a new server, and far from the end of its hour."""
    with bench.another_postgres() as other:
        other.enter_hour()
        with other.board() as board:
            yield other, board


@contextmanager
def snapshot_held(bench: Bench) -> Iterator[None]:
    """Holds a snapshot as pg_dump does, which keeps old row versions from being pruned."""
    with bench.db.connect() as session:
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        session.execute("SELECT FROM ranking.boards")
        yield


def wal_cells(used: Usage) -> dict[str, Cell]:
    return {
        "seconds": used.seconds,
        "events/s counted": used.events / used.seconds,
        "WAL bytes an event": used.wal_bytes / used.events,
        "WAL GB a day": used.wal_bytes / used.seconds * 24 * HOUR / 1e9,
        "transactions/s": used.commits / used.seconds,
    }


def commit_cells(used: Usage) -> dict[str, Cell]:
    return {
        "events/s counted": used.events / used.seconds,
        "transactions/s": used.commits / used.seconds,
        "worker CPU %": 100 * used.worker_cpu / used.seconds,
        "worker ms each": 1000 * used.worker_cpu / used.commits,
        "main thread ms each": 1000 * used.main_cpu / used.commits,
    }


def bytes_an_id(board: Board) -> float:
    board.sync(PATIENCE)
    board.wait_for_compaction(120)
    board.call("pause")
    board.db.execute("CREATE EXTENSION pgstattuple")
    board.db.execute("VACUUM FULL ranking._event_ids")  # an index can't tell which entries are dead
    return float(board.db.value(LIVE_ID_BYTES)) / board.status().remembered_ids


def use_over(seconds: float, boards: list[Board]) -> list[Usage]:
    gauges = [Gauge(board) for board in boards]
    time.sleep(seconds)
    return [gauge.read() for gauge in gauges]


def measure(bench: Bench, results: Results, items: int, seconds: int) -> None:
    with ExitStack() as cleanup:
        shops = {rate: cleanup.enter_context(lone_board(bench)) for rate in RATES}
        (free_bench, free), (held_bench, held) = (
            cleanup.enter_context(lone_board(bench)) for _ in range(2)
        )
        topic = free.add_topic(MANY_PARTITIONS)
        held.call("add_source", topic)
        held.sync(PATIENCE)
        cleanup.enter_context(
            free_bench.traffic(free, PARTITIONED_RATE, topic, items=items, zipf=0, keyed=True)
        )

        with ExitStack() as traffic:
            for rate, (server, board) in shops.items():
                traffic.enter_context(server.traffic(board, rate, items=items, keyed=True))
            time.sleep(seconds / 20)
            # The measurement is one whole cycle of checkpoints, with its full-page images.
            for server, _ in shops.values():
                server.db.execute("CHECKPOINT")
            cleanup.enter_context(snapshot_held(held_bench))
            say(f"Waiting {seconds} s")
            wal = use_over(seconds, [board for _, board in shops.values()])
        rows = {rate: wal_cells(used) for rate, used in zip(RATES, wal, strict=True)}
        for rate, row in rows.items():
            results.add(WAL, f"{rate:,} events/s", row)

        for name, used in zip((FREE, HELD), use_over(seconds / 15, [free, held]), strict=True):
            results.add(COMMITS, name, commit_cells(used))
        for rate, (_, board) in shops.items():
            stored = bytes_an_id(board)
            results.add(WAL, f"{rate:,} events/s", rows[rate] | {"bytes stored an id": stored})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, help="300, as checkpoint_timeout; 20 with --quick")
    parser.add_argument("--items", type=int, default=100_000)
    options = parser.parse_args()
    results = Results("costs")
    with running() as bench:
        measure(bench, results, options.items, options.seconds or (20 if options.quick else 300))
    results.print()


if __name__ == "__main__":
    main()
