"""How a running worker keeps lists in Redis while they, their groups and their names change."""

import random
from datetime import timedelta
from decimal import Decimal

import pytest

from event_support import one_view_each
from harness import List, assert_exact, wait_until
from harness.board import stamp_of


def test_quotients_round_exactly_at_halves_and_at_any_size(make_board):
    """Only exact arithmetic rounds these: most end in a half or have more digits than a double."""
    board = make_board()
    board.add_topic()
    rng = random.Random(1)
    events = []
    for item in range(300):
        tie = item % 2 == 0
        sold = 2 * rng.randrange(10**6) + 1 if tie else rng.randrange(10 ** rng.randint(1, 18))
        seen = 2 * 10**6 if tie else rng.randrange(1, 10 ** rng.randint(1, 12))
        for kind, millionths in (("order", sold), ("view", seen)):
            quantity = str(Decimal(millionths).scaleb(-6))
            events.append({"type": kind, "item": f"i{item}", "quantity": quantity})
    board.send(events)
    sold = {"order.quantity": 1}
    for settings in (
        {"weights": sold, "per": {"view.quantity": 1}, "prior": 0},
        {"weights": {"order.quantity": -999999}, "per": {"view.quantity": 0.000001}, "prior": 0},
        {"weights": sold, "rising": 3, "prior": 4},
        {"weights": {"order.quantity": 999999}, "rising": 7, "prior": 0.000003},
    ):
        assert_exact(List(board, periods=["2d"], **settings))


def test_a_change_to_one_list_rewrites_no_other_set(board):
    board.send(one_view_each(["mug", "cup", "cup"]))
    kept, changed = List(board, periods=["7d"]), List(board, periods=["7d"])
    board.sync()
    pid = board.worker_pid()
    keys = [board.key(), kept.key("7d")]
    stamps = [board.redis.hgetall(stamp_of(key)) for key in keys]

    changed.alter(weights={"view": 5}, minimum=6)
    assert_exact(changed)
    old_key = changed.key("7d")
    changed.alter(key_prefix=f"moved:{changed.name}")
    assert_exact(changed)
    assert not board.redis.exists(old_key)
    changed.drop()
    board.sync()

    assert not board.redis.exists(changed.key("7d"))
    assert [board.redis.hgetall(stamp_of(key)) for key in keys] == stamps
    assert board.worker_pid() == pid


def test_events_sent_just_after_a_minute_period_is_added_count_in_it(board):
    board.sync()
    pid = board.worker_pid()
    for attempt in range(5):
        recent = List(board, periods=["60m"])
        board.send(one_view_each([f"mug{attempt}"]))
        board.sync()
        assert [row.item for row in recent.top("60m")] == [f"mug{attempt}"]
        recent.drop()
    assert board.worker_pid() == pid


def test_a_name_passes_to_another_board_while_the_first_is_paused(board, make_board):
    other = make_board()
    other.add_topic()
    board.send(one_view_each(["mug"]))
    other.send(one_view_each(["cup"]))
    first = List(board, periods=["7d"])
    board.sync()
    board.call("pause")
    first.drop()

    second = List(other, name=first.name, periods=["7d"])
    assert_exact(second)
    board.call("resume")
    board.sync()
    assert second.in_redis("7d") == [("cup", 0.1)]
    assert (board.status().state, other.status().state) == ("running", "running")


@pytest.mark.parametrize("transient", ["items", "groups"])
def test_groups_keep_their_sums_when_unused_entries_are_freed(board, clock, transient):
    clock.set("2026-03-14T10:30Z")
    board.alter(periods=["hour"], carry=0)
    brands = List(board, periods=["hour"], group_by="brand")
    board.sync()
    pid = board.worker_pid()
    if transient == "items":
        board.produce(one_view_each(f"gone{number}" for number in range(12_000)))
    else:
        board.db.execute(
            """INSERT INTO ranking.items (board, item, groups)
               SELECT %s, n, jsonb_build_object('brand', n) FROM generate_series(1, 12000) n""",
            board.name,
        )
        board.sync()
        board.db.execute("DELETE FROM ranking.items WHERE board = %s", board.name)
    board.sync()

    clock.advance(timedelta(hours=1))
    for item, brand in (("mug", "Acme"), ("cup", "Acme"), ("pan", "Brio")):
        board.set_item(item, groups={"brand": brand})
    brands.set_item("Brio", segments=["kitchen"])
    board.send(one_view_each(["mug", "cup", "cup", "pan", "unbranded"]))
    assert_exact(brands)

    last_hour = clock.now()
    clock.advance(timedelta(hours=1))
    board.sync()
    board.set_item("cup", groups={"brand": "Brio"})
    board.set_item("unbranded", groups={"brand": "Cora"})
    expected = [("Brio", 0.3), ("Cora", 0.1), ("Acme", 0.1)]
    wait_until(lambda: brands.in_redis("hour", last_hour) == expected, "the regrouped sums")
    assert brands.in_redis("hour", last_hour, "kitchen") == [("Brio", 0.3)]
    assert board.worker_pid() == pid
