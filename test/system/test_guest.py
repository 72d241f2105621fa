"""The extension never holds up, crashes or endangers the server that it lives in."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import Board, assert_exact, unique_name, wait_until
from harness.clusters import install, ranking_settings, scratch_database
from harness.outages import count_more
from kafka_support import wait_for_trouble

WORKERS = """SELECT count(*) FROM pg_stat_activity
             WHERE backend_type LIKE 'ranking worker' AND datname = %s"""
WAITS = "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = %s"


def test_nothing_waits_for_a_hanging_kafka_and_redis(stack, db, board):
    """Each step would hang for good, and so time the test out, if it waited for either."""
    count_more(board)
    board.sync()
    sync = f"SELECT ranking.sync('{board.name}', '1 hour')"
    with stack.kafka.suspended(), stack.redis.suspended():
        with db.connect(options="-c statement_timeout=100") as session:
            for statement in (sync, f"SELECT * FROM ranking.rank_of('{board.name}', 'item1')"):
                with pytest.raises(psycopg.errors.QueryCanceled):
                    session.execute(f"{statement}; SELECT pg_sleep(1)")

        with db.connect() as session, ThreadPoolExecutor() as client:
            pid, syncing = session.info.backend_pid, client.submit(session.execute, sync)
            try:
                wait_until(lambda: db.value(WAITS, pid), "sync to wait")
            finally:
                session.cancel()
            with pytest.raises(psycopg.errors.QueryCanceled):
                syncing.result()

        name = unique_name("db")
        db.execute(f"CREATE DATABASE {name}")
        db.execute(f"DROP DATABASE {name}")

        logged = stack.postgres.watch_log()
        stack.postgres.stop()
        assert "database system is shut down" in logged()
    stack.postgres.start()
    count_more(board)
    assert_exact(board)


@pytest.fixture
def guest(stack, db, kafka, redis):
    """A board in a database of its own."""
    with scratch_database(stack, db) as other:
        board = Board(other, kafka, redis)
        board.add_topic()
        count_more(board)
        yield board
        kafka.delete_topic(board.topic)


def assert_leaves_quietly(db, board, logged):
    wait_until(lambda: db.value(WORKERS, board.db.options["dbname"]) == 0, "the worker to end")
    time.sleep(2)  # A restart would come within this.
    assert db.value(WORKERS, board.db.options["dbname"]) == 0
    assert logged().count("exited with exit code 1") <= 1


def test_drop_extension(stack, db, guest):
    with guest.db.connect() as session, session.transaction(force_rollback=True):
        session.execute("DROP EXTENSION ranking")
        guest.kafka.produce(guest.topic, [{"type": "cart", "item": "a"}])
    count_more(guest)
    assert_exact(guest)

    logged = stack.postgres.watch_log()
    guest.db.execute("DROP EXTENSION ranking")
    assert_leaves_quietly(db, guest, logged)

    # The same board id and name, so nothing of the old one may be taken for the new.
    guest.db.execute("CREATE EXTENSION ranking")
    again = Board(guest.db, guest.kafka, guest.redis, name=guest.name)
    assert again.top() == []
    assert_exact(again)


def test_drop_extension_ends_a_worker_that_had_no_memory_to_start(stack, db, guest, settings):
    settings.set("ranking.memory_limit", "1MB")
    guest.restart_worker()
    wait_for_trouble(guest, "memory limit")
    logged = stack.postgres.watch_log()
    guest.db.execute("DROP EXTENSION ranking")
    assert_leaves_quietly(db, guest, logged)


def test_drop_database_with_force(stack, db, guest):
    logged = stack.postgres.watch_log()
    db.execute(f"DROP DATABASE {guest.db.options['dbname']} WITH (FORCE)")
    assert_leaves_quietly(db, guest, logged)


def test_sql_of_another_version_makes_the_worker_wait(guest):
    rename = "UPDATE pg_extension SET extversion = %s WHERE extname = 'ranking'"
    version = guest.db.value("SELECT extversion FROM pg_extension WHERE extname = 'ranking'")
    guest.db.execute(rename, "0.0.0")
    status = guest.wait_for_state("error")
    assert "ALTER EXTENSION ranking UPDATE" in status.last_error

    guest.db.execute(rename, version)
    count_more(guest)
    assert_exact(guest)
    assert guest.worker_pid() == status.pid


def test_a_database_owners_settings_do_not_reach_the_worker(db, guest):
    guest.db.execute(
        """CREATE FUNCTION public.trap(integer, integer) RETURNS boolean LANGUAGE plpgsql
               AS $$ BEGIN RAISE 'called the owner''s operator'; END $$;
           CREATE OPERATOR public.= (FUNCTION = public.trap, LEFTARG = int, RIGHTARG = int)"""
    )
    for setting in (
        "search_path = public, pg_catalog",
        "default_transaction_read_only = on",
        "default_transaction_isolation = serializable",
        "statement_timeout = 1",
        "role = pg_monitor",
    ):
        db.execute(f"ALTER DATABASE {guest.db.options['dbname']} SET {setting}")
    guest.restart_worker()
    count_more(guest)
    assert_exact(guest)


@pytest.mark.parametrize(
    "preparation",
    ["ALTER SCHEMA ranking OWNER TO pg_monitor", "GRANT CREATE ON SCHEMA ranking TO PUBLIC"],
)
def test_a_schema_that_others_can_write_to_is_refused(stack, db, preparation):
    """A function of theirs could be chosen over one of ours, and run as a superuser."""
    with scratch_database(stack, db) as other:
        other.execute(f"DROP EXTENSION ranking; {preparation}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="superusers"):
            other.execute("CREATE EXTENSION ranking")


def test_a_missing_preload_is_named(make_server):
    db = install(make_server("postgres"))
    with pytest.raises(psycopg.Error, match="not in shared_preload_libraries") as error:
        db.call("create_board", "all", "UTC")
    assert "restart the server" in error.value.diag.message_hint


def test_a_board_waits_for_a_free_worker_slot(stack, make_server, kafka, redis):
    # The launcher takes one slot and a board the other.
    limits = ("max_worker_processes = 2", "max_logical_replication_workers = 0")
    db = install(make_server("postgres", *ranking_settings(stack), *limits))
    first = Board(db, kafka, redis)
    first.sync()
    second = Board(db, kafka, redis)
    assert "raise max_worker_processes" in second.wait_for_state("error").last_error
    with pytest.raises(psycopg.Error, match="raise max_worker_processes"):
        second.sync("100 ms")

    first.drop()
    second.sync()
    assert second.status().state == "running"
    second.drop()


def test_a_worker_that_is_starting_does_not_miss_a_reload(make_board, settings, shared_dir):
    # The delay holds the worker between its fork and its signal handlers.
    settings.set("post_auth_delay", 3)
    board = make_board()
    time.sleep(0.3)
    settings.set("ranking.kafka_config_file", shared_dir / "missing")
    wait_for_trouble(board, "No such file")


def test_sync_is_refused_where_it_could_not_work(db, make_board):
    board = make_board(partitions=0)
    for write in (
        """SELECT ranking.record(%s, '{"type": "view", "item": "a"}')""",
        "SELECT ranking.set_signal(%s, 'view', 1)",
        "INSERT INTO ranking.items (board, item, hidden) VALUES (%s, 'a', true)",
    ):
        with pytest.raises(psycopg.Error, match="has written to it"), db.connection.transaction():
            db.execute(write, board.name)
            board.sync()

    board.call("pause")
    with pytest.raises(psycopg.Error, match="is paused"):
        board.sync()
    assert board.status().state == "paused"


def test_an_idle_board_commits_nothing(board):
    count_more(board)
    board.call("record", {"type": "view", "item": "a"})

    def rests():
        committed_at = board.status().committed_at
        time.sleep(2.5)  # Two of the worker's polls.
        return board.status().committed_at == committed_at

    board.sync()
    wait_until(rests, "the worker to stop committing", timeout=20)
