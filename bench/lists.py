"""Lists beside boards: a backlog, top, a step of a half-life, top_by and rank_history."""

from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial
from typing import Any

import probes
from kit import (
    HOUR,
    PARTITIONS,
    PATIENCE,
    Bench,
    Board,
    List,
    Results,
    arguments,
    running,
    say,
    timed,
)
from tables import old_release

DAY = 24 * HOUR
STEP_RATE = 20_000
LISTS: dict[str, dict[str, Any]] = {
    "weights": {"weights": {"order.quantity": 1, "cancel.quantity": -1}, "periods": ["7d"]},
    "half_life": {"half_life": timedelta(hours=12), "periods": ["72h"]},
    "rising": {"rising": 7, "periods": ["3h"]},
    "per": {"weights": {"order.lines": 1}, "per": {"view.lines": 1}, "periods": ["7d"]},
    "group_by": {"group_by": "brand", "periods": ["day"]},
}

# The titles of the tables and rows that targets.py reads.
BACKLOG, ONE_BOARD, FIVE_BOARDS = "Five rankings", "one board with five lists", "five boards"
TOP = "Top 20 of a list"
STEP = "Across a step of 72h with a half-life"
RANGE, TOP_BY, METRICS = "Top 20 by revenue over 30 days", "top_by", "daily_metrics"
YEAR, HISTORY = "Ranks of five items by day", "rank_history"
BY_ITEM, BY_DAY = "rank_of in 0.1.0, item by item", "rank_of in 0.1.0, day by day"

BRANDS = """INSERT INTO ranking.items (board, item, groups)
            SELECT %s, item, jsonb_build_object('brand', item %% 5000)
            FROM generate_series(1, %s) item"""
REVENUE = """
    SELECT rank() OVER (ORDER BY score DESC), item, score::float8
    FROM (SELECT item, sum(CASE signal WHEN 'order' THEN amount ELSE -amount END) AS score
          FROM ranking.daily_metrics
          WHERE board = %s AND day BETWEEN %s AND %s AND signal IN ('order', 'cancel')
          GROUP BY item ORDER BY score DESC, item COLLATE "C" DESC LIMIT 20) leaders"""
DAYS = "generate_series(%(since)s::timestamptz, %(until)s::timestamptz, '24 hours') at"
ITEMS = "unnest(%(items)s::text[]) given"
# The subquery keeps the order in which the ranks are asked for.
RANK_OF = """SELECT at, r.item, r.rank, r.score
             FROM (SELECT * FROM {} ORDER BY {}) asked,
                  ranking.rank_of(%(board)s, given, at => at) r"""
YEAR_QUERIES = {
    HISTORY: "SELECT * FROM ranking.rank_history(%(board)s, %(items)s, 'day', %(since)s)",
    BY_ITEM: RANK_OF.format(f"{ITEMS}, {DAYS}", "given, at"),
    BY_DAY: RANK_OF.format(f"{ITEMS}, {DAYS}", "at, given"),
}


def drain(boards: list[Board], topic: str) -> float:
    """Seconds from resuming the boards until each has all of the topic in Redis."""
    for board in boards:
        board.sync(PATIENCE)
        board.call("pause")
        board.call("add_source", topic)

    def run() -> None:
        for board in boards:
            board.call("resume")
        for board in boards:
            board.sync(PATIENCE)

    return timed(run)


def compare_top(bench: Bench, results: Results, names: dict[str, str], quick: bool) -> None:
    """Takes the rankings in turn, so that a slow spell of the machine falls on all alike."""
    queries = [f"SELECT * FROM ranking.top('{name}')" for name in names.values()]
    turns = [[bench.pgbench(q, 1).per_second for q in queries] for _ in range(1 if quick else 3)]
    for title, rates in zip(names, zip(*turns, strict=True), strict=True):
        results.add(TOP, title, {"queries/s": list(rates)})


def backlog(bench: Bench, results: Results, items: int, quick: bool) -> None:
    events = 20 * items
    topic = bench.topic(events, items=items)
    bench.enter_hour()
    with bench.board(periods=["day"]) as board:
        bench.db.execute(BRANDS, board.name, items)
        lists = {kind: List(board, **settings) for kind, settings in LISTS.items()}
        bench.cache(topic)
        results.add(BACKLOG, ONE_BOARD, {"events/s": events / drain([board], topic)})
        for kind, each in lists.items():
            if each.top(each.periods[0]) == [] or not bench.redis.exists(each.key(each.periods[0])):
                raise SystemExit(f"the list with {kind} is not in Redis")
        board.wait_for_compaction(600)
        names = {"a board": board.name} | {kind: each.name for kind, each in lists.items()}
        compare_top(bench, results, names, quick)

    with ExitStack() as cleanup:
        periods = (settings["periods"] for settings in LISTS.values())
        boards = [cleanup.enter_context(bench.board(periods=each)) for each in periods]
        bench.cache(topic)
        results.add(BACKLOG, FIVE_BOARDS, {"events/s": events / drain(boards, topic)})


