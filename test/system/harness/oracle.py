"""What the rankings must be, worked out exactly and with no code in common with the extension.

It reads events of the default format, as dicts. It knows no clock, so it applies no age limits.
"""

import decimal
from collections import Counter, defaultdict, namedtuple
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from . import windows

decimal.DefaultContext.prec = decimal.getcontext().prec = 80

PERIODS = ("hour", "day", "week", "month", "24h", "7d", "30d")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CARRY_DEPTH = 6
VALUE_LIMIT = 10**12

Row = namedtuple("Row", "rank item score")
Signal = namedtuple("Signal", "weight value scale")

# The weights of a like and of an order, and how an order's lines are valued.
PRESETS = {
    "counts": ("0.2", "0.7", "count", 1),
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


def round6(value):
    return value.quantize(Decimal("0.000001"), decimal.ROUND_HALF_UP)


def sign(value):
    return Decimal((value > 0) - (value < 0))


def first(source, *names, default=None):
    return next((source[n] for n in names if source.get(n) not in (None, "")), default)


def item_of(line):
    item = first(line, "item", "product_id", "productId")
    if isinstance(item, int | float):
        item = f"{number(item).normalize():f}"
    if not isinstance(item, str) or len(item.encode()) > 256:
        raise Rejected
    return item


def line_value(signal, line):
    quantity = number(first(line, "quantity", default=1))
    if signal.weight < 0:
        quantity = abs(quantity)
    if abs(quantity) > VALUE_LIMIT:
        raise Rejected
    if signal.value == "count":
        return sign(quantity)
    if signal.value == "quantity":
        return round6(quantity)
    amount = number(first(line, "price")) * quantity
    if signal.weight < 0:
        amount = abs(amount)
    if abs(amount) > VALUE_LIMIT:
        raise Rejected
    if signal.value == "amount":
        return round6(amount)
    return round6(sign(amount) * max(Decimal(1), signal.scale * abs(amount)).log10())


def add_up(totals, more):
    for key, (lines, total) in more:
        old_lines, old_total = totals.get(key, (0, 0))
        totals[key] = (old_lines + lines, old_total + total)


def in_order(values):
    """Items by value, then by their bytes, both descending."""
    return sorted(values, key=lambda item: (values[item], item.encode()), reverse=True)


def ranked(scores):
    """The rows of a ranking, from each item's score as a float."""
    rows = []
    for place, item in enumerate(in_order(scores), 1):
        tied = rows and rows[-1].score == scores[item]
        rows.append(Row(rows[-1].rank if tied else place, item, scores[item]))
    return rows


class Oracle:
    def __init__(self, timezone="UTC", preset="counts", carry="0.1", carry_top=None):
        self.zone = ZoneInfo(timezone)
        self.carry = carry
        self.carry_top = carry_top
        self.signals = {}
        self.names = {}
        self.segments = {}
        self.hidden = set()
        self.outcomes = Counter()
        self._seen = set()
        self._totals = defaultdict(dict)  # hour or day -> (item, signal) -> (lines, total)

        like, order, value, scale = PRESETS[preset]
        self.set_signal("view", "0.1")
        self.set_signal("like", like)
        self.set_signal("unlike", f"-{like}")
        self.set_signal("order", order, value, scale)
        self.set_signal("cancel", f"-{order}", value, scale)

    def set_signal(self, signal, weight, value=None, scale=None):
        old = self.signals.get(signal, Signal(0, "count", 1))
        self.signals[signal] = Signal(
            number(weight), value or old.value, number(scale or old.scale)
        )

    def set_item(self, item, name=None, segments=(), hidden=False):
        self.names[item] = name
        self.segments[item] = set(segments)
        (self.hidden.add if hidden else self.hidden.discard)(item)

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
        at = self._time(first(event, "at", "occurred_at", "occurredAt", "timestamp"), timestamp)
        lines = [
            (item_of(line), line_value(self.signals[signal], line))
            for line in first(event, "items", default=[event])
        ]
        if (event_id := first(event, "event_id", "eventId")) is not None:
            identity = (str(event_id), signal, *(item for item, _ in lines))
            if identity in self._seen:
                return "duplicate"
            self._seen.add(identity)
        self.add_totals(at, (((item, signal), (1, value)) for item, value in lines))
        return "counted"

    def add_totals(self, at, totals):
        """Counts ((item, signal), (lines, total)) pairs that are known to hold no duplicates."""
        totals = list(totals)
        for part in (windows.hour_of(at, self.zone), windows.day_of(at, self.zone)):
            add_up(self._totals[part], totals)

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

    def totals(self, period, at):
        """{(item, signal): (lines, total)} in the window that holds `at`."""
        totals = {}
        for part in windows.parts(period, at, self.zone):
            add_up(totals, self._totals[part].items())
        return totals

    def own(self, period, at):
        points = defaultdict(Decimal)
        for (item, signal), (_, total) in self.totals(period, at).items():
            points[item] += self.signals[signal].weight * total
        return dict(points)

    def scores(self, period, at):
        """Each ranked item's exact score, hidden ones included."""
        own = self.own(period, at)
        scores = defaultdict(Decimal, own)
        for k in range(1, CARRY_DEPTH + 1) if period in ("hour", "day") else ():
            at = windows.step_back(period, at, self.zone)
            earlier = self.own(period, at)
            factor = round6(number(self.carry) ** k)
            for item in in_order(earlier)[: self.carry_top]:
                scores[item] += factor * earlier[item]
        return {item: round6(s) for item, s in scores.items() if item in own or round6(s)}

    def ranking(self, period, at, segment=None):
        """Every (rank, item, score) that the readers must give, in order."""
        return ranked(
            {
                item: float(score)
                for item, score in self.scores(period, at).items()
                if item not in self.hidden
                and (segment is None or segment in self.segments.get(item, ()))
            }
        )

    def all_segments(self):
        return sorted(set().union(*self.segments.values()))
