"""The oracle's last stage: from the measures of each step to the scores of a board or a list."""

import decimal
from collections import defaultdict, namedtuple
from decimal import Decimal

from . import windows
from .measures import add_up

decimal.DefaultContext.prec = decimal.getcontext().prec = 80

CARRY_DEPTH = 6
MEASURES = ("total", "lines", "quantity", "amount", "people")

Row = namedtuple("Row", "rank item score")


def exact(value):
    return Decimal(str(value))


def round6(value):
    return Decimal(value).quantize(Decimal("0.000001"), decimal.ROUND_HALF_UP)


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


class Items:
    """The rows of ranking.items under one name."""

    def __init__(self):
        self.names, self.segments, self.groups, self.hidden = {}, {}, {}, set()

    def set(self, item, name=None, segments=(), hidden=False, groups=None):
        self.names[item] = name
        self.segments[item] = set(segments)
        if groups is not None:
            self.groups[item] = {k: str(v) for k, v in groups.items() if v is not None}
        (self.hidden.add if hidden else self.hidden.discard)(item)


class ListOracle:
    """The rankings of a list, whose settings are the named arguments of create_list.

    `board` is the board's Oracle. With no settings, these are the board's own rankings.
    """

    def __init__(self, board, **settings):
        self.board, self.settings = board, settings
        self.own_items = Items()

    @property
    def zone(self):
        return self.board.zone

    @property
    def items(self):
        return self.own_items if "group_by" in self.settings else self.board.own_items

    @property
    def names(self):
        return self.items.names

    @property
    def hidden(self):
        return self.items.hidden

    def set_item(self, *row, **named):
        self.own_items.set(*row, **named)

    def all_segments(self):
        return sorted(set().union(*self.items.segments.values()))

    def weights(self, setting="weights"):
        """{(signal, measure): weight}"""
        if setting not in self.settings:
            return {(name, "total"): signal.weight for name, signal in self.board.signals.items()}
        weights = {}
        for key, weight in self.settings[setting].items():
            signal, _, measure = key.rpartition(".")
            weights[(signal, measure) if measure in MEASURES else (key, "total")] = exact(weight)
        return weights

    def step_measures(self, step):
        """{(item or group, signal): Measures}"""
        measures = self.board.measures(step, self.settings.get("audience"))
        if "group_by" not in self.settings:
            return measures
        grouped = {}
        for (item, signal), each in measures.items():
            if group := self.board.own_items.groups.get(item, {}).get(self.settings["group_by"]):
                add_up(grouped, [((group, signal), each)])
        return grouped

    def sums(self, terms, setting="weights"):
        """Each item's weighted sum over (step, factor) pairs, and the items that have a line."""
        by_signal = defaultdict(list)
        for (signal, measure), weight in self.weights(setting).items():
            by_signal[signal].append((measure, weight))
        sums, lines = defaultdict(Decimal), defaultdict(int)
        for step, factor in terms:
            for (item, signal), measures in self.step_measures(step).items():
                if signal in by_signal:
                    sums[item] += factor * sum(
                        w * getattr(measures, m) for m, w in by_signal[signal]
                    )
                    lines[item] += measures.lines
        return sums, {item for item, count in lines.items() if count}

    def terms(self, period, at):
        """The steps of the window that holds `at`, each with the factor by which it counts."""
        steps, rolls = windows.parts(period, at, self.zone), windows.rolling(period)
        if not (rolls and "half_life" in self.settings):
            return [(step, 1) for step in steps]
        length = exact(windows.STEP_LENGTHS[rolls.unit].total_seconds())
        half_life = exact(self.settings["half_life"].total_seconds())
        factors = (round6(2 ** (-k * length / half_life)) for k in range(len(steps)))
        return [(step, factor) for step, factor in zip(steps, factors, strict=True) if factor]

    def totals(self, period, at):
        """{(item or group, signal): Measures} in the window that holds `at`."""
        totals = {}
        for step, _ in self.terms(period, at):
            add_up(totals, self.step_measures(step).items())
        return totals

    def _with_carry(self, sums, period, at):
        carry = exact(self.settings.get("carry", self.board.carry))
        top = self.settings.get("carry_top", self.board.carry_top)
        scores = defaultdict(Decimal, sums)
        for k in range(1, CARRY_DEPTH + 1):
            at = windows.step_back(period, at, self.zone)
            earlier, with_lines = self.sums(self.terms(period, at))
            candidates = {
                i: s for i, s in earlier.items() if not top or i in with_lines or round6(s)
            }
            for item in in_order(candidates)[:top]:
                scores[item] += round6(carry**k) * earlier[item]
        return scores

    def _rising(self, sums, period, at):
        count, prior = self.settings["rising"], exact(self.settings.get("prior", 10))
        steps = windows.earlier_parts(period, at, self.zone, count)
        earlier, _ = self.sums([(step, 1) for step in steps])
        return {
            item: (sums[item] - expected) / (max(expected, 0) + prior).sqrt()
            for item in sums.keys() | earlier.keys()
            for expected in [earlier[item] / count]
            if sums[item] > expected
        }

    def _rates(self, sums, terms):
        below, _ = self.sums(terms, "per")
        prior = exact(self.settings.get("prior", 10))
        return {
            item: s / (below[item] + prior) for item, s in sums.items() if below[item] + prior > 0
        }

    def scores(self, period, at, so_far=False):
        """Each ranked item's exact score, hidden ones included.

        With so_far, a week or a month leaves out the days after `at`.
        """
        terms = self.terms(period, at)
        if so_far and period in ("week", "month"):
            terms = [term for term in terms if term[0] <= windows.day_of(at, self.zone)]
        sums, with_lines = self.sums(terms)
        if "rising" in self.settings:
            scores = self._rising(sums, period, at)
        elif "per" in self.settings:
            scores = self._rates(sums, terms)
        elif period in ("hour", "day") and "half_life" not in self.settings:
            scores = self._with_carry(sums, period, at)
        else:
            scores = sums
        minimum = exact(self.settings.get("minimum", "-Infinity"))
        return {
            item: round6(score)
            for item, score in scores.items()
            if (item in with_lines or round6(score)) and sums[item] >= minimum
        }

    def ranking(self, period, at, segment=None):
        """Every (rank, item, score) that the readers must give, in order."""
        return ranked(
            {
                item: float(score)
                for item, score in self.scores(period, at).items()
                if item not in self.hidden
                and (segment is None or segment in self.items.segments.get(item, ()))
            }
        )
