"""Standbys, promotion, and physical copies that run beside their original."""

import psycopg
import pytest

from harness import Board, assert_exact, wait_until
from harness.clusters import install, ranking_settings, seen_from, start_standby
from harness.outages import assert_degraded, assert_readers_right, count_more, eventually, today


@pytest.fixture
def primary(stack, make_server):
    return make_server("postgres", *ranking_settings(stack))


@pytest.fixture
def board(primary, kafka, redis):
    board = Board(install(primary), kafka, redis)
    board.add_topic()
    count_more(board)
    board.sync()
    yield board
    kafka.delete_topic(board.topic)


def test_a_standby_reads_and_once_promoted_takes_over(stack, make_server, primary, board):
    conninfo = f"primary_conninfo = 'host=127.0.0.1 port={primary.port} user=postgres'"
    standby = seen_from(start_standby(make_server, primary, conninfo), board)
    count_more(board)
    board.sync()
    eventually(lambda: assert_readers_right(standby), "the standby to catch up")
    with stack.redis.suspended():
        assert_readers_right(standby)
    assert standby.call("top_by", weights={"view": 1}) == board.call("top_by", weights={"view": 1})
    assert standby.call("backup") == [(0,)]
    with pytest.raises(psycopg.Error, match="on a standby"):
        standby.sync()

    # Redis gets ahead of the standby, by events from Kafka and by one that is lost for good.
    standby.db.execute("ALTER SYSTEM SET primary_conninfo = ''")
    standby.db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: not standby.db.rows("SELECT FROM pg_stat_wal_receiver"), "no replication")
    count_more(board)
    board.call("record", {"type": "order", "item": "lost"})
    board.sync()
    assert "lost" in dict(board.in_redis())

    primary.kill()
    standby.db.execute("SELECT pg_promote()")
    assert_exact(standby)
    count_more(standby)
    assert_exact(standby)
    assert standby.status().state == "running"


def test_a_physical_copy_keeps_out_of_redis_until_it_takes_over(make_server, primary, board):
    copy = seen_from(make_server("postgres", COPY_OF=primary.port), board)
    assert_degraded(copy, "another server", "take_over")
    copy.call("record", {"type": "order", "item": "of the copy"})
    wait_until(lambda: copy.call("rank_of", "of the copy")[0].rank, "the copy to count")
    with pytest.raises(psycopg.Error, match="take_over"):
        copy.sync()
    count_more(board)
    assert_exact(board)

    copy.call("rebuild", take_over=True)
    copy.sync()
    assert_degraded(board, "another server", "take_over")
    assert_readers_right(board)

    # The keys are now the copy's, so dropping the original must leave them.
    board.call("drop_board")
    board.oracle.add({"type": "order", "item": "of the copy"}, copy.db.now())
    today(copy).check_redis()
    assert_exact(copy)
