"""Commits that are slow for a real reason: they wait for a standby that applies them late."""

import itertools
import threading
from contextlib import ExitStack, closing, contextmanager

from .board import unique_name
from .database import Database, Settings
from .servers import Server
from .waiting import wait_until

# How long a commit takes in the tests, in seconds.
DELAYS = (0.1, 1.1, 4.1, 5, 15)


@contextmanager
def slow_commits(primary, seconds):
    """Within the block, each commit on `primary` that writes takes `seconds`."""
    name = unique_name("standby")
    conninfo = f"host=127.0.0.1 port={primary.port} user=postgres application_name={name}"
    with ExitStack() as cleanup:
        standby = Server.create(
            primary.path.with_name(name),
            "postgres",
            f"primary_conninfo = '{conninfo}'",
            f"recovery_min_apply_delay = {round(seconds * 1000)}",
            "shared_buffers = 16MB",
            "fsync = off",
            COPY_OF=primary.port,
        )
        cleanup.callback(standby.remove)
        (standby.data / "standby.signal").touch()
        standby.start()

        db = cleanup.enter_context(closing(Database(primary.port)))
        state = (
            "SELECT state || ' ' || sync_state FROM pg_stat_replication WHERE application_name = %s"
        )
        settings = Settings(db)
        cleanup.callback(settings.reset)
        settings.set("synchronous_commit", "remote_apply")
        settings.set("synchronous_standby_names", name)
        wait_until(lambda: db.value(state, name) == "streaming sync", "a synchronous standby")
        yield standby


@contextmanager
def steady_writes(db, write, per_second=5):
    """Calls write(session, n) on a thread. The session waits for no standby, to keep its pace."""
    done = threading.Event()
    failures = []

    def run():
        options = db.options | {"options": "-c synchronous_commit=local"}
        try:
            with closing(Database(**options)) as session:
                for number in itertools.count():
                    write(session, number)
                    if done.wait(1 / per_second):
                        return
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if failures:
        raise failures[0]
