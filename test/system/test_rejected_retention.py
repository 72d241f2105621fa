"""Rejected payloads may hold personal data, and are deleted after rejected_retention."""

from datetime import timedelta

import pytest

from harness import wait_until


def stored(board):
    """From the table, as a view could hide what is still there."""
    query = """SELECT convert_from(payload, 'UTF8') FROM ranking._rejected
               WHERE board_id = ranking._board_id(%s) ORDER BY id"""
    return [payload for (payload,) in board.db.rows(query, board.name)]


def reject(board, *payloads):
    board.produce(payloads)
    board.sync()


@pytest.fixture
def board(make_board, clock):
    """It rejected one message 20 days ago, and one just now."""
    board = make_board(partitions=1)
    reject(board, "old")
    clock.advance(timedelta(days=20))
    reject(board, "new")
    assert stored(board) == ["old", "new"]
    return board


def test_the_worker_deletes_them_after_30_days_though_no_more_arrive(board, clock):
    clock.advance(timedelta(days=11))
    wait_until(lambda: stored(board) == ["new"], "the old payload to go")
    assert board.status().rejected == 2


def test_backup_deletes_those_of_a_paused_board(board, clock):
    board.call("pause")
    clock.advance(timedelta(days=11))
    board.db.call("backup")
    assert stored(board) == ["new"]


def test_another_boards_worker_deletes_those_of_a_paused_board(board, make_board, clock):
    board.call("pause")
    clock.advance(timedelta(days=11))
    make_board(partitions=0)
    wait_until(lambda: stored(board) == ["new"], "the old payload to go")


def test_shortening_it_deletes_them_at_once_and_on_that_board_alone(board, make_board):
    other = make_board(partitions=1, rejected_retention="1 day")
    reject(other, "other")
    assert [row.rejected_retention.days for b in (board, other) for row in b.view("boards")] == [
        30,
        1,
    ]

    board.call("pause")
    board.alter(rejected_retention="10 days")
    assert stored(board) == ["new"]
    board.alter(rejected_retention="0")
    assert (stored(board), stored(other)) == ([], ["other"])

    board.alter(rejected_retention="1 day")
    board.call("resume")
    reject(board, "later")
    assert stored(board) == ["later"]
