"""How soon a flushed Redis is whole again, and what an outage costs the rest of the database."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Event

from kit import Bench, Board, Meter, Results, arguments, running, wait_until

READERS = 32
PAUSES_MS = (20, 0)
SAMPLES = 1000

# Events for this item keep the board changing, yet leave every other item's rank alone.
LAST_ITEM = {"type": "unlike", "item": "last"}

TABLES = """
    CREATE TABLE recovery.expected AS
    SELECT row_number() OVER () AS id, rank, item, score
    FROM ranking.baseline_top('{board}', n => {items}) WITH ORDINALITY
    WHERE ordinality % {step} = 0;
    ALTER TABLE recovery.expected ADD PRIMARY KEY (id);
    CREATE TABLE recovery.wrong (id bigint);
    CREATE TABLE recovery.account AS SELECT id, 0 AS balance FROM generate_series(1, 100000) id;
    ALTER TABLE recovery.account ADD PRIMARY KEY (id);
    ANALYZE recovery.expected, recovery.account"""

# An error ends pgbench, and so the benchmark.
READER = r"""
    \set id random(1, {samples})
    SELECT array_agg(t)::text IS DISTINCT FROM '{top}' AS top FROM ranking.top('{board}') t \gset
    SELECT (r.rank, r.score) IS DISTINCT FROM (e.rank, e.score) AS rank
    FROM recovery.expected e, ranking.rank_of('{board}', e.item) r WHERE id = :id \gset
    \if :top OR :rank
        INSERT INTO recovery.wrong VALUES (:id);
    \endif
    \sleep {pause} ms"""

UNRELATED = r"""
    \set id random(1, 100000)
    SELECT balance FROM recovery.account WHERE id = :id"""


def measure_flush(bench: Bench, board: Board, items: int, runs: int, results: Results) -> None:
    """From FLUSHALL until the hour's and the day's sets are whole, with nothing to prompt it."""
    keys = [board.key(period) for period in board.periods]
    seconds, worker_cpu, redis_cpu = [], [], []
    for _ in range(runs):
        board.sync("10 min")
        bench.redis.flushall()
        meter = Meter(worker=board.worker_pid(), redis=bench.stack.redis.pid)
        while any(bench.redis.zcard(key) != items for key in keys):
            if meter.seconds() > 600:
                raise TimeoutError(f"Redis was not rebuilt: {board.status()}")
            time.sleep(0.02)
        seconds.append(meter.seconds())
        worker_cpu.append(meter.cpu()["worker"])
        redis_cpu.append(meter.cpu()["redis"])
    results.add(
        "After FLUSHALL",
        f"{items:,} items, hour and day",
        {"whole again, s": seconds, "worker CPU, s": worker_cpu, "Redis CPU, s": redis_cpu},
    )


@contextmanager
def changing(bench: Bench, board: Board) -> Iterator[None]:
    """Records an event ten times a second, so that no answer can be kept for good."""
    done = Event()

    def record() -> None:
        db = bench.stack.database()
        while not done.wait(0.1):
            db.call("record", board.name, LAST_ITEM)
        db.close()

    with ThreadPoolExecutor() as pool:
        recorder = pool.submit(record)
        try:
            yield
        finally:
            done.set()
        recorder.result()


def sink_last_item(board: Board) -> None:
    board.set_signal("sink", -1_000_000)
    board.call("record", LAST_ITEM | {"type": "sink"})
    board.sync("10 min")


def measure_outage(
    bench: Bench, board: Board, items: int, seconds: int, pause: int, results: Results
) -> None:
    table = f"{READERS} readers of {items:,} items, each pausing {pause} ms"
    top = bench.db.value("SELECT array_agg(t)::text FROM ranking.baseline_top(%s) t", board.name)
    reader = READER.format(board=board.name, top=top, samples=SAMPLES, pause=pause)
    alone = bench.pgbench(UNRELATED, seconds, clients=1).per_second
    results.add(table, "no readers", {"unrelated queries/s": alone})

    redis = bench.stack.redis
    outages = {"up": nullcontext, "killed": redis.killed, "suspended": redis.suspended}
    for state, outage in outages.items():
        wait_until(lambda: board.status().state == "running", "Redis to be back", timeout=600)
        board.sync("10 min")
        bench.db.execute("TRUNCATE recovery.wrong")
        with changing(bench, board), outage(), ThreadPoolExecutor() as pool:
            reads = pool.submit(bench.pgbench, reader, seconds, READERS)
            unrelated = bench.pgbench(UNRELATED, seconds, clients=1).per_second
            answered = 2 * reads.result().per_second
        wrong = bench.db.value("SELECT count(*) FROM recovery.wrong")
        results.add(
            table,
            f"Redis {state}",
            {
                "unrelated queries/s": unrelated,
                "share kept": f"{unrelated / alone:.0%}",
                "reads/s": answered,
                "wrong answers": wrong,
            },
        )
        if wrong:
            raise SystemExit(f"{wrong} wrong answers with Redis {state}")


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    items, runs, seconds = (10_000, 1, 1) if quick else (1_000_000, 3, 5)
    results = Results("recovery")
    with running() as bench, bench.filled_board(items, carry=0) as board:
        measure_flush(bench, board, items, runs, results)
        sink_last_item(board)
        bench.db.execute("CREATE SCHEMA recovery")
        try:
            bench.db.execute(TABLES.format(board=board.name, items=items, step=items // SAMPLES))
            for pause in PAUSES_MS:
                measure_outage(bench, board, items, seconds, pause, results)
        finally:
            bench.db.execute("DROP SCHEMA recovery CASCADE")
    results.print()


if __name__ == "__main__":
    main()
