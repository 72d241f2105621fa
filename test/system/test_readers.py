"""The reader functions, from Redis and from PostgreSQL."""

from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from harness import Board, Database, assert_every_reader, assert_exact, unique_name, wait_until
from harness.board import stamp_of
from harness.clusters import scratch_database, start_standby
from kafka_support import paused
from reading import NOON, fill, send_sales, source, views, wait_for_source

SEGMENTS = ["shoes", "{a}", "a:b", "}{", "%7Ba%7D", "신발", "a b'\"\\"]


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(NOON)


@pytest.fixture(params=["redis", "snapshot"])
def either(request, make_board):
    """A board whose day is read from Redis, and one whose day is not."""
    board = make_board(periods=["day"] if request.param == "redis" else ["hour"], partitions=1)
    yield board
    assert source(board) == request.param


def test_ties_share_a_rank_on_every_page(either):
    rows = fill(either, 300)
    pages = [either.top(n=7, skip=skip) for skip in range(0, 308, 7)]
    assert [row for page in pages for row in page] == rows
    assert either.top(n=0) == either.top(skip=2**31 - 1, n=2**31 - 1) == []
    assert either.top(n=2**63 - 1) == either.call("baseline_top", n=2**63 - 1) == rows
    assert either.call("around", rows[150].item, n=2**31 - 1) == rows


def test_unranked_items_have_a_row_but_no_rank(either):
    either.send(views({"a": 2, "b": 1}))
    either.sync()
    asked = ["b", None, "", "x" * 300, "a", "b"]
    ranks = [2, None, None, None, 1, 2]
    assert [row[:2] for row in either.call("ranks_of", asked)] == list(
        zip(ranks, asked, strict=True)
    )
    assert either.call("ranks_of", []) == either.call("ranks_of", None) == []
    assert either.call("rank_of", "c") == [(None, "c", None)]
    assert either.call("around", "c") == []
    assert either.call("percentile_of", "c") == [(None,)]


def test_segments_may_hold_any_text(either):
    fill(either, 30)
    for i in range(1, 25):
        named = [SEGMENTS[i % 7], SEGMENTS[i % 3]]
        either.set_item(str(i), f"item {i}", named, hidden=i % 5 == 0)
    either.set_item("unsold", segments=["empty"])
    assert_every_reader(either, periods=["day"], segments=[None, *SEGMENTS, "empty", "unknown"])


def test_changes_to_items_show_after_a_sync(either):
    rows = fill(either, 20)
    for change in ({"hidden": True}, {"segments": ["a"]}, {"segments": ["b"]}, {}):
        either.set_item(rows[0].item, **change)
        assert_exact(either, periods=["day"], segments=[None, "a", "b"])


def test_a_cached_page_gives_way_to_a_sync(either):
    for count in range(1, 6):
        either.send(views({"a": 1}))
        either.top()
        either.sync()
        assert either.top() == [(1, "a", count / 10)]


def test_chart_and_movers_compare_with_the_window_before(make_board, db):
    board = make_board(carry=0, partitions=1)
    board.send(views({"a": 4, "b": 3, "c": 2, "d": 1}, db.now() - timedelta(days=1)))
    board.send(views({"d": 5, "new": 4, "c": 3, "a": 2}))
    board.set_item("d", "Desk")
    board.sync()
    chart = [
        (1, "d", 0.5, "Desk", 4, 3, False),
        (2, "new", 0.4, None, None, None, True),
        (3, "c", 0.3, None, 3, 0, False),
        (4, "a", 0.2, None, 1, -3, False),
    ]
    assert board.call("chart") == chart
    assert board.call("chart", n=2, skip=1) == chart[1:3]
    assert board.call("movers") == [chart[i] for i in (0, 2, 3, 1)]
    assert board.call("movers", n=2, among=2) == chart[:2]


@pytest.mark.parametrize("field", ["owner", "window", "generation", "size", None])
def test_a_set_that_its_stamp_does_not_vouch_for_is_not_served(make_board, redis, field):
    board = make_board(periods=["day"], partitions=1)
    rows = fill(board, 20)
    wait_for_source(board, "redis")
    stamp = stamp_of(board.key())
    with redis.pipeline() as together:
        together.zadd(board.key(), {rows[-1].item: 1e9})
        if field:
            together.hset(stamp, field, 12345)
        else:
            together.delete(stamp)
        together.execute()
    assert board.call("rank_of", rows[-1].item) == rows[-1:]


