"""hourly_top and daily_top: who writes them, when they are rewritten, and when they are not."""

import math
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import psycopg
import pytest

from harness import Board, Database, List, wait_until
from harness.clusters import install, ranking_settings, scratch_database, start_standby
from harness.history import expected_history, wait_for_history, written_history

# Berlin's clocks go back on the next day, which has 25 hours.
START = datetime.fromisoformat("2026-10-24T20:10+00:00")
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def shopping(at, count=60, seed=1):
    chance = random.Random(seed)
    kinds = ["view", "view", "like", "unlike", "order"]
    return [
        {"type": chance.choice(kinds), "item": f"i{chance.randrange(25)}", "at": at.isoformat()}
        for _ in range(count)
    ]


@pytest.fixture
def make_shop(make_board, clock):
    """Makes a board that has counted one hour's events."""

    def make(**options):
        clock.set(START)
        board = make_board("Europe/Berlin", **options)
        board.send(shopping(START))
        board.sync()
        return board

    return make


@pytest.fixture
def job(db):
    """The id of a scheduled job."""
    if not db.value("SELECT ranking._has_cron()"):
        pytest.skip("this PostgreSQL has no pg_cron")
    yield db.value("SELECT ranking.schedule_backups()")
    db.call("unschedule_backups")


@pytest.fixture
def idle_job(db, job):
    """A job that never runs, so that only the test calls backup."""
    db.execute("SELECT cron.alter_job(%s, schedule => '0 0 30 2 *')", job)
    db.call("backup")  # the workers now leave history to the job for some minutes


def backup(board):
    return board.call("backup")[0][0]


def test_the_worker_writes_history_and_follows_late_events(make_shop, clock):
    board = make_shop(carry_top=10)
    board.set_item("i3", hidden=True)
    clock.advance(2 * DAY)
    wait_for_history(board, START)
    board.send(shopping(START + 5 * HOUR, seed=2))
    board.sync()
    backup(board)
    assert written_history(board) == expected_history(board, START)


def test_three_days_of_outage_leave_no_window_missing(make_shop, clock, stack):
    board = make_shop(carry=0.5)
    stack.postgres.stop()
    board.redis.flushall()
    for hours in range(1, 72):
        at = START + hours * HOUR
        board.send(shopping(at, 5, seed=hours), timestamp=at)
    with (stack.postgres.data / "postgresql.auto.conf").open("a") as settings:
        settings.write(f"ranking.clock_offset = {clock.offset + 72 * 3600}\n")
    stack.postgres.start()
    wait_for_history(board, START)
    assert len(written_history(board)) == 72 + 3


def test_only_changed_counts_rewrite_history(make_shop, clock, idle_job):
    board = make_shop(carry=0.01)  # which reaches three windows on
    assert backup(board) == 0
    clock.advance(10 * HOUR)
    assert (backup(board), backup(board)) == (4 + 1, 0)
    before = written_history(board)
    assert before == expected_history(board, START)

    board.set_signal("view", 5)
    board.alter(carry=0.5, history_top=3)
    board.send(shopping(clock.now()))
    board.sync()
    assert backup(board) == 0
    assert written_history(board) == before

    board.alter(history_top=100)
    board.send(shopping(START + 2 * HOUR, seed=3))  # just after midnight, so in the open day
    board.sync()
    assert backup(board) == 7
    after, expected = written_history(board), expected_history(board, START)
    late = [START.replace(minute=0) + k * HOUR for k in range(2, 9)]
    assert after == before | {hour: expected[hour] for hour in late}


def test_a_higher_carry_does_not_spread_old_late_events(make_shop, clock, idle_job):
    board = make_shop(carry=0)
    clock.advance(HOUR)
    board.send(shopping(START + HOUR))
    clock.advance(8 * HOUR)
    board.sync()
    assert backup(board) == 2 + 1
    board.send(shopping(START, seed=4))
    board.sync()
    assert backup(board) == 1 + 1
    board.alter(carry=0.5)
    clock.advance(HOUR)
    assert backup(board) == 0


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ({"history_top": 3}, lambda size: 3),
        ({"history_percent": 10}, lambda size: math.ceil(size / 10)),
    ],
    ids=["top", "percent"],
)
def test_history_keeps_the_first_places(make_shop, clock, options, places):
    board = make_shop(**options)
    clock.advance(DAY)
    backup(board)
    assert written_history(board) == expected_history(board, START, places)


