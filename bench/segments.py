"""Measures what segments cost in ingest rate, and how long a rolling window's step holds events."""

from dataclasses import replace

import probes
from contenders import time_backlog
from ingest import WORKLOADS, cells
from kit import HOUR, PARTITIONS, PATIENCE, Bench, Board, Cell, Results, arguments, running

SEGMENTS = 5000
ROLLING_RATE = 20_000
FILL_ITEMS = """
INSERT INTO ranking.items (board, item, segments)
SELECT %s, item, ARRAY['brand-' || item %% half, 'category-' || item / 7 %% half]
FROM generate_series(1, %s) item, (SELECT %s / 2) segments (half)"""


def ingest(bench: Bench, events: int, items: int, segments: int, repeats: int) -> dict[str, Cell]:
    topic = replace(WORKLOADS["backlog"], items=items).topic(bench, events)
    runs = []
    for _ in range(repeats):
        bench.enter_hour()
        with bench.board(carry=0) as board:
            if segments:
                bench.db.execute(FILL_ITEMS, board.name, items, segments)
                board.sync(PATIENCE)
            bench.cache(topic.name)
            runs.append(time_backlog(bench, board, topic, {}))
            if segments:
                check_segment(bench, board)
    return cells(topic, runs)


def check_segment(bench: Bench, board: Board) -> None:
    members = bench.redis.zrange(board.key(segment="brand-0"), 0, -1, withscores=True)
    whole = members and bench.redis.zmscore(board.key(), [item for item, _ in members])
    if not members or whole != [score for _, score in members]:
        raise SystemExit("a segment's set is empty or differs from the board's")


def rolling_step(bench: Bench, items: int, seconds: int) -> dict[str, list[float]]:
    """Probes a 24-hour window while an hour with every item leaves it, and another stays."""
    step = bench.hour + 24 * HOUR
    leaving = bench.catalogue(items)
    staying = bench.topic(2 * items, items=items, start=step - 6 * HOUR)
    bench.set_clock(step - HOUR // 2)
    with bench.board(periods="{hour,day,24h}") as board:
        probes.add_signal(board)
        for topic in (leaving, staying):
            board.call("add_source", topic)
        # The worker's restart for the new topic must be over before the step draws near.
        live = board.add_topic(PARTITIONS)
        board.sync(PATIENCE)
        bench.set_clock(step - seconds // 3)
        with bench.traffic(board, ROLLING_RATE, topic=live, items=items):
            return probes.Prober(bench, board, live).run(seconds)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    events, items = (1_000_000, 100_000) if options.quick else (10_000_000, 1_000_000)
    results = Results("segments")
    with running() as bench:
        for title, segments in (("none", 0), (f"{SEGMENTS:,}, two an item", SEGMENTS)):
            results.add("Segments", title, ingest(bench, events, items, segments, options.repeats))
        for kind, delays in rolling_step(bench, items, 6 if options.quick else 18).items():
            results.add("Across a step of 24h", kind, {"items": items, **probes.summary(delays)})
    results.print()


if __name__ == "__main__":
    main()
