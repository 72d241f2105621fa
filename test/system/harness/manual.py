"""The SQL examples in the manual's pages, and the shop that they speak of."""

import re
from collections import namedtuple
from datetime import timedelta

Example = namedtuple("Example", "sql output output_span")

# A block of SQL, and the output shown after it.
EXAMPLE = re.compile(
    r"^ *```sql\n(?P<sql>.*?)^ *```\n"
    r"(?:\n```output\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)


def examples(text):
    found = EXAMPLE.finditer(text)
    return [Example(m["sql"], m["output"], m.span("output")) for m in found]


def stock_shop(db, board):
    """Gives a board named items, and events and history on each of the last three days."""
    db.execute(
        """INSERT INTO ranking.items (board, item, name, segments)
           VALUES (%s, '4107', 'Trail runner', '{shoes}'), (%s, 'mug', 'Mug', '{kitchen}')""",
        *(board, board),
    )
    for days in range(3):
        at = (db.now() - timedelta(days=days)).isoformat()
        for kind, item in [("view", "4107")] * 4 + [("order", "4107"), ("like", "mug")]:
            db.call("record", board, {"type": kind, "item": item, "price": 59, "at": at})
    db.call("sync", board)
    db.call("backup", board)
