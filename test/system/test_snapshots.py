"""The snapshots that answer when Redis can't: shared, bounded, and of committed state only."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from harness import wait_until
from reading import NOON, fill, snapshots, views

WEEK = "SELECT * FROM ranking.top(%s, 'week', 1000)"


@pytest.fixture
def board(make_board, clock):
    clock.set(NOON)
    return make_board(partitions=1)


def week(session, board):
    return session.execute(WEEK, [board.name]).fetchall()


def test_sessions_share_one_computation(board, db, stack):
    rows = fill(board, 200)
    assert week(db.connection, board) == rows
    written = snapshots(stack, board)

    def read(_):
        with db.connect() as session:
            return week(session, board)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(16))) == [rows] * 16
    assert len(written) == 1
    assert snapshots(stack, board) == written


def test_new_events_leave_the_earlier_rolling_window_alone(make_board, clock, db, stack):
    clock.set(NOON)
    board = make_board(periods=["24h"], partitions=1)
    earlier = db.now() - timedelta(hours=2)
    board.send(views({"a": 2, "b": 1}, earlier))
    board.sync()
    board.call("chart", "24h")
    written = snapshots(stack, board)

    board.send(views({"b": 5}))
    board.sync()
    assert [(row.item, row.change) for row in board.call("chart", "24h")] == [("b", 1), ("a", -1)]
    assert snapshots(stack, board) == written

    board.send(views({"b": 5}, earlier))
    board.sync()
    assert [row.change for row in board.call("chart", "24h")] == [0, 0]


@pytest.mark.parametrize(
    "write",
    [
        "INSERT INTO ranking.items (board, item, hidden) VALUES (%(board)s, '2', true)",
        "SELECT ranking.set_signal(%(board)s, 'sale', 2)",
        "TRUNCATE ranking.items",
    ],
)
def test_uncommitted_writes_reach_nobody_else(board, db, write):
    fill(board, 20)
    board.set_item("1", hidden=True)
    board.sync()
    with db.connect(autocommit=False) as session:
        session.execute(write, {"board": board.name})
        week(session, board)
        session.rollback()
    assert week(db.connection, board) == board.oracle.ranking("week", db.now())


def test_an_old_transaction_reads_what_is_committed_now(board, db):
    fill(board, 20)
    with db.connect() as session:
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; SELECT 1")
        board.send(views({"new": 1}))
        board.sync()
        rows = board.oracle.ranking("week", db.now())
        assert week(session, board) == rows
        assert week(db.connection, board) == rows


def test_a_paused_board_shows_changes_to_items_at_once(board, db):
    rows = fill(board, 20)
    board.call("pause")
    for row in rows[:3]:
        board.set_item(row.item, hidden=True)
        assert board.top() == board.oracle.ranking("day", db.now())


def test_a_copy_that_is_not_resumed_shows_them_too(board, db):
    rows = fill(board, 20)
    board.call("pause")
    db.execute("DELETE FROM ranking._claim WHERE board_id = ranking._board_id(%s)", board.name)
    assert board.top() == rows
    board.set_item(rows[0].item, hidden=True)
    assert board.top() == board.oracle.ranking("day", db.now())


def test_a_board_can_be_read_in_the_transaction_that_creates_it(db):
    with db.connect(autocommit=False) as session:
        session.execute("SELECT ranking.create_board('unborn', 'UTC')")
        assert session.execute("SELECT ranking.size('unborn')").fetchone() == (0,)
        session.rollback()


def test_a_damaged_file_is_computed_again(board, db, stack):
    rows = fill(board, 200)
    week(db.connection, board)
    (path,) = snapshots(stack, board)
    for length in (1000, 10):
        with path.open("r+b") as file:
            file.truncate(length)
        assert board.top("week", n=5000) == rows


def test_files_are_bounded_in_number(board, db, stack):
    db.execute(
        "SELECT ranking.size(%s, 'day', ranking._now() - n * interval '1 day')"
        " FROM generate_series(2, 200) n",
        board.name,
    )
    assert 0 < len(snapshots(stack, board)) <= 128


def test_a_slow_computation_holds_up_no_other_window(board, db):
    rows = fill(board, 20)
    board.call("pause")
    with db.connect() as slow, db.connect() as other, ThreadPoolExecutor() as pool:
        with db.connect(autocommit=False) as blocker:
            blocker.execute("LOCK ranking._chunk")
            blocked = "SELECT pg_blocking_pids(%s)", slow.info.backend_pid
            result = pool.submit(week, slow, board)
            wait_until(lambda: db.value(*blocked), "the computation to wait")
            other.execute("SET lock_timeout = '2 s'")
            empty = "SELECT ranking.size(%s, 'week', ranking._now() - interval '30 days')"
            assert other.execute(empty, [board.name]).fetchone() == (0,)
        assert result.result() == rows


def test_files_stay_within_temp_file_limit(board, db, stack):
    rows = fill(board, 600)
    with db.connect() as session:
        session.execute("SET temp_file_limit = '8kB'")
        assert week(session, board) == rows
        assert not snapshots(stack, board)

        session.execute("SET temp_file_limit = '40kB'")
        for period in ("week", "month", "7d", "30d"):
            session.execute("SELECT ranking.size(%s, %s)", [board.name, period])
        assert 0 < sum(path.stat().st_size for path in snapshots(stack, board)) <= 40 * 1024


def test_a_transaction_reuses_a_snapshot_that_it_could_not_save(board, db):
    rows = fill(board, 20)
    board.call("pause")
    query = "SELECT * FROM ranking.top(%s, 'week')"
    scans = """SELECT seq_scan + idx_scan FROM pg_stat_xact_all_tables
               WHERE relid = 'ranking._chunk'::regclass"""
    with db.connect(autocommit=False) as session:
        session.execute("SET temp_file_limit = 0")
        assert week(session, board) == rows
        before = session.execute(scans).fetchone()
        assert session.execute(query, [board.name]).fetchall() == rows
        assert session.execute(scans).fetchone() == before

        board.set_item(rows[0].item, hidden=True)
        assert week(session, board) == board.oracle.ranking("week", db.now())


def test_the_leader_of_a_parallel_query_can_compute_one(board, db):
    rows = fill(board, 20)
    with db.connect() as session:
        renamed = session.info.server_version >= 160000
        session.execute(f"SET {'debug_parallel_query' if renamed else 'force_parallel_mode'} = on")
        assert week(session, board) == rows