def test_concurrent_backups_write_each_window_once(make_shop, clock, db):
    board = make_shop()
    board.call("pause")
    clock.advance(9 * DAY)

    def run(_):
        with db.connect() as session:
            return session.execute("SELECT ranking.backup(%s)", [board.name]).fetchone()[0]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(run, range(4))) == [0, 0, 0, 7 + 7]
    assert written_history(board) == expected_history(board, START)


def test_an_open_backup_does_not_hold_up_the_worker(make_shop, clock, db):
    board = make_shop()
    with db.connect() as session, session.transaction():
        session.execute("SELECT ranking.backup(%s)", [board.name])
        clock.advance(HOUR)
        assert not db.value("SELECT ranking._write_history(ranking._board_id(%s))", board.name)
        board.send(shopping(clock.now()))
        board.sync()
        assert written_history(board) == {}
    wait_for_history(board, START)


@pytest.mark.slow
def test_a_board_says_when_an_open_backup_keeps_its_history_waiting(make_shop, clock, db):
    board = make_shop()
    with db.connect() as session, session.transaction():
        session.execute("SELECT ranking.backup(%s)", [board.name])
        clock.advance(HOUR)
        assert "has held its lock" in wait_until(lambda: board.status().last_error, "news", 90)
        assert board.status().state == "degraded"
    wait_for_history(board, START)
    board.wait_for_state("running")


def test_a_locked_history_table_does_not_stop_the_counting(make_shop, clock, db):
    board = make_shop()
    with db.connect() as session, session.transaction():
        session.execute("LOCK ranking.hourly_top IN SHARE MODE")  # as CREATE INDEX does
        clock.advance(HOUR)
        assert "could not write history" in board.wait_for_state("degraded").last_error
        board.send(shopping(clock.now()))
        board.sync("30 s")
    clock.advance(HOUR)
    wait_for_history(board, START)
    board.wait_for_state("running")


@contextmanager
def stalled_history(db):
    """Makes the writing of daily history last until the value is called."""
    db.execute("""
        CREATE TABLE public.stalled AS SELECT 1;
        CREATE FUNCTION public.stall() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            WHILE EXISTS (TABLE public.stalled) LOOP PERFORM pg_sleep(0.02); END LOOP;
            RETURN NULL;
        END $$;
        CREATE TRIGGER stall BEFORE INSERT ON ranking.daily_top EXECUTE FUNCTION public.stall()""")
    try:
        yield lambda: db.execute("DELETE FROM public.stalled")
    finally:
        db.execute("DELETE FROM public.stalled")
        db.execute("DROP FUNCTION public.stall CASCADE; DROP TABLE public.stalled")


@pytest.fixture
def stall(db):
    with stalled_history(db) as release:
        yield release


def stalled_process(db):
    query = "SELECT max(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = %s"
    return wait_until(lambda: db.value(query, db.value("SELECT current_database()")), "the stall")


def test_a_slow_window_holds_up_neither_counting_nor_changes(make_shop, clock, db, stall):
    board = make_shop()
    clock.advance(DAY)
    stalled_process(db)
    board.send(shopping(START, seed=2))
    board.sync("20 s")
    board.set_signal("view", 5)
    board.sync("20 s")
    stall()
    clock.advance(HOUR)
    wait_until(lambda: backup(board) == 0, "history")
    assert written_history(board) == expected_history(board, START)


def test_history_goes_on_after_its_process_is_terminated(make_shop, clock, db, stall):
    board = make_shop()
    clock.advance(DAY)
    db.execute("SELECT pg_terminate_backend(%s)", stalled_process(db))
    assert "its process was stopped" in board.wait_for_state("degraded").last_error
    stall()
    clock.advance(HOUR)
    wait_for_history(board, START)
    board.wait_for_state("running")


