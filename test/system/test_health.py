"""What ranking.status says of a board that is stuck, and of lag that is not known."""

import os
import signal
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from harness import Board, assert_exact, unique_name, wait_until
from harness.clusters import install, ranking_settings, seen_from, start_standby
from harness.slow_commits import slow_commits, steady_writes
from kafka_support import Transactions, by_partition, paused, views, wait_for_trouble

slow = pytest.mark.slow

# Longer than work may wait before the board says so.
PAST_THE_LIMIT = 35


def lags(board):
    return board.status().lag, by_partition(board, "lag")


@pytest.fixture
def board(make_board):
    board = make_board(partitions=1)
    board.send(views(3))
    board.sync()
    assert lags(board) == (0, [0])
    return board


@contextmanager
def rows_kept_in(db, table):
    """The worker's deletes from the table do nothing, and raise no error."""
    db.execute(
        f"""CREATE FUNCTION public.keep_row() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
            CREATE TRIGGER keep_row BEFORE DELETE ON ranking.{table}
            FOR EACH ROW EXECUTE FUNCTION public.keep_row()"""
    )
    try:
        yield
    finally:
        db.execute("DROP FUNCTION public.keep_row() CASCADE")


@contextmanager
def trickling_proxy(server):
    """Yields an address, and an event. While that is set, replies come a byte every two seconds."""
    trickles = threading.Event()

    def relay(source, target, is_reply):
        with suppress(OSError):
            while data := source.recv(1 if is_reply else 65536):
                if is_reply and trickles.is_set():
                    time.sleep(2)
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.port)) as upstream:
                threading.Thread(
                    target=relay, args=[self.request, upstream, False], daemon=True
                ).start()
                relay(upstream, self.request, True)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield f"127.0.0.1:{proxy.server_address[1]}", trickles
        finally:
            proxy.shutdown()


def assert_stuck(board, words):
    status = wait_for_trouble(board, words)
    assert status.state == "degraded", status


def test_a_paused_board_has_no_lag_until_it_has_looked_again(board):
    with paused(board):
        board.send(views(5))
        assert lags(board) == (None, [None])
    wait_until(lambda: board.status().lag is not None, "a known lag")
    board.sync()
    assert lags(board) == (0, [0])


def test_a_board_without_sources_has_a_lag_of_zero(make_board):
    board = make_board(partitions=0)
    assert board.status().lag == 0
    with paused(board):
        assert board.status().lag == 0


def test_a_topic_that_was_never_seen_leaves_the_lag_of_the_board_unknown(board):
    late = unique_name("topic")
    board.call("add_source", late)
    wait_until(lambda: lags(board) == (None, [0]), "the other topic's lag")
    board.topics.append(late)
    board.kafka.create_topic(late, 1)
    wait_until(lambda: lags(board) == (0, [0, 0]), "the lag of both")


def test_lag_is_unknown_without_a_client_for_kafka(board, settings):
    settings.set("ranking.kafka_config_file", "/nonexistent")
    board.wait_for_state("degraded")
    assert lags(board) == (None, [None])
    settings.reset()
    wait_until(lambda: lags(board) == (0, [0]), "a known lag")


@slow
@pytest.mark.parametrize("outage", ["killed", "suspended"])
def test_lag_is_unknown_while_kafka_is_unreachable(stack, board, outage):
    with getattr(stack.kafka, outage)():
        wait_until(lambda: lags(board) == (None, [None]), "an unknown lag", 30)
    wait_until(lambda: lags(board) == (0, [0]), "a known lag")


@slow
def test_lag_is_unknown_on_a_standby(stack, make_server, kafka, redis):
    primary = make_server("postgres", *ranking_settings(stack))
    board = Board(install(primary), kafka, redis)
    board.add_topic(1)
    board.sync()
    assert lags(seen_from(start_standby(make_server, primary), board)) == (None, [None])
    board.drop()


@slow
def test_a_board_that_is_given_no_worker_says_so(db, board):
    launcher = db.launcher_pid()
    os.kill(launcher, signal.SIGSTOP)
    try:
        board.call("rebuild")
        wait_until(lambda: board.status().pid is None, "the worker to leave")
        assert lags(board) == (None, [None])
        assert_stuck(board, "no worker")
    finally:
        os.kill(launcher, signal.SIGCONT)
    board.wait_for_state("running")


@slow
def test_a_worker_that_waits_for_a_standby_says_so(stack, board):
    with slow_commits(stack.postgres, 3600):
        board.send(views(1))
        assert_stuck(board, "synchronous standby")
    assert_exact(board)
    board.wait_for_state("running")


@slow
def test_records_that_kafka_never_hands_over_are_noticed(board, settings, shared_dir):
    properties = shared_dir / "kafka.properties"
    properties.write_text(
        "fetch.min.bytes=1000000\nfetch.wait.max.ms=200000\nsocket.timeout.ms=300000\n"
    )
    properties.chmod(0o644)
    with paused(board):
        settings.set("ranking.kafka_config_file", properties)
        board.send(views(5))
    assert_stuck(board, "records are waiting in Kafka")
    assert board.status().lag == 5
    settings.reset()
    assert_exact(board)
    board.wait_for_state("running")


@slow
def test_an_inbox_that_never_empties_is_noticed(db, board):
    with rows_kept_in(db, "_inbox"):
        board.call("record", {"type": "view", "item": "mug"})
        assert_stuck(board, "recorded events are waiting")
    board.wait_for_state("running")


@slow
def test_changes_to_items_that_are_never_applied_are_noticed(db, board):
    with rows_kept_in(db, "_item_change"):
        board.set_item("mug", hidden=True)
        assert_stuck(board, "changes to ranking.items are waiting")
    board.wait_for_state("running")


@slow
def test_scores_that_never_reach_redis_are_noticed(stack, board, settings):
    """The replies never stop, so no timeout ends the connection, but no lease comes in time."""
    with trickling_proxy(stack.redis) as (address, trickles):
        settings.set("ranking.redis_url", f"redis://{address}")
        assert_exact(board)
        trickles.set()
        board.send(views(5))
        assert_stuck(board, "scores are waiting for Redis")
        trickles.clear()
        assert_exact(board)
        board.wait_for_state("running")
        settings.reset()


@slow
def test_no_alarm_for_an_open_transaction_an_idle_board_or_a_long_backlog(
    db, make_board, settings, shared_dir
):
    # Each fetch brings one small batch, after 200 ms, so a few hundred batches are a long backlog.
    properties = shared_dir / "kafka.properties"
    properties.write_text(
        "fetch.min.bytes=1000000\nfetch.wait.max.ms=200\nmax.partition.fetch.bytes=1\n"
    )
    properties.chmod(0o644)
    settings.set("ranking.kafka_config_file", properties)
    boards = held, _, behind, busy = [make_board(partitions=1) for _ in range(4)]
    with paused(behind):
        for _ in range(400):
            behind.send(views(1))
    held.send(views(2))
    producer = Transactions(held).begin(views(5))

    def record(session, number):
        session.call("record", busy.name, {"type": "view", "item": "mug"})

    with steady_writes(db, record, per_second=50):
        deadline = time.monotonic() + PAST_THE_LIMIT
        while time.monotonic() < deadline:
            assert [board.status().last_error for board in boards] == [None] * 4
            time.sleep(0.5)
    assert held.status().lag == 5
    assert 0 < behind.status().lag < 400
    producer.commit()
