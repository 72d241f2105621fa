"""Windows open and close on time in every kind of zone: warm, fully carried, rightly expiring."""

from datetime import UTC, datetime, timedelta

import pytest

from harness import PERIODS, assert_exact, wait_until, windows

SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
ROLLING_STEPS = {"24h": "hour", "7d": "day", "30d": "day"}


def boundary(name, zone, moment, hour_label, quick=False):
    opens = datetime.fromisoformat(moment).astimezone(UTC)
    return pytest.param(zone, opens, hour_label, id=name, marks=() if quick else pytest.mark.slow)


BOUNDARIES = [
    boundary("hour", "Asia/Seoul", "2026-03-14T11:00+09:00", "2026031411", quick=True),
    boundary("midnight", "Asia/Kolkata", "2026-06-01T00:00+05:30", "2026060100", quick=True),
    boundary("skipped hour", "America/Chicago", "2026-03-08T03:00-05:00", "2026030803", True),
    boundary("repeated hour", "America/Chicago", "2026-11-01T01:00-06:00", "2026110101-0600", True),
    boundary("after the repeat", "America/Chicago", "2026-11-01T02:00-06:00", "2026110102"),
    boundary("day of 23 hours", "Europe/Berlin", "2026-03-29T00:00+01:00", "2026032900"),
    boundary("day of 25 hours", "Europe/Berlin", "2026-10-25T00:00+02:00", "2026102500"),
    boundary("skipped midnight", "America/Santiago", "2026-09-06T01:00-03:00", "2026090601"),
    boundary("new year", "Asia/Kathmandu", "2027-01-01T00:00+05:45", "2027010100"),
    boundary("half skipped", "Australia/Lord_Howe", "2026-10-04T02:30+11:00", "2026100402"),
    boundary("half repeated", "Australia/Lord_Howe", "2026-04-05T01:30+10:30", "2026040501+1030"),
]


def views(item, at, count=1):
    return [{"type": "view", "item": item, "at": at}] * count


def assert_in_redis(board, period, at):
    expected = [row[1:] for row in board.oracle.ranking(period, at)]
    assert expected, "the test sent nothing for this window"
    assert board.in_redis(period, at) == expected, board.key(period, at)


def assert_expiry(board, clock, period, at):
    """A set lasts until the window after its own ends; a rolling one, two steps at most."""
    key, zone = board.key(period, at), board.oracle.zone
    step = ROLLING_STEPS.get(period, period)
    closes = windows.end_of(step, at, zone)
    due = windows.end_of(step, closes, zone)
    expires = datetime.fromtimestamp(board.redis.expiretime(key) + clock.offset, UTC)
    if period in ROLLING_STEPS:
        assert closes < expires <= windows.end_of(step, due, zone), key
    else:
        assert expires == due, key


@pytest.mark.parametrize(("zone", "opens", "hour_label"), BOUNDARIES)
def test_crossing_a_boundary(make_board, clock, zone, opens, hour_label):
    clock.set(opens - 4 * SECOND)
    board = make_board(zone, periods=list(PERIODS))
    before = opens - timedelta(microseconds=1)
    for hours in (1, 2, 6, 7, 23, 24, 25, 24 * 7, 24 * 30):
        board.send(views(f"{hours} hours ago", opens - hours * HOUR + MINUTE, hours))
    board.send(views("steady", opens - MINUTE, 5))
    board.sync()
    for period in ("hour", "day"):
        assert_in_redis(board, period, opens)

    def is_open_and_never_cold():
        now = clock.now()
        for period in ("hour", "day", *ROLLING_STEPS):
            assert board.redis.zscore(board.key(period, now), "steady"), f"{period} cold at {now}"
        return now > opens + SECOND / 2

    board.send(views("last second", before, 20))
    wait_until(is_open_and_never_cold, "the boundary")
    assert_exact(board)
    assert ("last second", 0.2) in board.in_redis("hour")
    assert board.key("hour") == f"ranking:{board.name}:{hour_label}"

    board.send(views("late", before, 30) + views("first", opens))
    assert_exact(board)
    assert_exact(board, at=before)
    assert ("late", 0.3) in board.in_redis("hour")
    for period in PERIODS:
        assert_expiry(board, clock, period, opens)
    for period in ("hour", "day"):
        assert_in_redis(board, period, before)
        assert_expiry(board, clock, period, before)


@pytest.mark.parametrize("carry_top", [None, 1])
def test_the_next_window_is_warm_ten_minutes_early(make_board, clock, carry_top):
    opens = datetime.fromisoformat("2026-03-15T00:00+09:00")
    clock.set(opens - 10 * MINUTE - 3 * SECOND)
    board = make_board("Asia/Seoul", carry_top=carry_top)
    board.send(views("a", opens - 20 * MINUTE, 3) + views("b", opens - 20 * MINUTE, 2))
    board.sync()

    # No event or sync may be what prompts it.
    for period in ("hour", "day"):
        wait_until(lambda p=period: board.in_redis(p, opens), f"the next {period}'s set")
        assert_in_redis(board, period, opens)
        assert_expiry(board, clock, period, opens)

    board.send(views("b", opens - 11 * MINUTE, 2))
    board.sync()
    for period in ("hour", "day"):
        assert board.in_redis(period, opens)[0] == ("b", 0.04)
        assert_in_redis(board, period, opens)


def test_carry_fades_out_with_no_events(make_board, clock):
    clock.set("2026-03-14T10:30Z")
    board = make_board(carry=0.5)
    board.send(views("a", clock.now(), 640))
    for hour, score in enumerate([64, 32, 16, 8, 4, 2, 1, None]):
        assert_exact(board)
        assert board.top("hour") == ([(1, "a", score)] if score else []), f"after {hour} hours"
        clock.advance(HOUR)


def test_a_board_that_slept_for_days_wakes_up_exact(make_board, clock):
    clock.set("2026-10-30T12:30-05:00")
    board = make_board("America/Chicago", periods=list(PERIODS))
    board.send(views("before", clock.now(), 1000))
    assert_exact(board)
    board.call("pause")
    for day in range(3):
        clock.advance(24 * HOUR)
        board.send(views(f"day {day}", clock.now(), 10))
    board.call("resume")
    assert_exact(board)
    for period in ("hour", "day", "week", "month"):
        assert_expiry(board, clock, period, clock.now())


def test_days_agree_with_postgresql_in_every_zone_and_century(db):
    query = """
        SELECT name, at
        FROM (SELECT name FROM pg_timezone_names WHERE name ~ '^[A-Z].*/') zones,
             unnest('{1,1890,1975,2026,2086,2128,2129,2400,2438,2777,9999}'::int[]) year,
             generate_series(1, 12, 2) month,
             make_timestamptz(year, month, 8 + (year + length(name)) % 21, 13, 0, 0, 'UTC') at,
             ranking._window_at(name, 'day', at) w
        WHERE timezone(name, w.start)::date <> timezone(name, at)::date
           OR timezone(name, w.start - interval '1 microsecond')::date >= timezone(name, at)::date
    """
    assert db.rows(query.replace("%", "%%") + " LIMIT %s", 5) == []
