"""The oracle gives the answers of docs/scoring.md's example, and its windows are PostgreSQL's."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import Oracle, windows
from harness.scoring import ListOracle

MONDAY = datetime(2026, 3, 9, 12, tzinfo=UTC)
TUESDAY, WEDNESDAY = MONDAY + timedelta(days=1), MONDAY + timedelta(days=2)


def worked_example(**options):
    oracle = Oracle(**options)
    for kind, item, times in [("view", "A", 10), ("like", "B", 5), ("order", "C", 1)]:
        for _ in range(times):
            oracle.add({"type": kind, "item": item}, MONDAY)
    oracle.add({"type": "view", "item": "C"}, TUESDAY)
    return oracle


def test_carry_and_ties():
    oracle = worked_example()
    assert oracle.ranking("day", MONDAY) == [(1, "B", 1.0), (1, "A", 1.0), (3, "C", 0.7)]
    assert oracle.ranking("day", TUESDAY) == [(1, "C", 0.17), (2, "B", 0.1), (2, "A", 0.1)]
    assert oracle.ranking("day", WEDNESDAY) == [(1, "C", 0.017), (2, "B", 0.01), (2, "A", 0.01)]
    assert oracle.ranking("week", WEDNESDAY) == [(1, "B", 1.0), (1, "A", 1.0), (3, "C", 0.8)]


def test_carry_top_segments_and_hiding():
    oracle = worked_example(carry_top=1)
    assert oracle.ranking("day", TUESDAY) == [(1, "C", 0.1), (1, "B", 0.1)]
    oracle.set_item("B", segments=["shoes"], hidden=True)
    oracle.set_item("C", segments=["shoes"])
    assert oracle.ranking("day", MONDAY) == [(1, "A", 1.0), (2, "C", 0.7)]
    assert oracle.ranking("day", MONDAY, "shoes") == [(1, "C", 0.7)]


@pytest.mark.parametrize(
    ("settings", "period", "scores"),
    [
        ({"weights": {"order.quantity": 2}}, "7d", {"C": 2}),
        ({"minimum": 0.9}, "7d", {"A": 1, "B": 1}),
        ({"half_life": timedelta(hours=12)}, "2d", {"A": 0.25, "B": 0.25, "C": 0.275}),
        ({"weights": {"view": 1}, "rising": 2, "prior": 4}, "1d", {"C": 0.5}),
        ({"weights": {"order": 1}, "per": {"view": 1}, "prior": 2}, "7d", {"C": 0.333333}),
        ({"group_by": "brand", "carry": 0}, "2d", {"Acme": 1.8}),
    ],
)
def test_lists(settings, period, scores):
    oracle = worked_example()
    for item in "AC":
        oracle.set_item(item, groups={"brand": "Acme"}, hidden=item == "A")
    actual = ListOracle(oracle, **settings).scores(period, TUESDAY)
    assert {item: float(score) for item, score in actual.items()} == scores


def test_outcomes():
    oracle = Oracle(preset="log_sales")
    order = {"event_id": "e", "type": " Order", "items": [{"item": 42.0, "price": "1000"}]}
    cancel = {"type": "cancel", "item": "42", "price": 50, "quantity": -2}
    events = [order, order, cancel, {"type": "share"}, {"type": "order", "item": "no price"}]
    outcomes = [oracle.add(event, MONDAY) for event in events]
    assert outcomes == ["counted", "duplicate", "counted", "ignored", "rejected"]
    assert oracle.ranking("hour", MONDAY) == [(1, "42", 1.0)]


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_hours_are_those_of_date_trunc(db, zone):
    hours = db.rows(
        """SELECT at, date_trunc('hour', at, %s) AS start
           FROM generate_series(timestamptz '2026-03-01Z', '2026-11-03Z', '29 minutes') AS at""",
        zone,
    )
    assert [windows.hour_of(at, ZoneInfo(zone)) for at, _ in hours] == [
        start.astimezone(UTC) for _, start in hours
    ]
