"""Orders, refunds and versions, in any order of arrival, give what the oracle works out afresh."""

from datetime import timedelta

import pytest

from changing_shop import ChangingShop
from harness import assert_exact


@pytest.mark.parametrize(
    "seed", [0, 3, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, *range(4, 16)))]
)
def test_changing_orders_equal_the_oracle(seed, stack, make_board, clock):
    shop = ChangingShop(seed, stack, make_board, clock)
    for disturb in shop.disturbances():
        print(disturb.__name__)
        shop.send()
        disturb()
        shop.send()
        shop.audit()
    for ranking in (shop.board, shop.units, shop.korea):
        assert_exact(ranking, periods=["day", "hour"], at=shop.now - timedelta(days=1))
