"""What release 0.1.0 stored opens whole, by ALTER EXTENSION UPDATE or from a dump.

The release is built from Git and run in a copy of PostgreSQL, into which today's build is then
installed. Until then, this file may use only what 0.1.0 had.
"""

import copy
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from harness import Board, Clock, Database, Settings, assert_every_reader, assert_exact
from harness.history import expected_history, written_history
from harness.servers import RELEASE, script

NO_GIT = 3
LEVELS = ("read", "record", "admin")

# A user's views. Each keeps the columns that 0.1.0 gave it, so its rows can be compared later.
READERS = [
    "top(board, period, 100)",
    "top(board, period, segment => 'kitchen')",
    "top(board, period, at => '2031-03-13T10:30Z')",
    "rank_of(board, '4', period)",
    "ranks_of(board, '{1,2,none}', period)",
    "around(board, '4', period)",
    "size(board, period)",
    "percentile_of(board, '4', period)",
    "chart(board, period)",
    "movers(board, period)",
    "explain_score(board, '4', period)",
    "baseline_top(board, period)",
    "baseline_rank_of(board, '4', period)",
    """parse(board, '{"type": "view", "item": 1, "at": "2031-03-14T10:00Z"}')""",
]
RELATIONS = [
    *("live", "hourly_metrics", "daily_metrics", "hourly_top", "daily_top", "items", "segments"),
    *("boards", "signals", "sources", "partitions", "gaps", "ignored", "rejected", "status"),
]
VIEWS = {name: f"SELECT * FROM ranking.{name}" for name in RELATIONS} | {
    f"reader_{number}": f"""SELECT board, period, r.*
                            FROM ranking.boards, unnest(periods) period, ranking.{call} r"""
    for number, call in enumerate(READERS)
}
# These tell of the worker and the moment, not of what is stored.
PASSING = "{state,paused,lag,last_error,redis,committed_at,id_horizon,pid,memory_bytes}"


class Installation:
    def __init__(self, pg_config):
        self.pg_config = pg_config
        self.libraries = self.path("pkglibdir")
        self.scripts = self.path("sharedir") / "extension"

    def path(self, name):
        return Path(subprocess.check_output([self.pg_config, f"--{name}"], text=True).strip())

    def files(self):
        return [self.libraries / "ranking.so", *self.scripts.glob("ranking[.-]*")]

    def install(self, files):
        for file in self.files():
            file.unlink(missing_ok=True)
        for file in files:
            shutil.copy(file, self.libraries if file.suffix == ".so" else self.scripts)

    def client(self, program, db, *arguments, given=None):
        command = [
            self.path("bindir") / program,
            "-d",
            psycopg.conninfo.make_conninfo(**db.options),
        ]
        return subprocess.check_output([*command, *arguments], input=given, text=True)


@pytest.fixture
def today():
    return Installation(os.environ.get("PG_CONFIG", "pg_config"))


@pytest.fixture
def installation():
    """A copy of PostgreSQL with 0.1.0 installed."""
    try:
        built = Path(script("build-release", RELEASE).strip())
    except subprocess.CalledProcessError as error:
        if error.returncode == NO_GIT:
            pytest.skip("0.1.0 is built from the Git history, which these sources came without")
        raise
    with tempfile.TemporaryDirectory(prefix="ranking-update.", dir="/var/tmp") as directory:
        installation = Installation(script("copy-postgres", directory).strip())
        installation.install(built.iterdir())
        yield installation


@pytest.fixture
def has_cron(today):
    return (today.scripts / "pg_cron.control").exists()


@pytest.fixture
def server(installation, make_server, stack, has_cron):
    return make_server(
        "postgres",
        f"shared_preload_libraries = 'ranking{',pg_cron' * has_cron}'",
        "cron.host = '127.0.0.1'",
        f"ranking.kafka_brokers = '{stack.kafka.address}'",
        f"ranking.redis_url = '{stack.env['REDIS_URL']}'",
        "fsync = off",
        PG_CONFIG=installation.pg_config,
    )


@pytest.fixture
def connect(server):
    with ExitStack() as cleanup:
        yield lambda **options: cleanup.enter_context(closing(Database(server.port, **options)))


def events(name, count):
    kinds = ("view", "like", "order")
    return [
        {"event_id": f"{name}{n}", "type": kinds[n % 3], "item": n % 11, "price": n + 0.5}
        for n in range(count)
    ]


def record(board, batch):
    for event in batch:
        board.call("record", event)
        board.oracle.add(event, board.db.now())