def test_readers_work_in_a_select_list(either, db):
    rows = fill(either, 5)
    query = "SELECT (ranking.top(%s)).*, (ranking.chart(%s)).rank AS again"
    assert db.rows(query, either.name, either.name) == [(*row, row.rank) for row in rows]


def test_more_rows_than_redis_gives_at_once(make_board):
    board = make_board(periods=["day"], partitions=1)
    rows = fill(board, 21_000)
    assert board.top(n=30_000) == rows
    assert board.call("ranks_of", [row.item for row in rows]) == rows
    assert board.top(n=30_000, skip=20_990) == rows[20_990:]


def test_large_rounds_reach_every_set(make_board, db):
    """Such an update is sorted a piece at a time, and the hour's and the day's take turns."""
    board = make_board(partitions=1)
    db.execute(
        """INSERT INTO ranking.items (board, item, segments)
           SELECT %s, n, ARRAY['s' || n %% 3] FROM generate_series(1, 60000) n""",
        board.name,
    )
    with paused(board):
        rows = [row[1:] for row in send_sales(board, 60_000)]

    for hidden in (0, 20_000):
        hide = "UPDATE ranking.items SET hidden = true WHERE board = %s AND item::int <= %s"
        db.execute(hide, board.name, hidden)
        board.sync()
        shown = [row for row in rows if int(row[0]) > hidden]
        assert board.in_redis("hour") == board.in_redis("day") == shown
        for n in range(3):
            assert board.in_redis(segment=f"s{n}") == [r for r in shown if int(r[0]) % 3 == n]


def test_a_reader_needs_no_rights_on_tables(either, db):
    rows = fill(either, 10)
    either.set_item(rows[0].item, "first", ["a"])
    either.sync()
    role = unique_name("role")
    db.execute(f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA ranking TO {role}")
    try:
        with db.connect() as session:
            session.execute(f"SET ROLE {role}")
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                session.execute("SELECT ranking.chart(%s)", [either.name])
            db.execute(f"GRANT EXECUTE ON FUNCTION ranking.chart TO {role}")
            query = "SELECT name, current_user FROM ranking.chart(%s, segment => 'a')"
            assert session.execute(query, [either.name]).fetchall() == [("first", role)]
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("encoding", ["LATIN9", "EUC_KR"])
def test_ties_fall_in_redis_order_in_any_encoding(stack, db, kafka, redis, encoding):
    # In each encoding, these sort otherwise than in UTF-8.
    items = {"LATIN9": ["€", "é", "z"], "EUC_KR": ["가", "家", "z"]}[encoding]
    with scratch_database(stack, db, encoding) as other:
        board = Board(other, kafka, redis, periods=["day"])
        board.add_topic(1)
        board.send(views(dict.fromkeys(items, 1)))
        for item in items[:2]:
            board.set_item(item, item, [items[0]])
        assert_every_reader(board, periods=["day", "week"])
        board.drop()


def test_a_day_format_beyond_ascii_holds_in_any_encoding(stack, db, kafka, redis, clock):
    clock.set(NOON)
    with scratch_database(stack, db, "EUC_KR") as other:
        board = Board(other, kafka, redis, periods=["day"], day_format="YYYY년MM월DD일")
        board.call("record", {"type": "view", "item": "mug"})
        board.call("sync")
        assert redis.zcard(f"{board.key_prefix}:2031년03월12일") == 1
        board.drop()


@pytest.mark.slow
def test_a_hung_redis_costs_a_session_one_timeout(board, stack, db):
    rows = fill(board, 50)
    wait_for_source(board, "redis")
    with stack.redis.suspended():
        db.execute("SET statement_timeout = '60 s'")
        query = "SELECT r.* FROM unnest(%s::text[]) item, ranking.rank_of(%s, item) r"
        assert db.rows(query, [row.item for row in rows] * 10, board.name) == rows * 10
    wait_for_source(board, "redis")


@pytest.mark.slow
def test_a_standby_reads_both_sources(board, stack, make_server):
    rows = fill(board, 50)
    with closing(Database(start_standby(make_server, stack.postgres).port)) as db:
        assert db.value("SELECT pg_is_in_recovery()")
        wait_for_source(board, "redis", db)
        assert db.call("top", board.name, n=99) == rows
        wait_until(lambda: db.call("top", board.name, "week", n=99) == rows, "the week")
