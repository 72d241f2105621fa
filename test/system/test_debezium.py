"""Real Debezium, a table source and a plain GROUP BY agree on one table, through random changes."""

import json
import random
import subprocess
from contextlib import closing, contextmanager
from copy import copy

import pytest

from harness import ROOT, Board, unique_name, wait_until
from harness.clusters import install, ranking_settings
from harness.recipes import RECIPES
from harness.servers import CACHE, script
from harness.tables import Shop


@contextmanager
def debezium(directory, port, brokers, **settings):
    """Runs the engine, and ends it with SIGKILL."""
    script("setup", "debezium")
    settings |= {
        "name": "shop",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "publication.autocreate.mode": "filtered",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.dbname": "postgres",
        "offset.storage.file.filename": directory / "offsets",
        "offset.flush.interval.ms": 0,
    }
    properties = directory / "debezium.properties"
    properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", f"{CACHE}/debezium/*"]
    command = [*java, ROOT / "bench/debezium/Follow.java", properties, brokers]
    with subprocess.Popen(command) as process:
        try:
            yield process
            # With no stored position it would take a new snapshot, which tells of no deletes.
            offsets = directory / "offsets"
            wait_until(
                lambda: offsets.exists() and b"lsn_commit" in offsets.read_bytes(),
                "a stored position",
            )
        finally:
            process.kill()


def change_at_random(shop, dice):
    for _ in range(100):
        key, item = dice.randrange(400), dice.randrange(50)
        shop.run(
            dice.choice(
                (
                    f"INSERT INTO {{}} VALUES ({key}, {item}, 4.5, 1) ON CONFLICT DO NOTHING",
                    f"UPDATE {{}} SET quantity = {item + 1} WHERE id % 40 = {key % 40}",
                    f"UPDATE {{}} SET product_id = {item}, price = price + 1 WHERE id = {key}",
                    f"UPDATE {{}} SET ordered_at = ordered_at - interval '1 day' WHERE id = {key}",
                    f"UPDATE {{}} SET id = {dice.randrange(10**9)} WHERE id = {key}",
                    f"DELETE FROM {{}} WHERE id = {key}",
                )
            )
        )


@pytest.mark.slow
@pytest.mark.parametrize("has_schemas", [False, True], ids=["plain", "schemas"])
def test_debezium_a_table_source_and_group_by_agree(
    stack, make_server, kafka, redis, tmp_path, has_schemas
):
    server = make_server("postgres", *ranking_settings(stack), "wal_level = logical", "fsync = off")
    with closing(install(server)) as db:
        from_table, from_topic = (Board(db, kafka, redis, preset="revenue") for _ in range(2))
        shop = Shop(db, from_table)
        shop.run("ALTER TABLE {} ALTER price TYPE numeric(9, 2)")
        shop.insert(300, at="now() - g % 3 * interval '1 day'")
        shop.add()

        prefix = unique_name("cdc")
        settings = {"topic.prefix": prefix, "table.include.list": f"public.{shop.table}"}
        mapping = json.dumps(RECIPES["Debezium's changes"].mapping)
        if has_schemas:
            mapping = mapping.replace("$.", "$.payload.")
        else:
            settings |= {"decimal.handling.mode": "string", "converter.schemas.enable": "false"}
        from_topic.topics.append(f"{prefix}.public.{shop.table}")
        kafka.create_topic(from_topic.topic, 3)
        from_topic.call("add_source", from_topic.topic, mapping)
        streamed = copy(shop)
        streamed.board = from_topic

        def assert_all_agree(process):
            def has_caught_up():
                assert process.poll() is None
                assert [row.reason for row in from_topic.view("rejected")] == []
                return streamed.counted() == shop.grouped()

            wait_until(has_caught_up, "Debezium", timeout=90)
            shop.assert_exact()
            expected = db.rows(
                f"""SELECT product_id, (0.7 * sum(price * quantity))::float8 FROM {shop.table}
                    GROUP BY 1 ORDER BY 2 DESC, product_id COLLATE "C" DESC"""
            )
            for board in (from_table, from_topic):
                assert [(row.item, row.score) for row in board.top("30d", n=100)] == expected
                assert board.status().rejected == 0

        dice = random.Random(1)
        try:
            for _ in range(2):
                with debezium(tmp_path, server.port, stack.kafka.address, **settings) as process:
                    assert_all_agree(process)
                    change_at_random(shop, dice)
                    assert_all_agree(process)
                change_at_random(shop, dice)
        finally:
            from_table.drop()
            from_topic.drop()
