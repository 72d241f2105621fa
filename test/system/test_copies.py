"""Dumps, restores and clones: they keep everything, wait for resume, and count nothing twice."""

import os
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from harness import ROOT, Audience, Board, List, assert_exact, unique_name, wait_until
from harness.dumps import client, name_of, pg_config, restore
from harness.history import expected_history, written_history

CATALOGUE = (Path(__file__).parent / "catalogue.sql").read_text()
EARLIER_VERSIONS = sorted(path.stem.split("--")[1] for path in ROOT.glob("sql/updates/*--*.sql"))


@pytest.fixture
def analyst(db):
    role = unique_name("analyst")
    db.execute(f"CREATE ROLE {role} LOGIN")
    yield role
    db.execute(f"DROP ROLE {role}")


def restore_items_first(original, copy, directory):
    """A parallel restore may choose this order."""
    client("pg_dump", "-Fc", "-f", directory / "dump", name_of(original))
    entries = client("pg_restore", "--list", directory / "dump").splitlines()
    (items,) = (entry for entry in entries if "TABLE DATA ranking items " in entry)
    entries.remove(items)
    entries.insert(next(n for n, entry in enumerate(entries) if "TABLE DATA" in entry), items)
    (directory / "order").write_text("\n".join(entries))
    order = ("--use-list", directory / "order")
    client("pg_restore", "--exit-on-error", *order, "-d", name_of(copy), directory / "dump")


def orders(numbers):
    with_ids = [{"event_id": f"e{n}", "type": "order", "item": n % 9} for n in numbers]
    return with_ids + [{"type": "view", "item": n % 5} for n in numbers]


@pytest.mark.parametrize("how", [restore, restore_items_first, "clone"])
def test_a_copy_waits_for_resume_and_counts_nothing_twice(
    how, analyst, make_database, stack, kafka, redis, clock, tmp_path
):
    clock.set("2026-03-14T10:10Z")
    since = clock.now()
    original = make_database()
    original.execute("CREATE EXTENSION ranking")
    original.call("grant_access", analyst, "read")
    board = Board(original, kafka, redis, "Asia/Seoul", carry=0.25)
    board.add_topic()
    board.set_item("3", "Mug", ["kitchen"], groups={"brand": "Acme"})
    brands = List(board, group_by="brand", periods=["7d"])
    brands.set_item("Acme", segments=["local"])
    board.send(orders(range(100)))
    clock.advance(timedelta(days=1))
    board.sync()
    board.call("backup")
    history = written_history(board)
    assert history == expected_history(board, since) != {}

    if how == "clone":
        board.call("pause")
        original.close()
        copy = make_database(name_of(original))
        copy.execute("UPDATE ranking._board SET paused = false")
    else:
        copy = make_database()
        how(original, copy, tmp_path)

    # The original goes on counting for a while, and is then lost together with its Redis.
    board.call("resume")
    board.send(orders(range(50, 150)))
    assert_exact(board)
    board.call("drop_board", cascade=True)
    board.db = copy
    assert (board.status().state, board.status().counted) == ("paused", 200)
    assert written_history(board) == history
    assert board.call("backup") == [(0,)]
    assert board.top() == board.call("baseline_top") != []
    assert redis.keys(f"{board.key_prefix}:*") == []

    board.call("resume")
    assert_exact(board)
    assert (board.status().counted, board.status().duplicates) == (350, 50)
    brands.db = copy
    assert_exact(brands)
    with closing(stack.database(dbname=name_of(copy), user=analyst)) as reader:
        assert reader.call("top", board.name) == board.top()
    copy.call("create_board", unique_name(), "UTC")  # which needs the restored sequences
    board.drop()


def test_an_event_recorded_as_its_board_is_dropped_does_not_spoil_a_dump(make_database, tmp_path):
    original, copy = make_database(), make_database()
    original.execute("CREATE EXTENSION ranking")
    for name in ("dropped", "kept"):
        original.call("create_board", name, "UTC", key_prefix=unique_name())
        original.call("pause", name)
    with original.connect(autocommit=False) as shop:
        shop.execute("""SELECT ranking.record(board, '{"type": "view", "item": 1}')
                        FROM ranking.boards""")
        original.call("drop_board", "dropped")
    restore(original, copy, tmp_path)
    assert copy.value("SELECT count(*) FROM ranking._inbox") == 1


