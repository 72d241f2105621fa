"""Reading as BI tools and applications do: with few rights, over JDBC and through PgBouncer."""

import os
import subprocess
from contextlib import closing

import psycopg
import pytest

from harness import ROOT, Database, assert_exact, free_port, unique_name, wait_until
from harness.manual import examples, stock_shop
from harness.servers import CACHE, script

READERS = [
    "top('all')",
    "rank_of('all', '4107')",
    "ranks_of('all', '{mug}')",
    "around('all', 'mug')",
    "size('all')",
    "percentile_of('all', 'mug')",
    "chart('all', 'week')",
    "movers('all')",
    "explain_score('all', '4107')",
    "baseline_top('all')",
    "baseline_rank_of('all', 'mug')",
    "live WHERE board = 'all' ORDER BY period, place",
]


@pytest.fixture
def shop(make_board, db):
    board = make_board(partitions=0)
    stock_shop(db, board.name)
    return board


@pytest.fixture
def make_role(db):
    roles = []

    def make(level):
        roles.append(role := unique_name(level))
        db.execute(f"CREATE ROLE {role} LOGIN")
        db.call("grant_access", role, level)
        return role

    yield make
    for role in roles:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def queries(board):
    """Every reader, and the queries of docs/bi.md."""
    documented = examples((ROOT / "docs/bi.md").read_text().split("## Queries")[1])
    texts = [f"SELECT * FROM ranking.{reader};" for reader in READERS]
    texts += [example.sql for example in documented]
    return [text.replace("'all'", f"'{board.name}'") for text in texts]


def answers(session, board, **options):
    session.execute("SET timezone = 'UTC'")
    return [session.execute(query, **options).fetchall() for query in queries(board)]


def test_the_documented_queries_give_the_right_rows(shop, db):
    ranks, yesterday, conversion, sellers, leaders, hourly = answers(db.connection, shop)[-6:]
    assert [(row.rank, row.score) for row in ranks] == [(1, 1.1), (1, 1.21)]
    assert yesterday == [(1, "4107", "Trail runner", 1.21), (2, "mug", "Mug", 0.22)]
    assert conversion == [("4107", 12, 3, 25), ("mug", 0, 0, None)]
    assert sellers == [("4107", min(3, db.now().isoweekday()))]
    assert leaders == [("4107", 14)]
    assert [row[1:] for row in hourly[-2:]] == [("order", 1), ("view", 4)]


@pytest.mark.parametrize("paused", [False, True], ids=["redis", "postgresql"])
def test_a_reader_needs_only_a_read_only_transaction(shop, db, make_role, paused):
    expected = answers(db.connection, shop)
    if paused:
        shop.call("pause")
    with db.connect(user=make_role("read")) as session, session.transaction():
        session.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        assert answers(session, shop, prepare=True) == expected


def test_a_search_path_of_the_user_has_no_effect(make_board, db, stack, make_role):
    board, role = make_board(), make_role("admin")
    db.execute(f"CREATE SCHEMA {role} AUTHORIZATION {role}")
    with closing(stack.database(user=role)) as admin:
        fail = "LANGUAGE plpgsql AS 'BEGIN RAISE ''called as %'', current_user; END'"
        for kind in ("text", "integer", "bigint"):
            admin.execute(f"CREATE FUNCTION equal({kind}, {kind}) RETURNS boolean {fail}")
            admin.execute(
                f"CREATE OPERATOR = (FUNCTION = equal, LEFTARG = {kind}, RIGHTARG = {kind})"
            )
        admin.execute(f"CREATE FUNCTION clock_timestamp() RETURNS timestamptz {fail}")
        admin.execute("CREATE TEMP TABLE pg_extension (); CREATE TEMP TABLE new_rows ()")
        admin.execute(f"SET search_path = pg_temp, {role}, pg_catalog")
        with pytest.raises(psycopg.errors.RaiseException):
            admin.execute("SELECT 1 = 1")

        board.db = admin
        board.alter(carry=0.2)
        board.set_signal("view", 2)
        stock_shop(admin, board.name)
        board.call("retry_rejected")
        board.call("rebuild")
        board.db = db
        for query in queries(board)[: len(READERS) - 1]:
            assert admin.rows(query) == db.rows(query) != []
        assert admin.rows("SELECT * FROM ranking.status")


