"""What the tests of refunds and rows share."""

from datetime import UTC, datetime, timedelta

DAY = timedelta(days=1)
MONDAY = datetime(2026, 3, 9, 10, tzinfo=UTC)
TUESDAY, WEDNESDAY, THURSDAY = (MONDAY + days * DAY for days in (1, 2, 3))


def line(item, quantity=None, price=None):
    fields = {"item": item, "quantity": quantity, "price": price}
    return {name: value for name, value in fields.items() if value is not None}


def order(order_id, *lines, at=MONDAY, **fields):
    return {"type": "order", "order_id": order_id, "at": at, "items": list(lines)} | fields


def cancel(order_id, *lines, at=WEDNESDAY, **fields):
    """Without lines, it takes back the whole order."""
    items = {"items": list(lines)} if lines else {}
    return {"type": "cancel", "order_id": order_id, "at": at} | items | fields


def counted(board, *measures):
    """Syncs, and returns {(weekday, item, signal): the measures}, or the one measure."""
    board.sync()
    return {
        (f"{row.day:%a}", row.item, row.signal): (values if len(values) > 1 else values[0])
        for row in board.view("daily_metrics")
        for values in [tuple(getattr(row, name) for name in measures or ["total"])]
    }


def one_by_one(board, messages, **record):
    """Commits each message before the next is sent."""
    for message in messages:
        board.produce([message], **record)
        board.sync()


def stored_bytes(board):
    return board.db.value(
        """SELECT coalesce(sum(length(entries)), 0) FROM ranking._order_chunk
           WHERE board_id = ranking._board_id(%s)""",
        board.name,
    )
