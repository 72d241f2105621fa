"""Runs docs/managed.md on two servers. The shop's has none of the extension's files."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from harness import ROOT, Database, wait_until
from harness.manual import examples
from harness.servers import script

SHOP = "-- On the shop's database"
PRODUCTS = 3000

# What a provider's own administrator has done.
PROVIDER = """
    CREATE EXTENSION postgres_fdw;
    GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO shop"""

STOCK = f"""
    CREATE TABLE product AS
    SELECT id::bigint, 'Product ' || id AS name, (ARRAY['shoes', 'mugs'])[id % 2 + 1] AS category,
           id % 3 AS stock, 'secret' AS supplier
    FROM generate_series(1, {PRODUCTS}) id;
    ALTER TABLE product ADD PRIMARY KEY (id);
    CREATE TABLE order_line (id bigserial PRIMARY KEY, product_id bigint, price numeric,
                             quantity integer, ordered_at timestamptz DEFAULT now(), address text);
    INSERT INTO order_line (product_id, price, quantity, address)
    SELECT id, 10, 1, 'secret' FROM product, generate_series(0, 300 / id)"""

GROUP_BY = """
    SELECT rank() OVER (ORDER BY count(*) DESC), p.id, name, category, stock
    FROM order_line JOIN product p ON p.id = product_id
    GROUP BY p.id ORDER BY count(*) DESC, p.id::text COLLATE "C" DESC"""


@pytest.fixture
def managed(make_server, shared_dir):
    pg_config = script("copy-postgres", shared_dir).strip()
    for path in [path for path in Path(shared_dir).rglob("ranking*") if path.is_file()]:
        path.unlink()
    server = make_server("postgres", "wal_level = logical", "fsync = off", PG_CONFIG=pg_config)
    with closing(Database(server.port)) as provider:
        assert provider.rows("SELECT FROM pg_available_extensions WHERE name = 'ranking'") == []
        provider.execute("CREATE ROLE shop LOGIN REPLICATION")
        provider.execute("CREATE DATABASE shop OWNER shop")
    with closing(Database(server.port, dbname="shop")) as provider:
        provider.execute(PROVIDER)
    with closing(Database(server.port, dbname="shop", user="shop")) as db:
        db.execute(STOCK)
        yield db
    server.stop()


@pytest.fixture
def ours(stack, make_server):
    server = make_server(
        "postgres",
        "shared_preload_libraries = 'ranking'",
        "ranking.redis_url = ''",
        "wal_retrieve_retry_interval = 200ms",
        "fsync = off",
        start=False,
    )
    rules = server.data / "pg_hba.conf"
    rules.write_text("host all shop_reader 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    with closing(Database(server.start().port)) as db:
        yield db


def blocks_for(shop, ours):
    """The page's blocks of SQL with the session for each, and addressed to the test's servers."""
    for example in examples((ROOT / "docs/managed.md").read_text()):
        sql = example.sql.replace(
            "host=shop.example.com port=5432 sslmode=require",
            f"host=127.0.0.1 port={shop.options['port']}",
        ).replace(
            "host 'ranking.example.com', port '5432', sslmode 'require'",
            f"host '127.0.0.1', port '{ours.options['port']}'",
        )
        assert set(re.findall(r"host[= ]'?([\w.]+)", sql)) <= {"127.0.0.1"}
        yield (shop if sql.startswith(SHOP) else ours), sql


def catch_up(shop, ours):
    digest = "SELECT count(*), sum(id * product_id) FROM order_line"
    copied = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
    wait_until(lambda: ours.value(copied) and ours.row(digest) == shop.row(digest), "the rows")
    ours.call("sync", "shop")


def foreign_scan(plan):
    return (
        plan
        if "Remote SQL" in plan
        else next(filter(None, map(foreign_scan, plan.get("Plans", []))), None)
    )


def test_a_shop_without_the_library_reads_its_rankings(managed, ours):
    shop = managed
    assert not shop.value("SELECT rolsuper FROM pg_roles WHERE rolname = current_user")
    assert not shop.rows("SELECT FROM pg_available_extensions WHERE name = 'ranking'")
    *steps, (_, shoes), (_, cards), (_, joined) = blocks_for(shop, ours)
    statements = [(db, s) for db, sql in steps for s in sql.split(";\n") if s.strip()]
    for db, statement in statements:
        db.execute(statement)

    def assert_current():
        catch_up(shop, ours)
        ranked = shop.rows(GROUP_BY)
        assert shop.rows(shoes) == [r[:3] for r in ranked if r.category == "shoes" and r.stock][:20]
        assert set(shop.rows(cards)) == {(r.id, r.rank) for r in ranked if r.id in (7, 42)}
        assert [row[:2] for row in shop.rows(joined)] == [row[:2] for row in ranked[:20]]

    assert_current()
    shop.execute("UPDATE order_line SET product_id = 42 WHERE product_id = 1")
    shop.execute("DELETE FROM order_line WHERE product_id = 2")
    shop.execute("INSERT INTO order_line (product_id) SELECT 2998 FROM generate_series(1, 50)")
    assert_current()
    assert shop.rows("SELECT state FROM rankings.status") == [("running",)]

    ours.execute("ANALYZE product")  # Autovacuum would do so within a minute.

    # The shop filters nothing itself, and is sent only the rows that it returns.
    for query, clauses, rows in (
        (shoes, ("category = 'shoes'", "stock > 0", "ORDER BY place", "LIMIT 20"), 20),
        (cards, ("item_id = ANY",), 2),
        (joined, ("ORDER BY place", "LIMIT 20"), 20),
    ):
        explained = shop.value(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON)\n{query}")
        scan = foreign_scan(explained[0]["Plan"])
        for clause in (*clauses, "board = 'shop'"):
            assert clause in scan["Remote SQL"]
        assert (scan["Actual Rows"], scan.get("Filter")) == (rows, None)

    # Drivers prepare their statements, and PostgreSQL may then plan them without the values.
    prepared = shoes.replace("'shoes'", "$1").replace("'7d'", "$2")
    shop.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE best AS\n{prepared}")
    explained = shop.value("EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) EXECUTE best('shoes', '7d')")
    scan = foreign_scan(explained[0]["Plan"])
    assert ("LIMIT 20" in scan["Remote SQL"], scan["Actual Rows"]) == (True, 20), scan

    # The page's cure for a lost slot.
    ours.execute("DROP SUBSCRIPTION from_shop")
    shop.execute("DELETE FROM order_line WHERE product_id = 3")
    ours.execute("TRUNCATE product, order_line")
    ours.execute(next(sql for _, sql in statements if "CREATE SUBSCRIPTION" in sql))
    assert_current()
