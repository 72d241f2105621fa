"""Small events, and ways to see what a board makes of them."""

import json


def view(item, **fields):
    return {"type": "view", "item": item, **fields}


def one_view_each(items):
    return [view(item) for item in items]


def parse(board, message, mapping=None, **record):
    text = message if isinstance(message, str) else json.dumps(message)
    return board.call("parse", text, mapping or {}, **record)


def rows_in(board, table, db=None):
    query = f"SELECT count(*) FROM ranking.{table} WHERE board_id = ranking._board_id(%s)"
    return (db or board.db).value(query, board.name)