def fill(db, kafka, redis):
    """Returns a board on Kafka, and a paused one that has recorded events waiting."""
    clock = Clock(Settings(db))
    clock.set("2031-03-13T10:05Z")
    since = clock.now()
    shop = Board(db, kafka, redis, "Asia/Seoul", periods=["hour", "day", "7d"], carry=0.25)
    till = Board(db, kafka, redis, carry_top=5)
    shop.add_topic()
    till.set_signal("order", 0.5, value="amount")
    for board in (shop, till):
        board.set_item("3", "Mug", ["kitchen"])
        board.set_item("4", "제주 녹차", ["kitchen", "food"])
        board.set_item("5", hidden=True)

    shop.send(events("first", 100))
    shop.produce([b"{", {"type": "share", "item": 1}])
    record(till, events("first", 20))
    shop.sync()
    till.sync()
    clock.advance(timedelta(days=1))
    shop.send(events("second", 40) + events("second", 10))
    record(shop, events("recorded", 5))
    record(till, events("second", 8))
    for board in (shop, till):
        assert_exact(board)
        board.call("backup")
        assert written_history(board) == expected_history(board, since) != {}

    till.call("pause")
    record(till, events("waiting", 7))
    till.set_item("6", "Pot", ["kitchen"])
    return shop, till


def add_roles(db):
    for level in LEVELS:
        db.execute(f"CREATE ROLE old_{level} LOGIN; CREATE ROLE new_{level}")
        db.call("grant_access", f"old_{level}", level)
    db.execute(
        """CREATE ROLE by_hand;
           GRANT EXECUTE ON FUNCTION ranking.alter_board TO by_hand WITH GRANT OPTION;
           CREATE ROLE restricted;
           SELECT ranking.grant_access('restricted');
           REVOKE SELECT ON ranking.items FROM restricted"""
    )


def answer(db, view):
    query = f"SELECT (to_jsonb(v) - %s::text[])::text FROM public.{view} v"
    return sorted(row for (row,) in db.rows(query, PASSING))


def answers(db):
    return {view: answer(db, view) for view in VIEWS}


def grants(db, role):
    query = """
        SELECT name, privilege_type, is_grantable
        FROM (SELECT proname::text, proacl FROM pg_proc
              WHERE pronamespace = 'ranking'::regnamespace
              UNION ALL
              SELECT relname, relacl FROM pg_class WHERE relnamespace = 'ranking'::regnamespace
              UNION ALL
              SELECT attrelid::regclass || '.' || attname, attacl FROM pg_attribute
              WHERE attrelid::regclass::text LIKE 'ranking.%%') object (name, acl), aclexplode(acl)
        WHERE grantee = coalesce(to_regrole(%s), 0)"""
    return set(db.rows(query, role))


def assert_roles_keep_their_access(db):
    for level in LEVELS:
        db.call("grant_access", f"new_{level}", level)
        assert grants(db, f"old_{level}") == grants(db, f"new_{level}") != set()
    assert grants(db, "by_hand") == {("alter_board", "EXECUTE", True)}
    assert grants(db, "restricted") == grants(db, "new_read") - {("items", "SELECT", False)}
    assert grants(db, None) == {("_log_row", "EXECUTE", False)}


def assert_usable_before_the_update(db, before, shop):
    """Each call works, or says what to do. The changes are rolled back."""
    assert "ALTER EXTENSION ranking UPDATE" in shop.wait_for_state("error").last_error
    calls = {
        "record": [{"type": "view", "item": 1}],
        "set_signal": ["view", 2],
        "alter_board": ["Asia/Seoul"],
        "add_source": ["other", {}, "latest"],
        "seek": [shop.topic, "latest"],
        "replay": ["2031-03-14", True],
        "sync": ["100 ms"],
        **{name: [] for name in ("backup", "retry_rejected", "pause", "rebuild", "drop_board")},
    }
    for name in [*VIEWS, *calls]:
        try:
            if name in VIEWS:
                assert answer(db, name) == before[name]
            else:
                with db.connection.transaction(force_rollback=True):
                    shop.call(name, *calls[name])
        except psycopg.Error as error:
            assert "ALTER EXTENSION ranking UPDATE" in str(error), name


