"""After a concurrent update, PostgreSQL checks the row against the foreign tables again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import unique_name, wait_until
from reading import NOON, views

SOURCES = {
    "daily": "SELECT item, lines AS n FROM ranking.daily_metrics WHERE board = '{}'",
    "hourly": "SELECT item, lines AS n FROM ranking.hourly_metrics WHERE board = '{}'",
    "live": "SELECT item, score AS n FROM ranking.live WHERE board = '{}' AND period = 'day'",
}
STATEMENTS = {
    "update": "UPDATE {table} p SET n = s.n FROM ({source}) s WHERE s.item = p.item AND p.id = 1",
    "delete": "DELETE FROM {table} p USING ({source}) s WHERE s.item = p.item AND p.id = 1",
    "lock": """SELECT p.id FROM {table} p JOIN ({source}) s ON s.item = p.item WHERE p.id = 1
               FOR UPDATE OF p""",
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_row_that_no_longer_joins_is_left_alone(make_board, clock, db, source):
    clock.set(NOON)
    board, table = make_board(partitions=1), unique_name()
    board.send(views({"a": 3, "b": 1}))
    board.sync()
    db.execute(f"CREATE TABLE {table} AS SELECT 1 AS id, 'a' AS item, 0 AS n; ANALYZE {table}")

    def rows_after(change, statement):
        db.execute(f"TRUNCATE {table}; INSERT INTO {table} VALUES (1, 'a', 0)")
        query = statement.format(table=table, source=SOURCES[source].format(board.name))
        with db.connect() as second, ThreadPoolExecutor() as pool:
            with db.connect(autocommit=False) as first:
                first.execute(f"UPDATE {table} SET {change}")
                blocked = "SELECT pg_blocking_pids(%s)", second.info.backend_pid
                result = pool.submit(second.execute, query)
                wait_until(lambda: db.value(*blocked), "the statement to wait")
            return result.result().rowcount

    try:
        for statement in STATEMENTS.values():
            assert rows_after("item = 'unranked'", statement) == 0, statement
            assert rows_after("n = 7", statement) == 1, statement
    finally:
        db.execute(f"DROP TABLE {table}")