@pytest.mark.slow
def test_a_board_says_when_its_history_is_stuck(make_shop, clock, db, stall):
    board = make_shop()
    clock.advance(DAY)
    pid = stalled_process(db)
    assert f"process {pid} has spent" in wait_until(lambda: board.status().last_error, "news", 60)
    assert board.status().state == "degraded"
    stall()
    wait_for_history(board, START)
    board.wait_for_state("running")


def test_a_drop_leaves_no_history_that_was_being_written(make_shop, clock, db, stall):
    board = make_shop()
    listed = List(board, periods=["7d"])
    clock.advance(DAY)
    stalled_process(db)
    with db.connect() as session, ThreadPoolExecutor() as pool:
        drop = pool.submit(session.execute, "SELECT ranking.drop_board(%s, true)", [board.name])
        blocked = "SELECT pg_blocking_pids(%s) <> '{}'"
        wait_until(lambda: db.value(blocked, session.info.backend_pid), "the drop to wait")
        stall()
        drop.result()
    assert written_history(board) == written_history(listed) == {}


def make_history_due(board):
    at = board.db.value("SELECT now() - interval '2 days'")
    board.call("record", {"type": "view", "item": "mug", "at": at.isoformat()})
    board.sync()
    board.alter(history_top=5)  # A change makes the worker look at once.


def with_worker_slots(count):
    return f"max_worker_processes = {count}", "max_logical_replication_workers = 0"


@pytest.mark.slow
def test_the_worker_writes_history_itself_if_no_slot_is_free(stack, make_server, kafka, redis):
    server = make_server("postgres", *ranking_settings(stack), *with_worker_slots(2))
    with closing(install(server)) as db:
        board = Board(db, kafka, redis)
        make_history_due(board)
        wait_until(lambda: board.view("daily_top"), "history", 90)
        board.drop()


@pytest.mark.slow
def test_the_worker_writes_history_itself_without_shared_memory(stack, make_server, kafka, redis):
    server = make_server("postgres", *ranking_settings(stack), "dynamic_shared_memory_type = mmap")
    with closing(install(server)) as db:
        board = Board(db, kafka, redis)
        board.sync()
        worker = board.status().pid
        segments = os.path.join(db.value("SHOW data_directory"), "pg_dynshmem")
        os.chmod(segments, 0o500)
        make_history_due(board)
        wait_until(lambda: board.view("daily_top"), "history", 40)
        os.chmod(segments, 0o700)
        assert board.status().pid == worker
        board.drop()


@pytest.mark.slow
def test_history_leaves_the_last_slot_to_a_board_that_needs_it(stack, make_server, kafka, redis):
    server = make_server("postgres", *ranking_settings(stack), *with_worker_slots(3))
    with closing(install(server)) as db:
        first = Board(db, kafka, redis)
        first.sync()
        launcher = db.value(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'ranking launcher'"
        )
        with stalled_history(db):
            os.kill(launcher, signal.SIGSTOP)
            try:
                second = Board(db, kafka, redis)
                make_history_due(first)
                time.sleep(2.5)
            finally:
                os.kill(launcher, signal.SIGCONT)
            second.sync("5 s")
        wait_until(lambda: first.view("daily_top"), "history", 90)
        first.drop()
        second.drop()


@pytest.mark.parametrize("removal", ["DELETE FROM", "TRUNCATE"])
def test_backup_writes_again_the_windows_that_were_deleted(make_shop, clock, db, idle_job, removal):
    board = make_shop()
    clock.advance(DAY)
    windows = backup(board)
    for table in ("hourly_top", "daily_top"):
        db.execute(f"{removal} ranking.{table}")
    assert backup(board) == windows
    assert written_history(board) == expected_history(board, START)


def test_deleted_history_stays_away_if_it_is_part_of_a_window_or_past_retention(
    make_shop, clock, db, idle_job
):
    board = make_shop(hourly_retention="2 hours")
    clock.advance(DAY)
    backup(board)
    db.execute("DELETE FROM ranking.hourly_top WHERE board = %s", board.name)
    db.execute("DELETE FROM ranking.daily_top WHERE board = %s AND place > 3", board.name)
    assert backup(board) == 0
    assert [len(rows) for rows in written_history(board).values()] == [3]


