"""Holding the history of a board or a list against the oracle."""

from datetime import timedelta

from . import windows
from .exact import same
from .scoring import ranked
from .waiting import wait_until


def written_history(board):
    """{hour or day: [(place, rank, item, score)]}"""
    history = {}
    for table, window in (("hourly_top", "window_start"), ("daily_top", "day")):
        query = f"""SELECT {window}, place, rank, item, score FROM ranking.{table}
                    WHERE board = %s ORDER BY place"""
        for start, *row in board.db.rows(query, board.name):
            history.setdefault(start, []).append(tuple(row))
    return history


def expected_history(board, since, places=lambda size: 100):
    """The same by the oracle, for the windows from `since` that have closed."""
    oracle, now, history = board.oracle, board.db.now(), {}
    for period, name_of in (("hour", windows.hour_of), ("day", windows.day_of)):
        steps = (since + timedelta(hours=k) for k in range((now - since) // timedelta(hours=1) + 1))
        for name, at in {name_of(at, oracle.zone): at for at in steps}.items():
            rows = ranked({item: float(s) for item, s in oracle.scores(period, at).items()})
            if rows and name != name_of(now, oracle.zone):
                history[name] = [(n, *row) for n, row in enumerate(rows[: places(len(rows))], 1)]
    return history


def wait_for_history(board, since, timeout=60):
    expected = expected_history(board, since)
    assert expected, "no window with scores has closed"
    try:
        wait_until(lambda: written_history(board) == expected, "history", timeout)
    except AssertionError:
        assert written_history(board) == expected


def periods_in_history(periods):
    """What a list's hourly and daily history hold. Either may be None."""
    hourly = [p for p in periods if p == "hour" or p.endswith("h") and windows.rolling(p)]
    daily = [p for p in periods if not p.endswith("m")]
    return (
        "hour" if "hour" in periods else next(iter(hourly), None),
        "day" if "day" in periods else next(iter(daily), None),
    )


def assert_list_history(listed, since):
    """Calls backup, and compares the list's closed windows from `since` on with the oracle."""
    oracle, now = listed.oracle, listed.db.now()
    listed.sync()
    listed.call("backup")
    written = written_history(listed)
    for unit, period in zip(("hour", "day"), periods_in_history(listed.periods), strict=True):
        at = since
        while period and (end := windows.end_of(unit, at, oracle.zone)) <= now:
            (name,) = windows.parts(unit, at, oracle.zone)
            scores = oracle.scores(period, end - timedelta(microseconds=1), so_far=True)
            rows = ranked({item: float(score) for item, score in scores.items()})
            expected = [(place, *row) for place, row in enumerate(rows[:100], 1)]
            found = written.get(
                windows.first_moment(unit, at, oracle.zone) if unit == "hour" else name
            )
            same(found or [], expected, f"history of {period} at {name}, with {listed.options}")
            at = end
