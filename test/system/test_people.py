"""People: distinct users in each window, pairs of signals, and what is remembered for them."""

import json
import random
from datetime import timedelta

import psycopg
import pytest

from event_support import rows_in
from harness import Audience, List, assert_exact, simulate, wait_until, windows
from harness.people import PeopleLedger
from kafka_support import notices

NOW = "2026-03-14T12:12:00Z"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MB = 2**20


@pytest.fixture
def shop(make_board, clock):
    clock.set(NOW)
    return make_board(preset="people", partitions=2, periods=["10m", "hour", "day", "7d"], carry=0)


def event(kind, user, item="mug", at=None, **fields):
    return {"type": kind, "item": item, "user": user, "at": at and at.isoformat(), **fields}


def people(board, view="daily_metrics"):
    """By signal, summed over items and windows."""
    board.sync()
    query = f"SELECT signal, sum(people) FROM ranking.{view} WHERE board = %s GROUP BY signal"
    return dict(board.db.rows(query, board.name))


def record_views(board, count, user, item, at):
    """The arguments are SQL expressions of n."""
    board.db.execute(
        f"""SELECT ranking.record(%s, jsonb_agg(jsonb_build_object(
                       'type', 'view', 'user', {user}, 'item', {item}, 'at', {at})))
            FROM generate_series(1, %s::int) n GROUP BY n / 1000""",
        *(board.name, count),
    )


def test_a_bot_counts_as_one_person(shop):
    shop.send([event("view", "bot", "spam")] * 5000 + [event("view", n) for n in range(3)])
    assert_exact(shop)
    assert shop.top() == [(1, "mug", 0.3), (2, "spam", 0.1)]
    (spam,) = (row for row in shop.view("daily_metrics") if row.item == "spam")
    assert (spam.lines, spam.total, spam.quantity, spam.people) == (5000, 1, 5000, 1)


def test_a_day_is_not_the_sum_of_its_hours_but_a_week_is_the_sum_of_its_days(shop):
    now = shop.db.now()
    times = (now, now, now - timedelta(minutes=5), now - HOUR, now - DAY)
    shop.send(event("view", "ann", at=at) for at in times)
    assert_exact(shop)
    scores = {period: shop.top(period)[0].score for period in (*shop.periods, "24h")}
    assert scores == {"10m": 0.2, "hour": 0.1, "day": 0.1, "7d": 0.2, "24h": 0.2}


def test_an_event_with_no_user_is_one_person_of_its_own(shop):
    lines = [{"item": "mug"}, {"item": "mug", "quantity": 2}, {"item": "cup"}]
    shop.send([event("view", None)] * 3 + [{"type": "order", "items": lines}] * 2)
    assert people(shop) == {"view": 3, "order": 4}
    assert_exact(shop)


def test_only_a_positive_quantity_makes_a_person(shop):
    shop.send(event("order", n, quantity=n) for n in (-1, 0, 1, 2))
    shop.send([event("cancel", "ann", quantity=-1)])
    assert people(shop) == {"order": 2, "cancel": 1}
    assert_exact(shop)


@pytest.mark.parametrize(
    ("kinds", "likes", "unlikes"),
    [
        ("like unlike like", 1, 0),
        ("like like like unlike", 1, 0),
        ("unlike like", 1, 1),
        ("unlike unlike like", 0, 1),
    ],
)
def test_the_side_of_a_pair_with_more_lines_gets_the_user(shop, kinds, likes, unlikes):
    for kind in kinds.split():
        shop.send([event(kind, "ann")])
        assert_exact(shop, periods=["day"])
    assert people(shop) == {"like": likes, "unlike": unlikes}


def test_two_reversals_of_one_signal_subtract_a_person_once(shop):
    shop.set_signal("refund", -0.7, value="people", reverses="order")
    shop.send(event(kind, "ann") for kind in ("order", "order", "refund", "cancel"))
    assert_exact(shop)
    assert shop.top() == [(1, "mug", 0)]


def test_people_are_kept_beside_another_value_from_the_next_window_on(make_board, clock):
    clock.set(NOW)
    board = make_board(preset="revenue")
    board.send([event("order", "ann", price=10)])
    board.sync()
    board.set_signal("order", 0.7, people=True)
    clock.advance(HOUR)
    board.send([event("order", "ann", price=10)] * 2)
    assert people(board) == {"order": None}
    assert sorted((r.window_start.hour, r.people) for r in board.view("hourly_metrics")) == [
        (12, None),
        (13, 1),
    ]

    board.call("replay", board.db.now().date())
    assert people(board) == {"order": 1}
    assert_exact(board)
    buyers = List(board, weights={"order.people": 1})
    assert_exact(buyers)
    assert buyers.top() == [(1, "mug", 1)]