def test_a_resumed_copy_leaves_the_running_original_its_keys(make_database, kafka, redis, tmp_path):
    original, copy = make_database(), make_database()
    original.execute("CREATE EXTENSION ranking")
    board = Board(original, kafka, redis)
    board.add_topic()
    board.send(orders(range(20)))
    board.sync()
    restore(original, copy, tmp_path)
    copy.call("set_signal", board.name, "view", 100)
    copy.call("resume", board.name)
    wait_until(lambda: copy.value("SELECT state FROM ranking.status") == "degraded", "degraded")
    copy.call("drop_board", board.name)
    assert_exact(board)
    board.drop()


def installed(make_database, version=None):
    database = make_database()
    named = f"VERSION '{version}'" if version else ""
    database.execute(f"CREATE EXTENSION ranking {named}")
    return database


def catalogue_differences(make_database, version):
    """The rows that only an updated extension has, or only a fresh one."""
    updated = installed(make_database, version)
    updated.execute("ALTER EXTENSION ranking UPDATE")
    return sorted(
        set(updated.rows(CATALOGUE)) ^ set(installed(make_database).rows(CATALOGUE)), key=str
    )


def test_a_restored_catalogue_equals_a_fresh_one(make_database, tmp_path):
    fresh, restored = installed(make_database), make_database()
    restore(fresh, restored, tmp_path)
    assert restored.rows(CATALOGUE) == fresh.rows(CATALOGUE)


@pytest.mark.parametrize("version", EARLIER_VERSIONS)
def test_an_updated_catalogue_equals_a_fresh_one(make_database, version):
    assert catalogue_differences(make_database, version) == []


@pytest.mark.parametrize("complete", [True, False])
def test_the_check_of_updates_tells_whether_one_is_complete(make_database, db, complete):
    """On a made-up earlier version, which differs from this one in two ways."""
    directory = Path(pg_config("--sharedir"), "extension")
    if not os.access(directory, os.W_OK):
        pytest.skip("the extension directory is not writable")
    current = db.value("SELECT extversion FROM pg_extension WHERE extname = 'ranking'")
    earlier = unique_name("old")
    install, update = (directory / f"ranking--{earlier}{to}.sql" for to in ("", f"--{current}"))
    lacks = "ALTER FUNCTION ranking.pause SECURITY INVOKER; DROP INDEX ranking.daily_top_item;"
    mends = ["ALTER FUNCTION ranking.pause SECURITY DEFINER;"]
    mends += ["CREATE INDEX daily_top_item ON ranking.daily_top (board, item, day);"] * complete
    try:
        install.write_text((directory / f"ranking--{current}.sql").read_text() + lacks)
        update.write_text("".join(mends))
        assert (catalogue_differences(make_database, earlier) == []) == complete
    finally:
        install.unlink(missing_ok=True)
        update.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE ranking._board ALTER paused SET DEFAULT true",
        "ALTER FUNCTION ranking.pause SECURITY INVOKER",
        "GRANT SELECT ON ranking.boards TO PUBLIC",
        "COMMENT ON COLUMN ranking.items.name IS NULL",
        "DROP TRIGGER truncated ON ranking.items",
    ],
)
def test_the_comparison_of_catalogues_sees(change, db):
    with db.connect() as session, session.transaction(force_rollback=True):
        before = session.execute(CATALOGUE).fetchall()
        session.execute(change)
        assert session.execute(CATALOGUE).fetchall() != before


def test_a_dump_keeps_audiences(make_database, kafka, redis, tmp_path):
    original, copy = make_database(), make_database()
    original.execute("CREATE EXTENSION ranking")
    board = Board(original, kafka, redis, audiences=["country"])
    board.add_topic(partitions=1)
    board.add_attribute("dropped", "country")
    board.drop_attribute("dropped")
    korean = List(board, audience="country=KR")
    events = [{"type": "view", "item": n % 5, "country": ("KR", "US")[n % 2]} for n in range(9)]
    board.send(events)
    board.sync()
    restore(original, copy, tmp_path)
    board.call("drop_board", cascade=True)

    board.db = korean.db = copy
    board.call("resume")
    board.send([*events, {"type": "like", "item": 1, "country": "JP"}])
    for ranking in (korean, Audience(board, "country=US"), Audience(board, "country=JP")):
        assert_exact(ranking)
    board.drop()
