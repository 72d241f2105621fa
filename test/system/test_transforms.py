"""A source's transform rewrites its messages, and whatever it does harms no other source."""

import json
import random
import re
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from psycopg import errors

from harness import Board, assert_exact, unique_name, wait_until
from harness.clusters import install, ranking_settings, scratch_database
from harness.dumps import restore
from kafka_support import paused, views, wait_for_trouble

UNWRAP = "RETURN m -> 'wrapped';"


class Sandbox:
    """A schema for a test's functions and tables, and an admin role that may use it."""

    def __init__(self, db):
        self.db, self.schema, self.roles = db, unique_name("s"), []
        db.execute(f"CREATE SCHEMA {self.schema}; GRANT ALL ON SCHEMA {self.schema} TO PUBLIC")
        self.admin = self.role()
        db.call("grant_access", self.admin, "admin")

    def role(self):
        self.roles.append(unique_name("r"))
        self.db.execute(f"CREATE ROLE {self.roles[-1]}")
        return self.roles[-1]

    def run(self, statements, role=None):
        self.db.execute(
            f"SET LOCAL search_path = {self.schema}; SET LOCAL ROLE {role or 'NONE'}; {statements}"
        )

    def function(self, body, returns="jsonb", role=None):
        self.run(
            f"""CREATE OR REPLACE FUNCTION f(m jsonb) RETURNS {returns} LANGUAGE plpgsql
                AS $$ BEGIN {body} END $$""",
            role,
        )
        return f"{self.schema}.f"

    def source(self, board, role=None, partitions=1):
        """Adds a topic whose transform is f, found by the search_path."""
        topic = unique_name("topic")
        board.kafka.create_topic(topic, partitions)
        board.topics.append(topic)
        self.run(f"SELECT ranking.add_source('{board.name}', '{topic}', transform => 'f')", role)
        return topic

    def drop(self):
        self.db.execute(f"RESET ALL; RESET ROLE; DROP SCHEMA {self.schema} CASCADE")
        for role in self.roles:
            if self.db.value("SELECT to_regrole(%s)", role):
                self.db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.fixture
def sandbox(db):
    sandbox = Sandbox(db)
    yield sandbox
    sandbox.drop()


def send_wrapped(board, topic, events, **record):
    at = board.db.now()
    board.produce([{"wrapped": event} for event in events], topic, at, **record)
    for event in events:
        board.oracle.add(event, at)


def reasons(board):
    return [row.reason for row in sorted(board.view("rejected"), key=lambda row: row.offset)]


def parsed(board, function, message="{}", **named):
    return board.call("parse", message, transform=function, **named)


def test_results_are_counted_once_through_restarts(board, sandbox):
    sandbox.function(UNWRAP)
    topic = sandbox.source(board, partitions=3)
    for _ in range(2):
        board.send(views(100))
        send_wrapped(board, topic, views(3000))
        board.restart_worker()
    assert_exact(board)
    (source,) = [s for s in board.view("sources") if s.topic == topic]
    assert (source.transform, source.transform_role) == (f"{sandbox.schema}.f", "postgres")


def test_a_look_up_a_set_a_null_and_the_records_key(make_board, sandbox):
    board = make_board(partitions=0)
    sandbox.run(
        """CREATE TABLE bundle (name, part) AS VALUES ('kit', 'mug'), ('kit', 'tea');
           CREATE FUNCTION f(m jsonb) RETURNS SETOF jsonb LANGUAGE sql STABLE AS
           $$ SELECT jsonb_build_object('type', 'view', 'item', part) FROM bundle
              WHERE name = m ->> 'bundle' $$"""
    )
    topic = sandbox.source(board)
    board.produce([{"bundle": "kit"}, {"bundle": "none"}, None, {"bundle": "kit"}], key="pot")
    board.sync()
    assert (board.status().counted, board.status().ignored) == (4, 2)
    assert "the transform returned nothing" in {row.reason for row in board.view("ignored")}

    board.call("alter_source", topic, {"item": "key"})
    board.produce([{"bundle": "kit"}], key="pot")
    board.call("sync")
    board.call("alter_source", topic, {}, transform="")
    board.produce([{"type": "view", "item": "cup"}])
    board.sync()
    scores = {row.item: row.score for row in board.top()}
    assert scores == {"mug": 0.2, "tea": 0.2, "pot": 0.2, "cup": 0.1}


