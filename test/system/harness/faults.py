"""Things that go wrong. Each is a context manager: the fault lasts until the block is left."""

import os
import signal
from contextlib import contextmanager

from .board import stamp_of
from .waiting import wait_until

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = contextmanager(function)
    return function


def crash(stack, pid):
    """PostgreSQL answers the death of any of its processes by starting them all again."""
    logged = stack.postgres.watch_log()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: "ready to accept" in logged(), "crash recovery", timeout=300)


def launcher_pid(board):
    return wait_until(board.db.launcher_pid, "the launcher")


@fault
def postgres_killed(stack, board):
    with stack.postgres.killed():
        yield


@fault
def postgres_suspended(stack, board):
    with stack.postgres.suspended():
        yield


@fault
def postgres_restarted(stack, board):
    stack.postgres.stop()
    yield
    stack.postgres.start()


@fault
def worker_killed(stack, board):
    crash(stack, board.worker_pid())
    yield


@fault
def worker_terminated(stack, board):
    board.db.execute("SELECT pg_terminate_backend(%s)", board.worker_pid())
    yield


@fault
def worker_cancelled(stack, board):
    board.db.execute("SELECT pg_cancel_backend(%s)", board.worker_pid())
    yield


@fault
def launcher_killed(stack, board):
    crash(stack, launcher_pid(board))
    yield


@fault
def launcher_terminated(stack, board):
    os.kill(launcher_pid(board), signal.SIGTERM)
    yield


@fault
def redis_killed(stack, board):
    with stack.redis.killed():
        yield


@fault
def redis_suspended(stack, board):
    with stack.redis.suspended():
        yield


@fault
def redis_flushed(stack, board):
    board.redis.flushall()
    yield


@fault
def redis_rolled_back(stack, board):
    board.redis.save()
    yield
    stack.redis.kill().start()
    (stack.redis.data / "dump.rdb").unlink()


@fault
def redis_full(stack, board):
    board.redis.config_set("maxmemory", 1)
    try:
        yield
    finally:
        board.redis.config_set("maxmemory", 0)


@fault
def redis_evicts_a_set(stack, board):
    board.redis.unlink(board.key("day"))
    yield


@fault
def redis_evicts_a_stamp(stack, board):
    board.redis.unlink(stamp_of(board.key("hour")))
    yield


@fault
def kafka_killed(stack, board):
    with stack.kafka.killed():
        yield


@fault
def kafka_suspended(stack, board):
    with stack.kafka.suspended():
        yield


@contextmanager
def offsets_not_committed(stack, board):
    """Not a fault to survive: it breaks the commit, to show that the checks notice."""
    board.db.execute(
        """CREATE FUNCTION public.keep_old() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RETURN OLD; END';
           CREATE TRIGGER keep_old BEFORE UPDATE ON ranking._partition
           FOR EACH ROW EXECUTE FUNCTION public.keep_old()"""
    )
    try:
        counted = board.status().counted
        wait_until(lambda: board.status().counted > counted, "a commit without its offsets")
        yield
        board.call("pause")
    finally:
        board.db.execute("DROP FUNCTION public.keep_old() CASCADE")
    board.call("resume")
