"""Where a mapping has `row`, only a row's latest version counts, wherever the others counted."""

import json
from itertools import permutations

import pytest

from harness import wait_until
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
    stored_bytes,
)

ROWS = {"row": "$.id"}
VERSIONS = ROWS | {"version": "$.v"}


@pytest.fixture
def shop(make_board, clock):
    clock.set(THURSDAY)
    return lambda mapping=ROWS, **options: make_board(
        partitions=1, mapping=mapping, preset="revenue", carry=0, **options
    )


def row(id, price, item="mug", **fields):
    return {"id": id, "type": "order", "item": item, "price": price} | fields


def test_the_last_read_counts_wherever_the_earlier_did_and_ids_are_not_checked(shop):
    board = shop()
    one_by_one(board, [row(1, 5, at=MONDAY, event_id=1), row(1, 7, "rug", at=TUESDAY, event_id=1)])
    assert counted(board) == {("Tue", "rug", "order"): 7}
    assert board.top(at=MONDAY) == []

    board.produce([row(1, price, at=MONDAY, event_id=1) for price in (1, 2, 5)])
    assert counted(board) == {("Mon", "mug", "order"): 5}


def test_the_greatest_version_counts_in_any_order_with_the_earliest_time(shop):
    board = shop(VERSIONS)
    versions = [(9, MONDAY), (10, TUESDAY), ("100", WEDNESDAY)]
    for id, arrival in enumerate(permutations(versions)):
        for version, time in arrival:
            board.produce([row(id, int(version), item=id, v=version)], timestamp=time)
            if id % 2:
                board.sync()
    assert counted(board) == {("Mon", str(id), "order"): 100 for id in range(6)}


def test_an_ignored_version_counts_nothing_and_a_rejected_one_changes_nothing(shop):
    board = shop(ROWS | {"where": {"$.status": {"not": "void"}}})
    board.produce([row(item, 5, item) for item in ("void", "unknown", "cancel", "bad", "old")])
    board.sync()
    board.produce(
        [
            row("void", 5, status="void"),
            row("unknown", 5, type="archived"),
            row("cancel", 5, type="cancel"),
            row("bad", "free"),
            row("old", 9, at="1999-01-01T00:00Z"),
        ]
    )
    assert counted(board) == {("Thu", "bad", "order"): 5, ("Thu", "old", "order"): 5}


@pytest.mark.parametrize("sync_between", [False, True])
def test_a_tombstone_matches_by_the_records_key(shop, sync_between):
    board = shop(VERSIONS)
    keys = {1: "1", 2: '{"id":2}', 3: "basket", 4: "basket", 5: None, 6: "other", 7: "7"}
    for id, key in keys.items():
        board.produce([row(id, 5, item=id, v=1)], key=key)
    if sync_between:
        board.sync()
    for key in ("1", '{"id":2}', "basket", "5", "6", "unknown", None):
        board.produce([None], key=key)
    assert {item for _, item, _ in counted(board)} == {"6", "7"}

    board.produce([row(1, 5, item=1, v=1), row(2, 5, item=2, v=2)])
    assert {item for _, item, _ in counted(board)} == {"2", "6", "7"}


def test_the_events_of_a_message_that_is_one_row_are_one_version(shop):
    board = shop(ROWS | {"signal": "order", "events": "$.lines"})
    board.produce([{"id": 1, "lines": [line("mug", 1, 5), line("rug", 1, 7)]}])
    assert counted(board) == {("Thu", "mug", "order"): 5, ("Thu", "rug", "order"): 7}
    board.produce([{"id": 1, "lines": [line("rug", 2, 7)]}])
    assert counted(board) == {("Thu", "rug", "order"): 14}
    board.produce([{"id": 1, "lines": []}])
    assert counted(board) == {}


def test_a_refund_follows_its_order_and_itself_as_both_change(shop):
    board = shop()
    refunds = board.add_topic(1, mapping=ROWS | {"signal": "cancel"})
    board.produce([cancel("A", line("mug", 3), id=1)], topic=refunds, key="1")
    one_by_one(board, [row(1, 5, quantity=2, order_id="A", at=MONDAY)])
    assert counted(board) == {("Mon", "mug", "order"): 10, ("Mon", "mug", "cancel"): 10}

    one_by_one(board, [row(1, 4, quantity=5, order_id="A", at=TUESDAY)])
    assert counted(board) == {("Tue", "mug", "order"): 20, ("Tue", "mug", "cancel"): 12}
    board.produce([None], topic=refunds, key="1")
    assert counted(board) == {("Tue", "mug", "order"): 20}


