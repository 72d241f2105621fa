"""A list over a test's board, and an oracle that follows what is done to it."""

from .board import Ranking, unique_name
from .scoring import ListOracle


class List(Ranking):
    """The checks in exact.py take one of these in place of a board."""

    def __init__(self, board, name=None, **options):
        """Calls create_list, with `options` as its named arguments."""
        self.board, self.db, self.redis = board, board.db, board.redis
        self.name = name or unique_name("l")
        self.options = options
        self.oracle = ListOracle(board.oracle)
        self.oracle.settings = self.options
        self.call("create_list", board.name, **options)

    @property
    def periods(self):
        return super().periods if "periods" in self.options else self.board.periods

    def alter(self, reset=(), **options):
        self.call("alter_list", reset=list(reset), **options)
        for name in reset:
            self.options.pop(name, None)
        self.options |= options

    def drop(self):
        self.call("drop_list")
