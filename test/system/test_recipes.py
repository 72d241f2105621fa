"""Each recipe of docs/recipes.md gives the lines that the page shows, dry and through Kafka.

Those for orders that change are also followed through the changes that their producers send.
"""

import json
import re
from collections import Counter
from datetime import UTC
from decimal import Decimal

import pytest

from harness import unique_name
from harness.recipes import RECIPES


def shown_lines(recipe):
    """The rows of the recipe's table, by the names of parse's columns."""
    header, _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)]
        for row in re.findall(r"^\|(.*)\|$", recipe, re.MULTILINE)
    )
    return [dict(zip((name.split()[0] for name in header), row, strict=True)) for row in rows]


def cell(row, column):
    value = getattr(row, column)
    if value is None:
        return ""
    if column == "at":
        return f"{value.astimezone(UTC):%F %T}"
    return json.dumps(value) if column == "attributes" else str(value)


@pytest.fixture
def schema(db):
    """For the tables and functions that a recipe creates."""
    name = unique_name("recipe")
    db.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
    yield
    db.execute(f"RESET search_path; DROP SCHEMA {name} CASCADE")


def create_transform(board, recipe):
    """Runs the recipe's SQL, if it has any, and returns the argument that names its function."""
    found = re.search(r"```sql\n(.*?)```", recipe, re.DOTALL)
    if not found:
        return {}
    board.db.execute(found[1].replace("'shop'", f"'{board.name}'"))
    return {"transform": re.search(r"CREATE FUNCTION (\w+)", found[1])[1]}


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(schema, make_board, title):
    recipe, message, headers, mapping = RECIPES[title]
    shown = shown_lines(recipe)

    board = make_board(partitions=0, retention="7300 days")
    transform = create_transform(board, recipe)
    parsed = board.call("parse", message, mapping, headers=headers, **transform)
    assert [{column: cell(row, column) for column in shown[0]} for row in parsed] == shown

    board.add_topic(1, mapping=mapping, **transform)
    board.produce([message], headers=headers)
    board.sync()
    counted = {(row.signal, row.item): row for row in board.view("daily_metrics")}
    assert sorted(counted) == sorted((line["signal"], line["item"]) for line in shown)
    for line in shown:
        if "amount" in line:
            assert counted[line["signal"], line["item"]].amount == Decimal(line["amount"])
        if "attributes" in line:
            (audience,) = board.call("audience", json.loads(line["attributes"]))
            top = board.db.call("top", audience[0], at=f"{line['at']}Z")
            assert [row.item for row in top] == [line["item"]]


class Feed:
    """A recipe's topic on a board, and a copy of its message to make others from."""

    def __init__(self, board, title):
        recipe = RECIPES[title]
        self.board, self.sample = board, json.loads(recipe.message)
        transform = create_transform(board, recipe.text)
        self.topic = board.add_topic(1, mapping=recipe.mapping, **transform)

    def send(self, *changes, **record):
        """Sends the sample once for each dictionary of members to replace."""
        self.board.produce([self.sample | change for change in changes], self.topic, **record)


@pytest.fixture
def sales(schema, make_board):
    return make_board(partitions=0, preset="revenue", retention="7300 days")


def net_units(board):
    """By day and item, so a refund that counted on its own day would show."""
    board.sync()
    assert board.view("rejected") == []
    units = Counter()
    for row in board.view("daily_metrics"):
        units[row.day.day, row.item] += row.quantity * (-1 if row.signal == "cancel" else 1)
    return {key: count for key, count in units.items() if count}


def test_ga4_purchases_are_reloaded_and_refunded(sales):
    ga4 = Feed(sales, "GA4")

    def request(hours, name, quantity=None):
        items = {"items": [{"item_id": "rug", "price": 120, "quantity": quantity}]}
        event = {"name": name, "params": {"transaction_id": "T-9"} | (items if quantity else {})}
        at = ga4.sample["timestamp_micros"] + hours * 3600 * 10**6
        return {"timestamp_micros": at, "events": [event]}

    ga4.send(request(0, "purchase", 9), request(1, "purchase", 9))
    ga4.send(*(request(*refund) for refund in [(30, "refund", 1), (31, "refund", 1)] * 2))
    ga4.send(request(32, "refund", 2))
    assert net_units(sales) == {(2, "rug"): 5}
    ga4.send(request(60, "refund"))
    assert net_units(sales) == {}


