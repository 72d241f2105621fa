"""Whatever happens to a board and its lists, each way of reading them equals the oracle."""

from datetime import timedelta

import pytest

from harness import PERIODS, assert_every_reader, assert_exact
from harness.exact import assert_rank_history, assert_top_by
from harness.history import assert_list_history
from random_shops import LONG_PERIODS, SEGMENTS, Shop, ShopWithLists


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 24))]
)
def test_every_reader_equals_the_oracle(seed, stack, make_board, clock):
    shop = Shop(seed, stack, make_board, clock)
    board = shop.board
    for disturb in shop.disturbances():
        print(disturb.__name__)
        shop.send()
        disturb()
        shop.send()
        assert_exact(board)

    assert_every_reader(board, periods=PERIODS)
    for reach in (timedelta(hours=1), timedelta(days=1), timedelta(days=8)):
        assert_every_reader(board, periods=PERIODS, at=shop.now - reach, segments=[None, "shoes"])

    status = board.status()
    assert (status.counted, status.duplicates, status.ignored, status.rejected) == tuple(
        board.oracle.outcomes[each] for each in ("counted", "duplicate", "ignored", "rejected")
    )


@pytest.mark.parametrize(
    ("seed", "checked"),
    [(0, 2), *(pytest.param(seed, 8, marks=pytest.mark.slow) for seed in range(15))],
)
def test_every_list_equals_the_oracle(seed, checked, stack, make_board, clock):
    """Checks some of the eight rankings after each disturbance, and all of them at the end."""
    shop = ShopWithLists(seed, stack, make_board, clock)
    board = shop.board
    for disturb in shop.disturbances():
        print(disturb.__name__)
        disturb()
        shop.send()
        for each in shop.random.sample([board, *shop.lists], checked):
            assert_exact(each, segments=[None, shop.random.choice(SEGMENTS)])
        if disturb == shop.change_lists:
            board.call("backup")

    assert_exact(board, periods=LONG_PERIODS, segments=[None])
    for each in (board, *shop.lists):
        print(each.options)
        assert_every_reader(each, segments=[None, "shoes"])
        assert_every_reader(each, at=shop.now - timedelta(minutes=70), segments=[None])
        assert_top_by(each, board)
        assert_rank_history(each, ["1", "mug", "Acme", "7"], shop.random.choice([None, "shoes"]))
    for each in shop.lists:
        assert_list_history(each, since=shop.now - timedelta(days=2))
