"""Boards in other databases and on other PostgreSQL servers than the stack's own."""

from contextlib import closing, contextmanager
from copy import copy

from .board import unique_name
from .database import Database


def ranking_settings(stack):
    """What a PostgreSQL server needs in order to use the stack's Kafka and Redis."""
    return (
        "shared_preload_libraries = 'ranking'",
        f"ranking.kafka_brokers = '{stack.env['KAFKA_BROKERS']}'",
        f"ranking.redis_url = '{stack.env['REDIS_URL']}'",
    )


def install(server, **options):
    db = Database(server.port, **options)
    db.execute("CREATE EXTENSION ranking")
    return db


def start_standby(make_server, primary, *settings):
    """It stays as the primary was at its making, unless the settings give primary_conninfo."""
    standby = make_server("postgres", *settings, start=False, COPY_OF=primary.port)
    (standby.data / "standby.signal").touch()
    return standby.start()


def seen_from(server, board):
    """The same board and oracle, through a standby or a copy of its server."""
    other = copy(board)
    other.db = Database(server.port)
    return other


@contextmanager
def scratch_database(stack, db, encoding=None):
    """A UTF-8 session in a new database that has the extension."""
    name = unique_name("db")
    clauses = f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0" if encoding else ""
    db.execute(f"CREATE DATABASE {name} {clauses}")
    try:
        with closing(install(stack.postgres, dbname=name, client_encoding="UTF8")) as other:
            yield other
    finally:
        db.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
