"""Times the readers: top and rank_of beside an indexed table, then every other way to read."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from statistics import quantiles
from threading import Event, Thread
from typing import Any

from kit import Bench, Results, arguments, running, say, timed
from plain import plain_table

RATE = 20_000
BATCHES_A_SECOND = 20
CONSTANT = "SELECT * FROM (VALUES {}) rows (rank, item, score)".format(
    ", ".join(f"({i}::bigint, '{i * 7919}', {9999.7 / i:.1f}::float8)" for i in range(1, 21))
)
TABLE_TOP = "SELECT item, score FROM plain ORDER BY score DESC LIMIT 20"
TABLE_RANKED_TOP = TABLE_TOP.replace("SELECT", "SELECT rank() OVER (ORDER BY score DESC),")
TABLE_RANK = (
    "SELECT (SELECT count(*) + 1 FROM plain WHERE score > p.score), item, score"
    " FROM plain p WHERE item = :item"
)
# One batch of events, grouped by item, with a popularity that falls off as Zipf's does.
TABLE_BATCH = """
    INSERT INTO plain AS p SELECT floor(power(%s, random())), 0.1 * count(*)
    FROM generate_series(1, %s) GROUP BY 1
    ON CONFLICT (item) DO UPDATE SET score = p.score + excluded.score"""
READERS = {
    "top": "top(:board)",
    "top, a random page": "top(:board, skip => :item)",
    "top of a segment": "top(:board, segment => 'third')",
    "top of a period that is not live": "top(:board, 'week')",
    "rank_of": "rank_of(:board, :item::text)",
    "ranks_of 100": "ranks_of(:board, ARRAY(SELECT generate_series(:item, :item + 99)::text))",
    "around": "around(:board, :item::text)",
    "size": "size(:board)",
    "percentile_of": "percentile_of(:board, :item::text)",
    "chart": "chart(:board)",
    "chart of 24h": "chart(:board, '24h')",
    "movers": "movers(:board)",
    "explain_score": "explain_score(:board, :item::text)",
    "baseline_top": "baseline_top(:board)",
    "baseline_rank_of": "baseline_rank_of(:board, :item::text)",
}


def time_calls(run: Callable[[str], object], text: str, items: int) -> tuple[float, list[float]]:
    """The seconds of a first call, and of later ones. Each has another item in place of :item."""
    chosen = [1 + n * 104_729 % items for n in range(200)]
    calls = (partial(run, text.replace(":item", str(item))) for item in chosen)
    first, samples = timed(next(calls)), list[float]()
    while sum(samples) < 0.2 and (action := next(calls, None)):
        samples.append(timed(action))
    return first, quantiles(samples) if len(samples) > 3 else samples


class Readers:
    """The measurements on one board."""

    def __init__(self, bench: Bench, results: Results, board: Any, items: int, quick: bool) -> None:
        self.bench, self.results, self.board, self.items = bench, results, board, items
        self.seconds, self.runs = (1, 1) if quick else (2, 3)

    def script(self, query: str) -> str:
        draw = f"\\set item random(1, {self.items})\n" if ":item" in query else ""
        return draw + query.replace(":board", f"'{self.board.name}'").replace(":item", ":item::int")

    def rate(self, query: str) -> float:
        return self.bench.pgbench(self.script(query), self.seconds).per_second

    def compare(self, title: str, queries: dict[str, str]) -> None:
        """Takes the queries in turn, so that a slow spell of the machine falls on all alike."""
        say(f"Timing {title}")
        rounds = [[self.rate(query) for query in queries.values()] for _ in range(self.runs)]
        for name, rates in zip(queries, zip(*rounds, strict=True), strict=True):
            self.results.add(f"{title}, {self.items:,} items", name, {"queries/s": list(rates)})

    @contextmanager
    def table_traffic(self) -> Iterator[None]:
        """Upserts the same rate of events into the plain table, which has no ids to check."""
        done = Event()

        def write() -> None:
            with self.bench.db.connect() as session:
                due = time.monotonic()
                while not done.wait(max(0.0, due - time.monotonic())):
                    session.execute(TABLE_BATCH, [self.items, RATE // BATCHES_A_SECOND])
                    due += 1 / BATCHES_A_SECOND

        writer = Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()

    def beside_the_table(self) -> None:
        top = {
            "ranking.top": "SELECT * FROM ranking.top(:board)",
            "indexed table": TABLE_RANKED_TOP,
            "indexed table, without ranks": TABLE_TOP,
        }
        rank = "SELECT * FROM ranking.rank_of(:board, :item::text)"
        with plain_table(self.bench, self.board):
            self.compare("top 20", top | {"20 constant rows": CONSTANT})
            self.compare("rank of an item", {"ranking.rank_of": rank, "indexed table": TABLE_RANK})
            with self.bench.traffic(self.board, RATE, items=self.items), self.table_traffic():
                self.compare(f"top 20 while both ingest {RATE:,} events/s", top)
        self.board.sync("1 hour")

    def record(self, name: str, seconds: list[float]) -> None:
        title = f"one client, {self.items:,} items"
        self.results.add(title, name, {"ms": [1000 * each for each in seconds]})

    def each_reader(self) -> None:
        say("Timing each reader")
        run = self.bench.db.execute
        for name, call in READERS.items():
            query = f"SELECT * FROM ranking.{call}".replace(":board", f"'{self.board.name}'")
            first, samples = time_calls(run, query, self.items)
            self.record(name, samples)
            if name == "top of a period that is not live":
                self.record("computing a snapshot", [first])

    def upkeep(self) -> None:
        say("Timing rebuild and backup")
        self.record(
            "rebuild", [timed(lambda: (self.board.call("rebuild"), self.board.sync("1 h")))]
        )

        # Paused, the board has no worker to write the closed windows first.
        self.board.call("pause")
        self.bench.clock.set(self.bench.db.now() + timedelta(days=1))
        self.record("backup of an hour and a day", [timed(lambda: self.board.call("backup"))])


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    sizes = [1000] if quick else [1000, 1_000_000]
    results = Results("readers")
    with running() as bench:
        for items in sizes:
            with bench.filled_board(items, periods=["hour", "day", "24h"]) as board:
                bench.db.execute(
                    "INSERT INTO ranking.items (board, item, name, segments)"
                    " SELECT %s, i, 'Item ' || i, '{third}' FROM generate_series(1, %s, 3) i",
                    *(board.name, items),
                )
                board.sync("1 hour")
                readers = Readers(bench, results, board, items, quick)
                readers.each_reader()
                if items == sizes[-1]:
                    readers.beside_the_table()
                readers.upkeep()
    results.print()


if __name__ == "__main__":
    main()
