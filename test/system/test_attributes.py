"""Attributes: their names and values, the totals that are kept by them, and their limits."""

import random
from datetime import timedelta
from functools import partial

import psycopg
import pytest
from psycopg.types.json import Jsonb

from event_support import view
from harness import Audience, List, assert_exact, wait_until

NOW = "2026-03-14T12:10:00Z"
LIMIT = 100_000
BREAKDOWNS = """
    SELECT count(DISTINCT node) FROM ranking._chunk JOIN ranking._window w ON -w.id = window_id
    WHERE w.board_id = ranking._board_id(%s) AND w.period = 'day'"""


@pytest.fixture
def shop(make_board, clock):
    clock.set(NOW)
    board = make_board(partitions=1)
    board.add_attribute("country", "age")
    return board


def assert_metrics(board, *audiences):
    board.sync()
    for audience in (Audience(board, each) for each in audiences):
        for relation, period in (("daily_metrics", "day"), ("hourly_metrics", "hour")):
            expected = audience.oracle.totals(period, board.db.now())
            assert expected
            assert {
                (r.item, r.signal): (r.lines, r.total, r.quantity, r.amount, r.unpriced)
                for r in audience.view(relation)
            } == {key: measures[:5] for key, measures in expected.items()}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (("add_attribute", "country"), "already has attribute"),
        (("add_attribute", "a=b"), "invalid attribute name"),
        (("add_attribute", None), "invalid attribute name"),
        (("drop_attribute", "city"), "has no attribute"),
        (("audience", {"city": "Seoul"}), 'has no attribute "city"'),
        (("audience", Jsonb(["KR"])), "must be a JSON object"),
        (("audience", {"country": None}), "needs a string"),
        (("audience", {"country": [["KR"]]}), "needs a string"),
        (("audience", {"country": []}), "1 to 64 bytes"),
        (("audience", {"country": "é" * 33}), "1 to 64 bytes"),
        (("audience", {"age": list(range(10_000))}), "longer than"),
    ],
)
def test_a_mistake_is_named(shop, call, words):
    with pytest.raises(psycopg.Error, match=words):
        shop.call(*call)


def test_a_board_has_at_most_eight(shop):
    shop.call("add_attribute", "country", if_not_exists=True)
    shop.add_attribute(*"abcdef")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        shop.add_attribute("g")
    shop.drop_attribute("a")
    shop.add_attribute("g")
    assert sorted(row.attribute for row in shop.view("attributes")) == [
        "age",
        *"bc",
        "country",
        *"defg",
    ]


def test_audience_writes_the_canonical_name(shop):
    def name(given, board=shop.name):
        return shop.db.call("audience", board, given)[0][0].removeprefix(shop.name)

    assert name({}) == ""
    assert name({"country": "KR", "age": ["9", 10.0, True, "9"]}) == ":age=10|9|true,country=KR"
    assert name({"country": "a,b=c|d:{e} 5%\n한"}) == ":country=a%2Cb%3Dc%7Cd%3A%7Be%7D 5%25%0A한"
    assert name({"age": 1}, f"{shop.name}:country=%4b%52") == ":age=1,country=KR"


def test_any_short_text_is_a_value_and_anything_else_is_absent(shop):
    values = ["KR", "kr", " KR", "a,b=c|d:{e}%", "'; --", "한국", "x" * 64, 7, 1.5, True]
    absent = ["", None, "x" * 65, ["KR"], {"code": "KR"}]
    shop.send(view(n, country=value, age=1) for n, value in enumerate(values + absent))
    names = [shop.call("audience", {"country": value})[0][0] for value in values]
    assert_metrics(shop, "age=1", *(name.partition(":")[2] for name in names))
    assert_exact(shop)


def test_the_mapping_gives_an_attributes_path(shop):
    shop.call("alter_source", shop.topic, {"attributes": {"country": "$.geo.code"}})
    shop.produce([view("mug", geo={"code": "KR"}, country="US")])
    shop.sync()
    assert [row.item for row in Audience(shop, "country=KR").view("daily_metrics")] == ["mug"]
    shop.drop_attribute("country")
    shop.produce([view("pen", age=1)])
    shop.sync()
    assert [row.item for row in Audience(shop, "age=1").view("daily_metrics")] == ["pen"]


def test_an_attribute_added_again_starts_from_zero(shop):
    shop.send([view("mug", country="KR", age=1)])
    shop.sync()
    shop.drop_attribute("country")
    shop.add_attribute("country")
    shop.send([view("pen", country="KR", age=1), view("mug", age=1)])
    assert_metrics(shop, "country=KR", "age=1")


