"""Measures what remembering orders costs: the rate of ingest, the worker's memory and the disk."""

import argparse

from contenders import NO_CARRY, Run, Topic, time_backlog
from ingest import MILLION, WORKLOADS, cells
from kit import Bench, Results, arguments, memory_bytes, running, say

RATES, MEMORY = "Orders", "Remembered orders"
PLAIN, TIED = "no order ids", "an id on each order"
FEW, MANY = "a tenth of the orders", "all the orders"


def measure_rates(bench: Bench, results: Results, options: argparse.Namespace) -> None:
    """The topics hold the same events. A tenth of them are orders or their cancellations."""
    zipf = WORKLOADS["zipf"]
    with_ids = bench.topic(options.events, items=zipf.items, keyed=True, order_ids=True)
    topics = {PLAIN: zipf.topic(bench, options.events), TIED: Topic(with_ids, options.events)}
    runs: dict[str, list[Run]] = {title: [] for title in topics}
    for _ in range(options.repeats):
        for title, topic in topics.items():
            bench.cache(topic.name)
            bench.enter_hour()
            with bench.board(**NO_CARRY) as board:
                runs[title].append(time_backlog(bench, board, topic, {}))
            say(f"{title}: {runs[title][-1].seconds:.2f} s")
            results.add(RATES, title, cells(topic, runs[title]))


def measure_memory(bench: Bench, results: Results, title: str, events: int) -> None:
    """With few items and no event ids, nothing but the orders could make the worker grow."""
    topic = Topic(bench.topic(events, items=1000, ids=0, order_ids=True), events)
    bench.enter_hour()
    with bench.board(**NO_CARRY) as board:
        run = time_backlog(bench, board, topic, {})
        board.wait_for_compaction(600)
        remembered, stored = bench.db.row(
            """SELECT sum(length(checks) / 4 - removals), pg_total_relation_size(tableoid)
               FROM ranking._order_chunk GROUP BY tableoid"""
        )
        results.add(
            MEMORY,
            title,
            {
                "orders and refunds": remembered,
                "MiB after": memory_bytes(board.worker_pid(), "RssAnon") / 2**20,
                "peak MiB": (run.memory or 0) / 2**20,
                "bytes each on disk": stored / remembered,
            },
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=20 * MILLION)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("rates", "memory"))
    if parser.parse_args().quick:
        parser.set_defaults(events=MILLION, repeats=1)
    options = parser.parse_args()
    results = Results("orders")
    with running() as bench:
        if options.only != "memory":
            measure_rates(bench, results, options)
        if options.only != "rates":
            measure_memory(bench, results, FEW, options.events // 10)
            measure_memory(bench, results, MANY, options.events)
    results.print()


if __name__ == "__main__":
    main()
