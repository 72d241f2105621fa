"""Runs the manual's SQL examples, page by page, and compares the output that a page shows.

RANKING_REWRITE_MANUAL=1 writes the output into the pages instead.
"""

import os
import re
import subprocess
import sys
from contextlib import closing

import pytest

from harness import ROOT, Clock, Database, Server, Settings
from harness.manual import examples, stock_shop
from harness.schemas import has_module
from harness.servers import CACHE, script

PAGES = [p for p in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")) if examples(p.read_text())]
PAGES.remove(ROOT / "docs/managed.md")  # It takes two servers, so it has a test of its own.
PAGES.remove(TUTORIAL := ROOT / "docs/tutorial.md")  # So does this, for its messages and programs.
TOPICS = ("product-events", "orders")
TIME_OF_OUTPUT = "2026-03-14T10:30+09:00"
PRODUCTS = """
    CREATE TABLE product AS
    SELECT 4107::bigint AS id, 'Trail runner' AS name, 'shoes' AS category, 'Acme' AS brand,
           'F' AS gender, 15900 AS price, 3 AS stock"""


@pytest.fixture(scope="module")
def server(stack, tmp_path_factory):
    """A PostgreSQL of the examples' own, since they make roles and drop the extension."""
    with closing(stack.database()) as db:
        names = ("shared_preload_libraries", "ranking.kafka_brokers", "ranking.redis_url")
        settings = [f"{name} = '{db.value(f'SHOW {name}')}'" for name in names]
    path = tmp_path_factory.mktemp("manual") / "postgres"
    server = Server.create(path, "postgres", *settings, "cron.host = '127.0.0.1'").start()
    kafka = stack.kafka_client()
    for topic in TOPICS:
        kafka.create_topic(topic, 1)
    yield server
    server.remove()
    for topic in TOPICS:
        kafka.delete_topic(topic)


@pytest.fixture
def empty(server):
    with closing(Database(server.port)) as db:
        yield db
        db.execute("SELECT ranking.drop_board(board, true) FROM ranking.boards")
        db.execute("DROP EXTENSION IF EXISTS ranking, pg_cron CASCADE")
        db.execute("DROP SCHEMA ranking, public CASCADE; CREATE SCHEMA public")
        for (role,) in db.rows("SELECT rolname FROM pg_roles WHERE oid >= 16384"):
            db.execute(f"DROP ROLE {role}")


def set_the_scene(db, sql):
    """Makes whatever the examples use and do not make themselves."""
    if "CREATE EXTENSION ranking" not in sql:
        db.execute("CREATE EXTENSION ranking")
    if "schedule_backups" in sql:
        if "pg_cron" not in db.value("SHOW shared_preload_libraries"):
            pytest.skip("this PostgreSQL has no pg_cron")
        db.execute("CREATE EXTENSION pg_cron")
    if "schema =>" in sql and not has_module():
        pytest.skip("built without Avro and Protobuf")
    db.execute(PRODUCTS)
    for board in ("all", "shop"):
        if f"'{board}'" in sql and not re.search(rf"create_board\(\s*'{board}'", sql):
            db.call("create_board", board, "UTC")
            stock_shop(db, board)
            if not re.search(rf"add_source\(\s*'{board}', '{TOPICS[0]}'", sql):
                db.call("add_source", board, TOPICS[0])
                db.call("sync", board)


def psql(server, sql):
    assert "ALTER SYSTEM" not in sql, "an example must not point the server elsewhere"
    result = subprocess.run(
        ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", "-p", str(server.port)],
        env=os.environ | {"PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"},
        input=sql,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, f"{sql}\n{result.stderr}"
    return re.sub(r" +$", "", result.stdout, flags=re.MULTILINE).rstrip() + "\n"


def run_examples(page, server):
    text = page.read_text()
    outputs = [(example, psql(server, example.sql)) for example in examples(text)]
    for example, output in reversed(outputs):
        if example.output is None:
            continue
        if os.environ.get("RANKING_REWRITE_MANUAL"):
            start, end = example.output_span
            page.write_text(text := text[:start] + output + text[end:])
        else:
            assert output == example.output, example.sql


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_run(page, server, empty, request):
    found = examples(page.read_text())
    if any(example.output is not None for example in found):
        settings = Settings(empty)
        request.addfinalizer(settings.reset)
        Clock(settings).set(TIME_OF_OUTPUT)
    set_the_scene(empty, "".join(example.sql for example in found))

    run_examples(page, server)


def block(language, opening=""):
    """The text of the tutorial's one block of code in that language that opens so."""
    (text,) = re.findall(rf"^```{language}\n({opening}.*?)^```", TUTORIAL.read_text(), re.M | re.S)
    return text


@pytest.fixture
def run_after_tutorial(server, empty, stack, tmp_path):
    """Follows the tutorial. Gives a function that runs a command in the reader's shell."""

    def run(command):
        environment = os.environ | {"PGPORT": str(server.port)}
        return subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=environment, text=True
        )

    empty.execute("CREATE EXTENSION ranking")
    run(block("sh", "kcat"))
    run_examples(TUTORIAL, server)
    yield run
    stack.kafka_client().delete_topic("shop-events")


def test_the_tutorial_leads_to_a_storefront_in_python_and_redis(run_after_tutorial, tmp_path):
    (tmp_path / "storefront.py").write_text(block("python"))
    assert run_after_tutorial(f"{sys.executable} storefront.py") == block("text")

    command, reply = block("console").removeprefix("$ ").split("\n", 1)
    assert run_after_tutorial(command).split() == re.findall(r'"(.*)"', reply)


@pytest.mark.slow
def test_the_tutorial_leads_to_a_storefront_in_java_and_javascript(run_after_tutorial, tmp_path):
    script("setup", "clients")
    (tmp_path / "Storefront.java").write_text(block("java"))
    (tmp_path / "postgresql.jar").symlink_to(next(CACHE.glob("jdbc/postgresql-*.jar")))
    assert run_after_tutorial("java -cp postgresql.jar Storefront.java") == block("text")

    (tmp_path / "storefront.mjs").write_text(block("javascript"))
    run_after_tutorial("npm install --prefix . --no-audit --no-fund pg@8")
    assert run_after_tutorial("node storefront.mjs") == block("text")


def test_the_reference_names_every_public_object(db):
    names = db.rows(
        """SELECT proname FROM pg_proc WHERE pronamespace = 'ranking'::regnamespace
           UNION SELECT name FROM ranking._relation WHERE kind IN ('r', 'v', 'f')"""
    )
    reference = (ROOT / "docs/reference.md").read_text()
    public = [name for (name,) in names if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"`{name}[`(]", reference)] == []
