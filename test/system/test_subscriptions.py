"""ranking.items as the target of a logical replication subscription."""

from contextlib import closing

import pytest

from harness import Database, List, Server, assert_exact, unique_name, wait_until
from harness.clusters import scratch_database
from reading import NOON, views


@pytest.fixture(scope="module")
def publisher(tmp_path_factory):
    """A server without the extension, which publishes a table of the same name."""
    path = tmp_path_factory.mktemp("publisher") / "postgres"
    server = Server.create(path, "postgres", "wal_level = logical", "fsync = off").start()
    with closing(Database(server.port)) as db:
        db.execute(
            """CREATE SCHEMA ranking;
               CREATE TABLE ranking.items (
                   board text, item text, name text, segments text[],
                   hidden boolean NOT NULL DEFAULT false, groups jsonb,
                   PRIMARY KEY (board, item));
               CREATE PUBLICATION catalogue FOR ALL TABLES"""
        )
        yield db
    server.remove()


@pytest.fixture(autouse=True)
def prompt_launcher(settings):
    """PostgreSQL would otherwise wait five seconds between the starts of subscriptions."""
    settings.set("wal_retrieve_retry_interval", "200ms")


@pytest.fixture
def board(make_board, clock):
    clock.set(NOON)
    board = make_board(partitions=1, segment_prefix=(prefix := unique_name()))
    make_board(partitions=0, key_prefix=f"{prefix}:taken")
    board.send(views({"a": 4, "b": 3, "c": 2, "d": 1}))
    board.sync()
    return board


class Subscription:
    def __init__(self, publisher, db):
        self.publisher, self.db, self.name = publisher, db, unique_name("s")
        source = f"host=127.0.0.1 port={publisher.options['port']} user=postgres"
        db.execute(f"CREATE SUBSCRIPTION {self.name} CONNECTION '{source}' PUBLICATION catalogue")
        copied = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
        self.copied = lambda: db.value(copied)

    def wait(self):
        """Waits until all that the publisher has committed is applied."""
        wait_until(self.copied, "the initial copy", timeout=20)
        mark = unique_name()
        self.publisher.execute("INSERT INTO ranking.items VALUES ('marks', %s)", mark)
        arrived = "SELECT 1 FROM ranking.items WHERE item = %s"
        wait_until(lambda: self.db.value(arrived, mark), "the subscription", timeout=20)

    def close(self):
        self.db.execute(f"DROP SUBSCRIPTION {self.name}")
        self.db.execute("DELETE FROM ranking.items WHERE board = 'marks'")
        self.publisher.execute("TRUNCATE ranking.items")


def publish(publisher, board, item, segments="{}", hidden=False):
    publisher.execute(
        """INSERT INTO ranking.items VALUES (%s, %s, NULL, %s, %s) ON CONFLICT (board, item)
           DO UPDATE SET segments = excluded.segments, hidden = excluded.hidden""",
        *(board.name, item, segments, hidden),
    )


def assert_shown(subscription, board, whole, in_x):
    subscription.wait()
    board.sync()
    for segment, items in ((None, whole), ("x", in_x)):
        assert "".join(item for item, _ in board.in_redis(segment=segment)) == items
        for period in ("day", "week"):
            assert "".join(row.item for row in board.top(period, segment=segment)) == items


def test_every_kind_of_change_reaches_the_rankings(publisher, board, db):
    publish(publisher, board, "a", hidden=True)
    with closing(Subscription(publisher, db)) as subscription:
        assert_shown(subscription, board, "bcd", "")
        publish(publisher, board, "b", ["x"])
        assert_shown(subscription, board, "bcd", "b")
        publish(publisher, board, "a", ["x"])
        assert_shown(subscription, board, "abcd", "ab")
        publisher.execute("UPDATE ranking.items SET item = 'c' WHERE item = 'b'")
        assert_shown(subscription, board, "abcd", "ac")
        publisher.execute("DELETE FROM ranking.items WHERE item = 'a'")
        assert_shown(subscription, board, "abcd", "c")
        publisher.execute("TRUNCATE ranking.items")
        assert_shown(subscription, board, "abcd", "")


