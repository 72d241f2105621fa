"""The oracle's distinct users."""

from collections import Counter, defaultdict


def user_of(fields):
    """The user of an event of the default format, or None."""
    names = ("user", "user_id", "userId")
    return next((str(fields[name]) for name in names if fields.get(name) not in (None, "")), None)


def credited(lines, signal, signals):
    """The signals that a person counts for, given their lines of a signal and its reversals."""
    reversals = [name for name in signals if name != signal and lines[name]]
    balance = lines[signal] - sum(lines[name] for name in reversals)
    return [signal] * (balance >= 0) + reversals[:1] * (balance <= 0)


def people_of(lines, signals):
    """A Counter of people by (item, signal), for the lines of one step."""
    seen = defaultdict(Counter)
    for line in lines:
        if line.lines and line.quantity > 0 and line.signal in signals:
            person = user_of(line.event.fields) or id(line.event)
            seen[line.item, signals[line.signal].reverses or line.signal, person][line.signal] += 1
    return Counter(
        (item, name)
        for (item, signal, _), own in seen.items()
        for name in credited(own, signal, signals)
        if signals[name].people
    )
