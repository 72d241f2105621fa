"""What the rankings must be, worked out exactly and with no code in common with the extension.

It reads events of the default format, as dicts. It knows no clock, so it applies no age limits.
This file turns messages into counted events. orders.py makes lines of those, measures.py makes
measures, and scoring.py makes scores.
"""

import decimal
from collections import Counter, defaultdict, namedtuple
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from . import windows
from .attributes import combination_of
from .measures import Entry, Event, Measures, add_up, audience_measures_of
from .orders import ITEM_KEYS, Rows, lines_of, text_at, tie_of
from .people import user_of
from .scoring import ListOracle, round6

PERIODS = ("hour", "day", "week", "month", "24h", "7d", "30d")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TIME_KEYS = ("at", "occurred_at", "occurredAt", "timestamp")
VALUE_LIMIT = 10**12

Signal = namedtuple("Signal", "weight value scale people reverses", defaults=[False, None])

# The weights of a like and of an order, and how an order's lines are valued.
PRESETS = {
    "counts": ("0.2", "0.7", "count", 1),
    "people": ("0.2", "0.7", "people", 1),
    "revenue": ("0.2", "0.7", "amount", 1),
    "log_sales": ("0.3", "1", "log_amount", "0.7"),
}


class Rejected(Exception):
    pass


def number(value):
    try:
        result = Decimal(str(value))
    except decimal.InvalidOperation:
        raise Rejected from None
    if not result.is_finite():
        raise Rejected
    return result


def sign(value):
    return Decimal((value > 0) - (value < 0))


def first(source, *names, default=None):
    return next((source[n] for n in names if source.get(n) not in (None, "")), default)


def item_of(line):
    item = first(line, *ITEM_KEYS)
    if isinstance(item, int | float):
        item = f"{number(item).normalize():f}"
    if not isinstance(item, str) or len(item.encode()) > 256:
        raise Rejected
    return item


def amount_of(line, quantity):
    """None if the line has no price that can be read."""
    try:
        amount = number(first(line, "price")) * quantity
    except Rejected:
        return None
    if abs(amount) > VALUE_LIMIT:
        raise Rejected
    return amount


def line_value(signal, quantity, amount):
    if signal.value == "quantity":
        return round6(quantity)
    if signal.value not in ("amount", "log_amount"):
        return sign(quantity)
    if amount is None:
        raise Rejected
    if signal.value == "amount":
        return round6(amount)
    return round6(sign(amount) * max(Decimal(1), signal.scale * abs(amount)).log10())


def entry_of(signal, line):
    quantity = number(first(line, "quantity", default=1))
    if abs(quantity) > VALUE_LIMIT:
        raise Rejected
    amount = amount_of(line, quantity)
    if signal.weight < 0:
        quantity, amount = abs(quantity), amount and abs(amount)
    value = line_value(signal, quantity, amount)
    return Entry(item_of(line), value, round6(quantity), amount and round6(amount))


