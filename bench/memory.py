"""Measures the worker's memory for each item and each remembered id, and its CPU when idle.

Three boards drain equally many events, so that the worker's buffers cancel out: few items without
ids, few items with ids, and many items without.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from contenders import NO_IDS
from kit import PATIENCE, Bench, Board, Meter, Results, arguments, memory_bytes, running

LIVE_WINDOWS = 2
FEW_ITEMS = 1000


@contextmanager
def drained(bench: Bench, topic: str, mapping: dict[str, str]) -> Iterator[tuple[Board, int]]:
    """A board that has counted the topic, and its worker's private memory."""
    bench.enter_hour()
    with bench.board(carry=0) as board:
        board.call("add_source", topic, mapping)
        board.sync(PATIENCE)
        yield board, memory_bytes(board.worker_pid(), "RssAnon")


def idle_percent(board: Board, seconds: int) -> float:
    board.wait_for_compaction(600)
    meter = Meter(worker=board.worker_pid())
    time.sleep(seconds)
    return 100 * meter.cpu()["worker"] / meter.seconds()


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    events, items = (1_000_000, 200_000) if quick else (5_000_000, 1_000_000)
    results = Results("memory")
    with running() as bench:
        few, many = bench.topic(events, items=FEW_ITEMS), bench.topic(events, items=items, zipf=0)
        with drained(bench, few, NO_IDS) as (_, base):
            results.add("Worker", "MiB with 1,000 items", {"measured": base / 2**20})
        with drained(bench, few, {}) as (board, used):
            ids = board.status().counted
            results.add(
                "Worker", "bytes a remembered id", {"measured": (used - base) / ids, "among": ids}
            )
        with drained(bench, many, NO_IDS) as (board, used):
            ranked = bench.redis.zcard(board.key())
            each = (used - base) / (ranked - FEW_ITEMS) / LIVE_WINDOWS
            results.add(
                "Worker", "bytes an item and live window", {"measured": each, "among": ranked}
            )
            idle = idle_percent(board, 3 if quick else 10)
            results.add("Worker", "% of a core when idle", {"measured": idle, "among": ranked})
    results.print()


if __name__ == "__main__":
    main()
