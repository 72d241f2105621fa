"""The limit on the memory of all boards together."""

import os

import pytest

from harness import wait_until

MB = 2**20


def fill(board, items, start=0):
    board.send({"type": "view", "item": f"{n:0200}"} for n in range(start, start + items))


def megabytes(board):
    return wait_until(lambda: board.status().memory_bytes, "the worker's report") / MB


def test_the_default_total_leaves_room_for_the_rest_of_the_server(db):
    setting = "SELECT setting::bigint FROM pg_settings WHERE name = %s"
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / MB
    shared_buffers = db.value(setting, "shared_buffers") * 8192 / MB
    assert db.value(setting, "ranking.memory_limit") == 0
    assert 64 <= db.value(setting, "ranking.total_memory_limit") <= (machine - shared_buffers) / 2


def test_at_the_total_the_large_board_stops_and_the_small_one_goes_on(make_board, settings):
    small, large = make_board(partitions=1), make_board(partitions=1)
    fill(large, 60_000)
    for board in (small, large):
        board.sync()
    wait_until(lambda: megabytes(large) > megabytes(small) + 12, "the large board's report")
    settings.set("ranking.total_memory_limit", round(2 * megabytes(small) + 8))

    error = large.wait_for_state("error").last_error
    assert "among the largest" in error
    assert "ranking.total_memory_limit" in error
    fill(small, 10)
    small.sync()
    assert (small.status().state, small.status().counted) == ("running", 10)

    fill(large, 10, start=60_000)
    settings.reset()
    large.wait_for_state("running")
    large.sync()
    assert large.status().counted == 60_010


@pytest.mark.slow
def test_a_stopped_board_gives_memory_back_when_its_share_shrinks(make_board, settings):
    board = make_board(partitions=1)
    fill(board, 150_000)
    board.sync()
    board.restart_worker()
    board.sync()
    wait_until(lambda: megabytes(board) > 30, "the worker's report")
    full = megabytes(board)
    settings.set("ranking.total_memory_limit", round(full / 4))
    wait_until(lambda: megabytes(board) < full * 3 / 4, "memory to be given back")

    pid = board.wait_for_state("error").pid
    assert board.call("size") == [(150_000,)]
    assert board.status().pid == pid
