"""The usual way to keep a ranking in PostgreSQL: a table with an index on the score."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kit import Bench


@contextmanager
def plain_table(bench: Bench, board: Any) -> Iterator[None]:
    """The table `plain`, with the scores of a board's day. Its index covers a page's columns."""
    run = bench.db.execute
    run("DROP TABLE IF EXISTS plain; CREATE TABLE plain (item bigint, score float8 NOT NULL)")
    try:
        run(
            "INSERT INTO plain SELECT item_id, score FROM ranking.live"
            " WHERE board = %s AND period = 'day' ORDER BY item_id",
            board.name,
        )
        run("ALTER TABLE plain ADD PRIMARY KEY (item)")
        run("CREATE INDEX ON plain (score) INCLUDE (item)")
        run("VACUUM ANALYZE plain")
        yield
    finally:
        run("DROP TABLE plain")
