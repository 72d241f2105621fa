"""The foreign table ranking.live: each way of reading it, and reading it while scores move."""

import random
import threading

import pytest

from harness import unique_name
from reading import NOON, fill, live_node, views, wait_for_source

ITEMS = 3000
COLUMNS = "l.place, l.rank, l.item, l.item_id, l.score"
DAY = "l.board = '{board}' AND l.period = 'day'"

# Each is run on ranking.live and on a plain table of the oracle's rows.
QUERIES = [
    "SELECT {columns} FROM {live} l WHERE {day} ORDER BY place",
    "SELECT {columns} FROM {live} l WHERE {day} ORDER BY rank, place LIMIT 500 OFFSET 700",
    "SELECT {columns} FROM {live} l WHERE {day} ORDER BY score DESC, item LIMIT 9",
    "SELECT {columns} FROM {live} l WHERE {day} ORDER BY place DESC LIMIT 9",
    "SELECT {columns} FROM {live} l WHERE {day} AND rank <= 70 ORDER BY place",
    "SELECT {columns} FROM {live} l WHERE {day} AND 9 > place AND place > 4 ORDER BY place",
    "SELECT {columns} FROM {live} l WHERE {day} AND place = (SELECT 1234)",
    "SELECT {columns} FROM {live} l WHERE {day} AND place < -1",
    "SELECT {columns} FROM {live} l WHERE {day} AND item = '17'",
    "SELECT {columns} FROM {live} l WHERE {day} AND item_id IN (5, 5, NULL, 9, -1) ORDER BY 1",
    "SELECT {columns} FROM {live} l WHERE {day} AND item <> ALL ('{{1,2}}') ORDER BY 1",
    "SELECT l::text FROM {live} l WHERE {day} AND item_id = 17::smallint",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind % 2 = 0 ORDER BY l.place LIMIT 20",
    "SELECT {columns}, p.* FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind = 7 AND l.score > p.kind ORDER BY l.place LIMIT 20",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id / 2 = l.item_id WHERE {day}"
    " AND p.kind < 9 ORDER BY l.place LIMIT 7 OFFSET 4",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind < 30 ORDER BY l.rank, p.id LIMIT 5",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind < 9 AND l.place > 900 ORDER BY l.place LIMIT 5",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind < 9 ORDER BY l.place DESC LIMIT 5",
    "SELECT l.rank, p.id FROM {live} l JOIN product p ON p.id / 2 = l.item_id WHERE {day}"
    " AND p.kind < 20 ORDER BY l.place, p.id LIMIT 61",
    "SELECT l.rank, p.id FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind < 300 ORDER BY l.place LIMIT 900",
    "SELECT l.rank + p.id, p FROM {live} l JOIN product p ON p.code = l.item WHERE {day}"
    " AND p.kind < 200 ORDER BY 1, p.id",
    "SELECT l::text FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind = 7 ORDER BY 1",
    "SELECT {columns} FROM {live} l WHERE {day}"
    " AND item_id IN (SELECT id / 2 FROM product WHERE kind IN (6, 7)) ORDER BY 1",
    "SELECT p.id, {columns} FROM product p LEFT JOIN {live} l ON l.item_id = p.id AND {day}"
    " WHERE p.kind = 7 ORDER BY p.id",
    "SELECT k, x.* FROM generate_series(1, 4) k, LATERAL (SELECT {columns} FROM {live} l"
    " JOIN product p ON p.id = l.item_id WHERE {day} AND p.kind = k ORDER BY place LIMIT 2) x",
    "SELECT {columns} FROM {live} l JOIN product p ON p.id = l.item_id WHERE {day}"
    " AND p.kind = 7 ORDER BY l.place FOR UPDATE OF p",
]
PLANNER_SETTINGS = [
    "",
    "SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_nestloop = off",
    "SET enable_hashjoin = off; SET enable_nestloop = off; SET enable_sort = off",
]
JOIN = (
    f"SELECT l.rank FROM ranking.live l JOIN product p ON p.id = l.item_id WHERE {DAY}"
    " AND p.kind < {kinds} ORDER BY l.place LIMIT 20"
)


@pytest.fixture
def board(make_board, clock):
    clock.set(NOON)
    return make_board(partitions=1)


def make_products(db, count):
    db.execute(
        f"""CREATE TEMP TABLE product (id int PRIMARY KEY, code varchar, kind int);
            INSERT INTO product SELECT i, nullif(i, 2), i % 500 FROM generate_series(1, {count}) i;
            CREATE INDEX ON product (kind); ANALYZE product"""
    )


@pytest.mark.parametrize("source", ["redis", "snapshot"])
def test_every_plan_gives_the_rows_of_a_plain_table(board, db, source):
    rows = fill(board, ITEMS)
    make_products(db, ITEMS + 600)
    db.execute("CREATE TEMP TABLE plain (LIKE ranking.live)")
    with db.connection.cursor().copy("COPY plain FROM STDIN") as copy:
        for place, row in enumerate(rows, 1):
            copy.write_row((board.name, "day", place, row.rank, row.item, row.item, row.score))
    db.execute("CREATE INDEX ON plain (item); CREATE INDEX ON plain (item_id); ANALYZE plain")
    if source == "snapshot":
        board.call("pause")
    wait_for_source(board, source)

    ways = set()
    for query in QUERIES:
        plain, live = (
            query.format(columns=COLUMNS, live=table, day=DAY.format(board=board.name))
            for table in ("plain", "ranking.live")
        )
        expected = db.rows(plain)
        for settings in PLANNER_SETTINGS:
            db.execute(f"SET jit = off; {settings}")
            assert db.rows(live) == expected, f"{settings}; {live}"
            node = live_node(db, live)
            ways.add(node.get("Reads") or ("best" if "Best Rows Ranked" in node else "join"))
            db.execute("RESET ALL")
    assert len(ways) == 6, f"some way of reading was never tried: {ways}"


