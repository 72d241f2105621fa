"""An audience of a test's board or list."""

from .board import Ranking
from .scoring import ListOracle


class Audience(Ranking):
    """The checks in exact.py take one of these in place of a board. Spell it canonically."""

    def __init__(self, whole, audience):
        self.whole, self.audience = whole, audience
        self.db, self.redis = whole.db, whole.redis
        self.name = f"{whole.name}:{audience}"

    @property
    def options(self):
        return self.whole.options

    @property
    def periods(self):
        return self.whole.periods

    @property
    def key_prefix(self):
        return self.whole.key_prefix

    @property
    def is_published(self):
        names = [key.partition("=")[0] for key in self.audience.split(",")]
        board = getattr(self.whole, "board", self.whole)
        live = self.options.get("audiences", board.options.get("audiences", []))
        return "|" not in self.audience and names in [sorted(each.split(",")) for each in live]

    @property
    def oracle(self):
        whole = self.whole.oracle
        both = ",".join(filter(None, [whole.settings.get("audience"), self.audience]))
        oracle = ListOracle(whole.board, **whole.settings | {"audience": both})
        oracle.own_items = whole.own_items
        return oracle

    def key(self, period="day", at=None, segment=None):
        return f"{super().key(period, at, segment)}:{self.audience}"