def test_a_backlog_of_large_results_keeps_within_a_small_memory_limit(board, sandbox, settings):
    settings.set("ranking.memory_limit", "32MB")
    sandbox.function("RETURN m || jsonb_build_object('filler', repeat('x', 20000));")
    topic = sandbox.source(board)
    with paused(board):
        board.produce(views(4000, note="x" * 4000), topic=topic)
    board.sync()
    assert board.status().counted == 4000


def test_an_error_rejects_its_message_alone_until_it_is_retried(board, sandbox):
    sandbox.function(f"PERFORM (m ->> 'n')::integer; {UNWRAP}")
    topic = sandbox.source(board)
    events = views(1200)
    messages = [{"wrapped": e, "n": "secret" if i % 100 == 7 else i} for i, e in enumerate(events)]
    board.produce([*messages, "{broken"], topic)
    board.sync()
    assert board.status().counted == 1188
    failed = 'the transform failed: invalid input syntax for type integer: "..."'
    assert reasons(board) == [failed] * 12 + ["the message is not valid JSON"]
    assert min(row.payload for row in board.view("rejected")).startswith('{"wrapped"')
    assert '"secret"' in parsed(board, f"{sandbox.schema}.f", '{"n": "secret"}')[0].reason

    sandbox.function(UNWRAP)
    board.call("retry_rejected")
    for event in events:
        board.oracle.add(event, board.db.now())
    assert_exact(board)
    assert reasons(board) == ["the message is not valid JSON"]


def test_replay_transforms_again(make_board, sandbox):
    board = make_board(partitions=0)
    sandbox.function(
        """RETURN (m -> 'wrapped') || jsonb_build_object('item', 1 / (m ->> 'n')::int);"""
    )
    sandbox.source(board)
    events, at = views(40), board.db.now()
    board.produce([{"wrapped": event, "n": i % 20} for i, event in enumerate(events)], None, at)
    board.sync()
    sandbox.function(UNWRAP)
    board.call("replay", at.date())
    for event in events:
        board.oracle.add(event, at)
    assert_exact(board)
    assert not reasons(board)


LOOP_THAT_CATCHES = """LOOP BEGIN LOOP BEGIN PERFORM pg_sleep(9);
    EXCEPTION WHEN query_canceled THEN END; END LOOP;
    EXCEPTION WHEN query_canceled THEN END; END LOOP;"""
MISDEEDS = {
    "LOOP END LOOP;": "time limit",
    LOOP_THAT_CATCHES: "time limit",
    "INSERT INTO log VALUES (1);": "read-only",
    "RESET transaction_read_only; INSERT INTO log VALUES (1);": "read-only|cannot be reset",
    "PERFORM lo_create(0);": "read-only",
    "CREATE TEMP TABLE t ();": "read-only",
    "PERFORM nextval('numbers');": "read-only",
    "PERFORM FROM private;": "permission denied for table private",
    "RESET ROLE; PERFORM FROM private;": "cannot set parameter",
    "RESET SESSION AUTHORIZATION; PERFORM FROM private;": "cannot set parameter",
    "SET SESSION AUTHORIZATION postgres;": "cannot set parameter",
    "PERFORM set_config('role', 'postgres', false);": "cannot set parameter",
    "SET ranking.transform_timeout = 60000;": "cannot be changed",
    "COMMIT;": "invalid transaction termination",
    "RAISE query_canceled;": "query_canceled",
    "PERFORM f(m);": "stack depth|time limit",
    "RETURN to_jsonb(repeat('x', 9000000));": "8 MiB|time limit",
}


@pytest.fixture
def misbehaving(sandbox, settings):
    """A function that does the misdeed whose number a message gives."""
    settings.set("ranking.transform_timeout", "300 ms")
    sandbox.run("CREATE TABLE private ()")
    sandbox.run("CREATE TABLE log (n integer); CREATE SEQUENCE numbers", sandbox.admin)
    cases = " ".join(f"WHEN '{n}' THEN {deed}" for n, deed in enumerate(MISDEEDS))
    yield sandbox.function(f"CASE m ->> 'deed' {cases} ELSE END CASE; {UNWRAP}", role=sandbox.admin)
    assert sandbox.db.value(f"SELECT count(*) FROM {sandbox.schema}.log") == 0


def assert_each_is_named(found):
    for reason, words in zip(found, MISDEEDS.values(), strict=True):
        assert re.search(words, reason)


def test_each_misdeed_rejects_only_its_message(board, sandbox, misbehaving):
    topic = sandbox.source(board, sandbox.admin)
    board.sync()
    worker = board.worker_pid()
    for deed in range(len(MISDEEDS)):
        board.produce([{"deed": deed}], topic)
        send_wrapped(board, topic, views(2))
    assert_exact(board)
    assert_each_is_named(reasons(board))
    assert board.worker_pid() == worker


