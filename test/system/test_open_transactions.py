"""No open transaction or slow call of a user's stops counting or reading."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest
from psycopg import errors

from harness import Oracle, assert_exact, unique_name, wait_until
from kafka_support import by_partition, recreate_topic, views
from reading import NOON, wait_for_source

EVENT = {"type": "view", "item": "recorded"}
REPLAY = "SELECT ranking.replay({board}, '2031-03-12')"


@pytest.fixture
def board(make_board, clock, db):
    """Has a row in every table that the worker or a user writes to."""
    clock.set(NOON)
    db.execute("SET statement_timeout = '40 s'")
    board = make_board(partitions=1)
    board.set_item("item1", "Mug", segments=["kitchen"])
    board.set_item("item2", hidden=True)
    board.send(views(3), timestamp=db.now() - timedelta(days=1))
    count_everything(board)
    board.call("backup")
    return board


def count_everything(board):
    """Makes the worker write totals, ids, offsets, and rejected and ignored events."""
    board.produce(["unreadable", {"type": "unknown", "item": "a"}])
    board.send(
        {"event_id": unique_name(), "type": kind, "item": f"item{n}"}
        for n, kind in enumerate(["view", "like", "order", "view"])
    )
    board.sync("40 s")


@contextmanager
def left_open(board, statement, end="COMMIT", isolation="READ COMMITTED"):
    with board.db.connect() as session:
        session.execute(f"BEGIN ISOLATION LEVEL {isolation}")
        session.execute(statement.format(board=f"'{board.name}'", topic=f"'{board.topic}'"))
        yield session
        session.execute(end)


def assert_works(board):
    count_everything(board)
    assert_exact(board, periods=["day", "week"])  # PostgreSQL answers for the week.
    wait_for_source(board, "redis")
    assert [row.item for row in board.call("chart")] == [row.item for row in board.top()]


def forget_items(board):
    for item in ("item1", "item2"):
        board.oracle.set_item(item)


def then(function):
    return lambda board: board.call(function, *([board.topic] if "source" in function else []))


# Each statement, and what the test must do to follow it once it is committed.
STATEMENTS = {
    "set_signal": (
        "SELECT ranking.set_signal({board}, 'view', 3);"
        "SELECT ranking.set_signal({board}, 'cancel', 1)",
        lambda board: board.oracle.set_signal("view", 3),
    ),
    "drop_signal": ("SELECT ranking.drop_signal({board}, 'unlike')", None),
    "alter_board": (
        "SELECT ranking.alter_board({board}, carry => 0.5, hourly_retention => '20 days')",
        lambda board: setattr(board.oracle, "carry", "0.5"),
    ),
    "create_board": (
        "SELECT ranking.create_board({board} || 'x', 'UTC')",
        lambda board: board.db.call("drop_board", f"{board.name}x"),
    ),
    "add_source": (
        "SELECT ranking.drop_source({board}, {topic});"
        "SELECT ranking.add_source({board}, {topic}, start => 'latest')",
        None,
    ),
    "alter_source": ("""SELECT ranking.alter_source({board}, {topic}, '{{"id": "$.x"}}')""", None),
    "drop_source": ("SELECT ranking.drop_source({board}, {topic})", then("add_source")),
    "seek": ("SELECT ranking.seek({board}, {topic}, 'latest')", None),
    "replay": (REPLAY, None),
    "retry_rejected": ("SELECT ranking.retry_rejected({board})", None),
    "rebuild": ("SELECT ranking.rebuild({board}, take_over => true)", None),
    "pause": ("SELECT ranking.pause({board})", then("resume")),
    "resume": ("SELECT ranking.resume({board})", None),
    "backup": ("SELECT ranking.backup()", None),
    "record": (
        """SELECT ranking.record({board}, '{{"type": "view", "item": "recorded"}}')""",
        lambda board: board.oracle.add(EVENT, board.db.now()),
    ),
    "write_items": (
        "INSERT INTO ranking.items VALUES ({board}, 'item3', 'Pan', '{{kitchen}}');"
        "UPDATE ranking.items SET segments = NULL WHERE board = {board} AND item = 'item1';"
        "DELETE FROM ranking.items WHERE board = {board} AND hidden",
        lambda board: (forget_items(board), board.oracle.set_item("item3", "Pan", ["kitchen"])),
    ),
    "truncate_items": ("TRUNCATE ranking.items", forget_items),
    "lock_items": ("LOCK ranking.items", None),
    "reindex_items": ("REINDEX TABLE ranking.items", None),
    "delete_history": ("DELETE FROM ranking.hourly_top; DELETE FROM ranking.daily_top", None),
    "truncate_history": ("TRUNCATE ranking.hourly_top, ranking.daily_top", None),
    "lock_history": ("LOCK ranking.hourly_top, ranking.daily_top", None),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_board_works_beside_an_open(board, name):
    statement, follow = STATEMENTS[name]
    with left_open(board, statement, "ROLLBACK"):
        board.restart_worker()
        assert_works(board)
    with left_open(board, statement):
        assert_works(board)
    if follow:
        follow(board)
    board.send(views(5))
    assert_exact(board, periods=["day", "week"])


def rows_of(db, board_id):
    tables = db.rows(
        """SELECT relation::text FROM ranking._relation JOIN pg_attribute ON attrelid = relation
           WHERE kind = 'r' AND attname = 'board_id'"""
    )
    count = "SELECT count(*) FROM {} WHERE board_id = %s"
    return sum(db.value(count.format(table), board_id) for (table,) in tables)


def test_a_board_works_until_its_drop_commits(board, db, redis):
    board_id = db.value("SELECT ranking._board_id(%s)", board.name)
    drop = "SELECT ranking.drop_board({board})"
    with left_open(board, drop, "ROLLBACK"):
        board.restart_worker()
        assert_works(board)
    with left_open(board, drop + "; SELECT ranking.create_board({board}, 'UTC')"):
        assert_works(board)
        assert rows_of(db, board_id) > 0
    assert rows_of(db, board_id) == 0
    board.oracle = Oracle("UTC")
    assert_exact(board, segments=[None, "kitchen"])


@pytest.mark.parametrize(
    "call",
    [
        "seek({board}, {topic}, 'latest')",
        "replay({board}, '2031-03-12')",
        "add_source({board}, 'another', start => 'latest')",
    ],
)
def test_a_call_that_waits_for_kafka_stops_no_counting(board, db, stack, call):
    statement = "SELECT ranking." + call.format(board=f"'{board.name}'", topic=f"'{board.topic}'")
    waits = "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = %s"
    counted = board.status().counted
    with stack.kafka.suspended(), db.connect() as session, ThreadPoolExecutor() as client:
        pid, calling = session.info.backend_pid, client.submit(session.execute, statement)
        wait_until(lambda: db.value(waits, pid), "the call to wait for Kafka")
        board.call("record", EVENT)
        wait_until(lambda: board.status().counted > counted, "the event to be counted")
        assert not calling.done()
        session.cancel()
        with suppress(errors.QueryCanceled):
            calling.result()


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_replay_takes_in_what_was_counted_after_its_snapshot(board, isolation):
    with left_open(board, REPLAY, isolation=isolation):
        count_everything(board)
    assert_exact(board)
    assert len(board.view("rejected")) == 2


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("SELECT ranking.set_signal({board}, 'view', value => 'amount')", "has counts"),
        ("SELECT ranking.alter_board({board}, timezone => 'Asia/Seoul')", "has counts"),
        ("SELECT ranking.replay({board}, '2000-01-01')", "came from ranking.record"),
    ],
)
def test_a_change_that_a_new_count_forbids_fails_at_commit(make_board, statement, words, isolation):
    board = make_board(partitions=1)
    with left_open(board, statement, "ROLLBACK", isolation) as session:
        board.call("record", EVENT)
        board.oracle.add(EVENT, board.db.now())
        board.sync()
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match=words):
            session.execute("COMMIT")
    assert_exact(board)


def test_a_step_is_undone_with_its_savepoint(board):
    board.call("pause")
    before = by_partition(board, "next_offset")
    with left_open(board, f"SAVEPOINT s; {REPLAY}; ROLLBACK TO s"):
        pass
    assert by_partition(board, "next_offset") == before


def test_two_replays_in_one_transaction_count_each_event_once(board):
    with left_open(board, f"SELECT ranking.replay({{board}}, '2031-03-11'); {REPLAY}"):
        count_everything(board)
    assert_exact(board, periods=["day", "week"])


def test_a_replay_may_follow_the_seek_that_restarts_a_recreated_topic(board):
    board.call("pause")
    recreate_topic(board)
    board.oracle = Oracle("UTC")
    board.db.execute("DELETE FROM ranking.items WHERE board = %s", board.name)
    board.send(views(20))
    seek = "SELECT ranking.seek({board}, {topic}, 'earliest')"
    with left_open(board, seek + "; SELECT ranking.replay({board}, '2031-03-11', force => true)"):
        pass
    board.call("resume")
    assert_exact(board, periods=["day", "week"])


def test_a_truncate_removes_items_that_its_snapshot_misses(board):
    with left_open(board, "SELECT 1", isolation="REPEATABLE READ") as session:
        board.set_item("item3", hidden=True)
        session.execute("TRUNCATE ranking.items")
    forget_items(board)
    board.oracle.set_item("item3")
    assert_exact(board, periods=["day", "week"])


def test_a_chart_lacks_only_its_names_while_items_are_locked(board):
    def names():
        return [row.name for row in board.call("chart", segment="kitchen")]

    board.sync()
    with left_open(board, "LOCK ranking.items"):
        assert names() == [None]
    assert names() == ["Mug"]
