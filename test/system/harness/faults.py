"""Things that go wrong. Each is a context manager: the fault lasts until the block is left."""

import os
import signal
import tempfile
from contextlib import contextmanager

from .board import stamp_of
from .database import Settings
from .slow_commits import slow_commits, steady_writes
from .waiting import wait_until

FAULTS = {}

# Each of these keeps librdkafka from making a client.
BAD_KAFKA_PROPERTIES = (
    "security.protocol=ssl\nssl.ca.location=/nonexistent",
    "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN",
    "security.protocol=sasl_plaintext\nsasl.mechanism=AWS_MSK_IAM",
    "no.such.property=1",
)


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
def postgres_killed(stack, board, random):
    with stack.postgres.killed():
        yield


@fault
def postgres_suspended(stack, board, random):
    with stack.postgres.suspended():
        yield


@fault
def postgres_restarted(stack, board, random):
    stack.postgres.stop()
    yield
    stack.postgres.start()


@fault
def worker_killed(stack, board, random):
    crash(stack, board.worker_pid())
    yield


@fault
def worker_terminated(stack, board, random):
    board.db.execute("SELECT pg_terminate_backend(%s)", board.worker_pid())
    yield


@fault
def worker_cancelled(stack, board, random):
    board.db.execute("SELECT pg_cancel_backend(%s)", board.worker_pid())
    yield


@fault
def launcher_killed(stack, board, random):
    crash(stack, launcher_pid(board))
    yield


@fault
def launcher_terminated(stack, board, random):
    os.kill(launcher_pid(board), signal.SIGTERM)
    yield


@fault
def redis_killed(stack, board, random):
    with stack.redis.killed():
        yield


@fault
def redis_suspended(stack, board, random):
    with stack.redis.suspended():
        yield


@fault
def redis_flushed(stack, board, random):
    board.redis.flushall()
    yield


@fault
def redis_rolled_back(stack, board, random):
    board.redis.save()
    yield
    stack.redis.kill().start()
    (stack.redis.data / "dump.rdb").unlink()


@fault
def redis_full(stack, board, random):
    board.redis.config_set("maxmemory", 1)
    try:
        yield
    finally:
        board.redis.config_set("maxmemory", 0)


@fault
def redis_evicts_a_set(stack, board, random):
    board.redis.unlink(board.key("day"))
    yield


@fault
def redis_evicts_a_stamp(stack, board, random):
    board.redis.unlink(stamp_of(board.key("hour")))
    yield


@fault
def kafka_killed(stack, board, random):
    with stack.kafka.killed():
        yield


@fault
def kafka_suspended(stack, board, random):
    with stack.kafka.suspended():
        yield


@fault
def commits_slowed(stack, board, random):
    def update_item(session, number):
        session.execute(
            """INSERT INTO ranking.items (board, item, hidden) VALUES (%s, 'never sold', %s)
               ON CONFLICT (board, item) DO UPDATE SET hidden = excluded.hidden""",
            *(board.name, number % 2 == 0),
        )

    delay = random.choice([0.1, 1.1, 4.1])
    with slow_commits(stack.postgres, delay), steady_writes(board.db, update_item):
        board.sync("300 s")
        yield


@contextmanager
def bad_settings(board, **values):
    """Lasts at least until the board has said that something is wrong."""
    settings = Settings(board.db)
    old = board.worker_pid()
    try:
        for name, value in values.items():
            settings.set(f"ranking.{name}", value)
        wait_until(
            lambda: (status := board.status()).pid not in (old, None)
            and status.state == "degraded",
            f"the board to complain of {values}",
        )
        yield
    finally:
        settings.reset()


@contextmanager
def readable_file(text):
    with tempfile.NamedTemporaryFile("w", prefix="ranking-") as file:
        os.chmod(file.name, 0o644)
        print(text, file=file, flush=True)
        yield file.name


@fault
def settings_bad_for_kafka(stack, board, random):
    with (
        readable_file(random.choice(BAD_KAFKA_PROPERTIES)) as path,
        bad_settings(board, kafka_config_file=path),
    ):
        yield


@fault
def settings_bad_for_redis(stack, board, random):
    with readable_file("neither a password nor a certificate") as path:
        choices = [
            {"redis_url": f"redis://nobody@{stack.redis.address}", "redis_password_file": path},
            {"redis_password_file": "/nonexistent"},
            {"redis_url": f"redis://{stack.redis.address}/9999"},
            {"redis_url": f"rediss://{stack.redis.address}", "redis_ca_file": path},
        ]
        with bad_settings(board, **random.choice(choices)):
            yield


@contextmanager
def offsets_not_committed(stack, board, random):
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