def test_broad_filters_stream_and_narrow_ones_are_looked_up_together(board, db):
    fill(board, 10_000)
    make_products(db, 10_000)
    wait_for_source(board, "redis")
    broad = live_node(db, JOIN.format(board=board.name, kinds=250))
    assert (broad["Reads"], broad["Redis Reads"]) == ("by place, in growing chunks", 1)
    narrow = live_node(db, JOIN.format(board=board.name, kinds=2))
    assert narrow["Custom Plan Provider"] == "Ranking Lookup"
    assert (narrow["Redis Reads"], narrow["Rows Fetched"]) == (1, 40)


def test_a_generic_plan_follows_its_parameters(board, make_board, db):
    other = make_board(partitions=1)
    other.send(views({"x": 1}))
    other.sync()
    rows = fill(board, 50)
    db.execute(
        """SET plan_cache_mode = force_generic_plan;
           PREPARE page AS SELECT rank, item, score FROM ranking.live
           WHERE board = $1 AND period = $2 ORDER BY place LIMIT $3"""
    )
    assert db.rows(f"EXECUTE page('{board.name}', 'hour', 5)") == rows[:5]
    assert db.rows(f"EXECUTE page('{other.name}', 'day', 5)") == [(1, "x", 0.1)]
    assert db.rows("EXECUTE page(NULL, 'day', 5)") == []


def test_with_no_conditions_it_holds_every_live_period(make_board, db):
    boards = [
        make_board(periods=periods, partitions=1, name=unique_name(f"b{i}"))
        for i, periods in enumerate([["day", "7d"], ["hour"]])
    ]
    for board in boards:
        board.send(views({"a": 1}))
        board.sync()
    first, second = (board.name for board in boards)
    found = {
        row[:2] for row in db.rows("SELECT * FROM ranking.live") if row.board in (first, second)
    }
    assert found == {(first, "day"), (first, "7d"), (second, "hour")}
    query = "SELECT * FROM ranking.live WHERE board IN (%s, 'nothing') AND period <> 'day'"
    assert live_node(db, query, first)["Rows Fetched"] == 1


def test_item_id_is_set_only_for_the_spelling_of_a_bigint(board):
    numbers = [0, 7, -7, 2**63 - 1, -(2**63)]
    others = ["007", "-0", "+7", " 7", "7.0", "-", "1e3", str(2**63), "9" * 19, "9" * 25]
    board.send(views(dict.fromkeys([*map(str, numbers), *others], 1)))
    board.sync()
    ids = {row.item: row.item_id for row in board.view("live")}
    assert ids == {str(number): number for number in numbers} | dict.fromkeys(others)


class Scan:
    """A streaming scan of the day that is read a little at a time."""

    def __init__(self, board):
        self.session = board.db.connect(autocommit=False)
        self.rows = []
        day = DAY.format(board=board.name)
        self.session.execute(
            f"""SET cursor_tuple_fraction = 0.001; DECLARE scan NO SCROLL CURSOR FOR
                SELECT {COLUMNS} FROM ranking.live l WHERE {day} ORDER BY place"""
        )

    def fetch(self, count):
        self.rows += self.session.execute(f"FETCH {count} FROM scan").fetchall()

    def finish(self, items):
        self.fetch("ALL")
        self.session.close()
        assert sorted(row.item_id for row in self.rows) == list(range(1, items + 1))
        assert [row.place for row in self.rows] == list(range(1, items + 1))
        assert [row.rank for row in self.rows] == sorted(row.rank for row in self.rows)


def sale(item, quantity):
    return {"type": "sale", "item": str(item), "quantity": quantity}


def test_items_that_cross_a_scan_come_exactly_once(board):
    rows = fill(board, 1000)
    scan = Scan(board)
    scan.fetch(50)
    board.send([sale(rows[0].item, -1000), sale(rows[-1].item, 1000)])
    board.sync()
    scan.finish(1000)
    assert rows[-1].item in [row.item for row in scan.rows[:200]]


def test_a_scan_outlives_the_loss_of_its_set(board, redis):
    rows = fill(board, 1000)
    scan = Scan(board)
    scan.fetch(50)
    redis.flushall()
    scan.finish(1000)
    assert [(row.rank, row.item, row.score) for row in scan.rows] == rows


@pytest.mark.slow
def test_a_scan_outlives_redis(board, stack):
    fill(board, 1000)
    scan = Scan(board)
    scan.fetch(50)
    with stack.redis.killed():
        scan.finish(1000)


def test_a_full_scan_under_heavy_writes_returns_no_item_twice(board, db):
    fill(board, ITEMS)
    rng, done = random.Random(1), threading.Event()
    now = db.now()

    def write():
        while not done.is_set():
            events = [sale(rng.randint(1, ITEMS), rng.randint(-40, 40)) for _ in range(500)]
            board.produce(events, timestamp=now)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(5):
            scan = Scan(board)
            for _ in range(4):
                scan.fetch(300)
                board.sync()
            scan.finish(ITEMS)
    finally:
        done.set()
        writer.join()