def test_an_outbox_order_is_created_shipped_and_cancelled(sales):
    outbox = Feed(sales, "Debezium's outbox")
    for number, (order, kind, change, units) in enumerate(
        [
            ("5", "OrderCreated", {}, 2),
            ("5", "OrderShipped", {}, 2),
            ("6", "OrderCreated", {}, 4),
            ("5", "OrderCancelled", {}, 2),
            ("6", "OrderCancelled", {"payload": "{}"}, 0),
        ]
    ):
        outbox.send(change, change, key=order, headers={"id": f"e{number}", "eventType": kind})
        assert sum(net_units(sales).values()) == units


def test_debeziums_changes_may_come_again(sales):
    debezium = Feed(sales, "Debezium's changes")
    row = debezium.sample["after"]
    changes = [
        {"op": "r"},
        {"op": "u", "after": row | {"quantity": 5}},
        {"op": "c", "after": row | {"id": 18, "product_id": "lamp"}},
        {"op": "d", "after": None, "before": {"id": 18, "quantity": 0}},
    ]
    changes = [change | {"source": {"lsn": lsn}} for lsn, change in enumerate(changes)]
    debezium.send(*changes, changes[0], changes[2])
    assert net_units(sales) == {(2, "rug"): 5}


def test_maxwells_topic_holds_other_tables(sales):
    maxwell = Feed(sales, "Maxwell")
    row = maxwell.sample["data"]
    maxwell.send(
        {"type": "bootstrap-start", "data": {}},
        {"type": "bootstrap-insert"},
        {"type": "bootstrap-complete", "data": {}},
        {"data": row | {"id": 18}},
        {"type": "update", "data": row | {"product_id": "lamp"}, "old": {"product_id": "rug"}},
        {"table": "customer", "data": {"id": 17}},
    )
    assert net_units(sales) == {(2, "lamp"): 2, (2, "rug"): 2}
    maxwell.send({"type": "delete", "data": row | {"id": 18}})
    assert net_units(sales) == {(2, "lamp"): 2}


def test_canal_changes_several_rows_at_once(sales):
    canal = Feed(sales, "Canal")
    rug, lamp = canal.sample["data"]
    canal.send(
        {},
        {"type": "UPDATE", "data": [rug | {"quantity": "3"}, lamp | {"quantity": "4"}]},
        {"type": "ALTER", "isDdl": True, "data": None},
        {"table": "customer", "type": "DELETE", "data": [{"id": "18"}]},
    )
    assert net_units(sales) == {(2, "rug"): 3, (2, "lamp"): 4}
    canal.send({"type": "DELETE", "data": [rug]})
    assert net_units(sales) == {(2, "lamp"): 4}


def test_a_shopify_order_is_edited_refunded_and_cancelled(sales):
    orders, refunds = Feed(sales, "Shopify's orders"), Feed(sales, "Shopify's refunds")
    rug = orders.sample["line_items"][0]
    refunds.send({}, {}, {"id": 8842, "refund_line_items": []})
    sales.sync()
    edited = {"updated_at": "2026-05-03T00:00:00-04:00", "line_items": [rug | {"quantity": 5}]}
    orders.send(edited, {}, {"id": 1, "test": True})
    assert net_units(sales) == {(2, "310"): 4}
    orders.send(edited | dict.fromkeys(["updated_at", "cancelled_at"], "2026-05-05T00:00:00Z"))
    assert net_units(sales) == {}


def test_a_woocommerce_order_is_paid_and_refunded(sales):
    orders, refunds = Feed(sales, "WooCommerce's orders"), Feed(sales, "WooCommerce's refunds")
    orders.send({"status": "pending"})
    assert net_units(sales) == {}
    orders.send({}, {"status": "completed", "date_modified_gmt": "2026-05-03T00:00:00"})
    refunds.send({}, {}, {"id": 732, "line_items": []})
    assert net_units(sales) == {(2, "310"): 1}
    assert [row.score for row in sales.top(at="2026-05-02T12:00Z")] == [75.6]
    orders.send({"status": "refunded", "date_modified_gmt": "2026-05-06T00:00:00"})
    assert net_units(sales) == {}
