"""Events on their way through the worker: record, rejects, retries and a source's health."""

import json
import random
from decimal import Decimal
from itertools import product

import psycopg
import pytest
from psycopg.types.json import Jsonb

from event_support import view
from harness import assert_exact, unique_name, wait_until

RECORD = "SELECT ranking.record(%s, %s)"


def lines(board):
    board.sync()
    return {row.item: row.lines for row in board.view("daily_metrics")}


def test_record_counts_what_commits_however_late(make_board, db):
    board = make_board(partitions=0)
    with db.connect(autocommit=False) as slow, db.connect(autocommit=False) as undone:
        slow.execute(RECORD, (board.name, Jsonb(view("late"))))
        undone.execute(RECORD, (board.name, Jsonb(view("undone"))))
        undone.rollback()
        for count in (1, 2, 3):
            board.call("record", view("prompt"))
            assert lines(board) == {"prompt": count}
    assert lines(board) == {"prompt": 3, "late": 1}
    waiting = "SELECT count(*) FROM ranking._inbox WHERE board_id = ranking._board_id(%s)"
    assert db.value(waiting, board.name) == 0


def test_record_from_a_trigger_needs_no_table_rights(make_board, db):
    board, role = make_board(partitions=0), unique_name("shop")
    with db.connect() as shop:
        with shop.transaction():
            shop.execute(f"""
                CREATE ROLE {role}; SELECT ranking.grant_access('{role}', 'record');
                SET ROLE {role};
                CREATE TEMP TABLE sale (item int, quantity int, type text DEFAULT 'order');
                CREATE FUNCTION pg_temp.sold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    PERFORM ranking.record('{board.name}', to_jsonb(NEW)); RETURN NULL; END $$;
                CREATE TRIGGER sold AFTER INSERT ON sale
                    FOR EACH ROW EXECUTE FUNCTION pg_temp.sold();
                INSERT INTO sale SELECT n % 2, 1 FROM generate_series(1, 25000) AS n""")
        shop.execute(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")
    assert lines(board) == {"0": 12500, "1": 12500}


def test_record_raises_on_what_would_be_rejected(make_board, db):
    board = make_board(partitions=0)
    for event, reason in [
        ({"type": "view"}, "item is missing"),
        (view(1) | {"at": "2001-01-01T00:00Z"}, "retention"),
        (view(1) | {"at": "2999-01-01T00:00Z"}, "ahead of the clock"),
        (None, "must not be null"),
    ]:
        with pytest.raises(psycopg.DataError, match=reason):
            board.call("record", event)
    with (
        db.connect(options="-c default_transaction_read_only=on") as reader,
        pytest.raises(psycopg.errors.ReadOnlySqlTransaction),
    ):
        reader.execute(RECORD, (board.name, Jsonb(view(1))))
    assert lines(board) == {}


def test_line_values_agree_with_decimal(make_board):
    board, rng = make_board(), random.Random(4)
    signals = list(product(["count", "quantity", "amount", "log_amount"], [1, -1]))
    for index, (value, weight) in enumerate(signals):
        scale = {"scale": 0.7} if value == "log_amount" else {}
        board.set_signal(f"s{index}", weight, value=value, **scale)

    def number():
        digits = rng.choice([1, 3, 7, 17, 19, 20, 26])
        return Decimal(f"{rng.randint(-(10**digits), 10**digits)}e{rng.randint(-8, 5) - digits}")

    # Exact halves, and logarithms that a double would find too near one to call.
    pairs = [(Decimal("0.0000005"), 1), (Decimal("0.0015"), Decimal("-0.001"))]
    half = 10 ** Decimal("2.0000005") / Decimal("0.7")
    pairs += [(half + Decimal(nudge), 1) for nudge in ("1e-20", "-1e-20")]
    pairs += [(number(), number()) for _ in range(150)]
    board.send(
        {"type": f"s{s}", "item": f"{s}-{n}", "price": price, "quantity": quantity}
        for s, (n, (price, quantity)) in product(range(len(signals)), enumerate(pairs))
    )
    assert_exact(board)
    assert board.status().rejected == 0


def test_unreadable_messages_are_set_aside_exactly(make_board):
    board = make_board(partitions=1)
    prefix, good = b"\0\0\0\0\7", json.dumps(view("a")).encode()
    bad = {
        prefix + b"\x08view\x02a": "Avro or Protobuf",
        b"\n\x04view\x12\x01a": "Avro or Protobuf",
        b'{"type":"view","item":"caf\xe9"}': "not valid UTF-8",
        good.decode().encode("utf-16"): "UTF-16",
        b"": "empty",
    }
    board.produce([good, *bad, None, prefix + good])
    assert lines(board) == {"a": 2}
    rejected = sorted(board.view("rejected"), key=lambda row: row.offset)
    for row, (payload, reason) in zip(rejected, bad.items(), strict=True):
        assert (row.payload_bytes, reason in row.reason) == (payload, True)
    assert rejected[2].payload == r'{"type":"view","item":"caf\xe9"}'
    assert (board.status().rejected, board.status().ignored) == (len(bad), 1)


def test_broken_messages_leave_their_neighbours_alone(make_board):
    board, good = make_board(partitions=1), json.dumps(view("good"))

    # Each pair would be valid JSON if it were joined by a comma.
    pairs = [
        ('{"type":"view"', '"item":"leaked"}'),
        ('{"type":"view","item":"a', 'b"}'),
        ('{"type":"view","item":"leaked","x":[1', "2]}"),
        (f"{good},{good}", f"{good}],[{good}"),
    ]
    board.produce([message for pair in pairs for message in (good, *pair, good)] * 50)
    assert lines(board) == {"good": 400}
    assert board.status().rejected == 400


def test_a_retry_counts_each_event_once(make_board):
    mapping = {"events": "$.e", "type": "header:kind", "item": ["@.item"]}
    board = make_board(mapping=mapping)
    events = [{"item": "a"}, {"sku": "b"}, {"item": "a"}, {}]
    board.produce([{"e": events}], key="c", headers=[("none", None), ("kind", "view")])
    assert lines(board) == {"a": 2}
    assert sorted(row.event_number for row in board.view("rejected")) == [2, 4]
    for change, counts, left in [
        ({"events": "$.wrong"}, {"a": 2}, 1),
        ({"item": ["@.item", "@.sku"]}, {"a": 2, "b": 1}, 1),
        ({"item": ["@.item", "@.sku", "key"]}, {"a": 2, "b": 1, "c": 1}, 0),
        ({"item": "key"}, {"a": 2, "b": 1, "c": 1}, 0),
    ]:
        board.call("alter_source", board.topic, mapping | change)
        board.call("retry_rejected")
        assert lines(board) == counts
        assert len(board.view("rejected")) == board.status().rejected == left


def test_a_retry_outlives_the_dropping_of_its_source(make_board):
    board = make_board(partitions=1)
    board.produce([{"type": "view", "sku": "a"}])
    board.sync()
    board.call("pause")
    board.call("retry_rejected")
    board.call("drop_source", board.topic)
    board.call("resume")
    assert lines(board) == {}
    assert len(board.view("rejected")) == board.status().rejected == 1
    board.call("add_source", board.topic, {"item": "$.sku"})
    board.call("retry_rejected")
    assert (lines(board), board.status().rejected) == ({"a": 1}, 0)


def test_a_drained_inbox_causes_no_commits(make_board, db):
    board = make_board(partitions=0)
    board.call("record", view("a"))
    committed = "SELECT committed_at FROM ranking._progress WHERE board_id = ranking._board_id(%s)"

    def a_sync_writes_nothing():
        before = db.value(committed, board.name)
        board.sync()
        return db.value(committed, board.name) == before

    board.sync()
    wait_until(a_sync_writes_nothing, timeout=20)


def test_a_wrong_mapping_does_not_look_healthy(make_board):
    board = make_board(partitions=1, mapping={"item": ["$.sku", "key"], "price": "$.cost"})
    board.produce([view("a")] * 5)
    board.sync()
    board.restart_worker()
    board.sync()
    assert "item is missing" in board.wait_for_state("degraded").last_error
    assert board.view("sources")[0].absent == {"$.sku": 5, "key": 5, "$.cost": 5}

    board.call("alter_source", board.topic, {"item": "$.item"})
    board.call("retry_rejected")
    assert lines(board) == {"a": 5}
    assert (board.status().state, board.view("sources")[0].absent) == ("running", {"$.item": 0})

    board.produce({"type": "cart" if n % 4 == 0 else f"rare{n}"} for n in range(400))
    board.sync()
    board.wait_for_state("degraded")
    ignored = board.view("ignored")
    assert (len(ignored), ignored[0].type, ignored[0].events) == (100, "cart", 100)
    board.produce([view("a")])
    board.wait_for_state("running")


def test_a_flood_of_rejects_keeps_the_newest(make_board, stack):
    board, logged = make_board(partitions=1), stack.postgres.watch_log()
    board.produce([*["?"] * 110_000, view("a")])
    assert lines(board) == {"a": 1}
    kept = 'SELECT count(*), min("offset") FROM ranking.rejected WHERE board = %s'
    assert tuple(board.db.row(kept, board.name)) == (100_000, 10_000)
    assert board.status().rejected == 110_000
    assert logged().count(board.topic) < 10


@pytest.mark.slow
def test_large_rejects_are_capped_in_bytes(make_board):
    board = make_board(partitions=1)
    board.produce([b"x" * 900_000] * 320)
    board.sync()
    kept = 'SELECT sum(length(payload_bytes)), max("offset") FROM ranking.rejected WHERE board = %s'
    size, newest = board.db.row(kept, board.name)
    assert 250 << 20 < size <= 256 << 20
    assert newest == 319


@pytest.mark.parametrize("preset", ["counts", "revenue", "log_sales"])
def test_a_reversal_never_adds_points(make_board, preset):
    board = make_board(preset=preset)
    signs = [(40, 1), (-40, 1), (40, -1), (-40, -1)]
    for item, (price, quantity) in enumerate(signs):
        order = {"type": "order", "item": item, "price": 40}
        cancel = {"type": "cancel", "item": item, "price": price, "quantity": quantity}
        board.send([order, cancel, {"type": "like", "item": item}])
    board.send([{"type": "like", "item": "only liked"}])
    board.sync()
    scores = [row.score for row in board.top()]
    assert scores == [scores[0]] * 5
    assert_exact(board)
