"""A backlog is shared out among threads, and counted exactly as one thread would count it."""

import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from chaos import Ledger
from harness import simulate, simulator, wait_until
from harness.faults import crash
from harness.slow_commits import slow_commits
from kafka_support import paused

# A partition moves to another thread only if it is 50,000 messages behind.
PARTITION_MESSAGES = 52_000


@pytest.fixture
def board(make_board, settings):
    settings.set("ranking.ingest_threads", 4)
    return make_board(partitions=4)


@pytest.fixture
def ledger(board):
    return Ledger(board.oracle)


def traffic(events, seed):
    """Half of these have no id, so that a record which is read twice shows."""
    start = int(time.time()) - 7200
    return simulate(events=events, seed=seed, items=300, ids=0.5, start=start, span=7200)


def send(board, ledger, messages, partitions):
    for partition in partitions:
        board.produce(messages, partition=partition)
        ledger.add(messages)


def pile_up(board, ledger):
    """Every message is in two partitions at the same offset, so that two threads race for it."""
    with paused(board):
        send(board, ledger, traffic(PARTITION_MESSAGES, seed=1), partitions=(0, 2))
        send(board, ledger, traffic(PARTITION_MESSAGES, seed=2), partitions=(1, 3))


def wait_for_threads(board, count):
    wait_until(lambda: board.consumer_threads() == count, f"{count} threads")


def test_threads_share_a_backlog_and_hand_their_partitions_back(board, ledger, settings):
    pile_up(board, ledger)
    pid = board.worker_pid()
    wait_for_threads(board, 4)
    ledger.audit(board)
    assert ledger.duplicates > PARTITION_MESSAGES / 2

    settings.set("ranking.ingest_threads", 1)
    send(board, ledger, traffic(5000, seed=3), partitions=range(4))
    wait_for_threads(board, 1)
    send(board, ledger, traffic(500, seed=4), partitions=range(4))
    ledger.audit(board)
    assert board.worker_pid() == pid


@contextmanager
def commits_held(stack, db):
    """Counts can't be stored meanwhile. Gives a function that waits until the worker tries."""
    db.execute(
        """CREATE FUNCTION public.hold_commit() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
           CREATE TRIGGER hold_commit BEFORE UPDATE ON ranking._progress FOR EACH ROW
           WHEN (NEW.counted > OLD.counted) EXECUTE FUNCTION public.hold_commit()"""
    )
    waiting = "SELECT count(*) FROM pg_locks WHERE objid = 7 AND NOT granted"
    try:
        with closing(stack.database()) as holder:
            holder.execute("SELECT pg_advisory_lock(7)")
            yield lambda: wait_until(lambda: db.value(waiting), "a commit to begin")
    finally:
        db.execute("DROP FUNCTION public.hold_commit() CASCADE")


def test_a_crash_while_threads_hold_counts_loses_nothing(stack, board, ledger, db):
    send(board, ledger, traffic(PARTITION_MESSAGES, seed=1)[:1000], partitions=range(4))
    board.sync()
    with commits_held(stack, db) as wait_for_commit:
        pile_up(board, ledger)
        wait_for_threads(board, 4)
        wait_for_commit()
        crash(stack, board.worker_pid())
    ledger.audit(board)


def test_the_tables_of_a_large_batch_are_freed_when_nothing_follows(
    stack, db, make_board, settings
):
    settings.set("ranking.redis_url", "")  # The worker then keeps no scores.
    board = make_board(partitions=1)
    board.sync()
    idle = wait_until(lambda: board.status().memory_bytes, "the first measure")
    with commits_held(stack, db) as wait_for_commit:
        board.produce([{"type": "view", "item": "first"}])
        wait_for_commit()
        board.produce(f'{{"type": "view", "item": {n}}}' for n in range(300_000))
        time.sleep(0.5)  # The more that one batch holds, the plainer its tables are.
    wait_until(lambda: board.status().counted == 300_001, "the batch to be counted")
    time.sleep(0.5)  # The worker measures its memory ten times a second.
    wait_until(lambda: board.status().memory_bytes < idle + 8_000_000, "less memory", timeout=15)


@pytest.mark.slow
def test_one_thread_reads_a_backlog_if_no_more_are_allowed(board, ledger, settings):
    settings.set("ranking.ingest_threads", 1)
    pile_up(board, ledger)
    board.sync()
    assert board.consumer_threads() == 1
    ledger.audit(board)


@pytest.mark.slow
def test_threads_end_by_themselves_after_a_backlog(board, ledger):
    pile_up(board, ledger)
    pid = board.worker_pid()
    wait_for_threads(board, 4)
    wait_for_threads(board, 1)
    send(board, ledger, traffic(500, seed=3), partitions=range(4))
    ledger.audit(board)
    assert board.worker_pid() == pid


@pytest.mark.slow
def test_sync_gets_its_turn_between_large_slow_commits(stack, board):
    """The threads gather so much during each commit that they are asked to pack it for the next."""
    to_kafka = {"brokers": stack.kafka.address, "topic": board.topic}
    command = simulator.command(events=4_000_000, rate=40_000, items=100_000, **to_kafka)
    sequence = "SELECT sequence FROM ranking._progress WHERE board_id = ranking._board_id(%s)"
    with slow_commits(stack.postgres, 1.1), subprocess.Popen(command) as producer:
        try:
            wait_until(lambda: board.status().counted > 30_000, "large commits")
            before = board.db.value(sequence, board.name)
            for _ in range(3):
                board.sync()
            assert board.db.value(sequence, board.name) - before <= 3 * 6
            assert producer.poll() is None
        finally:
            producer.kill()
