"""A PostgreSQL session that outlives restarts, the server's settings, and the extension's clock."""

import math
import select
import time
from datetime import datetime
from decimal import Decimal

import psycopg
from psycopg import sql
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from .waiting import wait_until


def argument(value):
    if isinstance(value, float):
        return Decimal(repr(value))
    return Jsonb(value) if isinstance(value, dict) else value


class Database:
    """An autocommit session whose rows are named tuples."""

    def __init__(self, port, **options):
        defaults = {"host": "127.0.0.1", "port": port, "user": "postgres", "dbname": "postgres"}
        self.options = defaults | options
        self._connection = None

    def connect(self, **options):
        """Opens another session, as a plain psycopg connection."""
        defaults = {"autocommit": True, "row_factory": namedtuple_row, "prepare_threshold": None}
        return psycopg.connect(**defaults | self.options | options)

    @property
    def connection(self):
        # An idle session has something to read only if the server has ended it.
        current = self._connection
        if current is None or current.closed or select.select([current], [], [], 0)[0]:
            self.close()
            self._connection = self.connect()
        return self._connection

    def close(self):
        if self._connection is not None:
            self._connection.close()

    def execute(self, query, *parameters):
        return self.connection.execute(query, parameters or None)

    def rows(self, query, *parameters):
        return self.execute(query, *parameters).fetchall()

    def row(self, query, *parameters):
        return self.execute(query, *parameters).fetchone()

    def value(self, query, *parameters):
        row = self.row(query, *parameters)
        return None if row is None else row[0]

    def call(self, function, *positional, **named):
        """The rows of ranking.function(...). A float is sent as numeric and a dict as jsonb."""
        places = ["%s"] * len(positional) + [f'"{name}" => %s' for name in named]
        values = map(argument, [*positional, *named.values()])
        return self.rows(f"SELECT * FROM ranking.{function}({', '.join(places)})", *values)

    def now(self):
        """The time by the extension's clock."""
        return self.value("SELECT ranking._now()")

    def launcher_pid(self):
        return self.value("SELECT pid FROM pg_stat_activity WHERE backend_type='ranking launcher'")


class Settings:
    """Changes settings that reload on SIGHUP, and can put them all back."""

    def __init__(self, db):
        self.db = db
        self.changed = set()

    def set(self, name, value):
        self.changed.add(name)
        self.db.execute(sql.SQL("ALTER SYSTEM SET {} = {}").format(sql.SQL(name), str(value)))
        self._reload()

    def reset(self, *names):
        """Puts back the named settings, or else all that were changed."""
        if names := names or tuple(self.changed):
            for name in names:
                self.db.execute(f"ALTER SYSTEM RESET {name}")
            self.changed -= set(names)
            self._reload()

    def _reload(self):
        loaded = self.db.value("SELECT pg_conf_load_time()")
        self.db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: self.db.value("SELECT pg_conf_load_time()") > loaded, "the reload")


class Clock:
    """Moves the extension's clock, which goes on ticking. Redis and Kafka keep real time."""

    def __init__(self, settings):
        self.settings = settings
        self.offset = 0

    def now(self):
        return self.settings.db.now()

    def set(self, moment):
        """Jumps to within a second after a datetime or an ISO time with an offset."""
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment)
        self._shift(math.ceil(moment.timestamp() - time.time()))

    def advance(self, step):
        """Jumps ahead by a timedelta."""
        self._shift(self.offset + round(step.total_seconds()))

    def _shift(self, offset):
        self.offset = offset
        self.settings.set("ranking.clock_offset", offset)
