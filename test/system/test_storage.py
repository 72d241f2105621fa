"""Totals stay exact at their limits, and while compaction moves them about."""

import random
from datetime import timedelta

import psycopg
import pytest

from harness import assert_exact, wait_until
from harness.outages import count_more

NODES = """
    SELECT c.node, count(*) AS chunks, bool_and(w.settled) AS settled
    FROM ranking._chunk c JOIN ranking._window w ON w.id = c.window_id
    WHERE w.board_id = ranking._board_id(%s) AND w.period = 'day' GROUP BY c.node
"""


def test_the_largest_and_smallest_values_are_exact(make_board):
    board = make_board(preset="revenue", carry=0.999999)
    board.set_signal("order", 999999.999999)
    board.set_signal("cancel", -999999.999999)
    board.set_signal("dust", 0.000001, value="quantity")
    huge = {"price": "999999999999.999999"}
    yesterday = board.db.now() - timedelta(days=1)
    board.send(
        {"type": kind, "at": at, "items": [huge | {"item": item}] * lines}
        for at in (yesterday, None)
        for kind, item, lines in [("order", "up", 3000), ("cancel", "down", 2999)]
    )
    halves = ["0.5", "0.499999", "-0.5", "-0.499999", "1.5"]
    board.send({"type": "dust", "item": half, "quantity": half} for half in halves)
    assert_exact(board)
    board.restart_worker()
    assert_exact(board)


def test_compaction_changes_no_score(make_board, clock):
    clock.set("2026-03-14T12:10:00Z")
    board = make_board(periods=["day"])
    rng = random.Random(1)
    for _ in range(3):
        items = (f"{rng.randrange(3000):0200}" for _ in range(2000))
        board.send({"type": rng.choice(["view", "like"]), "item": item} for item in items)
        board.sync()
    wait_until(lambda: len(board.db.rows(NODES, board.name)) > 10, "the root to be dealt out")
    assert_exact(board)
    board.restart_worker()
    assert_exact(board)


@pytest.mark.slow
def test_a_quiet_window_settles_to_one_chunk_a_leaf(make_board, clock):
    clock.set("2026-03-14T12:10:00Z")
    board = make_board(periods=["day"])
    for count in (20_000, 500, 5):
        board.send({"type": "view", "item": f"{n:0200}"} for n in range(count))
        board.sync()
    wait_until(lambda: all(n.settled for n in board.db.rows(NODES, board.name)), "it to settle")
    nodes = {n.node: n.chunks for n in board.db.rows(NODES, board.name)}
    assert set(nodes.values()) == {1}
    assert not any((node - 1) // 16 in nodes for node in nodes)
    assert_exact(board)


@pytest.mark.parametrize(
    "entries, message", [(b"\x09", "unknown format version 9"), (b"\x01\x7fab", "are damaged")]
)
def test_damaged_totals_are_an_error(db, make_board, entries, message):
    board = make_board(partitions=0)
    board.call("record", {"type": "view", "item": "a"})
    board.sync()
    board.call("pause")
    db.execute(
        """UPDATE ranking._chunk SET entries = %s WHERE window_id IN
           (SELECT id FROM ranking._window WHERE board_id = ranking._board_id(%s))""",
        *(entries, board.name),
    )
    with pytest.raises(psycopg.errors.DataCorrupted, match=message):
        board.top()


@pytest.mark.slow
def test_a_sync_that_gave_up_does_not_hold_back_compaction(stack, board):
    with stack.redis.killed():
        for _ in range(3):
            count_more(board)
        with pytest.raises(psycopg.Error, match="timed out syncing"):
            board.sync("1 s")
        wait_until(lambda: board.db.rows(NODES, board.name) == [(0, 1, True)], "one settled chunk")