class FadingProber(probes.Prober):
    """A step lowers every score, so each probe is a new item, and arrives with any score."""

    def send_pair(self) -> None:
        now, number = self.now(), len(self.scores)
        self.send(probes.TOP, f"leader-{number}", probes.LEADING_POINTS + number, now)
        self.send(probes.ANY, f"new-{number}", self.random.randint(1, 3), now)
        for probe in self.waiting[-2:]:
            probe.score = 0


def step(bench: Bench, results: Results, items: int, quick: bool) -> None:
    """The window holds every item, and 72 hours of traffic, of which the first leaves."""
    turn, seconds = bench.hour + 48 * HOUR, 6 if quick else 18
    past = bench.topic(4 * items, items=items, start=turn - 72 * HOUR, span=71.5 * HOUR)
    bench.set_clock(turn - HOUR // 2)
    with bench.board(periods=["hour"]) as board:
        probes.add_signal(board)
        for topic in (bench.catalogue(items), past):
            board.call("add_source", topic)
        live = board.add_topic(PARTITIONS)
        board.sync(PATIENCE)
        hot = List(board, **LISTS["half_life"])
        board.call("backup")
        board.sync(PATIENCE)
        bench.set_clock(turn - seconds // 3)
        with bench.traffic(board, STEP_RATE, topic=live, items=items):
            if bench.db.now().timestamp() >= turn:
                say("The step came before the first probe, so this run does not count")
                return
            for kind, delays in FadingProber(bench, hot, live).run(seconds).items():
                results.add(STEP, kind, {"items": items, **probes.summary(delays)})


def fill_days(bench: Bench, board: Board, topic: str, days: int) -> date:
    """Counts a topic whose events span these days from bench.hour, and returns the last."""
    bench.set_clock(bench.hour + days * DAY)
    board.call("add_source", topic)
    board.sync(PATIENCE)
    board.call("backup")
    board.wait_for_compaction(600)
    return bench.db.now().date()


def date_range(bench: Bench, results: Results, items: int, quick: bool) -> None:
    topic = bench.topic(10 * items, items=items, span=29 * DAY)
    with bench.board(hourly_retention="1 hour") as board:
        until = fill_days(bench, board, topic, 29)
        since, weights = until - timedelta(days=29), {"order.amount": 1, "cancel.amount": -1}
        ways = {
            TOP_BY: partial(board.call, "top_by", since=since, until=until, weights=weights),
            METRICS: partial(bench.db.rows, REVENUE, board.name, since, until),
        }
        if ways[TOP_BY]() != ways[METRICS]():
            raise SystemExit("top_by and daily_metrics disagree")
        for title, read in ways.items():
            results.add(RANGE, title, {"ms": [1000 * timed(read) for _ in range(3)]})


def time_ranks(
    bench: Bench, results: Results, topic: str, titles: list[str], days: int
) -> list[list[Any]]:
    """Times queries over the last quarter, half and whole of the days. Returns their last rows."""
    board = Board(bench.db, bench.kafka, bench.redis, hourly_retention="1 hour")
    answers = []
    try:
        until = fill_days(bench, board, topic, days)
        asked = {"board": board.name, "until": until, "items": ["1", "20", "300", "400", "500"]}
        for title in titles:
            cells: dict[str, Any] = {}
            for part, count in (("quarter", days // 4), ("half", days // 2), ("year", days)):
                board.alter(carry=0.1)  # A change to the board discards its snapshots.
                board.sync(PATIENCE)
                asked["since"] = until - timedelta(days=count - 1)
                with bench.db.connect(options="-c timezone=UTC") as session:
                    rows = session.cursor()
                    seconds = timed(partial(rows.execute, YEAR_QUERIES[title], asked))
                    answer = sorted(map(tuple, rows.fetchall()))
                cells[f"{part} ms"] = 1000 * seconds
            results.add(YEAR, title, cells)
            answers.append(answer)
    finally:
        board.call("drop_board")
    return answers


def year(bench: Bench, results: Results, items: int, quick: bool) -> None:
    days = 40 if quick else 365
    topic = bench.topic(days * items // 100, items=items // 10, span=days * DAY)
    answers = time_ranks(bench, results, topic, [HISTORY], days)
    with old_release() as pg_config, bench.another_postgres(PG_CONFIG=pg_config) as old:
        answers += time_ranks(old, results, topic, [BY_ITEM, BY_DAY], days)
    if any(answer != answers[0] for answer in answers):
        raise SystemExit("rank_history and rank_of disagree")


PARTS = {"backlog": backlog, "step": step, "range": date_range, "year": year}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    results = Results("lists")
    with running() as bench:
        for part in options.only:
            PARTS[part](bench, results, 20_000 if options.quick else 1_000_000, options.quick)
    results.print()


if __name__ == "__main__":
    main()
