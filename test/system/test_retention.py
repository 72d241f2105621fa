"""Expiry drops old totals, but changes no readable score and costs no history."""

from datetime import datetime, timedelta

import psycopg
import pytest

from harness import PERIODS, wait_until
from harness.history import expected_history, written_history

START = datetime.fromisoformat("2026-01-01T03:20+00:00")
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
HOURLY = ("hour", "24h")


def views(at, number):
    return [{"type": "view", "item": item, "at": at.isoformat()} for item in ("all", number % 7)]


def oldest(board, metrics, column):
    query = f"SELECT min({column}) FROM ranking.{metrics} WHERE board = %s"
    return board.db.value(query, board.name)


def expire(board):
    board.db.execute("SELECT ranking._expire(ranking._board_id(%s))", board.name)


def assert_scores_kept(board, period, at):
    expected = board.oracle.ranking(period, at)
    assert expected
    for reader in ("top", "baseline_top"):
        assert board.call(reader, period, at=at) == expected, (reader, period)


def test_expiry_changes_no_readable_score(make_board, clock):
    end = START + 100 * DAY
    clock.set(end)
    board = make_board("Asia/Kolkata", carry=0.9, hourly_retention="200 days")
    times = [START + k * DAY for k in range(101)] + [end - k * HOUR for k in range(60)]
    board.send([event for number, at in enumerate(times) for event in views(at, number)])
    board.sync()
    board.call("backup")
    history = written_history(board)

    board.alter(retention="5 days", hourly_retention="10 hours")
    wait_until(lambda: str(oldest(board, "daily_metrics", "day")) == "2026-03-01", "expiry")
    assert oldest(board, "hourly_metrics", "window_start") == end - 34 * HOUR - timedelta(
        minutes=50
    )
    for period in PERIODS:
        assert_scores_kept(board, period, end - (10 * HOUR if period in HOURLY else 5 * DAY))
    assert board.call("backup") == [(0,)]
    assert written_history(board) == history

    # A longer retention does not bring back what is gone.
    board.alter(retention="400 days", hourly_retention="14 days")
    for period, at in (("day", end - 6 * DAY), ("hour", end - 11 * HOUR)):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="retention"):
            board.call("top", period, at=at)
    board.send(views(end - 50 * DAY, 0)[:1])
    board.sync()
    assert board.status().rejected == 1


def test_expiry_waits_for_history(make_board, clock):
    clock.set(START)
    board = make_board(retention="1 day", hourly_retention="1 hour")
    board.send(views(START, 1))
    board.sync()
    board.call("pause")
    clock.advance(90 * DAY)

    expire(board)
    assert oldest(board, "daily_metrics", "day") and oldest(board, "hourly_metrics", "window_start")
    board.call("backup")
    expire(board)
    assert board.view("daily_metrics") == board.view("hourly_metrics") == []
    assert board.call("backup") == [(0,)]
    assert written_history(board) == expected_history(board, START)


def test_hours_that_missed_old_events_stay_unreadable(make_board, clock):
    clock.set(START + 20 * DAY)
    board = make_board()
    board.send(views(START, 1))
    board.sync()
    board.alter(hourly_retention="30 days")
    assert_scores_kept(board, "day", START)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="retention"):
        board.call("top", "hour", at=START)