@pytest.mark.parametrize("ending", ["where", "type", "tombstone"])
def test_the_refund_of_an_order_that_no_longer_counts_takes_nothing(shop, ending):
    board = shop(VERSIONS | {"where": {"$.status": {"not": "void"}}})
    refunds = board.add_topic(1)
    last = {"where": {"status": "void"}, "type": {"type": "cancel"}, "tombstone": None}[ending]
    for id, arrival in enumerate(permutations(["first", "last", "refund"])):
        if last is None and arrival.index("last") < arrival.index("first"):
            continue
        first = row(id, 5, order_id=id, v=1)
        messages = {"first": first, "last": last and first | last | {"v": 2}}
        for step in arrival:
            if step == "refund":
                one_by_one(board, [cancel(id, line("mug", 1, 5))], topic=refunds)
            else:
                one_by_one(board, [messages[step]], key=str(id))
    assert counted(board) == {}


def test_a_retried_version_does_not_replace_a_later_one(shop):
    board = shop()
    board.produce([row(1, 1), row(1, None, cost=2), row(1, 3), row(2, None, "rug", cost=4)])
    board.sync()
    board.call("alter_source", board.topic, mapping=ROWS | {"price": ["$.price", "$.cost"]})
    board.call("retry_rejected")
    assert counted(board) == {("Thu", "mug", "order"): 3, ("Thu", "rug", "order"): 4}


def test_a_row_is_remembered_for_order_retention_after_its_last_version(shop, clock):
    board = shop(order_retention="2 days")
    for days in (0, 1.5, 3):
        clock.set(THURSDAY + days * DAY)
        one_by_one(board, [row(1, 5 + days)])
    assert counted(board) == {("Thu", "mug", "order"): 8}
    clock.set(THURSDAY + 6 * DAY)
    wait_until(lambda: stored_bytes(board) == 0, "the disk to be freed")


def test_replaced_versions_do_not_pile_up(shop, clock):
    board = shop()
    sizes = []
    for price in range(1, 7):
        board.produce(row(id, price) for id in range(4000))
        assert counted(board) == {("Thu", "mug", "order"): 4000 * price}
        sizes.append(stored_bytes(board))
    clock.set(THURSDAY + DAY)
    wait_until(lambda: stored_bytes(board) < 1.2 * sizes[0], "a purge")
    board.produce(row(id, 1) for id in range(4000))
    assert counted(board) == {("Thu", "mug", "order"): 4000}


def test_replay_forgets_the_versions_in_its_range_and_keeps_the_rest(shop):
    board = shop()
    versions = [
        (row("edited", 1, "edited"), MONDAY),
        (row("edited", 2, "edited", wrong=1), WEDNESDAY),
        (row("deleted", 1, "deleted"), MONDAY),
        (None, WEDNESDAY),
        (row("moved", 1, "moved", at=WEDNESDAY), WEDNESDAY),
        (row("moved", 2, "moved", at=MONDAY), WEDNESDAY),
    ]
    for version, time in versions:
        board.produce([version], timestamp=time, key=None if version else "deleted")
    expected = {("Mon", "edited", "order"): 2, ("Mon", "moved", "order"): 2}
    assert counted(board) == expected
    board.call("replay", TUESDAY.date())
    assert counted(board) == expected

    # The second version of the edited row is now rejected, so the first stands again.
    board.call("alter_source", board.topic, mapping=ROWS | {"items": "$.wrong"})
    board.call("replay", TUESDAY.date())
    assert counted(board) == expected | {("Mon", "edited", "order"): 1}


def test_a_message_with_no_events_takes_no_version_from_the_one_before(shop):
    board = shop({"events": "$.lines", "row": "$.id", "version": "@.v"})
    sale = {"type": "order", "item": "mug", "price": 5, "at": MONDAY}
    empty = {"id": 1, "lines": []}
    board.produce(
        [{"id": 1, "lines": [sale | {"v": 1}]}, {"id": 2, "lines": [sale | {"v": 9}]}, empty]
    )
    assert counted(board) == {("Mon", "mug", "order"): 10}
    (parsed,) = board.call("parse", json.dumps(empty), board.view("sources")[0].mapping)
    assert parsed.version is None
