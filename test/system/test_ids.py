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
