"""An audience after a board's or a list's name: in every reader, and live in Redis."""

import random
from datetime import timedelta

import psycopg
import pytest

from event_support import view
from harness import Audience, List, assert_every_reader, assert_exact, wait_until
from harness.board import stamp_of

LIVE_LIMIT = 5000


@pytest.fixture
def shop(make_board, clock):
    clock.set("2026-03-14T12:10:00Z")
    board = make_board(partitions=1, audiences=["country", "age,country"])
    board.add_attribute("country", "age")
    return board


def fill(board, seed=1):
    rng, now = random.Random(seed), board.db.now()
    board.send(
        {
            "type": rng.choice(["view", "view", "like", "order", "unlike"]),
            "item": rng.randrange(12),
            "at": (now - timedelta(hours=rng.choice([0, 0, 1, 2, 24, 48]))).isoformat(),
            "country": rng.choice(["KR", "KR", "US", "a:b", None]),
            "age": rng.choice([20, 30, None]),
        }
        for _ in range(300)
    )


def comes_from_redis(audience):
    plan = audience.db.rows(
        "EXPLAIN ANALYZE SELECT * FROM ranking.live WHERE board = %s AND period = 'day'",
        audience.name,
    )
    return "Snapshot Reads: 0" in str(plan)


def test_every_reader_takes_an_audience(shop):
    shop.set_item("1", "One", ["shoes"])
    shop.set_item("2", "Two", ["shoes"], hidden=True)
    fill(shop)
    for audience in ("country=KR", "age=20,country=a%3Ab", "age=20", "country=KR|US"):
        assert_every_reader(Audience(shop, audience), periods=["day", "3h"])
    assert shop.redis.exists(f"ranking:{shop.name}:shoes:20260314:country=KR")
    korea = Audience(shop, "country=KR")
    assert korea.call("top_by") == shop.call("top_by", audience="country=KR") == korea.top()
    assert korea.call("describe_item", "1")[0].name == "One"


def test_any_spelling_of_a_live_audience_is_read_from_redis(shop):
    fill(shop)
    shop.sync()
    assert comes_from_redis(Audience(shop, "country=%4bR|KR,age=20"))
    assert not comes_from_redis(Audience(shop, "age=20"))
    unseen = Audience(shop, "country=TV")
    assert unseen.top() == [] and comes_from_redis(unseen)


def test_a_lost_set_is_not_taken_for_an_empty_one(shop):
    fill(shop)
    shop.sync()
    korea = Audience(shop, "country=KR")
    recorded = "SELECT true FROM ranking._redis_key WHERE key = %s"
    wait_until(lambda: shop.db.value(recorded, korea.key().encode()), "the key's record")
    shop.redis.delete(korea.key(), stamp_of(korea.key()))
    assert korea.top(n=99) == korea.oracle.ranking("day", shop.db.now())
    assert_exact(korea)


def test_live_has_an_audiences_rows_wherever_a_query_names_it(shop):
    shop.send([view("mug", country="KR"), view("mug", country="US"), view("mug", country="US")])
    shop.sync()
    names = {"all": shop.name, "kr": f"{shop.name}:country=KR", "us": f"{shop.name}:country=%55S"}
    scores = {"all": 0.3, "kr": 0.1, "us": 0.2}
    given = "(VALUES (%(kr)s, 'mug'), (%(us)s, 'mug'), (%(all)s, 'mug'), ('none', 'mug')) v (n, i)"
    for rest, expected in [
        ("WHERE starts_with(board, %(all)s)", ["all"]),
        ("WHERE board = %(us)s", ["us"]),
        ("WHERE board IN (%(all)s, %(kr)s, %(kr)s, 'none:age=20')", ["all", "kr"]),
        (f"JOIN {given} ON board = n WHERE true", ["all", "kr", "us"]),
        (f"JOIN {given} ON board = n AND item = i WHERE true", ["all", "kr", "us"]),
    ]:
        query = f"SELECT board, score FROM ranking.live {rest} AND period = 'day'"
        rows = shop.db.connection.execute(query, names)
        assert sorted(rows) == sorted((names[n], scores[n]) for n in expected), rest


