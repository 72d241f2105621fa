"""Fixtures: one stack a run, and boards, settings and servers that last for one test."""

import os
import re
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import Board, Clock, Server, Settings, Stack, unique_name
from harness.tables import Shop

CRASH = re.compile(
    r".*(terminated by signal (?!9\b)|(Address|Thread)Sanitizer|runtime error:|TRAP:).*"
)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The stack in $RANKING_STACK, as it is, or else a new one. Sets its variables for children."""
    with ExitStack() as cleanup:
        if directory := os.environ.get("RANKING_STACK"):
            stack = Stack(directory)
        else:
            stack = Stack.up(tmp_path_factory.mktemp("stack"))
            cleanup.callback(stack.down)
        os.environ.update(stack.env)
        yield stack


@pytest.fixture
def db(stack):
    """A superuser's session. Afterwards, revives the servers and fails if PostgreSQL crashed."""
    logged = stack.postgres.watch_log()
    with closing(stack.database()) as db:
        yield db
    stack.revive()
    crash = CRASH.search(logged())
    assert not crash, f"{crash[0]}\nSee {stack.postgres.log}"


@pytest.fixture
def make_database(stack, db):
    with ExitStack() as cleanup:

        def make(template="template0"):
            name = unique_name("db")
            db.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            cleanup.callback(db.execute, f"DROP DATABASE {name} (FORCE)")
            return cleanup.enter_context(closing(stack.database(dbname=name)))

        yield make


@pytest.fixture
def redis(stack):
    with stack.redis_client() as client:
        yield client


@pytest.fixture
def kafka(stack):
    return stack.kafka_client()


@pytest.fixture
def settings(stack, db):
    settings = Settings(db)
    yield settings
    stack.revive()
    settings.reset()


@pytest.fixture
def clock(settings):
    return Clock(settings)


@pytest.fixture
def make_board(stack, db, kafka, redis, settings):
    """Makes boards with a topic each, or none for partitions=0. Options go to create_board."""
    with ExitStack() as cleanup:

        def make(timezone="UTC", partitions=3, mapping=None, **options):
            board = Board(db, kafka, redis, timezone, **options)
            cleanup.callback(board.drop)
            if partitions:
                board.add_topic(partitions, mapping=mapping or {})
            return board

        yield make
        stack.revive()


@pytest.fixture
def board(make_board):
    return make_board()


@pytest.fixture
def shared_dir():
    """A directory that PostgreSQL's user can read, which tmp_path is not when tests run as root."""
    path = Path(tempfile.mkdtemp(prefix="ranking-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def make_server(tmp_path):
    """Makes more servers, as `scripts/server create` does; keywords are its variables."""
    with ExitStack() as cleanup:

        def make(kind, *settings, start=True, **environment):
            server = Server.create(tmp_path / unique_name(kind), kind, *settings, **environment)
            cleanup.callback(server.remove)
            return server.start() if start else server

        yield make


@pytest.fixture
def make_shop(db, make_board):
    """Makes a table of order lines, with a board that does not read it yet."""
    with ExitStack() as cleanup:

        def make(definition=None, **options):
            shop = Shop(db, make_board(partitions=0, **options), definition)
            cleanup.callback(shop.run, "DROP TABLE IF EXISTS {} CASCADE")
            return shop

        yield make


@pytest.fixture
def shop(make_shop):
    return make_shop()


@pytest.fixture
def owner(db):
    """The name of a role that may create tables, and has no access to the extension."""
    role = unique_name("role")
    db.execute(f"CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role}")
    yield role
    db.execute(f"RESET ROLE; DROP OWNED BY {role} CASCADE; DROP ROLE {role}")