@pytest.mark.parametrize("setting", ["enable_nestloop", "enable_hashjoin", "enable_sort"])
def test_metrics_have_an_audiences_rows_wherever_a_query_names_it(shop, setting):
    shop.send([view("mug", country=country) for country in ("KR", "KR", "US", None)])
    shop.sync()
    names = {"all": shop.name, "kr": f"{shop.name}:country=KR", "us": f"{shop.name}:country=%55S"}
    lines = {names["all"]: 4, names["kr"]: 2, names["us"]: 1}
    given = "unnest(ARRAY[%(kr)s, %(us)s, 'none:country=KR']) given"
    with shop.db.connect() as session:
        session.execute(f"SET {setting} = off; SET jit = off")
        for rest, expected in [
            ("WHERE starts_with(board, %(all)s)", ["all"]),
            ("WHERE board IN (%(all)s, %(kr)s, %(us)s, %(kr)s, NULL)", ["all", "kr", "us"]),
            ("WHERE board = %(kr)s OR %(us)s = board AND item = 'mug'", ["kr", "us"]),
            ("WHERE board = (SELECT %(kr)s) AND item = 'mug'", ["kr"]),
            (f"JOIN {given} ON board = given", ["kr", "us"]),
            (f"RIGHT JOIN {given} ON board = given WHERE given !~ '^none'", ["kr", "us"]),
            (f"WHERE board IN (SELECT * FROM {given})", ["kr", "us"]),
        ]:
            rows = session.execute(f"SELECT board, lines FROM ranking.daily_metrics {rest}", names)
            assert sorted(rows) == sorted((names[n], lines[names[n]]) for n in expected), rest


def test_totals_survive_compaction_and_a_crash(shop, stack):
    rng = random.Random(1)
    for count in (3000, 3000, 20):
        shop.send(
            {"type": rng.choice(["view", "order"]), "item": f"{rng.randrange(2000):0200}"}
            | {"price": rng.choice([None, 2.5]), "country": rng.choice("ABC"), "age": n % 7}
            for n in range(count)
        )
        wait_until(lambda: shop.status().counted == len(shop.oracle.events), "a commit")
    wait_until(lambda: shop.db.value(BREAKDOWNS, shop.name) > 10, "the root to be dealt out")
    shop.send([view("last", country="A")])
    wait_until(lambda: "last" in dict(shop.in_redis()), "a commit to the journal")
    stack.postgres.kill().start()
    assert_metrics(shop, "country=A", "age=1|2,country=B|C")
    one = "SELECT lines FROM ranking.daily_metrics WHERE board = %s AND item = 'last'"
    assert shop.db.rows(one, f"{shop.name}:country=A|B") == [(1,)]


def test_replay_gives_a_new_attribute_its_past(shop):
    events = [view("mug", country="KR", city="Seoul"), view("pen", city="Busan")]
    shop.produce(events)
    shop.sync()
    shop.add_attribute("city")
    assert Audience(shop, "city=Seoul").view("daily_metrics") == []
    shop.call("replay", shop.db.now().date())
    for event in events:
        shop.oracle.add(event, shop.db.now())
    assert_metrics(shop, "city=Seoul", "country=KR")


def test_a_refund_and_a_changed_row_leave_the_audience_that_they_counted_in(shop):
    def lines(country):
        rows = Audience(shop, f"country={country}").view("daily_metrics")
        return {row.signal: row.lines for row in rows}

    order = {"type": "order", "item": "mug", "order_id": 1}
    shop.produce([order | {"country": "KR"}, order | {"type": "cancel", "country": "US"}])
    shop.add_topic(partitions=1, mapping={"row": "$.id"})
    for country in ("US", "JP"):
        shop.produce([view("pen", id=1, country=country)], topic=shop.topics[1])
        shop.sync()
    assert list(map(lines, ("KR", "US", "JP"))) == [{"order": 1, "cancel": 1}, {}, {"view": 1}]


def test_expiry_takes_all_that_a_day_stored(shop, clock):
    shop.send([view("mug", country="KR")])
    shop.alter(retention="1 day", hourly_retention="1 hour")
    shop.sync()
    left = """SELECT (SELECT count(*) FROM ranking._chunk WHERE -window_id = ANY (%s)) AS chunks,
                     (SELECT count(*) FROM ranking._combinations WHERE board_id = %s)"""
    board_id = shop.db.value("SELECT ranking._board_id(%s)", shop.name)
    ids = shop.db.value("SELECT array_agg(id) FROM ranking._window WHERE board_id = %s", board_id)
    assert shop.db.row(left, ids, board_id) == (2, 1)
    clock.set(shop.db.now() + timedelta(days=80))
    shop.restart_worker()
    wait_until(lambda: shop.db.row(left, ids, board_id) == (0, 0), "the day to expire")


