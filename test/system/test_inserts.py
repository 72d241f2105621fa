"""record() and the worker's rejects go on working when an owner alters the tables they write."""

import json
from datetime import timedelta

import psycopg
import pytest

from harness import Board
from harness.clusters import scratch_database

CHANGES = [
    "CREATE UNIQUE INDEX ON ranking.{} (board_id) WHERE id < 0",
    "CREATE INDEX ON ranking.{} (md5(payload))",
    "ALTER TABLE ranking.{} DROP counts_from, ADD counts_from timestamptz",
    "ALTER TABLE ranking.{} ADD noted_at timestamptz NOT NULL DEFAULT now()",
]


@pytest.fixture
def board(stack, db, kafka, redis):
    with scratch_database(stack, db) as other:
        board = Board(other, kafka, redis)
        yield board
        board.drop()


def test_events_are_recorded_and_rejected_after_each_change(board):
    board.add_topic(1)
    for count, change in enumerate(CHANGES, 1):
        for table in ("_inbox", "_rejected"):
            board.db.execute(change.format(table))
        for _ in range(2):
            board.call("record", {"type": "view", "item": "mug"})
        board.produce([b"not json", b"nor this"])
        board.sync("20 s")
        assert (board.status().counted, len(board.view("rejected"))) == (2 * count, 2 * count)

    board.db.execute("SET enable_seqscan = off")
    indexed = "SELECT count(*) FROM ranking._rejected WHERE md5(payload) = md5('not json')"
    assert board.db.value(indexed) == len(CHANGES)


def test_a_column_of_another_type_is_named(board):
    board.call("pause")
    board.db.execute("ALTER TABLE ranking._inbox ALTER record_time TYPE text")
    with pytest.raises(psycopg.errors.UndefinedColumn, match='"record_time" of type timestamp'):
        board.call("record", {"type": "view", "item": "mug"})


def test_a_load_from_a_query_is_packed_and_keeps_its_order_and_savepoints(make_board, db):
    board = make_board(partitions=0)
    board.call("pause")

    def record(item, count=1, **more):
        event = json.dumps({"type": "order", "item": item} | more)
        call = f"ranking.record('{board.name}', '{event}')"
        return f"SELECT count({call}) FROM generate_series(1, {count});"

    yesterday = (db.now() - timedelta(days=1)).isoformat()
    db.execute(
        f"""BEGIN; {record("many", 5000)} {record("dated", 50, at=yesterday)} {record("many", 7)}
            {record("first", event_id=1, quantity=1)}
            SAVEPOINT a; {record("undone", 500)} ROLLBACK TO a;
            {record("first", event_id=1, quantity=2)} {record("second", event_id=2, quantity=3)}
            RELEASE a; {record("second", event_id=2, quantity=4)} COMMIT"""
    )
    db.execute(f"BEGIN; {record('undone', 500)} ROLLBACK")
    rows, size = db.row(
        """SELECT count(*), sum(pg_column_size(payload)) FROM ranking._inbox
           WHERE board_id = ranking._board_id(%s)""",
        board.name,
    )
    assert rows < 120 and size < 10000

    board.call("resume")
    board.sync()
    today = db.now().date()
    counted = {(r.item, (today - r.day).days): r.quantity for r in board.view("daily_metrics")}
    assert counted == {("many", 0): 5007, ("dated", 1): 50, ("first", 0): 1, ("second", 0): 3}
    assert sorted(json.loads(r.payload)["quantity"] for r in board.view("rejected")) == [2, 4]