def assert_goes_on_counting(db, shop, till):
    """With the boards as `db` has them: no event is lost, and none that comes again is counted."""
    shop, till = copy.copy(shop), copy.copy(till)
    for board in (shop, till):
        board.db, board.oracle = db, copy.deepcopy(board.oracle)
        board.call("resume")
        board.call("rebuild", take_over=True)
    shop.sync()
    was = shop.status()
    shop.send(events("first", 100) + events("second", 40))
    record(shop, events("recorded", 6))
    record(till, events("first", 20) + events("waiting", 9))
    assert_every_reader(shop, periods=["day"])
    assert_exact(till)
    assert (shop.status().counted, shop.status().duplicates) == (146, was.duplicates + 145)
    assert (till.status().counted, till.status().duplicates) == (37, 27)
    assert shop.call("retry_rejected") == [(1,)]

    # Nothing is paired, so a cancellation counts on its own day.
    sale = {"order_id": 1, "item": "lamp", "quantity": 2}
    shop.call("record", sale | {"type": "order", "price": 5, "at": "2031-03-13T10:00Z"})
    shop.call("record", sale | {"type": "cancel", "price": 4})
    shop.sync()
    lamp = [row for row in shop.view("daily_metrics") if row.item == "lamp"]
    assert {(row.signal, row.day.day, row.lines) for row in lamp} == {
        ("order", 13, 1),
        ("cancel", 14, 1),
    }
    for board in (shop, till):
        board.call("drop_board")


def test_what_the_first_release_stored_opens_whole(
    installation, today, server, connect, has_cron, kafka, redis
):
    def dump(db, *options):
        return installation.client("pg_dump", db, "--exclude-schema=cron", *options)

    def restored(name, text):
        db.execute(f"CREATE DATABASE {name}")
        target = connect(dbname=name)
        # pg_cron can be in only one database.
        lines = (line for line in text.splitlines(True) if "pg_cron" not in line)
        installation.client("psql", target, "-Xq", "-v", "ON_ERROR_STOP=1", given="".join(lines))
        return target

    db = connect()
    db.execute("CREATE EXTENSION ranking")
    assert db.value("SELECT extversion FROM pg_extension WHERE extname = 'ranking'") == "0.1.0"
    shop, till = fill(db, kafka, redis)
    add_roles(db)
    for name, query in VIEWS.items():
        db.execute(f"CREATE VIEW public.{name} AS {query}")
    if has_cron:
        db.execute("CREATE EXTENSION pg_cron")
        job = db.value("SELECT ranking.schedule_backups()")
    before = answers(db)
    assert [view for view, rows in before.items() if not rows] == ["gaps"]
    old_dump = dump(db)

    server.stop()
    installation.install(today.files())
    server.start()
    assert_usable_before_the_update(db, before, shop)

    db.execute("ALTER EXTENSION ranking UPDATE")
    assert_exact(shop)
    assert answers(db) == before
    assert connect(user="old_read").call("top", shop.name) == shop.top()
    if has_cron:
        (command,) = db.row("SELECT command FROM cron.job WHERE jobid = %s AND active", job)
        assert db.value(command) == 0

    # The grants that the update made must be dumped like any others.
    new_dump = dump(db, "--schema-only")
    assert_roles_keep_their_access(restored("dumped_after", new_dump))
    assert_roles_keep_their_access(db)
    assert_goes_on_counting(db, shop, till)

    # The manual's way to restore an earlier version's dump.
    creation = "CREATE EXTENSION IF NOT EXISTS ranking WITH SCHEMA ranking"
    pinned = restored("pinned", old_dump.replace(creation, f"{creation} VERSION '0.1.0'"))
    pinned.execute("ALTER EXTENSION ranking UPDATE")
    assert_roles_keep_their_access(pinned)

    # Restored as it is, it fails only in the statements that name a function's old parameters.
    grant = re.compile(r"(?m)^(?:GRANT|REVOKE) .* (ON FUNCTION ranking\..*\)) .*$")
    direct = restored("direct", grant.sub(lambda m: m[0] if m[1] in new_dump else "", old_dump))
    for level in LEVELS:
        direct.call("grant_access", f"old_{level}", level)
        assert grants(direct, f"old_{level}") == grants(pinned, f"old_{level}")

    for target in (pinned, direct):
        assert answers(target) == before
        assert_goes_on_counting(target, shop, till)

    kafka.delete_topic(shop.topic)
    assert "terminated by signal" not in server.log.read_text(errors="replace")


def test_roles_get_what_is_new_in_their_level_and_no_more(db):
    """On a 0.1.0 from which something of each level is taken away."""
    with db.connection.transaction(force_rollback=True):
        db.execute("DROP EXTENSION ranking CASCADE; CREATE EXTENSION ranking VERSION '0.1.0'")
        for new in ("VIEW segments", "FUNCTION movers", "FUNCTION sync", "FUNCTION pause"):
            named = new.replace(" ", " ranking.")
            db.execute(f"ALTER EXTENSION ranking DROP {named}; DROP {named}")
        add_roles(db)
        db.execute("ALTER EXTENSION ranking UPDATE")
        assert_roles_keep_their_access(db)
