"""Lists' names, warnings and history. test_property.py checks their scores."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import psycopg
import pytest

from harness import List, assert_exact, unique_name, wait_until
from harness.history import assert_list_history, written_history

# Berlin's clocks go back on the next day, a Sunday.
START = datetime.fromisoformat("2026-10-24T20:10+00:00")
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
SINCE = START - 3 * DAY


def orders(at, **quantities):
    return [
        {"type": "order", "item": item, "quantity": quantity, "at": at.isoformat()}
        for item, quantity in quantities.items()
    ]


@pytest.fixture
def shop(make_board, clock):
    clock.set(START)
    board = make_board("Europe/Berlin", partitions=1)
    for item, brand in (("mug", "Acme"), ("pot", "Acme"), ("cap", "Zed")):
        board.set_item(item, groups={"brand": brand})
    for back in range(3):
        board.send(orders(START - back * DAY, mug=5 - back, pot=1 + back, cap=2))
    board.sync()
    return board


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_a_board_and_a_list_cannot_take_one_name_at_once(board, db, isolation):
    name = unique_name()

    def create_list():
        with db.connect(autocommit=False) as session:
            session.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            call = "SELECT ranking.create_list(%s, %s, key_prefix => %s)"
            session.execute(call, [name, board.name, unique_name()])

    with ThreadPoolExecutor() as threads, db.connect(autocommit=False) as first:
        first.execute("SELECT ranking.create_board(%s, 'UTC')", [name])
        second = threads.submit(create_list)
        wait_until(lambda: db.rows("SELECT 1 FROM pg_locks WHERE NOT granted"), "a wait")
        first.commit()
        error = second.exception()
    db.call("drop_board", name)
    assert isinstance(error, psycopg.errors.DuplicateObject)


def test_incomplete_measures_are_named_with_their_days(shop, db):
    """A window of 0.1.0 differs only in not being marked as measured."""
    shop.call("pause")
    db.execute(
        """UPDATE ranking._window SET measured = false
           WHERE board_id = ranking._board_id(%s) AND day < '2026-10-24'""",
        shop.name,
    )
    shop.call("set_signal", "order", people=True)
    warnings = []
    db.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))

    List(shop, weights={"order.amount": 1, "order.lines": 1}, per={"order.people": 1})
    shop.call("top_by", weights={"order.quantity": 1}, since="2026-10-23", until="2026-10-24")
    shop.call("top_by", "1d", weights={"order.quantity": 1})
    assert warnings == [
        'measure "order.amount" is incomplete for the days from 2026-10-22 to 2026-10-23',
        'measure "order.people" is incomplete for the days from 2026-10-22 to 2026-10-24',
        'measure "order.quantity" is incomplete for the days from 2026-10-23 to 2026-10-23',
    ]


def test_rebuild_takes_a_lists_name(shop, redis):
    sold = List(shop, weights={"order.quantity": 1}, periods=["7d"])
    sold.sync()
    redis.zincrby(sold.key("7d"), 100, "cap")
    sold.call("rebuild")
    assert_exact(sold)


def test_the_worker_writes_the_past_of_a_new_list_and_follows_its_changes(shop):
    def last_day():
        return [row[2:] for row in written_history(sold).get((START - DAY).date(), [])]

    sold = List(shop, weights={"order.quantity": 1}, periods=["week"])
    wait_until(lambda: last_day() == [("mug", 7), ("pot", 5), ("cap", 4)], "history")
    sold.alter(minimum=5)
    wait_until(lambda: last_day() == [("mug", 7), ("pot", 5)], "history by the new settings")


def test_history_follows_late_events_groups_and_deletions(shop, db):
    brands = List(
        shop, weights={"order.quantity": 1}, periods=["60m", "2d", "3h"], group_by="brand"
    )
    trending = List(shop, periods=["3h"], rising=2)

    def check():
        for listed in (brands, trending):
            assert_list_history(listed, SINCE)
            assert listed.call("backup") == [(0,)]

    check()
    shop.send(orders(START - 2 * DAY, cap=40))
    check()
    shop.set_item("cap", groups={"brand": "Acme"})
    check()
    shop.set_item("cap", "Cap", ["hats"])
    shop.sync()
    assert brands.call("backup") == [(0,)]

    db.execute("DELETE FROM ranking.hourly_top WHERE board = %s", trending.name)
    db.execute("DELETE FROM ranking.daily_top WHERE board = %s", brands.name)
    check()
    db.execute("TRUNCATE ranking.items")
    brands.call("backup")
    assert written_history(brands) == {}

    assert written_history(trending)
    trending.drop()
    assert written_history(trending) == {}


def test_recent_history_follows_a_regrouping_while_the_older_rests(shop, db):
    brands = List(shop, weights={"order.quantity": 1}, periods=["2d"], group_by="brand")
    assert_list_history(brands, SINCE)
    db.execute(
        """UPDATE ranking._backup_state SET regrouping_rests_until = now() + interval '1 day'
           WHERE board_id = ranking._board_id(%s)""",
        shop.name,
    )
    shop.set_item("cap", groups={"brand": "Acme"})

    def groups():
        db.execute("SELECT ranking._write_history(ranking._board_id(%s))", shop.name)
        return {row[2] for rows in written_history(brands).values() for row in rows}

    wait_until(lambda: groups() == {"Acme"}, "history by the new groups")


def test_an_outage_longer_than_retention_costs_a_list_no_history(shop, clock, db):
    shop.alter(hourly_retention="3 days")
    trending = List(shop, weights={"order.quantity": 1}, periods=["3h"], rising=2)
    assert_list_history(trending, START - 20 * HOUR)
    shop.call("pause")
    clock.advance(6 * DAY)
    db.execute("SELECT ranking._expire(ranking._board_id(%s))", shop.name)
    shop.call("resume")
    assert_list_history(trending, START - 20 * HOUR)

    history = written_history(trending)
    assert START.replace(minute=0) + 2 * HOUR in history
    wait_until(lambda: not shop.view("hourly_metrics"), "expiry")
    trending.alter(prior=1)
    assert trending.call("backup") == [(0,)]
    assert written_history(trending) == history


def test_a_reader_can_preview_in_a_read_only_transaction(shop, stack, db):
    brands, role = List(shop, group_by="brand"), unique_name("reader")
    brands.set_item("Acme", "Acme Ltd")
    db.execute(f"CREATE ROLE {role} LOGIN")
    try:
        db.call("grant_access", role, "read")
        with closing(stack.database(user=role)) as reader:
            reader.execute("SET default_transaction_read_only = on")
            preview = reader.call("top_by", shop.name, group_by="brand")
            assert preview == brands.oracle.ranking("day", db.now())
            assert reader.call("describe_item", brands.name, "Acme")[0].name == "Acme Ltd"
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_range_that_ends_in_the_future_keeps_its_length(shop):
    """Mug sold 3, 4 and 5 on the days up to today, pot 3, 2 and 1, and cap 2 on each."""

    def scores(days, **formula):
        since = START.date()
        until = since + (days - 1) * DAY
        rows = shop.call(
            "top_by", since=since, until=until, weights={"order.quantity": 1}, **formula
        )
        return {row.item: row.score for row in rows}

    assert scores(100_000) == {"mug": 5, "cap": 2, "pot": 1}
    assert scores(4, half_life=DAY) == {"mug": 0.625, "cap": 0.25, "pot": 0.125}

    shop.send(orders(START - 4 * DAY, pot=50) + orders(START, mug=4, pot=9))
    shop.sync()
    assert scores(4, rising=1, prior=9) == {"mug": 0.5}
    with pytest.raises(psycopg.Error, match='period "100000d" reaches beyond the retention'):
        scores(100_000, half_life=1000 * DAY)


def test_a_window_whose_earlier_ones_have_expired_says_how_far_back_it_goes(shop):
    trending = List(shop, periods=["3h"], rising=7)
    with pytest.raises(psycopg.Error, match="outside the retention") as refusal:
        trending.call("top", at=START - 10 * DAY)
    assert "needs totals from 2026-10-07" in refusal.value.diag.message_detail
