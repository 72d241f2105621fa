"""A database that is moved by logical replication, which copies rows but not sequences."""

from contextlib import closing

import pytest
from psycopg.conninfo import make_conninfo

from harness import Board, Database, assert_exact, wait_until
from harness.clusters import ranking_settings


@pytest.fixture
def databases(make_server, stack):
    """Two databases with the extension, in a server that can publish."""
    server = make_server(
        "postgres",
        *ranking_settings(stack),
        "wal_level = logical",
        "wal_retrieve_retry_interval = 100ms",
        "max_sync_workers_per_subscription = 3",
        "fsync = off",
    )
    with closing(Database(server.port)) as old, closing(Database(server.port, dbname="new")) as new:
        old.execute("CREATE DATABASE new")
        for db in (old, new):
            db.execute("CREATE EXTENSION ranking")
        yield old, new


def subscribe(old, new):
    old.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    # CREATE SUBSCRIPTION can't make the slot when both ends are in one server.
    old.execute("SELECT pg_create_logical_replication_slot('move', 'pgoutput')")
    origin = make_conninfo(**old.options)
    new.execute(
        f"""CREATE SUBSCRIPTION move CONNECTION '{origin}'
            PUBLICATION everything WITH (create_slot = false)"""
    )
    ready = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
    wait_until(lambda: new.value(ready), "the first copy")


def views(name):
    return [{"event_id": f"{name}{n}", "type": "view", "item": n % 7} for n in range(30)]


def record(board, event):
    board.call("record", event)
    board.oracle.add(event, board.db.now())


def test_a_board_goes_on_after_a_move_by_logical_replication(databases, kafka, redis):
    old, new = databases
    board = Board(old, kafka, redis)
    board.add_topic()
    board.send(views("copied"))
    board.sync()
    subscribe(old, new)

    board.send(views("streamed"))
    board.sync()
    board.call("pause")
    board.set_item("1", hidden=True)
    record(board, {"type": "like", "item": 2})
    wait_until(lambda: new.value("SELECT count(*) FROM ranking._inbox"), "the last change")
    new.execute("ALTER SUBSCRIPTION move DISABLE")

    # Each of these takes an id, and none waits for resume.
    board.db = new
    record(board, {"type": "like", "item": 3})
    board.set_item("4", hidden=True)
    another = Board(new, kafka, redis)
    another.add_topic()
    another.send(views("another"))
    assert_exact(another)

    board.call("resume")
    board.call("rebuild", take_over=True)
    board.send(views("streamed") + views("moved"))
    assert_exact(board)
    assert (board.status().counted, board.status().duplicates) == (92, 30)
    for each in (board, another):
        each.drop()


def test_resume_mends_sequences_that_a_copy_left_behind(databases, kafka, redis):
    db, _ = databases
    board = Board(db, kafka, redis)
    record(board, views("before")[0])
    board.sync()
    board.call("pause")
    record(board, views("before")[1])
    db.execute("SELECT setval(relation, 1, false) FROM ranking._relation WHERE kind = 'S'")

    board.call("resume")
    for event in views("after"):
        record(board, event)
    assert_exact(board)
    Board(db, kafka, redis).drop()
    board.drop()
