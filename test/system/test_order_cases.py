"""Made-up messages in the shapes that shops send when an order changes, with their right scores."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import unique_name

LINES = Path(__file__).with_name("order_cases.jsonl").read_text().splitlines()
NOW = datetime(2027, 1, 3, 18, tzinfo=UTC)

DEBEZIUM = {
    "signal": "order",
    "row": ["$.after.id", "$.before.id"],
    "where": {"$.op": {"not": "d"}},
    "at": "$.source.ts_ms",
    "item": "$.after.product_id",
    "price": "$.after.price",
    "quantity": "$.after.quantity",
}
MAXWELL = {
    "signal": "order",
    "row": "$.data.id",
    "where": {"$.type": {"not": "delete"}},
    "at": "$.ts",
    "item": "$.data.product_id",
    "price": "$.data.price",
    "quantity": "$.data.quantity",
}
WOOCOMMERCE = {
    "signal": "order",
    "row": "$.id",
    "at": "$.date_created_gmt",
    "items": "$.line_items",
}
GA4 = {
    "events": "$.events",
    "type": "@.name",
    "types": {"purchase": "order", "refund": "cancel"},
    "id": ["@.id", "@.params.transaction_id"],
    "order": "@.params.transaction_id",
    "at": "$.timestamp_micros",
    "items": "@.params.items",
    "item": "@.item_id",
}

# A purchase is known by its transaction alone, and a refund by its time as well.
REFUND_IDS = """RETURN jsonb_set(m, '{events}', (
    SELECT jsonb_agg(CASE WHEN e ->> 'name' <> 'refund' THEN e ELSE e || jsonb_build_object(
               'id', (e #>> '{params,transaction_id}') || ' ' || (m ->> 'timestamp_micros')) END)
    FROM jsonb_array_elements(m -> 'events') e))"""


@pytest.fixture
def refund_ids(db):
    name = f"public.{unique_name('f')}"
    db.execute(f"CREATE FUNCTION {name}(m jsonb) RETURNS jsonb LANGUAGE sql STABLE {REFUND_IDS}")
    yield name
    db.execute(f"DROP FUNCTION {name}")


def mapping_for(message):
    shapes = {"op": DEBEZIUM, "table": MAXWELL, "line_items": WOOCOMMERCE, "client_id": GA4}
    return next(mapping for member, mapping in shapes.items() if member in json.loads(message))


@pytest.mark.parametrize("case", map(json.loads, LINES), ids=lambda case: case["name"])
def test_a_case_gives_its_scores(case, refund_ids, make_board, clock):
    clock.set(NOW)
    board = make_board(case["timezone"], partitions=0, preset=case["preset"], carry=0)
    transform = {"transform": refund_ids} if case["kind"] == "second_refund_is_duplicate" else {}
    board.add_topic(1, mapping=mapping_for(case["messages"][0]), **transform)
    board.produce(case["messages"])
    board.sync()

    scores = {row.item: row.score for row in board.top() if row.score}
    assert scores == {item: score for item, score in case["scores"].items() if score}
    status = board.status()
    assert status.rejected == 0 < status.counted