@pytest.mark.parametrize("copied", [True, False], ids=["copied", "streamed"])
def test_a_bad_row_loses_only_what_is_bad(publisher, board, db, stack, copied):
    def publish_bad_rows():
        publish(publisher, board, "a", [None], hidden=True)
        publish(publisher, board, "b", ["x", None, "", "s" * 70000, "taken"])
        publish(publisher, board, "c", [["x"], ["x"]])
        publish(publisher, board, "d", ["x"] * 20000)
        publish(publisher, board, "", ["y"])
        publish(publisher, board, "i" * 70000, ["y"], hidden=True)

    logged, worker = stack.postgres.watch_log(), board.worker_pid()
    if copied:
        publish_bad_rows()
    with closing(Subscription(publisher, db)) as subscription:
        if not copied:
            subscription.wait()
            publish_bad_rows()
        assert_shown(subscription, board, "bcd", "bcd")
    assert [row.segment for row in board.view("segments")] == ["x"]
    assert (board.status().state, board.status().pid) == ("running", worker)
    assert f'replicated item "b" of board "{board.name}"' in logged()


def test_groups_arrive_and_lose_only_what_is_bad(publisher, board, db):
    brands = List(board, group_by="brand")
    groups = {"a": '{"brand": "x", "tags": []}', "b": '{"brand": "y"}', "c": '"x"'}
    with closing(Subscription(publisher, db)) as subscription:
        subscription.wait()
        for item, given in groups.items():
            insert = "INSERT INTO ranking.items (board, item, groups) VALUES (%s, %s, %s)"
            publisher.execute(insert, board.name, item, given)
        assert_shown(subscription, brands, "xy", "")
        publish(publisher, brands, "x", hidden=True)
        assert_shown(subscription, brands, "y", "")


def test_rows_wait_for_their_board(publisher, make_board, db):
    name = unique_name("b")
    publisher.execute("INSERT INTO ranking.items VALUES (%s, 'a', NULL, NULL, true)", name)
    with closing(Subscription(publisher, db)) as subscription:
        subscription.wait()
        board = make_board(name=name, partitions=1)
    board.oracle.set_item("a", None, (), True)
    board.send(views({"a": 2, "b": 1}))
    assert_exact(board)


def test_a_subscriber_that_is_sent_the_log_does_not_write_it_too(publisher, stack, db):
    """That is a migration of the whole database, where the two logs' ids would collide."""
    publisher.execute(
        """CREATE TABLE ranking._item_change (board_id integer, id bigint, items text[]);
           INSERT INTO ranking.items VALUES ('moved', 'a', NULL, NULL, true)"""
    )
    with scratch_database(stack, db) as other:
        other.execute("SELECT ranking.create_board('moved', 'UTC'), ranking.pause('moved')")
        with closing(Subscription(publisher, other)) as subscription:
            try:
                subscription.wait()
                publisher.execute("UPDATE ranking.items SET hidden = false")
                publisher.execute("INSERT INTO ranking._item_change VALUES (1, 1, '{a}')")
                subscription.wait()
                assert other.rows("SELECT id, items FROM ranking._item_change") == [(1, ["a"])]
            finally:
                publisher.execute("DROP TABLE ranking._item_change")


def test_the_update_corrects_rows_that_were_streamed_unchecked(stack, db):
    with scratch_database(stack, db) as old:
        old.execute(
            """DROP EXTENSION ranking; CREATE EXTENSION ranking VERSION '0.1.0';
               ALTER TABLE ranking.items DISABLE TRIGGER check_inserted;
               INSERT INTO ranking.items VALUES ('b', '', NULL, '{x}', true),
                   ('b', 'bad', NULL, '{x,NULL,""}', true), ('b', 'good', NULL, '{y,x}', false)"""
        )
        old.execute("ALTER EXTENSION ranking UPDATE")
        corrected = [("bad", ["x"], True), ("good", ["y", "x"], False)]
        rows = "SELECT item, segments, hidden FROM ranking.{} ORDER BY item"
        assert old.rows(rows.format("items")) == [("", [], False), *corrected]
        assert old.rows(rows.format("_item_copy")) == corrected
