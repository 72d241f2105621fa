"""record() and the worker's rejects go on working when an owner alters the tables they write."""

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
