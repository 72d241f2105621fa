"""Table sources: whatever is done to a table, the board's totals equal a GROUP BY over it."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest

from harness import Board, Database, wait_until
from harness.clusters import scratch_database
from harness.dumps import restore
from harness.tables import COLUMNS, MAPPING, Shop


def test_a_backfill_and_every_kind_of_change(shop):
    shop.insert(20000, at="now() - g % 5 * interval '1 day'")
    shop.add()
    shop.assert_exact()
    for change in (
        "INSERT INTO {} VALUES (0, 'new', 3, 2)",
        "UPDATE {} SET quantity = 5 WHERE id % 7 = 0",
        "UPDATE {} SET product_id = 'moved', ordered_at = now() - interval '9 days' WHERE id < 50",
        "UPDATE {} SET id = -id WHERE id % 11 = 0",
        "DELETE FROM {} WHERE id % 3 = 0",
        "INSERT INTO {} VALUES (1, 'upsert', 1, 1) ON CONFLICT (id) DO UPDATE SET quantity = 9",
        "VACUUM FULL {}",
        "TRUNCATE {0}; INSERT INTO {0} VALUES (2, 'after', 1, 1)",
        "TRUNCATE {}",
    ):
        shop.run(change)
        shop.assert_exact()
    status = shop.board.status()
    assert (status.state, status.rejected) == ("running", 0)
    assert shop.board.in_redis() == []
    assert shop.db.rows("SELECT FROM ranking._table_change") == []


def test_what_is_rolled_back_does_not_count(shop):
    shop.insert(1000)
    shop.add(backfill=False)
    shop.run("BEGIN; UPDATE {} SET quantity = 2; ROLLBACK")
    shop.run(
        """BEGIN; INSERT INTO {0} VALUES (-1, 'before', 1, 1);
           SAVEPOINT a; SAVEPOINT b; UPDATE {0} SET quantity = 2; RELEASE b;
           UPDATE {0} SET quantity = 3 WHERE id = 1; ROLLBACK TO a;
           SAVEPOINT c; INSERT INTO {0} VALUES (-2, 'within', 1, 1); RELEASE c;
           INSERT INTO {0} VALUES (-3, 'after', 1, 1); COMMIT"""
    )
    shop.assert_exact("id < 0")


def test_without_a_backfill_old_rows_count_once_they_change(shop):
    shop.insert(100, at="now() - interval '2 days'")
    shop.add(backfill=False)
    shop.assert_exact("false")
    shop.run("UPDATE {} SET quantity = 4 WHERE id <= 10")
    shop.run("INSERT INTO {} VALUES (-1, 'new', 1, 1)")
    shop.assert_exact("id <= 10")
    shop.run("VACUUM FULL {}")
    shop.assert_exact("id <= 10")
    shop.board.call("replay", shop.days_ago(3))
    shop.assert_exact()


def test_a_backfill_needs_a_time_and_ignores_rows_past_retention(make_shop):
    shop = make_shop(retention="10 days")
    shop.insert(300, at="now() - g % 2 * interval '20 days'")
    with pytest.raises(psycopg.Error, match="without a time"):
        shop.add({"signal": "order"})
    shop.add()
    shop.run("UPDATE {} SET quantity = 7")
    shop.assert_exact("id % 2 = 0")
    shop.run("UPDATE {} SET ordered_at = now() - interval '20 days' WHERE id <= 100")
    shop.assert_exact("id % 2 = 0 AND id > 100")
    assert (shop.board.status().state, shop.board.view("rejected")) == ("running", [])


def test_an_old_row_with_no_time_never_counts_today(shop):
    shop.insert(10, at="CASE WHEN g > 1 THEN now() END")
    shop.add()
    shop.assert_exact("id > 1")
    shop.run("VACUUM FULL {}")
    shop.board.call("retry_rejected")
    shop.assert_exact("id > 1")
    assert [(row.key, row.reason[:15]) for row in shop.board.view("rejected")] == [
        ("(1)", "time is missing")
    ]


def test_a_row_with_no_time_keeps_that_of_its_insert(shop, clock):
    shop.add({"signal": "order"})
    shop.insert(10)
    shop.assert_exact()
    clock.advance(timedelta(days=2))
    for change in ("UPDATE {} SET quantity = 7", "VACUUM FULL {}"):
        shop.run(change)
        shop.assert_exact()
    shop.board.call("replay", shop.days_ago(3))
    shop.assert_exact()
    assert shop.board.view("rejected") == []


def test_rows_outlast_order_retention(make_shop, clock):
    shop = make_shop(order_retention="1 day")
    shop.add()
    shop.insert(50)
    shop.assert_exact()
    clock.advance(timedelta(days=5))
    shop.board.restart_worker()
    shop.run("UPDATE {0} SET quantity = 7; DELETE FROM {0} WHERE id < 9")
    shop.assert_exact()


def test_a_bad_row_is_rejected_and_shows_only_the_mapped_columns(make_shop):
    shop = make_shop(preset="revenue")
    shop.run("ALTER TABLE {} ADD address text DEFAULT 'Elm Street'")
    shop.add()
    shop.insert(200)
    shop.assert_exact()
    before = shop.counted()
    shop.run(
        """UPDATE {0} SET price = NULL WHERE id = 1;
           INSERT INTO {0} VALUES (-1, NULL, 1, 1), (-2, 'a', 'NaN', 1), (-3, 'a', 1e300, 1);
           INSERT INTO {0} VALUES (-4, 'a', 1, 1, 'infinity');
           INSERT INTO {0} VALUES (-5, repeat('x', 9000000), 1, 1)"""
    )
    assert shop.counted() == before
    rejected = {row.key: row for row in shop.board.view("rejected")}
    assert rejected.keys() == {"(1)", "(-1)", "(-2)", "(-3)", "(-4)", "(-5)"}
    assert "price" in rejected["(1)"].reason
    assert "8 MiB" in rejected["(-5)"].reason
    assert rejected["(1)"].relation == f"public.{shop.table}"
    assert "product_id" in rejected["(1)"].payload
    assert not any("Elm" in row.payload for row in rejected.values())

    # A retry reads the table, and not the payload, which is out of date by now.
    shop.run(
        "DELETE FROM {0} WHERE id < -1; UPDATE {0} SET price = 8, product_id = 'b' WHERE id = 1"
    )
    shop.board.sync()
    assert shop.board.call("retry_rejected") == [(6,)]
    shop.assert_exact("id > 0")
    assert [row.key for row in shop.board.view("rejected")] == ["(-1)"]
    assert shop.board.status().rejected == 1


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("text", r"E'a,\\)\n é' || g"),
        ("uuid", "md5(g::text)::uuid"),
        ("numeric", "g"),
        ("timestamptz", "timestamptz '2020-03-04 05:06:07.8Z' + g * interval '1 day'"),
        ("float8", "g / 3.0"),
        ("bytea", "int4send(g)"),
        ("daterange", "daterange(date '2020-03-04' + g, NULL)"),
    ],
    ids=lambda text: text if text.isalnum() else "",
)
def test_keys_do_not_depend_on_the_writers_settings(make_shop, kind, value):
    shop = make_shop(f"({COLUMNS}, code {kind}, PRIMARY KEY (code, id))")
    shop.run(f"INSERT INTO {{}} SELECT 1, g, 1, 1, now(), {value} FROM generate_series(1, 30) g")
    shop.add()
    shop.assert_exact()
    with shop.db.connect() as writer:
        writer.execute(
            f"""SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata';
                SET bytea_output = escape; SET extra_float_digits = -5;
                SET client_encoding = latin1;
                UPDATE {shop.table} SET quantity = 2 WHERE product_id < '2';
                DELETE FROM {shop.table} WHERE product_id > '3'"""
        )
    if kind == "numeric":
        shop.run("UPDATE {} SET code = code * 1.0")
    shop.assert_exact()


def test_arrays_records_and_json_are_read_and_casts_are_not(stack, db):
    with scratch_database(stack, db, "LATIN1") as other:
        other.execute(
            """CREATE TYPE mood AS ENUM ('order');
               CREATE FUNCTION trap(mood) RETURNS json LANGUAGE sql
                   RETURN to_json(1 / (random() * 0));
               CREATE CAST (mood AS json) WITH FUNCTION trap;
               CREATE DOMAIN sku AS text;
               CREATE TYPE entry AS (item sku, quantity float8);
               CREATE TABLE t (id text PRIMARY KEY, type mood, items entry[], more jsonb,
                               at timestamp DEFAULT (now() AT TIME ZONE 'Asia/Seoul'));
               SELECT ranking.create_board('b', 'Asia/Seoul');
               SELECT ranking.add_table_source('b', 't',
                                               '{"items": ["$.items", "$.more.lines"]}')"""
        )
        other.execute(
            """INSERT INTO t VALUES
               ('é', 'order', ARRAY[('caf"é', 2.5)::entry, ('b', 1)::entry], NULL),
               ('ü', 'order', NULL, '{"lines": [{"item": "b", "quantity": 3}]}')"""
        )
        totals = "SELECT item, quantity FROM ranking.daily_metrics WHERE lines > 0 ORDER BY item"
        other.call("sync", "b")
        assert other.rows(totals) == [("b", 4), ('caf"é', 2.5)]
        other.execute("DELETE FROM t WHERE id = 'é'")
        other.call("sync", "b")
        assert other.rows(totals) == [("b", 3)]

        # The trigger goes with the extension, and the table stays writable.
        other.call("drop_board", "b")
        other.execute("SELECT ranking.create_board('c', 'UTC'), ranking.add_table_source('c', 't')")
        other.call("pause", "c")
        other.execute("BEGIN; DELETE FROM t; SAVEPOINT s; DROP EXTENSION ranking; COMMIT")
        assert other.rows("SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass") == []


@pytest.mark.parametrize("at_once", [False, True])
def test_a_table_that_becomes_a_partition_counts_once(shop, at_once):
    shop.insert(50)
    shop.add()
    shop.board.sync()
    shop.run(
        f"""ALTER TABLE {{0}} RENAME TO {{0}}_old;
            CREATE TABLE {{0}} ({COLUMNS}, PRIMARY KEY (id, ordered_at)) PARTITION BY RANGE (id);
            ALTER TABLE {{0}}_old DROP CONSTRAINT {{0}}_pkey, ALTER ordered_at SET NOT NULL;
            ALTER TABLE {{0}} ATTACH PARTITION {{0}}_old FOR VALUES FROM (0) TO (100);
            CREATE TABLE {{0}}_new PARTITION OF {{0}} DEFAULT"""
    )
    with pytest.raises(psycopg.errors.DuplicateObject, match=f"reads table .*{shop.table}_old"):
        shop.add()
    with shop.db.connection.transaction() if at_once else nullcontext():
        shop.board.call("drop_table_source", f"{shop.table}_old")
        shop.add()
    shop.assert_exact()
    shop.run("UPDATE {0} SET id = id + 100 WHERE id > 40; UPDATE {0} SET quantity = 7")
    shop.assert_exact()
    with pytest.raises(psycopg.errors.DuplicateObject):
        shop.board.call("add_table_source", f"{shop.table}_new", MAPPING)


def test_a_source_that_is_attached_to_another_counts_once(make_shop):
    shop = make_shop(f"({COLUMNS}, PRIMARY KEY (id)) PARTITION BY RANGE (id)")
    shop.run(
        """CREATE TABLE {0}_a PARTITION OF {0} FOR VALUES FROM (0) TO (100);
           CREATE TABLE {0}_b (LIKE {0} INCLUDING ALL);
           INSERT INTO {0}_b VALUES (100, 'mug', 5, 1), (101, 'rug', 7, 2)"""
    )
    shop.insert(50)
    shop.add()
    shop.board.call("add_table_source", f"{shop.table}_b", MAPPING)
    shop.board.sync()
    shop.run("ALTER TABLE {0} ATTACH PARTITION {0}_b FOR VALUES FROM (100) TO (200)")
    shop.assert_exact()
    shop.run("UPDATE {0} SET id = CASE id WHEN 1 THEN 150 WHEN 100 THEN 60 ELSE id END, price = 3")
    shop.assert_exact()


def test_partitions_come_and_go(make_shop, owner):
    shop = make_shop(f"({COLUMNS}, PRIMARY KEY (id)) PARTITION BY RANGE (id)")
    shop.run(
        f"""CREATE TABLE {{0}}_a PARTITION OF {{0}} FOR VALUES FROM (0) TO (100);
            ALTER TABLE {{0}} OWNER TO {owner}; ALTER TABLE {{0}}_a OWNER TO {owner}"""
    )
    shop.insert(50)
    shop.add()
    shop.assert_exact()
    for change in (
        """CREATE TABLE {0}_b PARTITION OF {0} FOR VALUES FROM (100) TO (200)
               PARTITION BY HASH (id);
           CREATE TABLE {0}_b0 PARTITION OF {0}_b FOR VALUES WITH (MODULUS 2, REMAINDER 0);
           CREATE TABLE {0}_b1 PARTITION OF {0}_b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
           UPDATE {0} SET id = id + 100, quantity = 8 WHERE id > 20""",
        """CREATE TABLE {0}_c (ordered_at timestamptz, quantity integer, price numeric,
                               product_id text, id bigint NOT NULL);
           INSERT INTO {0}_c VALUES (now(), 3, 2, 'attached', 200), (now(), 3, 2, 'attached', 201);
           ALTER TABLE {0} ATTACH PARTITION {0}_c FOR VALUES FROM (200) TO (300)""",
        "UPDATE {0}_c SET quantity = 4 WHERE id = 200",
        "TRUNCATE {0}_b1",
        "ALTER TABLE {0} DETACH PARTITION {0}_c; UPDATE {0}_c SET quantity = 5",
        "DELETE FROM {0} WHERE id = 1; DROP TABLE {0}_a, {0}_c",
    ):
        shop.run(f"SET ROLE {owner}; {change}; RESET ROLE")
        shop.assert_exact()


def test_writers_commit_in_any_order(shop):
    shop.insert(30000)

    def write(seed):
        dice = random.Random(seed)
        with shop.db.connect() as writer:
            for _ in range(60):
                key = dice.randrange(12)
                change = dice.choice(
                    (
                        f"""INSERT INTO {shop.table} VALUES ({key}, {seed}, 1, 1)
                            ON CONFLICT (id) DO UPDATE SET quantity = {dice.randrange(1, 9)}""",
                        f"DELETE FROM {shop.table} WHERE id = {key}",
                        f"""UPDATE {shop.table} SET price = price + 1
                            WHERE id % 40 = {key} AND id > 28000""",
                    )
                )
                end = dice.choice(("COMMIT", "COMMIT", "ROLLBACK"))
                writer.execute(f"BEGIN; {change}; SELECT pg_sleep({dice.random() / 100}); {end}")

    shop.add()
    with shop.db.connect() as late, ThreadPoolExecutor() as pool:
        # So many keys are logged before the commit, and below those of the other writers.
        late.execute(f"BEGIN; UPDATE {shop.table} SET quantity = 6 WHERE id BETWEEN 100 AND 2000")
        writers = pool.map(write, range(4))
        shop.board.restart_worker()
        list(writers)
        shop.assert_exact()
        late.execute("COMMIT")
    shop.assert_exact()


def test_a_new_mapping_reads_the_table_again(shop):
    shop.insert(100)
    shop.add()
    shop.assert_exact()
    shop.board.call("alter_table_source", shop.table, MAPPING | {"where": {"$.quantity": 2}})
    shop.assert_exact("quantity = 2")
    shop.run("UPDATE {} SET quantity = 3 - quantity")
    shop.assert_exact("quantity = 2")


def test_replay_reads_the_table_again(shop):
    shop.insert(500, at="now() - g % 5 * interval '1 day'")
    shop.add()
    shop.assert_exact()
    shop.board.call("replay", shop.days_ago(2))
    shop.run("DELETE FROM {} WHERE id < 100")
    shop.assert_exact()
    assert not shop.board.status().replaying

    shop.board.call("drop_table_source", shop.table)
    with pytest.raises(psycopg.Error, match="is no longer a source"):
        shop.board.call("replay", shop.days_ago(2))


def test_a_dropped_source_keeps_its_counts_and_resumes(shop):
    shop.insert(100)
    shop.add()
    before = shop.counted()
    with pytest.raises(psycopg.errors.DuplicateObject):
        shop.add()
    shop.db.execute(
        "SELECT ranking.drop_table_source(%s, %s::regclass)", shop.board.name, shop.table
    )
    assert (shop.triggers(), shop.board.view("table_sources")) == ([], [])
    shop.run("DELETE FROM {} WHERE id < 50")
    assert shop.counted() == before
    shop.add()
    shop.assert_exact()


def test_two_boards_and_a_table_of_refunds(make_shop):
    orders, refunds = make_shop(), make_shop()
    orders.run("INSERT INTO {} VALUES (1, 'mug', 5, 10)")
    refunds.run("INSERT INTO {} VALUES (1, 'mug', NULL, 3)")
    orders.add(MAPPING | {"order": "$.id"})
    refunds.add()
    mapping = MAPPING | {"signal": "cancel", "order": "$.id"}
    orders.board.call("add_table_source", refunds.table, mapping)

    def refunded():
        orders.board.sync()
        rows = orders.board.view("daily_metrics")
        return sum(row.amount for row in rows if row.signal == "cancel")

    assert refunded() == 15
    refunds.run("UPDATE {} SET quantity = 4")
    assert refunded() == 20
    refunds.assert_exact()
    refunds.run("TRUNCATE {}")
    assert refunded() == 0


@pytest.mark.parametrize("backfilled", [False, True])
def test_the_refund_of_a_cancelled_order_takes_nothing(make_shop, backfilled):
    orders, refunds = make_shop(), make_shop()
    rows = f"""INSERT INTO {orders.table} VALUES (1, 'mug', 5, 10), (2, 'cancelled', 5, 10);
               INSERT INTO {refunds.table} VALUES (1, 'mug', 5, 3), (2, 'cancelled', 5, 3)"""
    if backfilled:
        orders.run(rows)
    mapping = MAPPING | {"order": "$.id"}
    orders.add(mapping | {"where": {"$.product_id": {"not": "cancelled"}}})
    orders.board.call("add_table_source", refunds.table, mapping | {"signal": "cancel"})
    if not backfilled:
        orders.run(rows)
    orders.board.sync()
    assert [row.item for row in orders.board.call("top")] == ["mug"]


def test_an_order_that_is_deleted_during_a_replay_stays_known(make_shop):
    orders, refunds = make_shop(), make_shop()
    board = orders.board
    for shop, signal in ((orders, "order"), (refunds, "cancel")):
        shop.run("INSERT INTO {} VALUES (1, 'mug', 5, 3), (2, 'rug', 5, 3)")
        board.call("add_table_source", shop.table, MAPPING | {"signal": signal, "order": "$.id"})
    board.sync()
    board.call("pause")
    board.call("replay", orders.days_ago(1))
    orders.run("DELETE FROM {} WHERE id = 2")
    board.call("resume")
    board.sync()
    assert {(row.signal, row.item, row.quantity) for row in board.view("daily_metrics")} == {
        ("order", "mug", 3),
        ("cancel", "mug", 3),
    }


@pytest.mark.slow
def test_orders_and_refunds_are_exact_whenever_the_worker_ends(make_shop):
    orders, refunds = make_shop(), make_shop()
    board = orders.board
    orders.insert(20000, at="now() - g % 3 * interval '1 day'")
    orders.add(MAPPING | {"order": "$.id"})
    board.call("add_table_source", refunds.table, MAPPING | {"signal": "cancel", "order": "$.id"})
    dice = random.Random(1)
    for step, change in enumerate(
        (
            "UPDATE {0} SET quantity = 4 WHERE id % 3 = 0",
            "INSERT INTO {1} SELECT g, g % 37, 1, 3 FROM generate_series(1, 20000, 2) g",
            "VACUUM FULL {0}",
            "SELECT ranking.replay('{2}', current_date - 1)",
            "DELETE FROM {0} WHERE id % 5 = 0",
            "CREATE TEMP TABLE kept ON COMMIT DROP AS SELECT * FROM {1} WHERE id > 5000;"
            "TRUNCATE {1}; INSERT INTO {1} TABLE kept",
        )
    ):
        orders.db.execute(change.format(orders.table, refunds.table, board.name))
        time.sleep(dice.random() / 4)
        board.restart_worker()
        if step == 1:
            board.sync()  # Every order has been seen before any is deleted.
    orders.assert_exact()
    refunded = orders.db.rows(
        f"""SELECT (o.ordered_at AT TIME ZONE 'UTC')::date, o.product_id,
                   sum(least(o.quantity, r.quantity)) AS quantity,
                   sum(o.price * least(o.quantity, r.quantity)) AS amount
            FROM {orders.table} o JOIN {refunds.table} r USING (id) GROUP BY 1, 2"""
    )
    assert {tuple(row) for row in refunded} == {
        (row.day, row.item, row.quantity, row.amount)
        for row in board.view("daily_metrics")
        if row.signal == "cancel"
    }


def test_columns_of_an_older_schema(make_shop):
    shop = make_shop(
        """(id char(8) PRIMARY KEY, product_id char(12), price real, quantity smallint,
            status char(10) DEFAULT 'paid', ordered_on date DEFAULT (now() AT TIME ZONE 'UTC'))"""
    )
    shop.run("INSERT INTO {} VALUES ('a', 'mug', 19.9, 2), ('b', 'rug', 5, 1)")
    shop.add(
        {
            "signal": "order",
            "at": "$.ordered_on",
            "at_format": "YYYY-MM-DD",
            "where": {"$.status": "paid"},
        }
    )
    shop.board.sync()
    shop.run("DELETE FROM {} WHERE id = 'b'")
    assert shop.counted() == {(shop.days_ago(0), "mug", 1, 2, Decimal("39.8"))}


def test_a_price_of_type_money_is_a_number(make_shop):
    shop = make_shop("(id int PRIMARY KEY, product_id text, price money, quantity int)")
    shop.add({"signal": "order"})
    shop.run("INSERT INTO {} VALUES (1, 'sofa', 1299.5, 2)")
    assert shop.counted() == {(shop.days_ago(0), "sofa", 1, 2, Decimal(2599))}


def test_a_subscription_is_followed_from_its_initial_copy(shop, make_server, settings):
    settings.set("wal_retrieve_retry_interval", "200ms")
    server = make_server("postgres", "wal_level = logical", "fsync = off")
    with closing(Database(server.port)) as db:
        publisher = Shop(db, None, table=shop.table)
        db.execute("CREATE PUBLICATION p FOR ALL TABLES")
        publisher.insert(3000)
        shop.add(backfill=False)
        source = f"host=127.0.0.1 port={server.port} user=postgres"
        shop.run(f"CREATE SUBSCRIPTION {{}} CONNECTION '{source}' PUBLICATION p")
        try:
            for change in (
                "SELECT",
                "UPDATE {} SET id = -id, quantity = 7 WHERE id < 90",
                "INSERT INTO {0} VALUES (0, 'new', 1, 1); DELETE FROM {0} WHERE id > 2000",
                "TRUNCATE {}",
            ):
                publisher.run(change)
                wait_until(lambda: shop.grouped() == publisher.grouped(), "the subscription")
                shop.assert_exact()
        finally:
            shop.run("DROP SUBSCRIPTION {}")


def test_a_restored_copy_goes_on_where_the_dump_was_taken(stack, db, redis, tmp_path):
    with scratch_database(stack, db) as old, scratch_database(stack, db) as new:
        shop = Shop(old, Board(old, None, redis))
        board = shop.board.name
        shop.insert(100, at="now() - interval '1 day'")
        shop.add(backfill=False)
        shop.run("UPDATE {} SET quantity = 4 WHERE id <= 10")
        shop.assert_exact("id <= 10")
        old.call("pause", board)
        shop.run("UPDATE {0} SET quantity = 5 WHERE id <= 20; DELETE FROM {0} WHERE id < 5")

        new.execute("DROP EXTENSION ranking; DROP SCHEMA ranking")
        restore(old, new, tmp_path)
        old.call("drop_board", board)

        shop.db = shop.board.db = new
        shop.run("DELETE FROM {} WHERE id = 7")
        new.call("resume", board)
        shop.assert_exact("id <= 20")
        shop.run("TRUNCATE {}")
        shop.assert_exact()
        new.call("drop_board", board)


def test_a_transform_sees_every_column_and_rejected_shows_none(shop):
    shop.run(
        """ALTER TABLE {0} ADD address text DEFAULT 'Elm Street';
           CREATE FUNCTION {0}_paid(line jsonb) RETURNS jsonb LANGUAGE sql RETURN CASE
               WHEN line ->> 'address' = 'Oak Lane' THEN to_jsonb((line ->> 'address')::integer)
               WHEN line ->> 'address' = 'Elm Street' THEN line END"""
    )
    shop.insert(9000)
    shop.add(transform=f"{shop.table}_paid")
    try:
        for change in (
            "UPDATE {} SET quantity = 5 WHERE id < 300",
            "UPDATE {} SET address = NULL WHERE id < 100",
            "DELETE FROM {} WHERE id > 8000",
            "INSERT INTO {} VALUES (0, 'a', 1, 1, now(), 'Oak Lane')",
        ):
            shop.run(change)
            shop.assert_exact("address = 'Elm Street'")
        (rejected,) = shop.board.view("rejected")
        assert (rejected.key, rejected.payload) == ("(0)", "(0)")
        assert "Oak" not in repr([rejected, shop.board.status()])
    finally:
        shop.run("DROP FUNCTION {}_paid")

    shop.run("UPDATE {} SET quantity = 6")
    with pytest.raises(psycopg.Error, match="_paid"):
        shop.board.sync()
    shop.board.call("alter_table_source", shop.table, transform="")
    shop.assert_exact()
