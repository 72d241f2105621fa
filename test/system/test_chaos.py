"""A short run of `make chaos`, and proof that it can fail."""

import pytest

from chaos import Chaos, Miscounted
from harness.faults import FAULTS, offsets_not_committed


def test_one_fault_of_each_kind_loses_and_repeats_nothing(stack, board):
    Chaos(stack, board, seed=1, items=1000).run(len(FAULTS), events=200_000, audit_every=2)


def test_a_broken_offset_commit_is_noticed(stack, board):
    chaos = Chaos(stack, board, seed=1, items=100)
    chaos.round(5000, [offsets_not_committed])
    with pytest.raises(Miscounted) as error:
        chaos.ledger.audit(board)
    assert error.value.lost == 0 < error.value.twice
