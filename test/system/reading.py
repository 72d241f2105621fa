"""What the tests of the readers share."""

import random

from harness import wait_until

# Far from the end of any window.
NOON = "2031-03-12T12:20+00:00"


def views(counts, at=None):
    """Events that give each item so many views."""
    when = {"at": at.isoformat()} if at else {}
    return [{"type": "view", "item": item} | when for item, n in counts.items() for _ in range(n)]


def send_sales(board, items):
    """Ranks the items 1 to `items`, with many ties, and returns the day's rows."""
    rng = random.Random(1)
    board.set_signal("sale", 1, value="quantity")
    lines = [{"item": str(i), "quantity": rng.randrange(-5, 50)} for i in range(1, items + 1)]
    board.send({"type": "sale", "items": lines[i : i + 1000]} for i in range(0, items, 1000))
    return board.oracle.ranking("day", board.db.now())


def fill(board, items):
    """The same, once they are counted."""
    rows = send_sales(board, items)
    board.sync()
    return rows


def nodes(db, query, *parameters):
    """Every node of the plan that a query ran with."""
    waiting = [db.value(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", *parameters)[0]["Plan"]]
    while waiting:
        node = waiting.pop()
        waiting += node.get("Plans", [])
        yield node


def live_node(db, query, *parameters):
    (node,) = (node for node in nodes(db, query, *parameters) if "Rows Fetched" in node)
    return node


def source(board, db=None):
    """Which of the two answers for the current day."""
    query = "SELECT * FROM ranking.live WHERE board = %s AND period = 'day' AND item = 'any'"
    node = live_node(db or board.db, query, board.name)
    return "redis" if node["Redis Reads"] else "snapshot"


def wait_for_source(board, wanted, db=None):
    wait_until(lambda: source(board, db) == wanted, f"answers from {wanted}")


def snapshots(stack, board):
    """The board's snapshot files, each with what tells one writing of it from the next."""
    number = board.db.value("SELECT ranking._board_id(%s)", board.name)
    table = board.db.value("SELECT 'ranking._board'::regclass::oid")
    directory = stack.postgres.data / "base/pgsql_tmp/pgsql_tmp.ranking"
    return {path: path.stat().st_mtime_ns for path in directory.glob(f"*.{table}.{number}.*")}
