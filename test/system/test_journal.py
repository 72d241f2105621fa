"""Live commits go through a journal, which nothing that happens meanwhile may lose or repeat."""

import itertools
from contextlib import contextmanager
from datetime import timedelta

import pytest

from event_support import rows_in
from harness import Board, assert_exact, wait_until
from harness.dumps import restore
from harness.faults import crash
from kafka_support import by_partition, views

serial = itertools.count()


@pytest.fixture
def board(make_board):
    board = make_board(partitions=1)
    board.sent = []
    board.sync()
    return board


def send(board):
    """Events without an id show a record read twice, and the one with an id shows a lost id."""
    events = [*views(2), {"type": "like", "item": "mug", "event_id": f"e{next(serial)}"}]
    board.send(events)
    board.sent += events


@contextmanager
def journal_held(board):
    """A transaction that keeps the worker from committing, begun while its journal has rows."""
    session = board.db.connection

    def caught():
        send(board)
        session.execute("BEGIN")
        session.execute("SELECT ranking._lock_worker(ranking._board_id(%s))", [board.name])
        if rows_in(board, "_journal"):
            return True
        session.execute("ROLLBACK")

    wait_until(caught, "a row in the journal")
    assert board.status().counted < len(board.sent)
    yield
    board.db.execute("COMMIT")


def assert_all_counted_once(board):
    with_ids = [event for event in board.sent if "event_id" in event]
    board.sync()
    duplicates = board.status().duplicates
    board.produce(with_ids)
    assert_exact(board)
    status = board.status()
    assert (status.counted, status.duplicates - duplicates) == (len(board.sent), len(with_ids))
    assert rows_in(board, "_journal") == 0


def test_the_views_catch_up_unasked(board):
    with journal_held(board):
        pass
    wait_until(lambda: board.status().counted == len(board.sent), "the journal to be applied")
    assert by_partition(board, "next_offset") == [len(board.sent)]
    assert sum(row.lines for row in board.view("hourly_metrics")) == len(board.sent)
    assert_all_counted_once(board)


def test_a_crash_loses_no_row_of_the_journal(board, stack):
    with journal_held(board):
        crash(stack, board.worker_pid())
    assert_all_counted_once(board)


def test_a_paused_board_shows_all_that_it_has_committed(board):
    with journal_held(board):
        before = board.status().counted
        board.call("pause")
    assert rows_in(board, "_journal") == 0
    assert before < board.status().counted == by_partition(board, "next_offset")[0]
    board.call("resume")
    assert_all_counted_once(board)


def test_a_dump_takes_the_journal_along(board, make_database, tmp_path):
    original, copy = make_database(), make_database()
    original.execute("CREATE EXTENSION ranking")
    source = Board(original, board.kafka, board.redis)
    source.sent, source.topics = [], board.topics
    source.call("add_source", board.topic)
    source.sync()
    with journal_held(source):
        restore(original, copy, tmp_path)
        assert rows_in(source, "_journal", copy) == rows_in(source, "_journal")
    source.call("drop_board")

    source.db = copy
    source.call("resume")
    assert_all_counted_once(source)
    source.call("drop_board")


def test_a_seek_is_not_undone_by_the_journal(board):
    with journal_held(board):
        skipped = views(5)
        board.produce(skipped)
        board.call("seek", board.topic, "latest")
    board.sync()

    # Messages that had been fetched but not committed are skipped too.
    counted = board.status().counted
    assert counted <= len(board.sent)
    assert sum(row.lines for row in board.view("hourly_metrics")) == counted > 0
    assert by_partition(board, "next_offset") == [len(board.sent) + len(skipped)]
    send(board)
    board.sync()
    assert board.status().counted == counted + 3


def test_a_replay_takes_back_what_the_journal_holds(board):
    with journal_held(board):
        board.call("replay", board.db.now().date() - timedelta(days=1))
    assert_exact(board)
    assert sum(row.lines for row in board.view("hourly_metrics")) == len(board.sent)


def test_a_dropped_board_leaves_no_journal(board):
    with journal_held(board):
        board_id = board.db.value("SELECT ranking._board_id(%s)", board.name)
        board.call("drop_board")
    assert not board.db.rows("SELECT * FROM ranking._journal WHERE board_id = %s", board_id)