def test_settings_that_would_miscount_are_refused(shop):
    shop.send([event("like", "ann"), event("unlike", "ann")])
    shop.sync()
    for signal, change, words in [
        ("like", {"people": False}, "always keeps them"),
        ("like", {"value": "count"}, "cannot change the value"),
        ("unlike", {"reverses": ""}, "cannot change the pairing"),
        ("view", {"reverses": "like"}, "needs a negative weight"),
        ("cancel", {"reverses": "unlike"}, "invalid reverses"),
        ("cancel", {"reverses": "nothing"}, "invalid reverses"),
    ]:
        with pytest.raises(psycopg.Error, match=words):
            shop.call("set_signal", signal, **change)


def test_dropping_one_of_a_pair_calls_for_a_replay(shop):
    shop.send(event(kind, "ann") for kind in ("like", "unlike", "unlike"))
    shop.sync()
    with notices(shop.db) as warnings:
        shop.call("drop_signal", "unlike")
    assert 'in a pair with signal "unlike"' in str(warnings)
    assert people(shop) == {"like": None}
    shop.call("replay", shop.db.now().date())
    assert people(shop) == {"like": 1}


def test_people_are_distinct_within_a_combination_and_the_whole_board_is_unchanged(shop):
    shop.add_attribute("country", "platform")
    shop.send(event("view", "ann", country="KR", platform=each) for each in ("ios", "web", "web"))
    shop.send(event(kind, "ann", country="KR") for kind in ("like", "unlike", "like"))
    assert people(shop) == {"view": 1, "like": 1, "unlike": 0}
    shop.restart_worker()
    shop.send([event("view", "ann", country="KR", platform="ios")])
    shop.sync()
    korea = Audience(shop, "country=KR").view("daily_metrics")
    assert {row.signal: row.people for row in korea} == {"view": 2, "like": 1, "unlike": 0}


def test_users_are_remembered_through_a_crash_but_never_as_they_were_sent(shop, stack):
    logged = stack.postgres.watch_log()
    shop.send([event("view", "ann@example.com")])
    wait_until(shop.top, "the view to count")
    stack.postgres.kill().start()
    shop.send([event("view", "ann@example.com")])
    assert people(shop) == {"view": 1}

    tables = shop.db.rows("SELECT relation::text FROM ranking._relation WHERE kind = 'r'")
    stored = "".join(str(shop.db.rows(f"SELECT t::text FROM {table} t")) for (table,) in tables)
    assert shop.name in stored
    assert "ann@" not in stored + logged()
    assert b"ann@".hex() not in stored


def test_a_day_s_users_are_forgotten_once_it_has_been_quiet_for_id_retention(shop, clock):
    then = shop.db.now()
    shop.send([event("view", "ann")])
    shop.sync()
    for _ in range(3):
        clock.advance(timedelta(hours=40))
        shop.restart_worker()
        shop.send([event("view", "ann", at=then)])
        assert people(shop) == {"view": 1}
    clock.advance(timedelta(hours=49))
    wait_until(lambda: rows_in(shop, "_window_users") == 0, "the users to be deleted")


def test_the_users_of_orders_outlast_the_others_so_that_a_late_refund_finds_them(shop, clock):
    for order, user in enumerate(("ann", "ann", "bob")):
        shop.send([event("order", user, order_id=order), event("view", user)])
        shop.sync()
    clock.advance(5 * DAY)
    wait_until(lambda: rows_in(shop, "_window_users") == 1, "the rows to be deleted or merged")
    shop.restart_worker()
    shop.send(event("cancel", None, order_id=order) for order in (0, 2))
    assert people(shop) == {"view": 2, "order": 2, "cancel": 1}
    assert_exact(shop, periods=["7d"])


def test_five_minutes_forget_their_users_when_they_lose_their_totals(shop):
    shop.send([event("view", "ann")])
    shop.sync()
    shop.alter(periods=["day"])
    shop.alter(periods=["10m", "day"])
    shop.send([event("view", "ann")])
    assert people(shop) == people(shop, "hourly_metrics") == {"view": 1}
    assert shop.top("10m") == [(1, "mug", 0.1)]


