"""Joins on the column board, of live and the metrics: they name audiences, and stay quick."""

import pytest

PRODUCTS = 2000

# None of these can name an audience.
AMONG_OURS = [
    "live a JOIN live b USING (board, item) WHERE a.period = 'day' AND b.period = 'hour'",
    """live a JOIN live b USING (board, item)
       WHERE a.board IN (%(all)s, 'other') AND a.period = 'day' AND b.period = 'hour'""",
    "live JOIN daily_metrics USING (board, item) WHERE period = 'day'",
    "daily_metrics JOIN hourly_metrics USING (board, item)",
    """live JOIN product ON shop = board AND id = item
       WHERE board IN (%(all)s, 'other') AND period = 'day' AND place <= 10""",
    "product LEFT JOIN daily_metrics ON board = shop AND item = id WHERE shop = %(all)s",
]
WITH_A_TABLE = [
    "live JOIN product ON shop = board AND id = item WHERE period = 'day' AND place <= 10",
    "daily_metrics JOIN product ON shop = board AND id = item",
]


@pytest.fixture
def shop(make_board, clock):
    clock.set("2026-03-14T12:10:00Z")
    return make_board(partitions=0)


@pytest.fixture
def session(shop):
    with shop.db.connect() as session:
        session.execute("SET search_path = ranking; SET jit = off")
        session.execute("CREATE TEMP TABLE product (shop text, id text, PRIMARY KEY (shop, id))")
        yield session


def record(shop, events):
    shop.db.execute("SELECT ranking.record(%s, to_jsonb(%s::jsonb[]))", shop.name, events)
    shop.sync()


def record_countries(shop):
    shop.add_attribute("country")
    record(
        shop,
        [f'{{"type": "view", "item": "mug", "country": "{each}"}}' for each in ("KR", "KR", "US")],
    )


def nodes_of(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes_of(child)


@pytest.mark.parametrize("has_attributes", [False, True])
def test_a_join_that_names_no_audience_reads_each_ranking_once(shop, session, has_attributes):
    if has_attributes:
        shop.add_attribute("country")
    record(shop, [f'{{"type": "view", "item": {n}}}' for n in range(PRODUCTS)])
    session.execute(
        "INSERT INTO product SELECT %s, n FROM generate_series(0, %s) n", (shop.name, PRODUCTS)
    )
    session.execute("ANALYZE product")
    for rest in AMONG_OURS + WITH_A_TABLE * (not has_attributes):
        query = f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT count(*) FROM {rest}"
        plan = session.execute(query, {"all": shop.name}).fetchone()[0][0]["Plan"]
        named = [n for n in nodes_of(plan) if n.get("Relation Name") in ("live", "_board_names")]
        assert plan["Total Cost"] < 1e12, rest
        assert 0 < max(node["Actual Loops"] for node in named) < 10, rest


def test_a_join_of_many_relations_has_the_audiences_that_it_names(shop, session):
    record_countries(shop)
    names = {"kr": f"{shop.name}:country=KR", "us": f"{shop.name}:country=US"}
    given = "unnest(ARRAY[%(kr)s, %(us)s]) given"
    for rest in [
        f"{given} JOIN daily_metrics a ON a.board = given JOIN hourly_metrics m ON m.board = given",
        f"""{given} JOIN daily_metrics a ON a.board = given
            JOIN hourly_metrics b USING (board, item) JOIN daily_metrics m USING (board, item)""",
        f"""{given} JOIN live l ON l.board = given AND l.period = 'day'
            LEFT JOIN daily_metrics m ON m.board = l.board AND m.item = l.item""",
        """live JOIN daily_metrics m USING (board)
           WHERE period = 'day' AND board IN (%(kr)s, %(us)s)""",
        """live JOIN daily_metrics m USING (board)
           WHERE period = 'day' AND m.board IN (%(kr)s, %(us)s)""",
    ]:
        rows = session.execute(f"SELECT m.board, m.lines FROM {rest}", names)
        assert sorted(rows) == [(names["kr"], 2), (names["us"], 1)], rest


def test_a_prepared_join_notices_the_first_attribute(shop, session):
    session.execute("INSERT INTO product VALUES (%s, 'mug')", (f"{shop.name}:country=KR",))
    queries = ["live WHERE period = 'day' AND", "daily_metrics WHERE"]

    def counts():
        return [
            session.execute(
                f"SELECT count(*) FROM product, {rest} board = shop", prepare=True
            ).fetchone()[0]
            for rest in queries
        ]

    assert counts() == [0, 0]
    record_countries(shop)
    assert counts() == [1, 1]


@pytest.mark.parametrize("method", ["nestloop", "hashjoin"])
def test_a_joined_name_that_is_unknown_has_no_rows_under_any_plan(shop, session, method):
    record(shop, ['{"type": "view", "item": "mug"}'])
    session.execute("CREATE TEMP TABLE wanted (board text, period text, item text)")
    for names in [(shop.name, "day"), ("nowhere", "day"), (shop.name, "decade"), (shop.name, "9d")]:
        session.execute("INSERT INTO wanted VALUES (%s, %s, 'mug')", names)
    session.execute("ANALYZE wanted")
    for other in {"nestloop", "hashjoin", "mergejoin"} - {method}:
        session.execute(f"SET enable_{other} = off")
    rows = session.execute("SELECT board, period FROM wanted JOIN live USING (board, period, item)")
    assert rows.fetchall() == [(shop.name, "day")]


def test_live_passes_over_a_board_that_was_dropped_after_the_snapshot(shop, session, make_board):
    record(shop, ['{"type": "view", "item": "mug"}'])
    other = make_board(partitions=0)
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    session.execute("SELECT")
    other.call("drop_board")
    rows = session.execute("SELECT board FROM live WHERE period = 'day'").fetchall()
    assert (shop.name,) in rows
