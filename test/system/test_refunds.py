"""A reversal that names its order takes back from that order, whichever of them comes first."""

import json
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product

import pytest
from psycopg import errors

from harness import simulate, wait_until
from harness.kafka import encode
from order_support import (
    DAY,
    MONDAY,
    THURSDAY,
    TUESDAY,
    WEDNESDAY,
    cancel,
    counted,
    line,
    one_by_one,
    order,
    stored_bytes,
)


@pytest.fixture
def shop(make_board, clock):
    clock.set(THURSDAY)
    return lambda preset="revenue", **options: make_board(
        partitions=1, preset=preset, carry=0, **options
    )


def cancels(board, *measures):
    found = counted(board, *measures)
    return {(day, item): value for (day, item, signal), value in found.items() if signal != "order"}


@pytest.mark.parametrize("arrival", ["together", "order first", "refund first"])
def test_one_of_ten_units_is_refunded_in_the_orders_day_at_its_price(shop, arrival):
    board = shop("counts")
    events = [order("A", line("mug", 10, 5)), cancel("A", line("mug", 1, 999))]
    if arrival == "together":
        board.produce(events)
    else:
        one_by_one(board, events if arrival == "order first" else events[::-1])

    assert counted(board, "lines", "total", "quantity", "amount") == {
        ("Mon", "mug", "order"): (1, 1, 10, 50),
        ("Mon", "mug", "cancel"): (0, 0, 1, 5),
    }
    assert [(row.item, row.score) for row in board.top(at=MONDAY)] == [("mug", 0.7)]
    assert board.top(at=WEDNESDAY) == []


def test_what_each_kind_of_reversal_takes(shop):
    board = shop()
    for name in "abcdef":
        board.produce([order(name, line(name, 3, 10), line(name.upper(), 1, 7))])
    board.produce(
        [
            cancel("a"),
            cancel("b", line("b")),
            cancel("c", line("c", 5), line("not ordered", 1, 1)),
            cancel("d", items=[]),
            cancel("e", {"name": "shipping", "price": 4}),
            cancel("f", line("f", 2), event_id=1),
            cancel("f", line("f", 2), event_id=1),
        ]
    )
    taken = {"a": 30, "A": 7, "b": 30, "c": 30, "f": 20}
    assert cancels(board) == {("Mon", item): amount for item, amount in taken.items()}
    status = board.status()
    assert (status.counted, status.duplicates, status.rejected) == (12, 1, 0)


def test_a_logarithm_comes_down_to_that_of_the_remainder(shop):
    board = shop("log_sales")
    board.produce([order("A", line("rug", 10, 1000)), order("B", line("mat", 1, 1000))])
    one_by_one(board, [cancel("A", line("rug", 4)), cancel("A", line("rug", 5))])
    rug, mat = board.top(at=MONDAY)
    assert rug.score == mat.score == 2.845098


def test_an_earlier_line_that_arrives_late_takes_the_refund_over(shop):
    board = shop()
    one_by_one(board, [order("A", line("mug", 2, 10), at=TUESDAY), cancel("A", line("mug", 3))])
    assert cancels(board) == {("Tue", "mug"): 20}

    one_by_one(board, [order("A", line("mug", 1, 8), event_id="z")])
    one_by_one(board, [order("A", line("mug", 2, Decimal("0.5")), event_id="a")])
    assert cancels(board) == {("Mon", "mug"): 9}


def test_a_reversal_counts_by_itself_until_its_order_is_known(shop):
    board = shop()
    board.produce([cancel("A", line("mug", 1, 6)), cancel("A", line("rug", 1)), cancel("B")])
    assert counted(board) == {("Wed", "mug", "cancel"): 6}

    board.restart_worker()
    for event in (order("A", line("mug", 2, 5), line("rug", 1, 9)), order("B", line("hat", 1, 3))):
        board.db.execute("SELECT ranking.record(%s, %s)", board.name, encode(event))
    assert cancels(board) == {("Mon", "mug"): 5, ("Mon", "rug"): 9, ("Mon", "hat"): 3}


