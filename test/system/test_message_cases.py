"""Messages in shapes that shops really send give the right scores through Kafka."""

import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from harness import unique_name

CASES = [
    json.loads(line, parse_float=Decimal)
    for line in Path(__file__).with_name("message_cases.jsonl").read_text().splitlines()
]

SHOPIFY = {"signal": "order", "id": "$.id", "at": "$.created_at", "items": "$.line_items"}
MAPPINGS = {
    "base64_decimal": {
        "signal": "order",
        "at": "$.payload.source.ts_ms",
        "item": "$.payload.after.product_id",
        "price": "$.payload.after.price",
        "quantity": "$.payload.after.quantity",
    },
    "line_discount": SHOPIFY | {"amount": "@.net"},
    "line_without_product": SHOPIFY,
    "mixed_currency": SHOPIFY | {"at": "$.date_created_gmt", "amount": "@.dollars"},
    "negative_price_reversal": {
        "id": "$.insert_id",
        "at": "$.time",
        "types": {"Purchase": "order", "Refund": "cancel"},
    },
    "placeholder_id": {
        "signal": "order",
        "id": "$.ecommerce.transaction_id",
        "at": "$.event_timestamp",
        "item": "@.item_id",
        "nulls": ["(not set)"],
    },
    "surrogate_in_wrapped_json": {"item": "$.properties.product_id"},
    "wall_clock_epoch": {
        "signal": "order",
        "item": "$.after.product_id",
        "at": "$.after.created_at",
        "at_format": "local_epoch",
    },
    "where_on_lines": {
        "signal": "order",
        "at": "$.created_at",
        "item": "@.sku",
        "quantity": "@.qty_ordered",
        "line_where": {"@.parent_item_id": None},
    },
}

# What a transform adds to each line of the message m.
ADDED = {
    "line_discount": """'net', (line->>'price')::numeric * (line->>'quantity')::numeric - coalesce(
        (SELECT sum((d->>'amount')::numeric)
         FROM jsonb_array_elements(line->'discount_allocations') d),
        (line->>'total_discount')::numeric)""",
    "mixed_currency": """'dollars', (line->>'total')::numeric
        / CASE m->>'currency' WHEN 'JPY' THEN 150 WHEN 'MXN' THEN 20 WHEN 'USD' THEN 1 END""",
}


@pytest.fixture
def make_transform(db):
    name = unique_name("transform")

    def make(added):
        db.execute(
            f"""CREATE FUNCTION public.{name}(m jsonb) RETURNS jsonb LANGUAGE sql AS $$
                    SELECT jsonb_set(m, '{{line_items}}',
                                     jsonb_agg(line || jsonb_build_object({added})))
                    FROM jsonb_array_elements(m->'line_items') line $$"""
        )
        return f"public.{name}"

    yield make
    db.execute(f"DROP FUNCTION IF EXISTS public.{name}")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['name']}")
def test_case(make_transform, make_board, clock, case):
    clock.set("2027-01-03T12:00Z")
    board = make_board(case["timezone"], partitions=0, preset=case["preset"], carry=0)
    source = {"mapping": MAPPINGS.get(case["kind"], {})}
    if case["kind"] in ADDED:
        source["transform"] = make_transform(ADDED[case["kind"]])
    board.add_topic(1, **source)
    board.produce(case["messages"])
    board.sync()

    scores = Counter()
    for day in [case["day"]] if "day" in case else ["2027-01-01", "2027-01-02", "2027-01-03"]:
        for row in board.top(at=f"{day} 12:00 {case['timezone']}"):
            scores[row.item] += Decimal(str(row.score))
    assert scores == Counter(case["scores"])
    assert board.status().counted > 0
    assert board.view("rejected") == []
