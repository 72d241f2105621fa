"""Lists over real orders equal plain SQL over their raw lines.

ONLINE_RETAIL names a gzipped file of the Online Retail data set (Daqing Chen, UCI Machine Learning
Repository, doi 10.24432/C5BW33), with one invoice on each line as an order or a cancel in the
default event format. The test is skipped without it.
"""

import gzip
import os
from datetime import timedelta

import pytest

from harness import List
from harness.exact import same

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("ONLINE_RETAIL" not in os.environ, reason="ONLINE_RETAIL is not set"),
]

LOAD_LINES = """
    CREATE TEMP TABLE sold AS
    SELECT at, (at AT TIME ZONE 'Europe/London')::date AS day, line ->> 'item' AS item,
           CASE WHEN cancels THEN -abs(quantity) ELSE quantity END AS units,
           CASE WHEN cancels THEN -abs(quantity * price) ELSE quantity * price END AS revenue
    FROM unnest(%s::jsonb[]) invoice, jsonb_array_elements(invoice -> 'items') line,
         LATERAL (SELECT to_timestamp((invoice ->> 'at')::bigint), invoice ->> 'type' = 'cancel',
                         (line ->> 'quantity')::numeric, (line ->> 'price')::numeric)
             fields (at, cancels, quantity, price)"""
UNITS = """SELECT item, sum(units) AS score FROM sold
           WHERE day BETWEEN %(day)s - 6 AND %(day)s GROUP BY item"""
REVENUE = """SELECT item, sum(revenue) AS score FROM sold
             WHERE day BETWEEN %(day)s - 29 AND %(day)s GROUP BY item"""
RISING = """
    SELECT item,
           round((recent - expected) / sqrt(round(greatest(expected, 0) + 10, 40)), 6) AS score
    FROM (SELECT item, coalesce(sum(units) FILTER (WHERE day > %(day)s - 7), 0) AS recent,
                 coalesce(sum(units) FILTER (WHERE day <= %(day)s - 7), 0) / 4 AS expected
          FROM sold WHERE day BETWEEN %(day)s - 34 AND %(day)s GROUP BY item) sums
    WHERE recent > expected"""
RANKED = """SELECT rank() OVER (ORDER BY score DESC), item, score::float8 FROM ({}) scores
            ORDER BY score DESC, item COLLATE "C" DESC"""


def test_units_revenue_and_rising(make_board, clock, db):
    with gzip.open(os.environ["ONLINE_RETAIL"], "rt") as file:
        invoices = file.read().splitlines()
    db.execute(LOAD_LINES, invoices)
    first, last, end = db.row("SELECT min(day), max(day), max(at) AS at FROM sold")
    clock.set(end)

    board = make_board("Europe/London")
    units = {"order.quantity": 1, "cancel.quantity": -1}
    lists = {
        List(board, weights=units, periods=["7d"]): UNITS,
        List(board, weights={"order.amount": 1, "cancel.amount": -1}, periods=["30d"]): REVENUE,
        List(board, weights=units, periods=["7d"], rising=4): RISING,
    }
    board.produce(invoices)
    board.sync()
    board.call("backup")
    assert board.status().counted == len(invoices)

    for listed, scores in lists.items():
        history = listed.view("daily_top")
        for day in (first + timedelta(days=n) for n in range((last - first).days + 1)):
            expected = db.connection.execute(RANKED.format(scores), {"day": day}).fetchall()
            what = f"{listed.options} on {day}"
            same(listed.call("top", n=10**6, at=f"{day} 12:00Z"), expected, what)
            written = sorted(row[2:] for row in history if row.day == day)
            same([row[1:] for row in written], expected[:100] * (day < last), f"history of {what}")
        assert len(expected) > 100
        same(listed.call("baseline_top", n=10**6), expected, "the baseline")
        same(listed.in_redis(listed.periods[0]), [row[1:] for row in expected], "Redis")