def test_history_follows_a_refund(shop):
    board = shop()
    board.produce([order("A", line("fake", 300, 1)), order("B", line("mug", 1, 1))])
    board.sync()
    board.call("backup")
    board.produce([cancel("A")])
    board.sync()
    board.call("backup")
    assert sorted((row.rank, row.item) for row in board.view("daily_top"))[0] == (1, "mug")


def test_a_refund_is_in_five_minute_totals_only_if_its_order_is(shop):
    board = shop()
    one_by_one(board, [order("A", line("mug", 1, 10), at=THURSDAY)])
    board.alter(periods=["60m"])
    one_by_one(board, [order("B", line("mug", 3, 10), at=THURSDAY)])
    one_by_one(board, [cancel("A"), cancel("B", line("mug", 1))])
    assert [row.score for period in ("60m", "hour") for row in board.top(period)] == [14, 14]


def test_refunds_are_not_tied_without_a_pair_or_an_order_path(shop):
    unmapped, unpaired = shop(mapping={"order": None}), shop()
    unpaired.call("set_signal", "cancel", reverses="")
    for board in (unmapped, unpaired):
        board.produce([order("A", line("mug", 10, 5)), cancel("A", line("mug", 1, 6))])
        assert cancels(board) == {("Wed", "mug"): 6}
        assert stored_bytes(board) == 0


def test_orders_are_forgotten_after_order_retention(shop, clock):
    board = shop(order_retention="2 days")
    one_by_one(board, [order(name, line(name, 2, 5)) for name in "AB"])
    clock.set(THURSDAY + DAY)
    board.produce([cancel("A", line("A", 1, 1))])
    assert cancels(board) == {("Mon", "A"): 5}

    # The refund has kept its order for longer, so that a replay can still undo it.
    clock.set(THURSDAY + 2.1 * DAY)
    board.alter(order_retention="3 days")
    board.produce([cancel(name, line(name, 1, 1)) for name in "AB"])
    assert cancels(board) == {("Mon", "A"): 10, ("Wed", "B"): 1}

    clock.set(THURSDAY + 8 * DAY)
    wait_until(lambda: stored_bytes(board) == 0, "the disk to be freed")


def test_a_change_of_weight_between_two_live_commits_ties_nothing_twice(shop):
    board = shop()
    board.sync()
    board.produce([order("A", line("mug", 1, 5), at=THURSDAY)])
    wait_until(board.in_redis, "the order")
    board.call("set_signal", "view", 0.5)
    board.produce([cancel("A")])
    assert cancels(board) == {("Thu", "mug"): 5}


def test_a_refund_finds_an_order_that_is_still_in_the_journal(shop):
    board = shop()
    board.sync()
    for number in range(1, 6):
        board.produce([order(number, line("mug", 2, 5), at=THURSDAY)])
        wait_until(lambda n=number: board.in_redis() == [("mug", 3.5 * n + 3.5)], "the order")
        board.produce([cancel(number, line("mug", 1))])
        wait_until(lambda n=number: board.in_redis() == [("mug", 3.5 * n)], "the refund")


def test_refunds_find_their_orders_in_a_deep_tree(shop):
    board = shop()
    for start in range(0, 40_000, 2000):
        board.produce(order(n, line(n % 7, 2, n % 7)) for n in range(start, start + 2000))
        board.sync()
    nodes = "SELECT max(node) FROM ranking._order_chunk WHERE board_id = ranking._board_id(%s)"
    assert board.db.value(nodes, board.name) > 0

    board.produce(cancel(n) for n in range(3, 40_000, 7))
    assert cancels(board) == {("Mon", "3"): 6 * len(range(3, 40_000, 7))}


def test_an_id_that_all_orders_share_ties_nothing(shop):
    board = shop("counts")
    board.produce([order(0, line("mug"), event_id=n) for n in range(9000)])
    board.produce([cancel(0, line("mug", 1))])
    assert cancels(board) == {("Mon", "mug"): 1}

    board.produce([order(0, line("mug"), event_id=-n) for n in range(1, 2000)])
    assert cancels(board) == {("Wed", "mug"): 1}
    board.produce([cancel(0), cancel(0, line("mug", 1)), order(0, line("mug"))])
    assert cancels(board) == {("Wed", "mug"): 2}