def test_parse_has_the_same_guards(make_board, sandbox, misbehaving):
    board = make_board(partitions=0)
    board.db.execute(f"SET search_path = {sandbox.schema}; SET ROLE {sandbox.admin}")
    rows = [parsed(board, "f(jsonb)", f'{{"deed": {n}}}')[0] for n in range(len(MISDEEDS))]
    assert_each_is_named(row.reason for row in rows)
    assert board.db.value("SELECT current_user FROM pg_sleep(0.4)") == sandbox.admin
    board.db.execute("SET statement_timeout = '50 ms'")
    with pytest.raises(errors.QueryCanceled):
        parsed(board, "f", '{"deed": 0}')
    board.db.execute("RESET ALL; RESET ROLE")


def test_settings_and_locks_do_not_outlive_a_call(make_board, sandbox):
    board = make_board("Asia/Seoul", partitions=0)
    sandbox.function(
        """m := jsonb_build_object('type', 'view', 'item', concat_ws(' ', session_user,
               current_user, current_setting('timezone'), current_setting('search_path')));
           SET timezone = 'UTC'; SET search_path = pg_temp; PERFORM pg_advisory_lock(4711);
           RETURN m;"""
    )
    sandbox.source(board, sandbox.admin)
    board.produce([{}] * 5)
    board.sync()
    assert [row.item for row in board.top()] == [
        f"{sandbox.admin} {sandbox.admin} Asia/Seoul {sandbox.schema}"
    ]
    assert not board.db.rows("SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 4711")


def test_a_superusers_rights_are_not_lent_to_the_functions_owner(make_board, sandbox):
    board = make_board(partitions=0)
    sandbox.function(UNWRAP, role=sandbox.admin)
    sandbox.source(board)
    sandbox.function("RETURN to_jsonb(pg_read_file('PG_VERSION'));", role=sandbox.admin)
    board.produce([{}])
    board.sync()
    assert reasons(board) == ["the transform failed: permission denied for function pg_read_file"]


def assert_only_its_source_waits(board, topic, words):
    send_wrapped(board, topic, views(3))
    trouble = wait_for_trouble(board, words)
    assert trouble.state == "degraded" and topic in trouble.last_error
    board.send(views(4))
    board.call("record", event := views(1)[0])
    board.oracle.add(event, board.db.now())
    wait_until(lambda: board.status().counted == trouble.counted + 5, "the other sources")


def test_a_source_waits_while_its_function_cannot_be_called(board, sandbox):
    stranger = sandbox.role()
    sandbox.function(UNWRAP)
    topic = sandbox.source(board, sandbox.admin)
    admin = sandbox.admin
    for harm, words, cure in [
        ("ALTER FUNCTION f RENAME TO g", "does not exist", "ALTER FUNCTION g RENAME TO f"),
        ("REVOKE ALL ON FUNCTION f FROM PUBLIC", "denied", "GRANT ALL ON FUNCTION f TO PUBLIC"),
        (f"ALTER FUNCTION f OWNER TO {stranger}", "belongs", "ALTER FUNCTION f OWNER TO postgres"),
        (f"DROP OWNED BY {admin}; DROP ROLE {admin}", f'"{admin}" does', f"CREATE ROLE {admin}"),
    ]:
        sandbox.run(harm)
        assert_only_its_source_waits(board, topic, words)
        with pytest.raises(errors.Error, match=words):
            board.sync()
        sandbox.run(cure)
        assert_exact(board)
    assert not reasons(board)
    board.wait_for_state("running")


def test_a_source_waits_for_a_lock_and_rejects_nothing(board, sandbox, settings, stack):
    settings.set("ranking.transform_timeout", "300 ms")
    sandbox.run("CREATE TABLE rates ()")
    sandbox.function(f"PERFORM FROM rates; {UNWRAP}")
    topic = sandbox.source(board)
    with closing(stack.database()) as migration, migration.connection.transaction():
        migration.connection.execute(f"LOCK {sandbox.schema}.rates")
        assert_only_its_source_waits(board, topic, "waiting for a lock")
        with pytest.raises(errors.Error, match="waiting for a lock"):
            board.sync("1 s")
        board.alter(id_limit=5_000_000)
    assert_exact(board)
    assert not reasons(board)


def test_a_transform_that_ends_its_process_leaves_the_worker_alone(board, sandbox):
    sandbox.function("PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(1);")
    topic = sandbox.source(board)
    board.sync()
    worker = board.worker_pid()
    assert_only_its_source_waits(board, topic, "lost its process")
    sandbox.function(UNWRAP)
    assert_exact(board)
    assert board.worker_pid() == worker


