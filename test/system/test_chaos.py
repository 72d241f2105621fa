"""A short run of `make chaos`, and proof that it can fail."""

import pytest

from chaos import Chaos, Miscounted, OrderChaos
from harness.faults import FAULTS, offsets_not_committed


def test_one_fault_of_each_kind_loses_and_repeats_nothing(stack, board):
    chaos = Chaos(stack, board, seed=1, items=1000)
    chaos.run(len(FAULTS), events=200_000, audit_every=2)
    chaos.replay(5000)


@pytest.mark.slow
def test_faults_in_a_backlog_on_several_threads_lose_and_repeat_nothing(
    stack, make_board, settings
):
    settings.set("ranking.ingest_threads", 4)
    Chaos(stack, make_board(partitions=4), seed=1, items=1000).run(3, 1_600_000, audit_every=3)


@pytest.mark.slow
def test_one_fault_of_each_kind_leaves_changing_orders_exact(stack, make_board, clock):
    OrderChaos(stack, make_board, clock, seed=3).run(len(FAULTS), audit_every=2)


def test_a_broken_offset_commit_is_noticed(stack, board):
    chaos = Chaos(stack, board, seed=1, items=100)
    chaos.round(5000, [offsets_not_committed])
    with pytest.raises(Miscounted) as error:
        chaos.ledger.audit(board)
    assert error.value.lost == 0 < error.value.twice