def test_counts_wait_for_a_large_day_s_users_and_survive_a_restart(shop):
    """The day has more users than a commit may load."""
    yesterday = "ranking._now() - interval '1 day'"
    record_views(shop, 150_000, "n", "n %% 10", yesterday)
    shop.sync()
    next_held = "SELECT nextval('ranking._held_counts_id_seq')"
    first_held = shop.db.value(next_held) + 1
    for _ in range(2):
        shop.restart_worker()
        record_views(shop, 1000, "n + 149500", "n %% 10", yesterday)
    assert people(shop) == people(shop, "hourly_metrics") == {"view": 150_500}
    assert shop.db.value(next_held) > first_held
    assert rows_in(shop, "_held_counts") == 0
    assert shop.in_redis("7d")[0][1] == 1505


@pytest.mark.parametrize("is_limited_at_first", [False, True])
def test_events_count_in_a_closed_day_whose_users_do_not_fit_in_memory(
    shop, stack, settings, is_limited_at_first
):
    users, then = 200_000, shop.db.now() - DAY

    def send(kind, numbers):
        shop.produce(
            "\n".join(
                json.dumps(event(kind, n, n % 10, then - n % 2 * HOUR, country="KR"))
                for n in numbers[first : first + 1000]
            )
            for first in range(0, len(numbers), 1000)
        )

    shop.add_attribute("country")
    shop.sync()
    limit = wait_until(lambda: shop.status().memory_bytes, "the first measure") // MB + 10
    logged = stack.postgres.watch_log()
    if is_limited_at_first:
        settings.set("ranking.memory_limit", limit)
    send("like", range(users))
    shop.sync()
    settings.set("ranking.memory_limit", limit)
    for first in range(0, 20_000, 2000):
        send("like", range(users - 10_000 + first, users - 8000 + first))
        send("unlike", [first, first, first + 1])
    expected = {"like": users + 10_000 - 10, "unlike": 20}
    assert people(shop) == people(shop, "hourly_metrics") == expected
    assert people(Audience(shop, "country=KR")) == expected
    assert "memory limit" not in logged()


def test_a_shuffled_backfill_is_exact(shop):
    dice, now = random.Random(1), shop.db.now()
    kinds = ["view", "view", "like", "unlike"]
    for _ in range(3):
        shop.send(
            event(dice.choice(kinds), dice.randrange(9), dice.randrange(2), now - ago)
            for ago in (90 * DAY * dice.random() for _ in range(3000))
        )
        shop.sync()
    days = {windows.day_of(each.at, shop.oracle.zone) for each in shop.oracle.events}
    assert {(r.day, r.item, r.signal): r.people for r in shop.view("daily_metrics")} == {
        (day, *key): each.people for day in days for key, each in shop.oracle.measures(day).items()
    }
    assert_exact(shop)


def drain_within(board, stack, settings, megabytes, traffic):
    """A board that passes its limit says so in the log, however briefly."""
    board.call("pause")
    simulate(brokers=stack.kafka.address, topic=board.topic, **traffic)
    settings.set("ranking.memory_limit", megabytes)
    logged = stack.postgres.watch_log()
    board.call("resume")
    board.sync("600 s")
    assert "memory limit" not in logged()


@pytest.mark.slow
def test_a_shuffled_backfill_is_exact_in_less_memory_than_its_users_take(shop, stack, settings):
    span = 90 * 86400
    traffic = {"events": 2_500_000, "items": 100, "users": 3000, "ids": 0, "shuffled": True}
    traffic |= {"start": int(shop.db.now().timestamp()) - span, "span": span}
    drain_within(shop, stack, settings, 40, traffic)

    ledger = PeopleLedger(shop.oracle.signals)
    ledger.add(map(json.loads, simulate(**traffic)))
    ledger.audit(shop.db, shop.name, lengths=[86400])
    assert 18 * sum(people(shop).values()) > 40 * MB


