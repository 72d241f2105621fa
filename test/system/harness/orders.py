"""The oracle's refunds and rows. It keeps every event and version, and works all out afresh."""

from collections import defaultdict, namedtuple
from decimal import Decimal

from .measures import Line
from .scoring import round6

ORDER_KEYS = ("order_id", "orderId")
ITEM_KEYS = ("item", "product_id", "productId")

# What an event of a pair says about its order. `asked` holds a reversal's (item, quantity) pairs,
# with None for all of the item, and is None itself if the whole order is reversed.
Tie = namedtuple("Tie", "order id asked")

# `event` is None if the version counts nothing. `time` is its record's.
Version = namedtuple("Version", "number time event has_time is_tombstone")


def text_at(fields, *names):
    return next((str(fields[name]) for name in names if fields.get(name) not in (None, "")), None)


def tie_of(fields, signal, signals, event_id):
    """None unless the event names an order, and its signal is in a pair."""
    order = text_at(fields, *ORDER_KEYS)
    paired = signals[signal].reverses or any(other.reverses == signal for other in signals.values())
    if order is None or not paired:
        return None
    if "items" not in fields and text_at(fields, *ITEM_KEYS) is None:
        return Tie(order, event_id or "", None)
    asked = [
        (item, None if quantity is None else round6(abs(Decimal(quantity))))
        for line in fields.get("items", [fields])
        if (item := text_at(line, *ITEM_KEYS)) is not None
        for quantity in [text_at(line, "quantity")]
    ]
    return Tie(order, event_id or "", asked)


def after_refund(entry, quantity, value_of):
    """An order's line with only this quantity left."""
    amount = entry.amount and round6(entry.amount * quantity / entry.quantity)
    return entry._replace(value=value_of(quantity, amount), quantity=quantity, amount=amount)


class OrderLine:
    def __init__(self, event, entry):
        self.event, self.ordered, self.left = event, entry, entry

    def take(self, quantity, value_of):
        """Returns what it loses, and whether that is the whole line. None takes all."""
        before = self.left
        if quantity is None or quantity >= before.quantity:
            self.left = None
            return before, True
        self.left = after = after_refund(self.ordered, before.quantity - quantity, value_of)
        amount = None if before.amount is None else before.amount - after.amount
        lost = before._replace(value=before.value - after.value, quantity=quantity, amount=amount)
        return lost, False


def refunds(reversal, lines, value_of):
    """Yields the order's event, the entry that the reversal takes from it, and 1 if that is all."""
    asked = reversal.tie.asked
    if asked is None:
        asked = [(line.ordered.item, None) for line in lines]
    for item, quantity in asked:
        for line in lines:
            if line.left is None or line.left.item != item:
                continue
            if quantity is None or (quantity > 0 and line.left.quantity > 0):
                lost, is_all = line.take(quantity, value_of)
                quantity = quantity and quantity - lost.quantity
                yield line.event, lost, int(is_all)


def lines_of(events, rows, signals, line_value):
    """Yields the lines that count, given every counted event and the rows."""
    events = [*events, *rows.events()]
    orders, reversals = defaultdict(list, {key: [] for key in rows.orders}), []
    tied = [event for event in events if event.tie]
    for event in sorted(tied, key=lambda event: (event.at, event.tie.id.encode())):
        if signals[event.signal].reverses:
            reversals.append(event)
        else:
            orders[event.tie.order, event.signal] += [OrderLine(event, e) for e in event.entries]

    alone = [event for event in events if not (event.tie and signals[event.signal].reverses)]
    for reversal in reversals:
        reversed_signal = signals[reversal.signal].reverses
        if (reversal.tie.order, reversed_signal) not in orders:
            alone.append(reversal)
            continue

        def value_of(quantity, amount, signal=signals[reversed_signal]):
            return line_value(signal, quantity, amount)

        lines = orders[reversal.tie.order, reversed_signal]
        for order, entry, is_all in refunds(reversal, lines, value_of):
            yield Line(order.at, reversal.signal, *entry, order, is_all)
    for event in alone:
        for entry in event.entries:
            yield Line(event.at, event.signal, *entry, event)


class Rows:
    """The versions of rows, in the order of their arrival. Sources must not share ids."""

    def __init__(self):
        self.versions = defaultdict(list)
        self.orders = set()  # the (order, signal) that any version has named, which stay known

    def add(self, row, number, time, event, has_time):
        self.versions[row].append(Version(number, time, event, has_time, False))

    def delete(self, row, time):
        if known := self.versions.get(row):
            known.append(Version(self.latest(known).number, time, None, False, True))

    @staticmethod
    def latest(versions):
        if versions[0].number is None:
            return versions[-1]
        return max(reversed(versions), key=lambda version: (version.number, version.is_tombstone))

    def events(self):
        for versions in self.versions.values():
            latest = self.latest(versions)
            if latest.event and latest.has_time:
                yield latest.event
            elif latest.event:
                first = min(version.time for version in versions if not version.is_tombstone)
                yield latest.event._replace(at=first)
