"""The baseline works out windows in its own way: it must agree with the readers in odd zones."""

from datetime import datetime, timedelta

import pytest

from harness import PERIODS

CHANGES = {
    "Pacific/Apia": "2011-12-30T10:00Z",  # a day is skipped
    "America/Havana": "2025-11-02T05:00Z",  # midnight comes twice
    "America/Santiago": "2025-09-07T04:00Z",  # midnight never comes
    "Australia/Lord_Howe": "2026-04-04T15:00Z",  # half an hour is repeated
    "Pacific/Chatham": "2025-09-27T14:00Z",  # the clocks jump at a quarter to three
    "America/Caracas": "2016-05-01T07:00Z",  # half an hour is skipped, for good
    "Asia/Kathmandu": "2025-12-31T18:15Z",  # an ISO week spans New Year
}
NEAR = [timedelta(minutes=minutes) for minutes in (-100, -40, -10, 0, 20, 35, 65, 200)]
FAR = [timedelta(days=days) for days in (-30, -29, -7, -6, -2, -1, 1, 2, 6, 7, 29, 30)]
DIFFERENCES = """
    SELECT period, at FROM unnest(%(periods)s::text[]) period, unnest(%(times)s) at
    WHERE ARRAY(SELECT t FROM ranking.top(%(board)s, period, 100, at => at) t)::text
       <> ARRAY(SELECT t FROM ranking.baseline_top(%(board)s, period, 100, at => at) t)::text"""


@pytest.mark.parametrize("zone", CHANGES)
def test_the_baseline_agrees_around_a_change_of_the_clocks(zone, make_board, db):
    forever = {"retention": "100 years", "hourly_retention": "100 years"}
    board = make_board(zone, partitions=0, carry=0.5, **forever)
    times = [datetime.fromisoformat(CHANGES[zone]) + step for step in NEAR + FAR]
    for item, at in enumerate(times):
        board.call("record", {"type": "order", "item": item, "at": at.isoformat()})
    board.sync()

    assert len(board.call("baseline_top", "30d", at=times[len(NEAR) - 1])) > len(NEAR)
    arguments = {"board": board.name, "periods": list(PERIODS), "times": times}
    assert db.connection.execute(DIFFERENCES, arguments).fetchall() == []
