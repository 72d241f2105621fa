"""Whatever stops the worker, and at whatever stage, each event counts once."""

import os
import signal
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

from harness import Board, assert_exact, unique_name, wait_until
from harness.clusters import scratch_database
from harness.faults import crash
from harness.outages import count_more, eventually, today

slow = pytest.mark.slow

# Where a trigger can catch a batch, in the order in which the worker writes.
STAGES = {
    "totals": "TRIGGER stage BEFORE INSERT ON ranking._chunk",
    "ids": "TRIGGER stage BEFORE INSERT ON ranking._event_ids",
    "counters": "TRIGGER stage BEFORE UPDATE OF counted ON ranking._progress",
    "offsets": "TRIGGER stage AFTER UPDATE ON ranking._partition",
    "commit": "CONSTRAINT TRIGGER stage AFTER INSERT ON ranking._event_ids INITIALLY DEFERRED",
}


@contextmanager
def caught_at(db, stage, action):
    """Runs a PL/pgSQL statement whenever the worker reaches the stage."""
    db.execute(
        f"""CREATE FUNCTION public.stage() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN {action}; RETURN NEW; END $$"""
    )
    try:
        db.execute(f"CREATE {STAGES[stage]} FOR EACH ROW EXECUTE FUNCTION public.stage()")
        yield
    finally:
        wait_until(
            lambda: db.execute("DROP FUNCTION public.stage CASCADE"),
            ignore=psycopg.OperationalError,
        )


def send_mixed_batch(board):
    """Events with ids, which a retry must not take for duplicates, and some without."""
    board.call("pause")
    batch = unique_name()
    board.send(
        {"type": "like", "item": f"item{n % 7}"} | ({"event_id": f"{batch}{n}"} if n % 2 else {})
        for n in range(40)
    )
    board.produce(["not JSON"], partition=0)


def assert_counted_once(board, counted):
    assert_exact(board)
    status = board.wait_for_state("running")
    assert (status.counted, status.duplicates, status.rejected) == (counted, 0, 1)
    assert len(board.view("rejected")) == 1


def kill_and_await_recovery(stack, db, pid):
    crash(stack, pid)
    db.close()


def quick_at(*quick):
    return [pytest.param(stage, marks=() if stage in quick else slow) for stage in STAGES]


@pytest.mark.parametrize("stage", quick_at("offsets"))
def test_an_error_in_a_batch_is_shown_and_loses_nothing(db, board, stage):
    count_more(board, 10)
    send_mixed_batch(board)
    with caught_at(db, stage, "RAISE 'no space left on device' USING ERRCODE = 'disk_full'"):
        board.call("resume")
        assert "no space left on device" in board.wait_for_state("error").last_error
    assert_counted_once(board, 50)


@pytest.mark.parametrize("stage", quick_at("commit"))
def test_a_crash_in_a_batch_loses_nothing(stack, db, board, stage):
    count_more(board, 10)
    send_mixed_batch(board)

    # Nothing but the first worker to get there waits, as the crash ends this session's lock.
    with caught_at(db, stage, "PERFORM pg_advisory_xact_lock(1)"):
        db.execute("SELECT pg_advisory_lock(1)")
        board.call("resume")
        waiting = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        kill_and_await_recovery(stack, db, wait_until(lambda: db.value(waiting), "the stage"))
    assert_counted_once(board, 50)


def test_a_crash_between_commit_and_redis_is_made_good(stack, db, board):
    count_more(board)
    board.sync()
    with stack.redis.suspended():
        count_more(board)
        kill_and_await_recovery(stack, db, board.worker_pid())
    eventually(lambda: today(board).check_redis(), "Redis to catch up unasked")
    assert_exact(board)


def test_a_new_launcher_adopts_running_workers(db, board):
    count_more(board)
    worker, launcher = board.worker_pid(), db.launcher_pid()
    os.kill(launcher, signal.SIGTERM)
    wait_until(lambda: db.launcher_pid() not in (None, launcher), "a new launcher")
    count_more(board)
    assert board.worker_pid() == worker

    board.restart_worker()
    count_more(board)
    assert_exact(board)
    named = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'ranking ' || %s"
    assert db.value(named, board.name) == 1


def test_boards_of_every_database_start_with_the_server(stack, db, kafka, redis, board):
    with scratch_database(stack, db) as other_db:
        other = Board(other_db, kafka, redis)
        other.add_topic()
        stack.postgres.kill().start()
        for each in (board, other):
            count_more(each)
            assert_exact(each)
        other.drop()


@slow
def test_a_worker_that_waits_from_its_start_is_not_shown_as_running(db, board):
    board.sync()
    rebuild = f"SELECT ranking.rebuild('{board.name}')"
    lock = f"SELECT ranking._lock_worker(ranking._board_id('{board.name}'))"
    with db.connect() as session:
        session.execute(f"BEGIN; {rebuild}; COMMIT; BEGIN; {lock}")
        assert "has not reported" in board.wait_for_state("degraded").last_error
    board.wait_for_state("running")


@slow
def test_a_suspended_worker_leaves_readers_right(board):
    count_more(board)
    board.sync()
    worker = board.worker_pid()
    os.kill(worker, signal.SIGSTOP)
    try:
        wait_until(lambda: not board.redis.exists(f"{{{board.key()}}}:fresh"), "Redis to go stale")
        today(board).check_ranks()
        assert "has not reported" in board.wait_for_state("degraded").last_error
        with pytest.raises(psycopg.Error, match="timed out syncing"):
            board.sync("1 s")
    finally:
        os.kill(worker, signal.SIGCONT)
    count_more(board)
    assert_exact(board)
    board.wait_for_state("running")


@pytest.fixture
def small_disk(shared_dir):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", shared_dir]).returncode:
        pytest.skip("mounting a file system needs privileges")
    subprocess.run(["chown", "postgres:", shared_dir], check=True)
    yield shared_dir
    subprocess.run(["umount", "--lazy", shared_dir], check=True)


@slow
def test_a_full_disk_is_shown_and_loses_nothing(db, small_disk, board):
    count_more(board)
    db.execute("VACUUM FULL ranking._chunk")  # earlier tests may have left more than would fit
    db.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    try:
        db.execute("ALTER TABLE ranking._chunk SET TABLESPACE small")
        filler = small_disk / "filler"
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(16 << 20))
        board.send({"event_id": f"e{n}", "type": "view", "item": f"item{n}"} for n in range(20_000))
        assert "No space left" in board.wait_for_state("error").last_error
        filler.unlink()
        assert_exact(board)
        assert board.wait_for_state("running").counted == 20_300
    finally:
        db.execute("ALTER TABLE ranking._chunk SET TABLESPACE pg_default")
        db.execute("DROP TABLESPACE small")


def test_a_board_stops_at_its_memory_limit_and_goes_on_when_it_is_raised(board, settings):
    count_more(board)
    settings.set("ranking.memory_limit", f"{board.status().memory_bytes // 2**20 + 3}MB")
    board.send({"type": "view", "item": f"{n:0100}"} for n in range(30_000))
    assert "raise ranking.memory_limit" in board.wait_for_state("error").last_error
    board.send([{"type": "order", "item": "late"}])
    with pytest.raises(psycopg.Error, match="memory limit"):
        board.sync()

    settings.reset()
    board.wait_for_state("running")
    board.sync()
    assert board.status().counted == 30_301
    assert board.top(n=500) == board.oracle.ranking("day", board.db.now())[:500]
