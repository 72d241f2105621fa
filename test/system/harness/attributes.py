"""The oracle's part for attributes: an event's combination, and the lines of an audience."""

from collections import defaultdict
from decimal import Decimal
from urllib.parse import unquote


def value_of(given):
    """The text of an attribute's value, or None if it counts as absent."""
    if isinstance(given, bool):
        return "true" if given else "false"
    if isinstance(given, int | float):
        given = f"{Decimal(str(given)).normalize():f}"
    return given if isinstance(given, str) and 1 <= len(given.encode()) <= 64 else None


def combination_of(fields, attributes):
    """`attributes` has an object for each name, which tells it from a dropped one of that name."""
    values = ((identity, value_of(fields.get(name))) for name, identity in attributes.items())
    return frozenset(pair for pair in values if pair[1] is not None)


def conditions_of(audience, attributes):
    """For each key of an audience, the pairs of which a combination must have one."""
    return [
        {(attributes[name], unquote(value)) for value in values.split("|")}
        for name, values in (key.split("=") for key in audience.split(","))
    ]


def by_combination(lines, conditions):
    """The lines that meet every condition, in a list for each combination."""
    groups = defaultdict(list)
    for line in lines:
        if all(pairs & line.event.combination for pairs in conditions):
            groups[line.event.combination].append(line)
    return groups.values()
