"""The oracle's middle stage: from a step's lines to measures."""

from collections import defaultdict, namedtuple

from .attributes import by_combination, conditions_of
from .people import people_of

# A counted event. `fields` is the event as it was sent, and `entries` are its lines.
Event = namedtuple(
    "Event", "signal at entries fields combination tie", defaults=[frozenset(), None]
)
Entry = namedtuple("Entry", "item value quantity amount")  # amount is None without a price

# A line in the place where it counts. `lines` is 1, or 0 if it only adjusts another line's sums.
Line = namedtuple("Line", "at signal item value quantity amount event lines", defaults=[1])


class Measures(
    namedtuple("Measures", "lines total quantity amount unpriced people", defaults=[0] * 6)
):
    def __add__(self, other):
        return Measures(*(a + b for a, b in zip(self, other, strict=True)))


def add_up(measures, more):
    """Adds (key, Measures) pairs to a dict of Measures."""
    for key, each in more:
        measures[key] = measures[key] + each if key in measures else each


def measures_of(lines, signals):
    """{(item, signal): Measures}, for the lines of one step."""
    grouped = defaultdict(list)
    for line in lines:
        grouped[line.item, line.signal].append(line)
    people = people_of(lines, signals)
    by_people = {name for name, signal in signals.items() if signal.value == "people"}
    return {
        key: Measures(
            lines=sum(line.lines for line in own),
            total=people[key] if key[1] in by_people else sum(line.value for line in own),
            quantity=sum(line.quantity for line in own),
            amount=sum(line.amount or 0 for line in own),
            unpriced=sum(line.lines for line in own if line.amount is None),
            people=people[key],
        )
        for key, own in grouped.items()
    }


def audience_measures_of(lines, signals, audience, attributes):
    """As measures_of, for the lines of an audience. None stands for everyone."""
    if audience is None:
        return measures_of(lines, signals)
    measures = {}
    for own in by_combination(lines, conditions_of(audience, attributes)):
        add_up(measures, measures_of(own, signals).items())
    return measures