def send_sessions(board, sessions):
    """A thousand to a message, which is quicker than one each. They are read as a backlog."""
    board.call("pause")
    board.produce(
        "\n".join(
            f'{{"type":"view","item":{n % 3},"country":"KR","session":"{n:032}"}}'
            for n in sessions[first : first + 1000]
        )
        for first in range(0, len(sessions), 1000)
    )
    board.call("resume")
    board.sync()


def lines_of(ranking):
    return sum(row.lines for row in ranking.view("daily_metrics"))


def test_past_the_limit_a_new_combination_counts_on_the_whole_board_only(shop):
    shop.add_attribute("session")
    korea = Audience(shop, "country=KR")
    send_sessions(shop, range(LIMIT))
    assert shop.status().state == "running"

    send_sessions(shop, range(LIMIT - 10, LIMIT + 500))
    assert (lines_of(shop), lines_of(korea)) == (LIMIT + 510, LIMIT + 10)
    warnings = []
    shop.db.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    shop.top()
    korea.top(at=shop.db.now() - timedelta(days=1))
    assert warnings == []
    reads = [korea.top, partial(korea.call, "baseline_top")]
    reads += [partial(korea.view, relation) for relation in ("hourly_metrics", "live")]
    for read in reads:
        read()
    assert warnings == [f'the audiences of board "{shop.name}" lack some events of 2026-03-14'] * 4

    shop.restart_worker()
    assert 'attribute "session" has the most values' in shop.wait_for_state("degraded").last_error

    shop.drop_attribute("session")
    send_sessions(shop, range(5))
    assert lines_of(korea) == LIMIT + 15
    shop.wait_for_state("running")
    shop.call("replay", shop.db.now().date())
    shop.sync()
    warnings.clear()
    assert lines_of(korea) == lines_of(shop) and warnings == []


def test_what_the_limit_turned_away_is_not_taken_back_from_an_audience(shop):
    shop.set_signal("order", 0.7, people=True)
    shop.add_attribute("session")
    send_sessions(shop, range(LIMIT))
    order = {"type": "order", "item": "mug", "user": "ann", "country": "US", "session": "late"}
    shop.produce([order | {"order_id": 1}])
    shop.sync()
    shop.drop_attribute("session")
    shop.produce([order | {"order_id": 2}, {"type": "cancel", "order_id": 1}])
    shop.sync()
    rows = Audience(shop, "country=US").view("daily_metrics")
    assert [(row.signal, row.lines, row.people) for row in rows] == [("order", 1, 1)]
    shop.wait_for_state("running")


def test_the_settings_that_name_attributes_are_checked(shop):
    shop.alter(audiences=["country", "country, age", "age,country"])
    korean = List(shop, audience="country=%4BR,age=2|1", audiences=["age"])
    assert shop.view("boards")[0].audiences == ["age,country", "country"]
    assert [(r.audience, r.audiences) for r in shop.view("lists")] == [
        ("age=1|2,country=KR", ["age"])
    ]
    for change in (shop.alter, korean.alter):
        for audiences, words in [(["age,city"], "no attribute"), ([None], "invalid audiences")]:
            with pytest.raises(psycopg.Error, match=words):
                change(audiences=audiences)
    with pytest.raises(psycopg.Error, match="needs an equals sign"):
        korean.alter(audience="country")
    with pytest.raises(psycopg.Error, match=f'by board "{shop.name}", list "{korean.name}"'):
        shop.drop_attribute("country")
    shop.alter(audiences=[])
    korean.alter(audience="age=1")
    shop.drop_attribute("country")


@pytest.mark.slow
def test_a_runaway_attribute_stays_within_the_memory_limit(shop, settings, stack):
    settings.set("ranking.memory_limit", "64MB")
    logged = stack.postgres.watch_log()
    shop.add_attribute("session")
    shop.alter(periods=["24h"], audiences=["session"])
    send_sessions(shop, range(15 * LIMIT))
    assert lines_of(shop) == 15 * LIMIT
    assert "memory limit" not in logged()


@pytest.mark.slow
def test_large_messages_of_runaway_values_stay_within_the_memory_limit(shop, settings, stack):
    shop.add_topic(partitions=4)
    count, now = 8 * LIMIT, int(shop.db.now().timestamp())
    shop.call("pause")
    messages = (
        "\n".join(
            f'{{"type":"view","item":{n % 3000},"at":{now - n % 48 * 3600},"age":"{n:064}"}}'
            for n in range(first, first + 1000)
        )
        for first in range(0, count, 1000)
    )
    shop.produce(messages, topic=shop.topics[1])
    settings.set("ranking.memory_limit", "40MB")
    logged = stack.postgres.watch_log()
    shop.call("resume")
    shop.sync()
    assert lines_of(shop) == count
    assert "memory limit" not in logged()
