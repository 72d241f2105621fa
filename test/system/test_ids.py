"""Which events are duplicates, and for how long."""

from datetime import timedelta

from harness import wait_until


def like(event_id, *items):
    return {"event_id": event_id, "type": "like", "items": [{"item": item} for item in items]}


def outcomes(board):
    board.sync()
    status = board.status()
    return status.counted, status.duplicates


def test_a_duplicate_has_the_same_id_signal_and_items(board):
    board.produce([like("e", "a", "b")])
    assert outcomes(board) == (1, 0)
    board.restart_worker()

    board.produce([like("e", "b", "a")], topic=board.add_topic())
    board.call("record", like("e", "a", "b"))
    assert outcomes(board) == (1, 2)

    board.produce([like("e", "a"), like("f", "a", "b"), like("e", "a", "b") | {"type": "view"}])
    board.produce([{"type": "like", "item": "a"}] * 2)
    assert outcomes(board) == (6, 2)


def test_the_events_of_one_message_may_share_an_id(make_board):
    board = make_board(mapping={"events": "$.events"})
    board.produce([{"events": [like("e", "a"), like("e", "a")]}] * 2, partition=0)
    assert outcomes(board) == (2, 2)


def order(event_id, item="a", **numbers):
    return {"event_id": event_id, "type": "order", "item": item} | numbers


def test_an_id_that_returns_with_other_numbers_is_rejected(make_board):
    board = make_board(partitions=1)
    board.produce([order("e", quantity=2, price=5), order("e", quantity="2.0", price="5e0")])
    assert outcomes(board) == (1, 1)
    board.restart_worker()

    changed = [order("e", quantity=3, price=5), order("e", quantity=2, price=6), order("e")]
    batch = [order("f"), changed[0], order("g", quantity="many"), changed[1]]
    board.produce([*changed, batch, batch[:1]])
    board.call("record", changed[0])
    assert outcomes(board) == (2, 2)
    for _ in range(2):
        rejected = [row for row in board.view("rejected") if '"row"' in row.reason]
        assert sorted((row.offset or 0, row.event_number) for row in rejected) == [
            *((offset, 1) for offset in (0, 2, 3, 4)),
            *((5, number) for number in (2, 4)),
        ]
        assert board.status().rejected == 7
        board.call("retry_rejected")
        assert outcomes(board) == (2, 2)
    assert [row.quantity for row in board.view("daily_metrics")] == [3]


def test_the_reused_ids_of_a_backfill_count_once_they_are_combined(make_board):
    board = make_board(partitions=1, mapping={"id": "$.invoice"})
    board.produce([order(None, invoice=7, line=n, quantity=n) for n in range(1, 701)])
    assert outcomes(board)[0] == 1
    (source,) = board.view("sources")

    # A change goes unnoticed once in 65,536.
    assert source.rejected >= 697
    board.call("alter_source", source.topic, {"id": {"all": ["$.invoice", "$.line"]}})
    board.call("retry_rejected")
    assert outcomes(board)[0] == 1 + source.rejected


def test_a_message_whose_events_share_an_id_but_not_their_numbers_can_come_again(make_board):
    board = make_board(partitions=1)
    messages = [[order(count, quantity=n + 1) for n in range(count)] for count in (2, 50)]
    board.produce(messages * 2)
    assert outcomes(board) == (52, 52)
    board.restart_worker()
    board.produce(messages)
    assert outcomes(board) == (52, 104)


def test_ids_are_forgotten_after_their_retention(board, clock):
    board.produce([like("old", "a")])
    board.sync()
    clock.advance(timedelta(hours=47))
    board.produce([like("old", "a"), like("new", "a")])
    assert outcomes(board) == (2, 1)

    clock.advance(timedelta(hours=2))
    wait_until(lambda: board.status().remembered_ids == 1, "the old id to be forgotten")
    board.produce([like("old", "a"), like("new", "a")])
    assert outcomes(board) == (3, 2)


def test_ids_outlast_their_retention_while_recorded_events_wait(make_board, clock):
    board = make_board(partitions=0)
    board.call("record", like("e", "a"))
    board.sync()
    board.call("pause")
    board.db.execute(
        """SELECT ranking.record(%s, '{"type": "view", "item": "b"}')
           FROM generate_series(1, 30000)""",
        board.name,
    )
    board.call("record", like("e", "a"))
    clock.advance(timedelta(days=3))
    board.call("resume")
    assert outcomes(board) == (30_001, 1)


def test_the_newest_ids_are_kept_up_to_the_limit(make_board):
    board = make_board(partitions=1, id_limit=5000)
    batches = [[like(f"{batch}-{n}", "a") for n in range(2500)] for batch in range(6)]
    for batch in batches:
        board.produce(batch)
        board.sync()
    wait_until(lambda: board.status().remembered_ids == 5000, "old ids to be forgotten")
    assert board.status().id_horizon > board.db.now() - timedelta(hours=1)

    # Removing entries from the table must have left the others within reach.
    board.produce(batches[-2] + batches[-1])
    assert outcomes(board) == (15_000, 5000)
    board.produce(batches[0])
    assert outcomes(board) == (17_500, 5000)


def test_small_rows_of_ids_are_merged_and_still_known_and_forgotten(make_board, clock):
    clock.set("2026-03-14T10:00Z")
    board = make_board(partitions=0)
    count_rows = "SELECT count(*) FROM ranking._event_ids WHERE board_id = ranking._board_id(%s)"
    old = [like(f"old-{n}", "a") for n in range(6)]
    for event in old:
        board.call("record", event)
        board.sync()
    clock.advance(timedelta(hours=2))
    board.call("record", like("new", "a"))
    board.sync()

    board.restart_worker()  # A new worker merges at once.
    wait_until(lambda: board.db.value(count_rows, board.name) == 2, "the rows to be merged")
    board.restart_worker()
    for event in old:
        board.call("record", event)
    assert outcomes(board) == (7, 6)

    clock.advance(timedelta(hours=47))
    wait_until(lambda: board.status().remembered_ids == 1, "the old ids to be forgotten")
    for event in [*old, like("new", "a")]:
        board.call("record", event)
    assert outcomes(board) == (13, 7)