def test_a_user_with_most_of_the_traffic_takes_little_memory_or_disk(shop, stack, settings):
    traffic = {"events": 400_000, "items": 50, "users": 1, "ids": 0}
    traffic |= {"start": int(shop.db.now().timestamp()) - 60, "span": 60}
    drain_within(shop, stack, settings, 16, traffic)
    assert people(shop)["view"] == 50
    assert shop.view("sources")[0].top_user_share == 1
    stored = """SELECT sum(octet_length(records)) FROM ranking._window_users
                WHERE board_id = ranking._board_id(%s)"""
    assert shop.db.value(stored, shop.name) < 3 * traffic["events"]


def test_a_blocked_user_is_ignored_and_replay_removes_the_past(shop):
    shop.send([event("view", "bot", "spam"), event("view", 42, "spam"), event("view", "ann")])
    shop.send([event("order", "bot", order_id=1), event("cancel", None, order_id=1)])
    shop.sync()
    shop.block("bot", "42")
    shop.send([event("like", "bot", "spam"), event("like", 42, "spam"), event("like", None)])
    assert_exact(shop)
    assert shop.status().ignored == 2
    assert "blocked_users" in shop.view("ignored")[0].reason

    shop.call("replay", shop.db.now().date())
    shop.oracle.forget_blocked(shop.db.now() - DAY)
    assert_exact(shop)
    assert shop.top() == [(1, "mug", 0.3)]


@pytest.mark.parametrize("mapping", [{}, {"row": "$.id"}])
def test_the_refunds_of_a_blocked_user_s_orders_take_nothing(shop, mapping):
    def place(user, number):
        shop.produce([event("order", user, order_id=number, id=number)], topic=orders)

    def cancel(number):
        shop.produce([event("cancel", None, order_id=number)])

    orders = shop.add_topic(partitions=1, mapping=mapping)
    place("ann", 1)
    place("bot", 2)
    cancel(2)
    assert people(shop) == {"order": 2, "cancel": 1}
    shop.block("bot")
    shop.call("replay", shop.db.now().date())
    cancel(3)
    shop.sync()
    place("bot", 3)
    place("bot", 4)
    shop.sync()
    cancel(4)
    assert people(shop) == {"order": 1}
    assert shop.top() == [(1, "mug", 0.7)]

    shop.db.execute("DELETE FROM ranking.blocked_users WHERE board = %s", shop.name)
    shop.call("replay", shop.db.now().date())
    assert people(shop) == {"order": 2, "cancel": 1}


@pytest.mark.parametrize(
    "unblock",
    [
        "DELETE FROM ranking.blocked_users WHERE user_id = 'bot'",
        "UPDATE ranking.blocked_users SET user_id = 'other' WHERE user_id = 'bot'",
        "TRUNCATE ranking.blocked_users",
    ],
)
def test_a_user_who_is_unblocked_counts_again(board, unblock):
    board.block("bot")
    with board.db.connect() as other:
        other.execute("BEGIN; LOCK ranking.blocked_users")
        board.restart_worker()
        board.send([event("view", "bot")])
        assert_exact(board)
        other.execute(f"{unblock}; COMMIT")
    board.oracle.blocked.clear()
    board.send([event("view", "bot")])
    assert_exact(board)
    assert board.status().counted == 1


def test_blocked_users_need_a_board_and_go_with_it(board):
    with pytest.raises(psycopg.Error, match='board "nowhere" does not exist'):
        board.db.execute("INSERT INTO ranking.blocked_users VALUES ('nowhere', 'bot')")
    board.block("bot")
    board.call("drop_board")
    assert board.view("blocked_users") == board.db.rows("TABLE ranking._blocked") == []


def test_sources_shows_guests_and_warns_of_an_outsize_user(shop):
    shop.send(event("view", n % 500 if n % 4 else None) for n in range(2000))
    shop.sync()
    (source,) = shop.view("sources")
    assert (source.no_user_share, source.top_user_share, source.warning) == (0.25, 0, None)

    shop.send([event("view", "guest")] * 2000)
    shop.sync()
    (source,) = shop.view("sources")
    assert source.no_user_share == 0.125
    assert source.top_user_share == pytest.approx(0.5, abs=0.02)
    assert "one user has" in source.warning
    assert "guest " not in source.warning


def test_sources_forgets_the_shares_when_the_board_stops_reading_users(board):
    board.block("bot")
    board.send([event("view", "guest")] * 200)
    board.sync()
    assert board.view("sources")[0].warning
    board.db.execute("DELETE FROM ranking.blocked_users WHERE board = %s", board.name)
    (source,) = board.view("sources")
    assert (source.top_user_share, source.warning) == (None, None)
