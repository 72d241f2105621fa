"""A source table's writers never fail or wait because of a board, and its owner may alter it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from json import dumps

import psycopg
import pytest

from harness import Board, wait_until
from harness.clusters import install, ranking_settings
from harness.tables import COLUMNS, MAPPING, Shop

KEYS = count(10**6)

LOCK_EVERYTHING = """
    DO $$ BEGIN
        EXECUTE (SELECT 'LOCK ' || string_agg(relation::text, ', ')
                 FROM ranking._relation WHERE kind = 'r');
    END $$"""

AS_AN_UPDATE_WOULD = """
    CREATE OR REPLACE FUNCTION ranking._log_row() RETURNS trigger
        AS '$libdir/ranking', 'ranking_log_row' LANGUAGE c;
    ALTER TABLE ranking._table_source ADD more text;
    ALTER TABLE ranking._table_change ADD more text"""


def write(shop, role="none", patience="1ms"):
    """Writes as a new session, which fails if it has to wait for any lock."""
    key = next(KEYS)
    with shop.db.connect() as writer:
        writer.execute(f"SET lock_timeout = '{patience}'; SET ROLE {role}")
        writer.execute(f"INSERT INTO {shop.table} VALUES ({key}, 'mug', 2, 1)")
        writer.execute(
            f"""BEGIN ISOLATION LEVEL SERIALIZABLE;
                UPDATE {shop.table} SET quantity = quantity + 1;
                DELETE FROM {shop.table} WHERE id = (SELECT min(id) FROM {shop.table}); COMMIT"""
        )


@contextmanager
def open_transaction(shop, statement, end="COMMIT"):
    with shop.db.connect() as other:
        other.execute("BEGIN")
        other.execute(statement.format(board=shop.board.name, table=shop.table))
        yield
        other.execute(end)


@pytest.fixture
def followed(shop):
    shop.insert(500)
    shop.add()
    shop.board.sync()
    return shop


@pytest.mark.parametrize(
    ("statement", "end"),
    [
        ("SELECT ranking.alter_board('{board}', retention => '100 days')", "COMMIT"),
        ("SELECT ranking.replay('{board}', current_date)", "COMMIT"),
        ("SELECT ranking.alter_table_source('{board}', '{table}')", "COMMIT"),
        ("SELECT ranking.drop_table_source('{board}', '{table}')", "ROLLBACK"),
        ("SELECT ranking.drop_board('{board}')", "ROLLBACK"),
        ("REINDEX TABLE ranking._table_change", "COMMIT"),
        (LOCK_EVERYTHING, "COMMIT"),
        (AS_AN_UPDATE_WOULD, "ROLLBACK"),
    ],
    ids=[
        "alter",
        "replay",
        "remap",
        "drop_source",
        "drop",
        "reindex",
        "lock",
        "update",
    ],
)
def test_an_open_transaction_holds_up_no_writer(followed, statement, end):
    with open_transaction(followed, statement, end):
        write(followed)
    followed.assert_exact()


def test_a_paused_board_and_a_dead_worker_catch_up(followed, owner):
    followed.run(f"GRANT ALL ON {{}} TO {owner}")
    followed.board.call("pause")
    write(followed, owner)
    followed.run("TRUNCATE {}")
    followed.insert(20)
    write(followed, owner)
    followed.board.call("resume")
    followed.assert_exact()


@pytest.mark.slow
def test_spooled_and_prepared_changes_survive_a_crash(stack, make_server, redis):
    server = make_server("postgres", *ranking_settings(stack), "max_prepared_transactions = 2")
    db = install(server)
    shop = Shop(db, Board(db, None, redis))
    shop.insert(20)
    shop.add(backfill=False)
    shop.run("BEGIN; UPDATE {} SET quantity = 9 WHERE id = 1; PREPARE TRANSACTION 'logged'")
    with shop.db.connect() as locker:
        locker.execute("BEGIN; LOCK ranking._table_source")
        shop.run("UPDATE {} SET quantity = 9 WHERE id = 2")
    shop.run("COMMIT PREPARED 'logged'")
    shop.assert_exact("id <= 2")

    locker = db.connect()
    locker.execute(f"BEGIN; {LOCK_EVERYTHING}")
    shop.run("UPDATE {} SET quantity = 9 WHERE id = 3")
    shop.run("BEGIN; UPDATE {} SET quantity = 9 WHERE id = 4; PREPARE TRANSACTION 'kept'")
    shop.run("BEGIN; UPDATE {} SET quantity = 9 WHERE id = 5; PREPARE TRANSACTION 'undone'")
    server.kill().start()
    locker.close()
    shop.assert_exact("id <= 3")
    shop.run("COMMIT PREPARED 'kept'")
    shop.run("ROLLBACK PREPARED 'undone'")
    shop.assert_exact("id <= 4")
    wait_until(lambda: not any((server.data / "ranking_spool").iterdir()), "an empty spool")

    # Nor does a writer need the library to have been preloaded.
    shop.board.call("pause")
    db.execute("ALTER SYSTEM SET shared_preload_libraries = plpgsql")
    server.stop().start()
    write(shop)
    db.close()


def test_adding_and_dropping_wait_for_a_writer_without_stopping_the_others(shop):
    shop.insert(10)
    with ThreadPoolExecutor() as pool:
        with open_transaction(shop, "INSERT INTO {table} VALUES (0, 'early', 1, 1)"):
            with shop.db.connect() as admin, pytest.raises(psycopg.Error, match="put a trigger"):
                admin.execute("SET lock_timeout = '100ms'")
                admin.execute(
                    "SELECT ranking.add_table_source(%s, %s, %s)",
                    (shop.board.name, shop.table, dumps(MAPPING)),
                )
            adding = pool.submit(shop.add)
            for _ in range(10):
                write(shop, patience="5s")
            assert not adding.done()
        adding.result()
    shop.assert_exact()

    with open_transaction(shop, "SELECT FROM {table}"):
        shop.board.call("drop_board")
    assert len(shop.triggers()) == 1
    write(shop)
    assert shop.db.rows("SELECT FROM ranking._table_change") == []
    shop.db.execute("SELECT ranking.create_board('next', 'UTC'), ranking.drop_board('next')")
    assert shop.triggers() == []


@pytest.mark.parametrize("boards", [1, 2])
def test_waiting_for_one_table_does_not_hold_another(make_shop, boards):
    """A checkout writes to both tables, while a migration adds them in one transaction."""
    first, second = make_shop(), make_shop()
    if boards == 1:
        second.board = first.board
    adding = "; ".join(
        f"SELECT ranking.add_table_source('{shop.board.name}', '{shop.table}', '{dumps(MAPPING)}')"
        for shop in (first, second)
    )
    waits = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query = %s"
    with first.db.connect() as admin, first.db.connect() as checkout, ThreadPoolExecutor() as pool:
        checkout.execute(f"BEGIN; INSERT INTO {second.table} VALUES (1, 'mug', 2, 1)")
        added = pool.submit(admin.execute, adding)
        try:
            wait_until(lambda: first.db.value(waits, adding), "a second attempt")
            checkout.execute("SET lock_timeout = '5s'")
            checkout.execute(f"INSERT INTO {first.table} VALUES (1, 'rug', 2, 1)")
        finally:
            checkout.execute("COMMIT")
        added.result()
    assert first.counted() | second.counted() == first.grouped() | second.grouped()


def test_autovacuum_gives_way_to_a_new_source(shop, settings):
    shop.run(
        "ALTER TABLE {} SET (autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100)"
    )
    shop.insert(50000)
    shop.db.execute("SELECT pg_stat_force_next_flush()")
    settings.set("autovacuum_naptime", "1s")
    vacuums = "SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = %s::regclass"
    wait_until(lambda: shop.db.value(vacuums, shop.table), "autovacuum")
    shop.db.execute("SET lock_timeout = '5s'")
    shop.add(backfill=False)
    assert len(shop.triggers()) == 1


def test_a_writer_outlives_a_renaming_of_the_schema(followed):
    with followed.db.connect() as writer:
        writer.execute("BEGIN; ALTER SCHEMA ranking RENAME TO other")
        assert writer.execute(f"DELETE FROM {followed.table}").rowcount == 500
        writer.execute("ROLLBACK")


def test_a_trigger_on_another_table_feeds_no_source(shop, owner):
    shop.insert(10)
    shop.add(backfill=False)
    shop.db.call("grant_access", owner)
    trigger = "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = %s::regclass"
    copied = shop.db.value(trigger, shop.table).replace(shop.table, "own")
    shop.run(
        f"""SET ROLE {owner}; CREATE TABLE own (id bigint PRIMARY KEY); {copied};
            INSERT INTO own VALUES (1), (2); RESET ROLE"""
    )
    shop.assert_exact("false")


def test_a_locked_table_holds_up_nothing_else(followed):
    board = followed.board
    board.call("pause")
    write(followed)
    with open_transaction(followed, "LOCK {table}"):
        board.call("resume")
        board.call("record", {"type": "view", "item": "tray"})
        wait_until(lambda: "tray" in dict(board.in_redis()), "the recorded event")
        with pytest.raises(psycopg.Error, match="another transaction has locked it"):
            board.sync("1 s")
    assert followed.counted() == followed.grouped()


def test_alterations_are_followed(followed):
    table = followed.table
    followed.run("ALTER TABLE {0} RENAME TO {0}_new")
    followed.table += "_new"
    for change in (
        "ALTER TABLE {} ADD note text, DROP CONSTRAINT "
        + f"{table}_pkey, ADD PRIMARY KEY (product_id, id)",
        "ALTER TABLE {0} RENAME note TO remark; ALTER TABLE {0} DROP remark",
        "ALTER TABLE {} ALTER price TYPE numeric(9, 2) USING price * 2",
        "UPDATE {0} SET id = -id; ALTER TABLE {0} ALTER id TYPE integer",
        "ALTER TABLE {0} DISABLE TRIGGER ALL; DELETE FROM {0} WHERE id % 2 = 0;"
        "ALTER TABLE {0} ENABLE TRIGGER ALL",
    ):
        followed.run(change)
        write(followed)
        followed.assert_exact()
    assert [row.relation for row in followed.board.view("table_sources")] == [f"public.{table}_new"]


@pytest.mark.parametrize(
    ("change", "words", "cure"),
    [
        ("RENAME price TO cost", 'column "price"', "ALTER TABLE {} RENAME cost TO price"),
        ("DROP CONSTRAINT {0}_pkey", "primary key", "ALTER TABLE {} ADD PRIMARY KEY (id)"),
        ("SET UNLOGGED", "unlogged", "ALTER TABLE {} SET LOGGED"),
        ("DISABLE TRIGGER ALL", "trigger", None),
    ],
    ids=["column", "key", "unlogged", "trigger"],
)
def test_an_alteration_that_cannot_be_followed_stops_the_source(followed, change, words, cure):
    board = followed.board
    before = followed.counted()
    followed.run("ALTER TABLE {0} " + change)
    assert words in board.view("table_sources")[0].error
    assert words in board.wait_for_state("degraded").last_error
    assert followed.counted() == before
    write(followed)
    if "column" in words:
        with pytest.raises(psycopg.Error, match=words):
            board.sync()

    if cure:
        followed.run(cure)
    else:
        board.call("alter_table_source", followed.table)
    followed.assert_exact()
    board.wait_for_state("running")


def test_a_dropped_table_is_reported_and_its_successor_counts_once(followed):
    board = followed.board
    before = followed.counted()
    followed.run("DROP TABLE {}")
    assert "has been dropped" in board.wait_for_state("degraded").last_error
    assert followed.counted() == before

    Shop(followed.db, board, table=followed.table).insert(100)
    followed.add()
    followed.assert_exact()
    followed.run("DROP TABLE {}")
    board.call("drop_table_source", followed.table)
    board.sync()
    assert (board.wait_for_state("running").last_error, board.view("sources")) == (None, [])


def test_the_caller_needs_rights_on_the_table(shop, owner):
    shop.db.call("grant_access", owner, "admin")

    def add_as_admin(function="add_table_source"):
        with shop.db.connect() as admin:
            admin.execute(f"SET ROLE {owner}")
            admin.execute(f"SELECT ranking.{function}(%s, %s)", (shop.board.name, shop.table))

    for step in (
        "SELECT",
        f"GRANT TRIGGER, SELECT (id) ON {{}} TO {owner}",
        f"GRANT SELECT ON {{0}} TO {owner}; ALTER TABLE {{0}} ENABLE ROW LEVEL SECURITY",
    ):
        shop.run(step)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            add_as_admin()
    shop.run("ALTER TABLE {} DISABLE ROW LEVEL SECURITY")
    add_as_admin()
    shop.run(f"REVOKE SELECT ON {{}} FROM {owner}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        add_as_admin("alter_table_source")

    # An attribute would show the values of the column that it is named for.
    shop.run(
        f"ALTER TABLE {{0}} ADD email text, ADD city text; GRANT SELECT (city) ON {{0}} TO {owner}"
    )
    shop.db.execute(f"SET ROLE {owner}")
    shop.board.call("add_attribute", "city")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.board.call("add_attribute", "email")

    shop.run("RESET ROLE; CREATE FUNCTION {}_same(line jsonb) RETURNS jsonb RETURN line")
    shop.board.call("alter_table_source", shop.table, transform=f"{shop.table}_same")
    shop.db.execute(f"SET ROLE {owner}")
    try:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            shop.board.call("add_attribute", "email")
    finally:
        shop.run("RESET ROLE; DROP FUNCTION {}_same")


def test_what_cannot_be_a_source_is_refused(make_shop):
    shop = make_shop(f"({COLUMNS})")
    shop.run(
        """CREATE VIEW {0}_view AS TABLE {0}; CREATE TEMP TABLE fleeting (id int PRIMARY KEY);
           CREATE TABLE {0}_parent (PRIMARY KEY (id)) INHERITS ({0});
           CREATE TABLE {0}_child (PRIMARY KEY (id)) INHERITS ({0}_parent)"""
    )
    for table, mapping, words in (
        (shop.table, MAPPING, "no primary key"),
        (f"{shop.table}_view", MAPPING, "not a table"),
        ("fleeting", MAPPING, "temporary"),
        (f"{shop.table}_parent", MAPPING, "child tables"),
        ("ranking.items", MAPPING, "this extension"),
        ("pg_class", MAPPING, "PostgreSQL"),
        (f"{shop.table}_child", {"row": "$.id"}, "primary key"),
        (f"{shop.table}_child", {"signal": "nothing"}, "nothing"),
        (None, MAPPING, "must not be null"),
    ):
        with pytest.raises(psycopg.Error, match=words):
            shop.board.call("add_table_source", table, mapping)
    with pytest.raises(psycopg.errors.UndefinedObject):
        shop.board.call("drop_table_source", shop.table)
    assert shop.board.view("sources") == []


def test_a_path_must_begin_with_a_column(make_shop):
    shop = make_shop(f'({COLUMNS}, "Käufe" jsonb, PRIMARY KEY (id))')
    shop.insert(5)
    with pytest.raises(psycopg.Error, match=r'path "\$.orderd_at" of the mapping reads no column'):
        shop.add(MAPPING | {"at": "$.orderd_at"})
    shop.add()
    for mistake in (
        {"where": {"$.staus": {"not": "cancelled"}}},
        {"item": "@.sku"},
        {"item": {"all": ["$.product_id", "$.sku.size"]}},
        {"items": '$."Käufe"', "order": "@.sku"},
    ):
        with pytest.raises(psycopg.Error, match=r"(staus|sku).* reads no column"):
            shop.board.call("alter_table_source", shop.table, MAPPING | mistake)
    shop.assert_exact()

    shop.run("""UPDATE {} SET "Käufe" = '[{{"sku": "mug"}}]'""")
    for array in ("items", "events"):
        mapping = MAPPING | {array: '$."Käufe"', "item": "@.sku", "id": "key"}
        shop.board.call("alter_table_source", shop.table, mapping)
        assert shop.counted() == {(shop.days_ago(0), "mug", 5, 5, 0)}


def test_a_writer_still_gets_its_own_id_from_lastval(make_shop):
    """PHP's lastInsertId asks in this way, after the insert has committed."""
    shop = make_shop("(id serial PRIMARY KEY, product_id text)")
    shop.run("ALTER SEQUENCE {}_id_seq RESTART 987654321")
    shop.add({"signal": "order"})
    shop.run("INSERT INTO {} (product_id) VALUES ('mug')")
    assert shop.db.value("SELECT lastval()") == 987654321


def test_a_source_that_a_restore_left_out_can_be_added_again(followed):
    board = followed.board
    followed.db.execute("DELETE FROM ranking._table_source")
    followed.run("DELETE FROM {} WHERE id < 50")
    assert "add_table_source" in board.wait_for_state("degraded").last_error
    with pytest.raises(psycopg.Error, match="was not restored"):
        board.call("replay", followed.days_ago(1))
    followed.add()
    followed.assert_exact()