def test_no_user_or_order_id_is_stored_as_it_was_sent(shop):
    board = shop()
    board.call("set_signal", "order", people=True)
    user = "ann@example.com"
    board.produce([order("order-7731", line("mug", 1, 5), user=user, event_id=f"7/{user}/1")])
    board.sync()
    ((entries,),) = board.db.rows(
        "SELECT entries FROM ranking._order_chunk WHERE board_id = ranking._board_id(%s)",
        board.name,
    )
    assert b"mug" in entries
    assert b"example" not in entries and b"order-7731" not in entries


def test_replay_undoes_the_refunds_in_its_range_and_keeps_the_rest(shop):
    board = shop()
    events = [
        order("A", line("A", 3, 1)),
        cancel("A", line("A", 1), at=MONDAY),
        cancel("B", line("B", 1, 100), at=MONDAY),
        cancel("A", line("A", 1), event_id="again", status="failed"),
        order("B", line("B", 2, 1), at=WEDNESDAY),
    ]
    for event in events:
        board.produce([event], timestamp=event["at"])
    before = counted(board)
    assert cancels(board) == {("Mon", "A"): 2, ("Wed", "B"): 1}
    board.call("replay", TUESDAY.date())
    assert counted(board) == before

    board.call("alter_source", board.topic, mapping={"where": {"$.status": {"not": "failed"}}})
    board.call("replay", TUESDAY.date())
    assert cancels(board) == {("Mon", "A"): 1, ("Wed", "B"): 1}


def test_replay_refuses_to_lose_a_recorded_refund_of_an_earlier_order(shop):
    board = shop()
    board.produce([order("A", line("mug", 1, 5))], timestamp=MONDAY)
    board.db.execute("SELECT ranking.record(%s, %s)", board.name, encode(cancel("A")))
    assert cancels(board) == {("Mon", "mug"): 5}
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="ranking.record"):
        board.call("replay", TUESDAY.date())
    board.call("replay", TUESDAY.date(), force=True)
    assert cancels(board) == {}


def test_replay_is_exact_within_order_retention_and_refuses_beyond_it(shop, clock):
    board = shop(order_retention="10 days")
    one_by_one(board, [order("A", line("mug", 2, 5), at=THURSDAY)])
    clock.set(THURSDAY + 9 * DAY)
    one_by_one(board, [cancel("A", line("mug", 1, 5), at=THURSDAY + 9 * DAY)])

    clock.set(THURSDAY + 11 * DAY)
    board.call("replay", (THURSDAY + 8 * DAY).date())
    assert cancels(board) == {("Thu", "mug"): 5}

    for days in (22, 30):
        clock.set(THURSDAY + days * DAY)
        if days == 30:
            wait_until(lambda: stored_bytes(board) == 0, "a purge")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="order_retention"):
            board.call("replay", (THURSDAY + 8 * DAY).date())


@pytest.mark.slow
def test_a_backlog_of_refunds_is_exact_on_several_threads_and_after_a_replay(
    make_board, clock, settings, stack
):
    clock.set(THURSDAY)
    settings.set("ranking.ingest_threads", 4)
    only_orders = {"where": {"$.type": ["order", "cancel"]}}
    board = make_board(partitions=4, mapping=only_orders, preset="revenue")
    start = int(MONDAY.timestamp())
    traffic = {"events": 1_500_000, "items": 50, "start": start, "span": 250_000, "order_ids": True}
    board.call("pause")
    simulate(**traffic, brokers=stack.kafka.address, topic=board.topic)
    board.call("resume")

    orders, expected = {}, Counter()
    for event in (json.loads(text) for text in simulate(**traffic) if "order_id" in text):
        orders.setdefault(event["order_id"], {})[event["type"]] = event
    for events in orders.values():
        day = datetime.fromtimestamp(events["order"]["at"] / 1000, UTC)
        for signal, each in product(events, events["order"]["items"]):
            expected[f"{day:%a}", each["item"], signal] += each["price"] * each["quantity"]
    assert counted(board) == expected

    board.call("replay", WEDNESDAY.date())
    board.restart_worker()
    assert counted(board) == expected
