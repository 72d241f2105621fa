"""The oracle's distinct users."""

from collections import Counter, defaultdict
from sys import intern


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


class PeopleLedger:
    """Counts the people of the simulator's events in bulk, in the hours and days of UTC."""

    def __init__(self, signals):
        self.signals = signals
        self.lines = {}  # a user's lines of a signal and of its reversal, as one complex number
        self.people = Counter()  # by the window's length and start in seconds, item and signal

    def add(self, events, attributes=()):
        """Returns the changes to `people`. Users are distinct within those attributes' values."""
        reversals = {each.reverses: name for name, each in self.signals.items()}
        added, changes = Counter(), Counter()
        for event in events:
            reverses = self.signals[event["type"]].reverses
            person = intern(" ".join([event["user"], *(event[name] for name in attributes)]))
            signal, second = intern(reverses or event["type"]), event["at"] // 1000
            for line in event.get("items", (event,)):
                for length in (3600, 86400):
                    key = (length, second - second % length, intern(line["item"]), signal, person)
                    added[key] += 1j if reverses else 1
        for key, more in added.items():
            before = self.lines.get(key, 0)
            self.lines[key] = after = before + more
            for lines, change in ((before, -1), (after, 1)):
                if lines and lines.real >= lines.imag:
                    changes[key[:4]] += change
                if lines and lines.imag >= lines.real:
                    changes[*key[:3], reversals[key[3]]] += change
        self.people.update(changes)
        return changes

    def audit(self, db, name, lengths=(3600, 86400)):
        """Compares with the metrics of a board or an audience."""
        rows = db.rows(
            """SELECT 3600, extract(epoch FROM window_start)::bigint, item, signal, people
               FROM ranking.hourly_metrics WHERE board = %s
               UNION ALL
               SELECT 86400, extract(epoch FROM day)::bigint, item, signal, people
               FROM ranking.daily_metrics WHERE board = %s""",
            *(name, name),
        )
        stored = {row[:4]: row[4] for row in rows if row[4] and row[0] in lengths}
        expected = {key: n for key, n in self.people.items() if n and key[0] in lengths}
        wrong = sorted(stored.items() ^ expected.items())
        assert expected and not wrong, f"the people of {name} differ: {wrong[:6]}"
