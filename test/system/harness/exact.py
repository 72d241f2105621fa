"""Holding the Redis sets, readers and baseline of a board or a list against the oracle."""

import re
from datetime import UTC, datetime, time, timedelta
from itertools import zip_longest
from math import isclose

from . import windows
from .scoring import ListOracle, Row, round6

UNRANKED = "no such item"


def same(actual, expected, what):
    """Names the first row that differs, as whole rankings are too long to read."""
    for place, (got, wanted) in enumerate(zip_longest(actual, expected), 1):
        assert got == wanted, (
            f"{what}: row {place} is {got}, expected {wanted} "
            f"({len(actual)} rows, expected {len(expected)})"
        )


def sample(rows):
    """The ends, and two from between them."""
    places = {0, len(rows) // 3, len(rows) // 2, len(rows) - 1}
    return [(place, rows[place]) for place in sorted(places) if rows]


class Window:
    """One ranking of a board, and what it should hold."""

    def __init__(self, board, oracle, period, at, segment):
        self.board, self.oracle = board, oracle
        self.period, self.at, self.segment = period, at, segment
        self.rows = oracle.ranking(period, at, segment)
        self.all = len(self.rows) + 1

    def __str__(self):
        return f"{self.period} at {self.at.isoformat()}, segment {self.segment!r}"

    def read(self, reader, *positional, **named):
        where = {"period": self.period, "at": self.at, "segment": self.segment}
        return self.board.call(reader, *positional, **where, **named)

    def expect(self, expected, reader, *positional, **named):
        actual = self.read(reader, *positional, **named)
        same(actual, expected, f"{reader}({positional!r:.80}, {named}) of {self}")

    def is_live(self, now):
        here, current = (windows.parts(self.period, t, self.oracle.zone) for t in (self.at, now))
        return self.period in self.board.periods and here == current

    def check_redis(self):
        if self.segment is not None and re.search(r"[^\w -]", self.segment):
            return  # Its key is escaped; the readers cover it.
        where = (self.period, self.at, self.segment)
        same(self.board.in_redis(*where), [row[1:] for row in self.rows], f"Redis's {self}")
        assert self.board.redis.ttl(self.board.key(*where)) != -1, f"{self} never expires"

    def check_ranks(self):
        missing = [Row(None, item, None) for item in (UNRANKED, *sorted(self.oracle.hidden)[:1])]
        for reader in ("top", "baseline_top"):
            self.expect(self.rows, reader, n=self.all)
        self.expect([(len(self.rows),)], "size")
        asked = self.rows[:1000][::-1] + missing
        self.expect(asked, "ranks_of", [row.item for row in asked])
        for row in [row for _, row in sample(self.rows)[1:2]] + missing[-1:]:
            for reader in ("rank_of", "baseline_rank_of"):
                self.expect([row], reader, row.item)

    def check_neighbours(self):
        for place, row in sample(self.rows):
            self.expect(self.rows[place : place + 3], "top", n=3, skip=place)
            self.expect([row], "rank_of", row.item)
            self.expect(self.rows[max(0, place - 2) : place + 3], "around", row.item, n=2)
            share = 100 * sum(other.score <= row.score for other in self.rows) / len(self.rows)
            ((percentile,),) = self.read("percentile_of", row.item)
            assert isclose(percentile, share), f"percentile of {row} in {self} is {percentile}"

    def check_chart(self):
        earlier = windows.step_back(self.period, self.at, self.oracle.zone)
        before = {r.item: r.rank for r in self.oracle.ranking(self.period, earlier, self.segment)}
        expected = [
            (*row, self.oracle.names.get(row.item), was, was and was - row.rank, was is None)
            for row in self.rows
            for was in [before.get(row.item)]
        ]
        columns = ("rank", "item", "score", "name", "previous_rank", "change", "is_new")
        chart, movers = (
            [tuple(getattr(row, column) for column in columns) for row in rows]
            for rows in (self.read("chart", n=self.all), self.read("movers", n=5, among=20))
        )
        same(chart, expected, f"chart of {self}")

        among = expected[:20]
        assert set(movers) <= set(among), f"movers of {self}: {movers}"
        climbs = sorted((row[5] for row in among if (row[5] or 0) > 0), reverse=True)
        shown = [row[5] for row in movers if (row[5] or 0) > 0]
        same(shown, climbs[:5], f"climbs in movers of {self}")

    def check_explanation(self):
        totals = self.oracle.totals(self.period, self.at)
        scores = self.oracle.scores(self.period, self.at)
        for _, row in sample(self.rows):
            parts = self.board.call("explain_score", row.item, period=self.period, at=self.at)
            what = f"explain_score of {row.item!r} in {self}: {parts}"
            assert round6(sum(part.points for part in parts)) == scores[row.item], what
            shown = {p.signal: (p.lines, p.total) for p in parts if p.lines}
            expected = {}
            for setting, prefix in (("weights", ""), ("per", "per ")):
                if setting == "weights" or setting in self.oracle.settings:
                    for signal, measure in self.oracle.weights(setting):
                        name = prefix + signal + ("" if measure == "total" else f".{measure}")
                        if (each := totals.get((row.item, signal))) and each.lines:
                            expected[name] = (each.lines, getattr(each, measure))
            assert shown == expected, what

    def check_segment_ranks(self):
        members = self.oracle.items.segments
        ranks = {
            (row.item, segment): row
            for segment in self.oracle.all_segments()
            for row in self.oracle.ranking(self.period, self.at, segment)
        }
        expected = {
            (item, segment, row.rank, row.score)
            for item in members.keys() - self.oracle.hidden
            for segment in members[item]
            for row in [ranks.get((item, segment), Row(None, item, None))]
        }
        items = [*members, UNRANKED]
        actual = self.board.call("segment_ranks", items, period=self.period, at=self.at)
        assert len(actual) == len(expected), f"segment_ranks of {self}: {actual}"
        assert set(map(tuple, actual)) == expected, f"segment_ranks of {self}"

    def check_live_table(self):
        actual = self.board.db.rows(
            """SELECT place, rank, item, score FROM ranking.live
               WHERE board = %s AND period = %s ORDER BY place""",
            *(self.board.name, self.period),
        )
        same(actual, [(place, *row) for place, row in enumerate(self.rows, 1)], f"live {self}")


def check_windows(board, oracle, periods, at, segments, check):
    """Starts over if a window closed meanwhile, as the live sets will have moved on."""
    oracle = oracle or board.oracle
    while True:
        now = board.db.now()
        board.sync()
        try:
            for period in periods or board.periods:
                for segment in segments or [None, *oracle.all_segments()]:
                    window = Window(board, oracle, period, at or now, segment)
                    check(window, window.is_live(now))
            return
        except AssertionError:
            later = board.db.now()
            if all(
                windows.parts(period, later, oracle.zone) == windows.parts(period, now, oracle.zone)
                for period in ("hour", *(periods or board.periods))
            ):
                raise


def check_exact(window, live):
    if live and window.board.is_published:
        window.check_redis()
    window.check_ranks()


def check_every_reader(window, live):
    check_exact(window, live)
    window.check_neighbours()
    window.check_chart()
    if window.segment is None:
        window.check_explanation()
        window.check_segment_ranks()
        if live:
            window.check_live_table()


def assert_exact(board, oracle=None, periods=None, at=None, segments=None):
    """Syncs, then compares Redis, top, size, the rank readers and the baseline with the oracle.

    By default: the board's own oracle, its live periods, now, the whole board and each segment.
    """
    check_windows(board, oracle, periods, at, segments, check_exact)


def assert_every_reader(board, oracle=None, periods=None, at=None, segments=None):
    """As assert_exact, and also around, percentile_of, chart, movers, explain_score and live."""
    check_windows(board, oracle, periods, at, segments, check_every_reader)


def assert_top_by(listed, board):
    """Gives a list's settings to its board's top_by, for each period and for a range of dates."""
    settings, zone, now = listed.oracle.settings, board.oracle.zone, board.db.now()
    formula = {name: value for name, value in settings.items() if name != "periods"}
    oracle = ListOracle(board.oracle, **formula)
    for period in listed.periods:
        if "half_life" in formula and not windows.rolling(period):
            continue
        for segment in (None, *oracle.all_segments()[:1]):
            window = Window(board, oracle, period, now, segment)
            window.expect(window.rows, "top_by", n=window.all, **formula)
        window = Window(listed, listed.oracle, period, now, None)
        window.expect(window.rows[1:], "top_by", n=window.all, skip=1)

    until = windows.day_of(now, zone) - timedelta(days=1)
    expected = oracle.ranking("3d", datetime.combine(until, time(12), zone))
    actual = board.call("top_by", n=1000, since=until - timedelta(days=2), until=until, **formula)
    same(actual, expected, f"top_by of three days, with {formula}")


def assert_rank_history(board, items, segment=None):
    """Compares the last three days of each period that has history."""
    zone, now = board.oracle.zone, board.db.now()
    today = windows.day_of(now, zone)
    since = today - timedelta(days=2)
    for period in (each for each in board.periods if not each.endswith("m")):
        at, expected = datetime.combine(since, time(), zone), []
        while at <= now:
            start = windows.first_moment(period, at, zone)
            ranks = {row.item: row for row in board.oracle.ranking(period, at, segment)}
            for row in (ranks.get(item, Row(None, item, None)) for item in items):
                expected.append((start, row.item, row.rank, row.score))
            at = windows.end_of(period, at, zone)
        rows = board.call("rank_history", items, period, since, today, segment)
        actual = [(row[0].astimezone(UTC), *row[1:]) for row in rows if row[0] <= now]
        same(actual, expected, f"rank_history of {period}, with {board.options}")