def test_a_retry_waits_for_its_transform_while_recorded_events_go_past(make_board, sandbox):
    board = make_board(partitions=0)
    sandbox.function("RAISE 'not yet';")
    send_wrapped(board, sandbox.source(board), views(3))
    board.sync()
    assert reasons(board) == ["the transform failed: not yet"] * 3
    with paused(board):
        sandbox.run("DROP FUNCTION f")
        board.call("retry_rejected")
        board.call("record", event := views(1)[0])
        board.oracle.add(event, board.db.now())
    with pytest.raises(errors.Error, match="does not exist"):
        board.sync()
    assert board.status().counted == 1
    sandbox.function(UNWRAP)
    assert_exact(board)


def test_what_cannot_be_a_transform_is_refused(make_board, sandbox):
    board = make_board(partitions=0)
    sandbox.function(UNWRAP)
    sandbox.run("REVOKE ALL ON FUNCTION f FROM PUBLIC")
    sandbox.run("CREATE FUNCTION pg_temp.f(jsonb) RETURNS jsonb RETURN $1")
    for name, words in {
        "missing": "does not exist",
        "jsonb_typeof": "cannot be a transform",
        "jsonb_concat(jsonb, jsonb)": "cannot be a transform",
        "pg_temp.f": "temporary",
    }.items():
        with pytest.raises(errors.Error, match=words):
            board.call("add_source", "t", transform=name)
    with pytest.raises(errors.InsufficientPrivilege):
        sandbox.source(board, sandbox.admin)


def test_a_transform_survives_a_dump_into_another_encoding(stack, db, kafka, redis, tmp_path):
    with scratch_database(stack, db) as original, scratch_database(stack, db, "LATIN1") as copy:
        sandbox, board = Sandbox(original), Board(original, kafka, redis)
        sandbox.run("CREATE TABLE suffix AS SELECT 'é' AS text", sandbox.admin)
        sandbox.function(
            """RETURN jsonb_build_object('type', 'view', 'item',
                   concat(m ->> 'a', m ->> 'b', (TABLE suffix), current_user));"""
        )
        sandbox.source(board, sandbox.admin)
        board.call("pause")
        copy.execute("DROP EXTENSION ranking; DROP SCHEMA IF EXISTS ranking")
        restore(original, copy, tmp_path)

        board.db = copy
        board.call("resume")
        board.call("rebuild", take_over=True)
        board.produce([{"a": "ü", "b": "한"}])
        board.sync()
        assert [row.item for row in board.top()] == [f"üé{sandbox.admin}"]
        board.drop()
    db.execute(f"DROP ROLE {sandbox.admin}")


def test_a_source_waits_for_a_free_slot(make_server, stack, kafka, redis):
    slots = ("max_worker_processes = 3", "max_logical_replication_workers = 0")
    with closing(install(make_server("postgres", *ranking_settings(stack), *slots))) as db:
        sandbox, board, other = Sandbox(db), Board(db, kafka, redis), Board(db, kafka, redis)
        board.add_topic(1)
        sandbox.function(UNWRAP)
        topic = sandbox.source(board)
        board.sync()
        other.sync()
        assert_only_its_source_waits(board, topic, "raise max_worker_processes")
        other.drop()
        assert_exact(board)
        board.drop()


@pytest.mark.slow
def test_transforms_share_the_slots_that_boards_leave(make_server, stack, kafka, redis):
    """There is one slot to spare. The first transform would keep it for ever, as it is broken."""
    slots = ("max_worker_processes = 3", "max_logical_replication_workers = 0")
    with closing(install(make_server("postgres", *ranking_settings(stack), *slots))) as db:
        broken, working, board = Sandbox(db), Sandbox(db), Board(db, kafka, redis)
        broken.function(UNWRAP)
        working.function(UNWRAP)
        topics = broken.source(board), working.source(board)
        broken.run("DROP FUNCTION f")
        send_wrapped(board, topics[0], views(3))
        wait_for_trouble(board, "does not exist")
        send_wrapped(board, topics[1], views(4))
        wait_until(lambda: board.status().counted == 4, "the second transform's turn")

        other = Board(db, kafka, redis)
        other.sync()
        other.drop()
        broken.function(UNWRAP)
        assert_exact(board)
        board.drop()