class Oracle(ListOracle):
    """A board's counts, and its own rankings."""

    def __init__(self, timezone="UTC", preset="counts", carry="0.1", carry_top=None):
        super().__init__(self)
        self.timezone = timezone
        self.carry = carry
        self.carry_top = carry_top
        self.signals = {}
        self.attributes = {}
        self.blocked = set()
        self.events = []
        self.rows = Rows()
        self.outcomes = Counter()
        self._seen = {}
        self._bulk = defaultdict(dict)  # what add_totals was given, by step and audience
        self.forget_results()

        like, order, value, scale = PRESETS[preset]
        clicks = "people" if preset == "people" else "count"
        self.set_signal("view", "0.1", clicks)
        self.set_signal("like", like, clicks)
        self.set_signal("unlike", f"-{like}", clicks, reverses="like")
        self.set_signal("order", order, value, scale)
        self.set_signal("cancel", f"-{order}", value, scale, reverses="order")

    @property
    def zone(self):
        return ZoneInfo(self.timezone)

    def forget_results(self):
        """Whatever changes the events or the signals calls this."""
        self._lines, self._measures = None, {}

    def set_signal(self, signal, weight, value=None, scale=None, people=None, reverses=None):
        old = self.signals.get(signal, Signal(0, "count", 1))
        value = value or old.value
        people = old.people and old.value != "people" if people is None else people
        self.signals[signal] = Signal(
            number(weight),
            value,
            number(scale or old.scale),
            people or value == "people",
            old.reverses if reverses is None else reverses or None,
        )
        self.forget_results()

    def add(self, event, timestamp=None):
        """Takes one message's event, whose Kafka record has this timestamp. Returns its outcome."""
        try:
            outcome = self._count(event, timestamp)
        except Rejected:
            outcome = "rejected"
        self.outcomes[outcome] += 1
        return outcome

    def _count(self, event, timestamp):
        kind = first(event, "type", "event_type", "eventType")
        if kind is None:
            raise Rejected
        signal = kind.strip().lower()
        if signal not in self.signals:
            return "ignored"
        event_id = text_at(event, "event_id", "eventId")
        read, entries = self._read(event, signal, timestamp, event_id)
        if user_of(event) in self.blocked:
            self._keep_order_known(read)
            return "ignored"
        if event_id is not None:
            identity = (event_id, signal, *sorted(entry.item for entry in entries))
            numbers = Counter((entry.item, entry.quantity, entry.amount) for entry in entries)
            if identity in self._seen:
                return "duplicate" if self._seen[identity] == numbers else "rejected"
            self._seen[identity] = numbers
        self.events.append(read)
        self.forget_results()
        return "counted"

    def _read(self, event, signal, timestamp, event_id):
        """Returns an Event, and the entries that tell it from another with its id."""
        at = self._time(first(event, *TIME_KEYS), timestamp)
        tie = tie_of(event, signal, self.signals, event_id)
        rule = self.signals[signal]
        lines = first(event, "items", default=[event])
        with_items = [line for line in lines if first(line, *ITEM_KEYS) is not None]
        if tie and rule.reverses:
            entries = [entry_of(rule._replace(value="count"), line) for line in with_items]
            alone = []
            with suppress(Rejected):
                alone = [entry_of(rule, line) for line in with_items]
        else:
            entries = alone = [entry_of(rule, line) for line in with_items or lines]
        return Event(signal, at, alone, event, combination_of(event, self.attributes), tie), entries

    def add_version(self, row, event, timestamp, number=None, signal=None):
        """Takes a version of a row, or None for a tombstone. `signal` is the mapping's."""
        self.forget_results()
        if event is None:
            self.rows.delete(row, timestamp)
            return
        name = signal or event["type"]
        with suppress(Rejected):
            counts = name in self.signals and (signal or self.signals[name].weight >= 0)
            read = self._read(event, name, timestamp, row)[0] if counts else None
            self.rows.add(row, number, timestamp, read, first(event, *TIME_KEYS) is not None)
            if name in self.signals and (tie := tie_of(event, name, self.signals, row)):
                reverses = self.signals[name].reverses
                if not (signal and reverses):
                    self.rows.orders.add((tie.order, reverses or name))

    def forget_blocked(self, since):
        """What a replay from that time changes."""
        events, self.events = self.events, []
        for event in events:
            if event.at < since or user_of(event.fields) not in self.blocked:
                self.events.append(event)
            else:
                self._keep_order_known(event)
        self.forget_results()

    def _keep_order_known(self, ignored):
        if ignored.tie and not self.signals[ignored.signal].reverses:
            self.rows.orders.add((ignored.tie.order, ignored.signal))
            self.forget_results()

    def add_totals(self, at, totals, audience=None):
        """Counts ((item, signal), (lines, total)) pairs that are known to hold no duplicates."""
        totals = [(key, Measures(*total)) for key, total in totals]
        for step in windows.steps_of(at, self.zone):
            add_up(self._bulk[step, audience], totals)
        self.forget_results()

    def add_people(self, step, people, audience=None):
        """Adds a Counter by (item, signal) to one step, for signals not valued by people."""
        add_up(self._bulk[step, audience], ((key, Measures(people=n)) for key, n in people.items()))
        self.forget_results()

    def _time(self, at, timestamp):
        if at is None:
            return timestamp
        if isinstance(at, int | float):
            unit = 1000 ** sum(at >= limit for limit in (10**11, 10**14, 10**17))
            return EPOCH + timedelta(microseconds=int(number(at) * 10**6 / unit))
        try:
            at = datetime.fromisoformat(at) if isinstance(at, str) else at
        except ValueError:
            raise Rejected from None
        return at if at.tzinfo else at.replace(tzinfo=self.zone)

    def lines(self, step):
        """The lines that count in five minutes, an hour or a day."""
        if self._lines is None:
            self._lines, zone = defaultdict(list), self.zone
            for line in lines_of(self.events, self.rows, self.signals, line_value):
                for each in windows.steps_of(line.at, zone):
                    self._lines[each].append(line)
        return self._lines.get(step, [])

    def measures(self, step, audience=None):
        """{(item, signal): Measures} in five minutes, an hour or a day."""
        if (step, audience) not in self._measures:
            measures = audience_measures_of(
                self.lines(step), self.signals, audience, self.attributes
            )
            add_up(measures, self._bulk.get((step, audience), {}).items())
            self._measures[step, audience] = measures
        return self._measures[step, audience]