@pytest.mark.parametrize(
    ("audience", "words"),
    [
        ("", "needs an equals sign"),
        ("country=KR,", "needs an equals sign"),
        ("country=", "1 to 64 bytes"),
        ("country=KR|", "1 to 64 bytes"),
        ("country=100%", "written as %25"),
        ("country=a=b", "written as %3D"),
        ("country=%FF", "not valid UTF-8"),
        ("country=%00", "not valid UTF-8"),
        ("country=KR,country=US", "twice"),
        ("city=Seoul", 'no attribute "city"'),
    ],
)
def test_a_mistake_in_an_audience_is_named(shop, audience, words):
    for reader in ("top", "baseline_top", "sync"):
        with pytest.raises(psycopg.Error, match=words):
            Audience(shop, audience).call(reader)


def test_an_audience_cannot_be_changed(shop):
    for call in (["pause"], ["record", view("mug")], ["drop_board"]):
        with pytest.raises(psycopg.Error, match="can only be read"):
            Audience(shop, "country=KR").call(*call)


def test_a_list_counts_only_its_audience(shop):
    fill(shop)
    young = List(shop, audience="age=20,country=KR|US", carry_top=3)
    fill(shop, seed=2)
    for ranking in (young, Audience(young, "country=KR"), Audience(young, "age=30")):
        assert_every_reader(ranking, periods=["day"])
    pid = shop.worker_pid()
    young.alter(audience="age=30")
    assert_exact(young)
    assert_exact(Audience(young, "country=KR"))
    assert shop.worker_pid() == pid


def test_the_sets_follow_the_setting_and_the_items(shop):
    def keys():
        shop.sync()
        start = f"ranking:{shop.name}:"
        return {key.removeprefix(start) for key in shop.redis.keys(f"{start}*20260314:*")}

    shop.send([view("mug", country="KR", age=20), view("pen", country="US")])
    shop.set_item("mug", segments=["cups"])
    both = {"20260314:age=20,country=KR", "cups:20260314:age=20,country=KR"}
    countries = {"20260314:country=KR", "20260314:country=US"}
    assert keys() == both | countries | {"cups:20260314:country=KR"}
    pid = shop.worker_pid()
    shop.alter(audiences=["country"])
    shop.set_item("mug")
    shop.set_item("pen", segments=["cups"])
    assert keys() == countries | {"cups:20260314:country=US"}
    assert not shop.redis.exists(stamp_of(Audience(shop, "country=KR").key(segment="cups")))
    shop.alter(audiences=[])
    assert keys() == set() and shop.worker_pid() == pid


def test_entries_are_freed_when_their_windows_have_passed(shop, clock):
    shop.alter(periods=["hour"], carry=0, audiences=["country"])
    for item, brand in (("kept", "Acme"), ("7", "Zed")):
        shop.set_item(item, segments=["shoes"], groups={"brand": brand})
    brands = List(shop, group_by="brand")
    shop.send(view(n % 150, country=n // 150) for n in range(12_000))
    shop.sync()
    clock.set("2026-03-14T13:10:00Z")
    shop.send([view("kept", country=3)])
    shop.sync()
    clock.set("2026-03-14T14:10:00Z")
    shop.sync()
    shop.send([view("kept", country=3), view("7", country=3), view("7", country=4)])
    shop.set_item("kept", groups={"brand": "Zed"})
    for at in (shop.db.now(), shop.db.now() - timedelta(hours=1)):
        for ranking in (shop, brands):
            assert_exact(Audience(ranking, "country=3"), at=at)
    assert len(shop.redis.keys(f"{{ranking:{shop.name}:2026031414:*}}:stamp")) == 2


def test_audiences_past_the_limit_are_read_from_postgres(shop, clock):
    shop.alter(periods=["24h"], audiences=["country"])
    shop.send(view("mug", country=n) for n in range(LIVE_LIMIT))
    shop.sync()
    shop.send([view("pen", country="late"), view("pen", country=0)])
    assert f'{LIVE_LIMIT} audiences by "country"' in shop.wait_for_state("degraded").last_error
    shop.sync()
    assert Audience(shop, "country=late").top("24h") == [(1, "pen", 0.1)]
    assert len(Audience(shop, "country=0").in_redis("24h")) == 2

    clock.advance(timedelta(hours=26))
    shop.send([view("pen", country="late")])
    assert_exact(Audience(shop, "country=late"))
    shop.wait_for_state("running")
