"""Whatever happens to a board and its lists, each of their audiences equals the oracle."""

from datetime import timedelta

import pytest

from harness import Audience, List, assert_every_reader, assert_exact
from harness.exact import assert_rank_history, assert_top_by
from harness.history import assert_list_history
from random_shops import SEGMENTS, ShopWithLists

VALUES = {
    "country": ["KR", "KR", "US", "a,b=c|{한}", "", None],
    "age": [20, 20, "20", 30.5, None, "x" * 65],
    "app": [True, False],
}
LIVE = ["country=KR", "country=a%2Cb%3Dc%7C%7B한%7D", "age=20,country=US", "age=20,country=KR"]
OTHERS = ["country=KR|US", "age=20|30.5,app=true", "app=false"]


class ShopWithAudiences(ShopWithLists):
    """Its events have users and attributes, and some of its lists have an audience."""

    def __init__(self, seed, stack, make_board, clock):
        def with_attributes(zone, **options):
            options |= {"preset": "people"} if seed % 2 else {}
            board = make_board(zone, **options, audiences=["country", "age,country"])
            board.add_attribute(*VALUES)
            return board

        super().__init__(seed, stack, with_attributes, clock)
        self.board.alter(periods=["hour", "day", "60m"])
        self.lists.append(List(self.board, periods=["hour", "day"], carry_top=2, **self.grouped()))
        self.lists.append(List(self.board, audience="age=20|30.5", **self.revenue()))

    def event(self):
        values = {name: self.random.choice(choices) for name, choices in VALUES.items()}
        return super().event() | values | {"user": self.random.choice([None, *range(6)])}

    def grouped(self):
        return super().grouped() | self.sometimes(audience="app=true")

    def change_audiences(self):
        self.board.alter(audiences=["app", "age,country"])
        self.random.choice(self.lists).alter(audiences=["country"], audience="app=false")

    def replay(self):
        self.board.sync()
        self.board.call("replay", (self.now - timedelta(days=2)).date())

    def disturbances(self):
        kinds = super().disturbances()
        for kind in (self.replay, self.change_audiences):
            kinds.insert(self.random.randint(4, len(kinds)), kind)
        return kinds


def check(shop, disturbances):
    board, choose = shop.board, shop.random.choice
    for disturb in disturbances:
        print(disturb.__name__)
        disturb()
        shop.send()
        for each in (board, *shop.lists):
            audience = Audience(each, choose(LIVE))
            assert_exact(
                audience, periods=[choose(each.periods)], segments=[choose(SEGMENTS), None]
            )
        for each in (board, shop.lists[-1], Audience(choose(shop.lists), choose(OTHERS))):
            assert_exact(each, segments=[None])
        if disturb == shop.change_lists:
            board.call("backup")

    for each in (board, *shop.lists):
        audience = Audience(each, choose(LIVE + OTHERS))
        print(audience.name, each.options)
        assert_every_reader(audience, segments=[None, "shoes"])
        assert_every_reader(audience, at=shop.now - timedelta(minutes=70), segments=[None])
        assert_rank_history(audience, ["1", "mug", "Acme", "7"], choose([None, "shoes"]))
    for each in shop.lists:
        if "audiences" not in each.options:
            assert_top_by(each, board)
    assert_list_history(shop.lists[-1], since=shop.now - timedelta(days=2))


def test_audiences_equal_the_oracle_through_a_few_changes(stack, make_board, clock):
    shop = ShopWithAudiences(1, stack, make_board, clock)
    check(shop, [shop.describe_items, shop.step_clock, shop.replay, shop.regroup])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_every_audience_equals_the_oracle(seed, stack, make_board, clock):
    shop = ShopWithAudiences(seed, stack, make_board, clock)
    check(shop, shop.disturbances())