def test_history_follows_a_replay_that_empties_windows(make_shop, clock):
    board = make_shop()
    clock.advance(DAY)
    wait_for_history(board, START)
    board.call("alter_source", board.topic, mapping={"where": {"@.type": "nothing"}})
    board.call("replay", START.date())
    board.sync()
    wait_until(lambda: backup(board) or not written_history(board), "the replay's end")
    assert written_history(board) == {}


def test_nothing_is_written_during_a_replay(make_shop, clock):
    board = make_shop()
    board.call("pause")
    board.call("replay", START.date())
    clock.advance(DAY)
    assert backup(board) == 0
    board.call("resume")
    wait_for_history(board, START)


@pytest.mark.slow
def test_pg_cron_writes_history(make_shop, clock, db, job):
    board = make_shop()
    board.call("pause")  # so that no worker can
    assert db.value("SELECT ranking.schedule_backups()") == job
    clock.advance(DAY)
    wait_for_history(board, START, timeout=150)
    assert db.value("SELECT count(*) FROM cron.job_run_details WHERE jobid = %s", job)
    assert [db.value("SELECT ranking.unschedule_backups()") for _ in range(2)] == [True, False]


def test_the_worker_stands_in_for_a_failing_job(make_shop, clock, db, job, idle_job):
    board = make_shop()
    clock.advance(HOUR)
    db.execute("SELECT ranking._write_history(ranking._board_id(%s))", board.name)
    assert written_history(board) == {}
    db.execute("UPDATE ranking._last_backup SET finished_at = finished_at - interval '3 minutes'")
    clock.advance(HOUR)
    wait_for_history(board, START)


def test_a_job_that_fails_without_a_trace_is_not_trusted(make_shop, clock, db, job):
    """With cron.log_run = off, a failing job looks just like one that has never run."""
    db.execute("SELECT cron.alter_job(%s, schedule => '0 0 30 2 *')", job)
    board = make_shop()
    clock.advance(HOUR)
    wait_for_history(board, START, timeout=30)


@pytest.mark.slow
def test_history_goes_on_while_a_job_fails_with_log_run_off(
    stack, make_server, tmp_path, kafka, redis, job
):
    server = make_server(
        "postgres",
        *ranking_settings(stack),
        "shared_preload_libraries = 'ranking,pg_cron'",
        "cron.database_name = 'postgres'",
        "cron.log_run = off",
        f"cron.host = '{tmp_path}'",  # No socket is there, so each run fails to connect.
    )
    logged = server.watch_log()
    with closing(install(server)) as db:
        db.execute("CREATE EXTENSION pg_cron")
        db.call("schedule_backups")
        wait_until(lambda: "connection failed" in logged(), "a run to fail", 90)
        assert db.value("SELECT count(*) FROM cron.job_run_details") == 0

        board = Board(db, kafka, redis)
        at = db.value("SELECT now() - interval '2 hours'")
        board.call("record", {"type": "view", "item": "mug", "at": at.isoformat()})
        board.sync()
        board.restart_worker()
        wait_until(lambda: board.view("hourly_top"), "the hour's history", 90)
        board.drop()


def test_scheduling_elsewhere_says_where_pg_cron_lives(stack, db, job):
    with scratch_database(stack, db) as other:
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
            other.call("schedule_backups")
        statement = refusal.value.diag.message_hint.split("There, run ")[1].rstrip(".")
        db.execute("SELECT cron.unschedule(%s)", db.value(statement))


@pytest.mark.slow
def test_scheduling_without_pg_cron_says_how_to_get_it(make_server):
    server = make_server("postgres", "shared_preload_libraries = 'ranking'")
    with closing(install(server)) as db:
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="Add pg_cron to"):
            db.call("schedule_backups")
        assert db.call("unschedule_backups") == [(False,)]


@pytest.mark.slow
def test_a_standby_reads_history_and_writes_none(make_shop, clock, stack, make_server):
    board = make_shop()
    clock.advance(HOUR)
    wait_for_history(board, START)
    board.call("pause")
    clock.advance(DAY)

    with closing(Database(start_standby(make_server, stack.postgres).port)) as replica:
        assert replica.call("backup") == [(0,)]
        query = "SELECT * FROM ranking.hourly_top WHERE board = %s"
        assert replica.rows(query, board.name) == board.view("hourly_top")
    assert backup(board) > 0
