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


def seen_from(server, board):
    """The same board and oracle, through a standby or a copy of its server."""
    other = copy(board)
    other.db = Database(server.port)
    return other


@contextmanager
def scratch_database(stack, db):
    """A session in a new database that has the extension."""
    name = unique_name("db")
    db.execute(f"CREATE DATABASE {name}")
    try:
        with closing(install(stack.postgres, dbname=name)) as other:
            yield other
    finally:
        db.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