def test_an_admin_cannot_attach_code_to_the_tables(stack, make_role):
    with closing(stack.database(user=make_role("admin"))) as admin:
        for statement in (
            """CREATE TRIGGER mine BEFORE UPDATE ON ranking.items
               FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""",
            "CREATE INDEX ON ranking.daily_top (lower(item))",
            "CREATE TABLE ranking.mine ()",
            "UPDATE ranking._board SET paused = true",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                admin.execute(statement)


@pytest.mark.slow
def test_a_bulk_load_of_items_reaches_the_readers(board, db):
    board.send([{"type": "view", "item": n} for n in (2, 3, 999_999)])
    db.execute(
        """INSERT INTO ranking.items (board, item, segments, hidden)
           SELECT %s, n, ARRAY['s' || n %% 3], n = 3 FROM generate_series(1, 1000000) n""",
        board.name,
    )
    for item in (2, 3, 999_999):
        board.oracle.set_item(str(item), segments=[f"s{item % 3}"], hidden=item == 3)
    assert_exact(board)


def over_jdbc(stack, role, commands, directory):
    """What SQLLine prints, with errors."""
    (directory / "commands").write_text("\n".join(commands) + "\n")
    url = f"jdbc:postgresql://127.0.0.1:{stack.postgres.port}/postgres"
    java = ["java", "-Duser.timezone=UTC", f"-Duser.home={directory}", "-cp", f"{CACHE}/jdbc/*"]
    options = ["--outputformat=csv", "--force=true", f"--run={directory / 'commands'}"]
    return subprocess.run(
        [*java, "sqlline.SqlLine", "-u", url, "-n", role, "-p", "unused", *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout


@pytest.mark.slow
def test_a_read_role_works_over_jdbc_and_changes_nothing(shop, stack, make_role, tmp_path):
    script("setup", "clients")
    role = make_role("read")
    listing = over_jdbc(stack, role, ["!tables", "!columns daily_top"], tmp_path)
    for table in ("live", "items", "hourly_top", "daily_top", "daily_metrics", "status"):
        assert f"'ranking','{table}'" in listing
    assert "The rank, which equal scores share" in listing

    output = over_jdbc(stack, role, queries(shop), tmp_path)
    assert "Error" not in output and "No rows" not in output, output
    assert output.count(" selected") == len(queries(shop))
    assert "'1','4107','Trail runner','1.21'" in output

    changes = [f"DELETE FROM ranking.{table};" for table in ("items", "daily_top", "_board")]
    changes += [f"SELECT ranking.{f}('{shop.name}');" for f in ("pause", "drop_board", "backup")]
    changes += [f"SELECT ranking.record('{shop.name}', '{{}}');"]
    assert over_jdbc(stack, role, changes, tmp_path).count("state=42501") == len(changes)


@pytest.fixture
def pgbouncer(stack, shared_dir, make_role):
    """A read role's way to a pool of one server connection, in transaction mode."""
    script("setup", "clients")
    port, role = free_port(), make_role("read")
    (shared_dir / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={stack.postgres.port} user={role}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with subprocess.Popen(["/usr/sbin/pgbouncer", shared_dir / "pgbouncer.ini"], user=user) as pool:
        database = Database(port, user=role)
        try:
            wait_until(database.connect, "PgBouncer", ignore=psycopg.OperationalError).close()
            yield database
        finally:
            pool.terminate()


@pytest.mark.slow
def test_clients_share_a_connection_through_pgbouncer(shop, db, pgbouncer):
    with pgbouncer.connect() as first, pgbouncer.connect() as second:
        backends = {s.execute("SELECT pg_backend_pid()").fetchone() for s in (first, second)}
        assert len(backends) == 1
        for session in (first, second, first):
            shop.call("record", {"type": "order", "item": "mug"})
            shop.sync()
            assert answers(session, shop) == answers(db.connection, shop)