def random_json(rng, depth=0):
    text = "".join(rng.choices('ab"\\/\n\t\x01 é한😀', k=rng.randrange(4)))
    scalars = [None, True, False, text, rng.randint(-(10**20), 10**20), rng.randrange(-9, 99999)]
    scalars += [rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30), round(rng.uniform(0, 99), 2)]
    size = rng.choice([0, 1, 2, 3, 40 // (depth + 1) ** 3])
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(scalars)
    if rng.random() < 0.3:
        return [random_json(rng, depth + 1) for _ in range(size)]
    return {f"{text}{rng.randrange(120)}": random_json(rng, depth + 1) for _ in range(size)}


def test_a_transform_is_given_what_a_cast_would_give(make_board, sandbox):
    board = make_board(partitions=0)
    function = sandbox.function(
        """RETURN jsonb_build_object('type', 'view', 'item',
               ((m -> 'given')::text = (m ->> 'as')::jsonb::text
                AND m -> 'given' @> (m ->> 'as')::jsonb)::text);"""
    )
    rng = random.Random(19)
    texts = [
        json.dumps(random_json(rng), ensure_ascii=n % 2, indent=n % 3 or None) for n in range(300)
    ]
    pairs = [(text, text) for text in [*texts, '{"a": 1, "b": 2, "a": 3}', "1.50", "-0", "1E+400"]]
    unheld = ["NaN", "-Infinity", r'"\u0000"', r'"\ud83d"', r'"\ude00x"', "1e200000", "1e-20000"]
    pairs += [(f"[{value}, 1]", "[null, 1]") for value in unheld]
    pairs += [(r'{"\u0000": 1, "a": 2}', '{"a": 2}')]
    for given, expected in pairs:
        message = f'\ufeff {{"given": {given}, "as": {json.dumps(expected)}}}\r\n'
        assert parsed(board, function, message)[0].item == "true", given

    for broken in ["{", "[1,]", '{"a" 1}', "01", "1.", "tru", "nullx", r'"\x"', '"a', "{} x"]:
        assert parsed(board, function, broken)[0].reason == "the message is not valid JSON"
    assert "stack depth" in parsed(board, function, "[" * 1_000_000)[0].reason


def test_a_payload_is_read_or_refused_as_it_is_with_no_transform(make_board, sandbox):
    board = make_board(partitions=0)
    function = sandbox.function("RETURN m;")
    event = '{"type": "view", "items": [{"item": "mug"}, {"item": "café"}]}'
    for payload, outcome in [
        (b"\0\0\0\1\x2a" + event.encode(), "counted"),
        (f"{event}\r\n".encode("utf-8-sig") * 2, "counted"),
        (event.encode("latin-1"), "rejected"),
        (event.encode("utf-16"), "rejected"),
        (b"\0\0\0\0\1\x08view\x06mug", "rejected"),
        (b" ", "rejected"),
    ]:
        rows = parsed(board, function, payload)
        assert rows == board.call("parse", payload) and rows[0].outcome == outcome


def test_a_small_message_cannot_take_much_memory(make_board, sandbox, stack, settings):
    settings.set("ranking.transform_timeout", "1 min")
    board = make_board(partitions=0)
    function = sandbox.function("RETURN m;")
    with closing(stack.database()) as db:
        for element, count, words in [("1e130000", 5000, "8 MiB"), ("[[[[0]]]]", 500_000, "128")]:
            message = f"[{','.join([element] * count)}]"
            assert words in db.call("parse", board.name, message, transform=function)[0].reason
        status = Path(f"/proc/{db.value('SELECT pg_backend_pid()')}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 500_000


def test_results_reach_the_mapping_unchanged(make_board, sandbox):
    board = make_board(partitions=0)
    function = sandbox.function("RETURN m;")
    prices = ["0.000001", "12.50", "1e3", "10000", "99990000.0001", "0", "1.5e-3", "100000000"]
    items = ['a"b', "back\\slash", "tab\there", "한😀", "\x01", "x" * 200, "/", " a"]
    lines = [
        f'{{"type": "order", "item": {json.dumps(item)}, "price": {price}, "x": [true, {{}}]}}'
        for item, price in zip(items, prices, strict=True)
    ]
    rows = parsed(board, function, "\n".join(lines))
    assert [(row.item, row.price) for row in rows] == list(
        zip(items, map(Decimal, prices), strict=True)
    )

    rng = random.Random(20)
    for _ in range(100):
        padding = {f"k{n}": random_json(rng) for n in range(rng.randrange(40))}
        event = padding | {"type": "view", "a": [random_json(rng), {"sku": "mug"}]}
        (row,) = parsed(board, function, json.dumps(event), mapping={"item": "$.a[1].sku"})
        assert row.item == "mug"
