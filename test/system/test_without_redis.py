"""With ranking.redis_url = '', boards run and readers answer from PostgreSQL."""

import time

import pytest

from harness import assert_exact, wait_until
from harness.exact import Window
from harness.outages import count_more


@pytest.fixture
def board(settings, make_board):
    settings.set("ranking.redis_url", "")
    return make_board()


def assert_readers_exact(board):
    board.sync("20 s")
    for segment in (None, "shoes"):
        Window(board, board.oracle, "day", board.db.now(), segment).check_ranks()


def test_a_board_runs_and_syncs(board, redis):
    count_more(board)
    assert_readers_exact(board)
    pid = board.worker_pid()

    board.set_item("item1", segments=["shoes"])
    board.set_item("item2", hidden=True)
    board.set_signal("view", 3)
    count_more(board)
    assert_readers_exact(board)

    status = board.status()
    assert (status.state, status.last_error, status.redis) == ("running", None, False)
    assert status.pid == pid
    assert [row.segment for row in board.view("segments")] == ["shoes"]
    assert redis.keys(f"*{board.key_prefix}*") == []


def test_the_worker_keeps_no_scores(board, settings):
    def memory():
        board.sync()
        time.sleep(0.3)  # It is reported ten times a second.
        return board.status().memory_bytes

    board.produce({"type": "view", "item": f"{number:0200}"} for number in range(20_000))
    board.sync("20 s")
    board.restart_worker()
    without = memory()

    pid = board.worker_pid()
    settings.reset("ranking.redis_url")
    wait_until(lambda: board.worker_pid() != pid, "a worker that has Redis")
    assert memory() > without + 20_000 * 200


def test_redis_can_be_left_and_taken_up_again(settings, make_board):
    board = make_board()
    count_more(board)
    board.sync()

    settings.set("ranking.redis_url", "")
    wait_until(lambda: not board.status().redis, "the worker to leave Redis")
    count_more(board)
    assert_readers_exact(board)

    settings.reset("ranking.redis_url")
    wait_until(lambda: board.status().redis, "the worker to reach Redis")
    assert_exact(board)
