"""A table of order lines as a board's source. Its oracle is a plain GROUP BY."""

from datetime import timedelta

from .board import unique_name

COLUMNS = """id bigint, product_id text, price numeric, quantity integer,
             ordered_at timestamptz DEFAULT now()"""
MAPPING = {"signal": "order", "at": "$.ordered_at"}


class Shop:
    def __init__(self, db, board, definition=None, table=None):
        """Creates the table. The board must be in UTC."""
        self.db, self.board, self.table = db, board, table or unique_name("line")
        self.run(f"CREATE TABLE {{}} {definition or f'({COLUMNS}, PRIMARY KEY (id))'}")

    def run(self, statements):
        """Runs SQL in which {} or {0} stands for the table."""
        self.db.execute(statements.format(self.table))

    def insert(self, rows, at="now()"):
        """Inserts the rows 1 to `rows`. In `at`, g is the row's number."""
        self.run(
            f"""INSERT INTO {{}} (id, product_id, price, quantity, ordered_at)
                SELECT g, g % 37, g % 50 + 0.99, g % 2 + 1, {at}
                FROM generate_series(1, {rows}) g"""
        )

    def add(self, mapping=None, **named):
        self.board.call("add_table_source", self.table, mapping or MAPPING, **named)

    def days_ago(self, days):
        return self.db.now().date() - timedelta(days=days)

    def triggers(self):
        return self.db.rows(
            "SELECT tgname FROM pg_trigger WHERE tgrelid = %s::regclass", self.table
        )

    def grouped(self, where="true"):
        rows = self.db.rows(
            f"""SELECT (ordered_at AT TIME ZONE 'UTC')::date, product_id::text, count(*) AS lines,
                       coalesce(sum(quantity), count(*)) AS quantity,
                       coalesce(sum(price * quantity), 0) AS amount
                FROM {self.table} WHERE {where} GROUP BY 1, 2"""
        )
        return {tuple(row) for row in rows}

    def counted(self):
        self.board.sync()
        totals = [
            (row.day, row.item, row.lines, row.quantity, row.amount)
            for row in self.board.view("daily_metrics")
            if row.signal == "order"
        ]
        return set(totals)

    def assert_exact(self, where="true"):
        """The totals are those of the rows that match, and Redis agrees with the baseline."""
        assert self.counted() == self.grouped(where)
        baseline = self.board.call("baseline_top", n=1000)
        assert self.board.in_redis() == [(row.item, row.score) for row in baseline]
