"""Whatever librdkafka is given or does, PostgreSQL is unharmed and the cause is named."""

import ctypes
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from psycopg import errors

from harness import assert_exact, wait_until
from harness.bad_settings import BAD_KAFKA_SETTINGS, SECRET, TLS, make_files, write_properties
from kafka_support import spread, views, wait_for_trouble

IN_OPEN, IN_CLOSE = 0x20, 0x10
INOTIFY_EVENT_BYTES = 16

EXIT_HANDLER = """
#include <fcntl.h>
#include <stdlib.h>
static void note(void) { creat(NOTE, 0644); }
__attribute__((constructor)) static void start(void) { atexit(note); }
"""


@pytest.fixture
def configure(settings, shared_dir):
    make_files(shared_dir)
    return lambda lines: settings.set(
        "ranking.kafka_config_file", write_properties(shared_dir, lines)
    )


def test_each_bad_setting_degrades_the_board_and_is_named(board, configure, stack):
    logged = stack.postgres.watch_log()
    for words, lines in BAD_KAFKA_SETTINGS.values():
        configure(lines)
        board.db.execute("SET statement_timeout = '30 s'")
        with pytest.raises(errors.ConfigFileError) as refusal:
            board.call("seek", board.topic, "latest")
        message = refusal.value.diag.message_primary
        assert words in message
        assert wait_for_trouble(board, message[:100]).state == "degraded"
    assert SECRET not in logged()

    configure([])
    spread(board, 2)
    assert_exact(board)
    board.wait_for_state("running")


def test_a_properties_file_that_is_a_pipe_is_refused(board, settings, shared_dir):
    os.mkfifo(shared_dir / "pipe")
    settings.set("ranking.kafka_config_file", shared_dir / "pipe")
    wait_for_trouble(board, "not a regular file")


def test_a_certificate_that_appears_is_used_without_a_reload(board, configure, shared_dir):
    configure([TLS, "ssl.ca.location={files}/late"])
    wait_for_trouble(board, "ssl.ca.location failed")
    worker = board.worker_pid()
    shutil.copy(shared_dir / "ca", shared_dir / "late")
    wait_for_trouble(board, "could not reach Kafka")
    assert board.worker_pid() == worker


@pytest.mark.slow
def test_refused_settings_are_tried_ever_more_rarely(board, configure, shared_dir):
    """Each try leaks memory, and opens the keystore once. The worker asks every two seconds."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", buffering=0) as events:
        # Without the closes between them, the kernel would merge the opens into one event.
        libc.inotify_add_watch(events.fileno(), bytes(shared_dir / "store"), IN_OPEN | IN_CLOSE)
        configure(BAD_KAFKA_SETTINGS["wrong keystore password"].lines)
        wait_for_trouble(board, "PKCS#12")
        time.sleep(20)
        assert 1 <= len(events.read(4096)) / INOTIFY_EVENT_BYTES / 2 <= 5


@pytest.fixture
def session(stack, shared_dir):
    """A session in which another library's exit handler creates the file `session.note`."""
    notes = shared_dir / "notes"
    notes.mkdir()
    notes.chmod(0o777)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-z,nodelete", f'-DNOTE="{notes}/exited"', "-xc", "-"]
        + ["-o", shared_dir / "handler.so"],
        input=EXIT_HANDLER.encode(),
        check=True,
    )
    with closing(stack.database()) as session:
        # PostgreSQL rejects a library that was built without its headers, but can't unload this.
        with pytest.raises(errors.Error, match="magic block"):
            session.execute(f"LOAD '{shared_dir}/handler.so'")
        assert not (notes / "exited").exists()
        session.note, session.pid = notes / "exited", session.value("SELECT pg_backend_pid()")
        yield session
    # Otherwise the handler could create its file while the directory is being removed.
    wait_until(session.note.exists, "the exit handler", timeout=20)


def children(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return listed.stdout.split()


def test_a_session_that_has_asked_kafka_runs_exit_handlers(board, session):
    session.call("seek", board.name, board.topic, "latest")
    assert not children(session.pid)
    session.close()
    wait_until(session.note.exists, "the exit handler", timeout=20)


@pytest.mark.parametrize("ending", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_session_that_waits_for_kafka_ends_cleanly(board, session, stack, ending):
    with stack.kafka.suspended(), ThreadPoolExecutor() as pool:
        seek = pool.submit(session.call, "seek", board.name, board.topic, "latest")
        (child,) = wait_until(lambda: children(session.pid), "the question to Kafka")
        board.db.execute(f"SELECT {ending}(%s)", session.pid)
        assert isinstance(seek.exception(), errors.QueryCanceled | errors.AdminShutdown)
        session.close()
        wait_until(session.note.exists, "the exit handler", timeout=20)
        assert not Path("/proc", child).exists()


def test_a_session_outlives_the_death_of_its_child(board, session, stack):
    with stack.kafka.suspended(), ThreadPoolExecutor() as pool:
        seek = pool.submit(session.call, "seek", board.name, board.topic, "latest")
        (child,) = wait_until(lambda: children(session.pid), "the question to Kafka")
        os.kill(int(child), signal.SIGKILL)
        assert "ended without an answer" in str(seek.exception())
    session.call("seek", board.name, board.topic, "latest")


def damage(stack, board, text):
    """Changes a record in the broker's file, as a failing disk would."""
    (segment,) = (stack.kafka.data / f"{board.topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(text))
        file.write(text.upper())


def test_a_damaged_record_is_named_and_not_counted(make_board, stack):
    board = make_board(partitions=1)
    board.send(views(3))
    board.sync()
    board.call("pause")
    board.produce([{"type": "view", "item": "teapot"}])
    damage(stack, board, b"teapot")
    board.call("resume")

    wait_until(lambda: (s := board.status()).counted > 3 or s.last_error, "the record")
    assert board.status().counted == 3
    status = wait_for_trouble(board, "damaged at offset 3")
    assert status.state == "degraded" and "ranking.seek" in status.last_error

    board.call("seek", board.topic, "latest")
    board.send(views(2))
    assert_exact(board)
    board.wait_for_state("running")


def test_damage_to_the_last_record_read_stops_nothing(make_board, stack):
    board = make_board(partitions=1)
    board.send([{"type": "view", "item": "teapot"}])
    board.sync()
    board.call("pause")
    damage(stack, board, b"teapot")
    board.call("seek", board.topic, "earliest")
    board.send(views(2))
    board.call("resume")
    assert_exact(board)
    board.wait_for_state("running")
