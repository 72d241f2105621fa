"""Whatever happens to a board that counts people, it and its lists equal the oracle."""

from datetime import timedelta

import pytest

from harness import assert_every_reader, assert_exact, windows
from random_shops import SEGMENTS, ShopWithLists

USERS = [None, None, "ann", "bob", "Bob", "보람", 7, "7", "bot", "bot", "bot"]


class ShopWithPeople(ShopWithLists):
    """Has few users, so that most events repeat an earlier one or meet its reversal."""

    def __init__(self, seed, stack, make_board, clock):
        def make_people_board(zone, **options):
            board = make_board(zone, **options | ({"preset": "people"} if seed % 2 == 0 else {}))
            board.set_signal("return", -0.25, value="quantity", reverses="order")
            for name, signal in list(board.oracle.signals.items()):
                if name != "cancel" or seed % 4 != 1:
                    board.set_signal(name, signal.weight, people=True)
            return board

        super().__init__(seed, stack, make_people_board, clock)

    def event(self):
        return super().event() | {"user": self.random.choice(USERS)}

    def weights(self, *measures):
        return super().weights(*measures, "view.people", "like.people", "return.people")

    def units(self):
        return super().units() | {"weights": {"order.people": 1, "return.people": -1}}

    def replay(self):
        since = (self.now - timedelta(days=self.random.randint(0, 3))).astimezone(
            self.board.oracle.zone
        )
        self.board.call("replay", since.date())
        self.board.oracle.forget_blocked(since.replace(hour=0, minute=0, second=0, microsecond=0))

    def block_and_replay(self):
        self.board.sync()
        self.board.block("bot")
        self.replay()

    def disturbances(self):
        kinds = [self.step_clock] * len(self.strides) + [self.describe_items, self.pause]
        kinds += [self.replay, self.block_and_replay, self.restart_worker, self.crash_postgres]
        return self.random.sample(kinds, len(kinds))

    def assert_daily_people(self):
        oracle = self.board.oracle
        days = {windows.day_of(event.at, oracle.zone) for event in oracle.events}
        assert {row[1:4]: row.people for row in self.board.view("daily_metrics")} == {
            (day, item, signal): measures.people if oracle.signals[signal].people else None
            for day in days
            for (item, signal), measures in oracle.measures(day).items()
        }


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)
def test_people_equal_the_oracle(seed, stack, make_board, clock):
    shop = ShopWithPeople(seed, stack, make_board, clock)
    for disturb in shop.disturbances():
        print(disturb.__name__)
        disturb()
        shop.send()
        for each in (shop.board, shop.random.choice(shop.lists)):
            assert_exact(each, segments=[None, shop.random.choice(SEGMENTS)])
        shop.assert_daily_people()

    for each in (shop.board, *shop.lists):
        print(each.options)
        assert_every_reader(each, segments=[None])
