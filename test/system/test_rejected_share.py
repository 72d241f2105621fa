"""A source is degraded while over a tenth of its recent events are rejected."""

from kafka_support import paused, views

UNPRICED = {"type": "order", "item": "mug", "cost": 5}


def state_after(board, good=0, bad=0, ignored=0):
    board.produce([UNPRICED] * bad + [{"type": "scroll"}] * ignored + views(good))
    board.sync()
    return board.status().state


def test_the_share_is_of_recent_events_and_outlasts_the_worker(make_board):
    board = make_board(partitions=1)
    board.set_signal("order", 1, value="amount")
    assert state_after(board, good=1, bad=4) == "running"
    assert state_after(board, good=89, bad=6) == "running"
    assert state_after(board, good=1, bad=1, ignored=1) == "degraded"
    error = board.status().last_error
    assert board.topic in error and board.view("rejected")[0].reason in error

    assert state_after(board, good=5000) == "running"
    assert state_after(board, good=1, bad=200) == "degraded"
    board.restart_worker()
    assert state_after(board) == "degraded"
    assert state_after(board, good=1000) == "running"


def test_a_cure_ends_it(make_board):
    board = make_board(partitions=1)
    board.set_signal("order", 1, value="amount")
    assert state_after(board, good=10, bad=30) == "degraded"
    board.call("retry_rejected")
    assert state_after(board) == "degraded"
    board.call("alter_source", board.topic, {"price": "$.cost"})
    assert state_after(board) == "running"


def test_the_cure_of_one_source_does_not_hide_the_rejections_of_another(make_board):
    board = make_board(partitions=1)
    cured, other = board.topic, board.add_topic(1)
    board.set_signal("order", 1, value="amount")
    for topic in (cured, other):
        board.produce([UNPRICED] * 30 + views(10), topic=topic)
    board.sync()
    with paused(board):
        board.call("alter_source", cured, {"price": "$.cost"})
        board.produce(views(30), topic=other)
    board.sync()
    assert other in board.status().last_error
