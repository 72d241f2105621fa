"""Schemas from a registry, which may be down, slow or wrong."""

import json
import signal
import ssl
import subprocess
import tarfile
import uuid
from contextlib import closing, contextmanager
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from urllib.request import urlopen

import pytest
from psycopg import errors

from harness import assert_exact, free_port, unique_name, wait_until
from harness.bad_settings import SECRET, write_properties
from harness.certificates import certificate
from harness.schemas import (
    PROTO3,
    MockRegistry,
    avro,
    framed,
    has_module,
    logical,
    message_class,
    message_of,
    module_path,
    protobuf,
    record,
)
from harness.servers import CACHE, script
from kafka_support import notices, views, wait_for_trouble

VIEW = record("View", type="string", item="string", user="string")


@pytest.fixture
def configure(settings, shared_dir):
    if not has_module():
        pytest.skip("built without Avro and Protobuf")

    def configure(url, *lines):
        lines = [f"schema.registry.url={url}", *lines]
        settings.set("ranking.kafka_config_file", write_properties(shared_dir, lines))

    return configure


@pytest.fixture
def registry(configure):
    with closing(MockRegistry(f"shop:{SECRET}")) as registry:
        registry.add(1, VIEW)
        registry.login = f"basic.auth.user.info=shop:{SECRET}"
        configure(registry.url, "basic.auth.credentials.source=USER_INFO", registry.login)
        yield registry


def send(board, count, write=lambda event: framed(1, avro(VIEW, event)), **options):
    """Produces views without ids, so that one which is read twice shows."""
    events = views(count)
    board.produce(map(write, events), **options)
    for event in events:
        board.oracle.add(event, board.db.now())


def with_id(schema_id):
    return lambda event: framed(schema_id, avro(VIEW, event))


def loads_module(pid):
    return "ranking_formats" in Path(f"/proc/{pid}/maps").read_text()


def test_one_topic_holds_every_format_and_version(registry, board):
    send(board, 5, json.dumps)
    board.sync()
    assert not loads_module(board.worker_pid()) and registry.requests == []

    item = {"type": "enum", "name": "shop.Type", "symbols": ["like", "view"]}
    later = record("View", user=["null", "string"], item="string", type=item)
    registry.add(("a%2Ftype", 1), item)
    registry.add(2, record("View", user=["null", "string"], item="string", type="shop.Type"),
                 references=[("shop.Type", "a/type")])  # fmt: skip
    imported = PROTO3 + "enum Type { view = 0; }"
    text = PROTO3 + 'import "t.proto"; message A {} message B { message View {'
    text += "Type type = 1; string item = 2; string user = 3; } }"
    kind = message_class(text, "B.View", (("t.proto", imported),))
    guid = uuid.uuid4()
    registry.add(("deleted", "1?deleted=true"), imported, "PROTOBUF")
    registry.add(3, text, "PROTOBUF", [("t.proto", "deleted")])
    registry.add(str(guid), text, "PROTOBUF", [("t.proto", "deleted")])
    registry.add(4, {"type": "object"}, "JSON")
    header = {"__value_schema_id": b"\1" + guid.bytes + b"\4\2\0"}

    for partition in (0, 1, 0):
        send(board, 150, partition=partition)
        send(board, 5, lambda e: framed(2, avro(later, e)), partition=partition)
        send(board, 5, lambda e: framed(3, b"\4\2\0" + protobuf(kind, e)), partition=partition)
        send(board, 5, lambda e: protobuf(kind, e), partition=partition, headers=header)
        send(board, 5, lambda e: framed(4, json.dumps(e).encode()), partition=partition)
    assert_exact(board)
    assert (board.status().rejected, board.status().state) == (0, "running")
    assert sorted(s.format for s in board.view("schemas")) == (
        ["avro", "avro", "json", "protobuf", "protobuf"]
    )

    # What is stored needs no registry.
    registry.fault, registry.requests = (500, b""), []
    board.call("replay", board.db.now().date() - timedelta(days=1))
    assert_exact(board)
    headers = {name: f"\\x{value.hex()}" for name, value in header.items()}
    (row,) = board.call("parse", protobuf(kind, {"item": "mug"}), headers=headers)
    assert (row.signal, row.item, registry.requests) == ("view", "mug", [])


@pytest.mark.parametrize("transform", [None, "jsonb_strip_nulls"])
def test_a_partition_waits_for_its_schema_and_no_other_does(registry, make_board, db, transform):
    board = make_board(partitions=0)
    function = transform and f"public.{unique_name('f')}"
    if transform:
        db.execute(f"CREATE FUNCTION {function}(m jsonb) RETURNS jsonb RETURN {transform}(m)")
    board.add_topic(2, transform=function)
    send(board, 10, partition=0)
    send(board, 10, with_id(2), partition=0)
    send(board, 10, partition=0)
    send(board, 10, partition=1)
    assert "ranking.skip_schema" in wait_for_trouble(board, "schema 2").last_error
    wait_until(lambda: board.status().counted == 20, "what needs no other schema")

    registry.fault = (200, b"<html>Welcome</html>")
    status = wait_for_trouble(board, "may not be a schema registry")
    assert (status.state, status.counted, status.rejected) == ("degraded", 20, 0)
    with pytest.raises(errors.Error, match="could not fetch schema 2"):
        board.sync("500 ms")

    registry.add(2, VIEW)
    registry.fault = None
    assert_exact(board)
    assert board.wait_for_state("running").rejected == 0
    if transform:
        board.call("drop_source", board.topic)
        db.execute(f"DROP FUNCTION {function}")


def test_a_registry_that_hangs_holds_up_nothing_else(registry, board, db):
    registry.is_awake.clear()
    send(board, 10)
    wait_for_trouble(board, "has not answered yet")
    board.call("record", {"type": "like", "item": "mug"})
    board.oracle.add({"type": "like", "item": "mug"}, db.now())
    wait_until(lambda: board.status().counted == 1, "the recorded event")
    with pytest.raises(errors.QueryCanceled), db.connect() as session:
        session.execute("SET statement_timeout = 200")
        session.execute("SELECT ranking.parse(%s, %s)", [board.name, framed(1, b"")])
    board.restart_worker()
    registry.is_awake.set()
    assert_exact(board)


def test_each_failure_of_a_registry_is_named(registry, configure, make_board):
    board = make_board(partitions=0)

    def failure():
        with pytest.raises(errors.ConnectionFailure) as caught:
            board.call("parse", framed(1, b""), format="avro")
        assert SECRET not in str(caught.value)
        return str(caught.value)

    loop = {"schema": '"int"', "references": [{"name": "a", "subject": "a"}]}
    for registry.fault, words in [
        ((503, b""), "HTTP 503"),
        ((404, b"Not found"), "may not be a schema registry"),
        ((200, b" " * 5_000_000), "limit of 4 MiB"),
        ((200, json.dumps(loop).encode()), "malformed reference"),
        ((200, b'{"schema": "", "schemaType": "XML"}'), "unknown schemaType"),
    ]:
        assert words in failure()
    registry.fault = None

    with closing(MockRegistry()) as stopped:
        pass
    for lines, words in [
        ([registry.url, f"basic.auth.user.info=shop:{SECRET}x"], "refuses access (HTTP 401)"),
        ([stopped.url], "connect to server"),
        ([""], "has no schema.registry.url"),
        ([registry.url.replace("//", f"//shop:{SECRET}@")], "with no password"),
        (["127.0.0.1"], "must begin with http"),
        ([registry.url, "schema.registry.ulr=a"], "line 2"),
    ]:
        configure(*lines)
        assert words in failure()

    configure(f"{stopped.url}, {registry.url}/", registry.login)
    assert board.call("parse", with_id(1)(views(1)[0]))[0].outcome == "counted"


def test_a_registry_s_certificate_is_checked(configure, make_board, shared_dir):
    trusted, with_key = certificate(shared_dir, "registry")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(with_key)
    board, message = make_board(partitions=0), with_id(1)(views(1)[0])
    with closing(MockRegistry(tls=tls)) as registry:
        registry.add(1, VIEW)
        registry.authorization = "Bearer abc"
        configure(registry.url, "bearer.auth.token=abc")
        with pytest.raises(errors.ConnectionFailure, match="certificate"):
            board.call("parse", message)
        configure(
            registry.url, "bearer.auth.token=abc", f"schema.registry.ssl.ca.location={trusted}"
        )
        assert board.call("parse", message)[0].outcome == "counted"


def test_what_a_bad_schema_rejects_can_be_retried(registry, make_board, db):
    board = make_board(partitions=1)
    registry.add(2, '{"type": "record"}')
    registry.add(3, record("Other", number="double"))
    for schema_id in (1, 2, 3, 4, 1):
        send(board, 2, with_id(schema_id))
    wait_for_trouble(board, "schema 4")
    board.call("skip_schema", "4")
    board.sync()
    reasons = sorted({row.reason for row in board.view("rejected")})
    assert len(reasons) == 3 and board.status().counted == 4
    assert reasons[0].startswith("schema 2 of the registry is not a valid avro schema: ")
    assert reasons[1].startswith("the message is not valid Avro for schema 3: ")
    assert reasons[2] == "the registry has no schema 4, and it has been skipped"

    registry.add(2, VIEW)
    registry.add(3, VIEW)
    with notices(db) as warnings:
        board.call("retry_rejected")
    board.sync()
    assert len(warnings) == 2 and "schema 3 has changed in the registry" in warnings
    assert board.status().counted == 8

    registry.add(4, VIEW)
    board.call("retry_rejected")
    send(board, 2, with_id(3))
    assert_exact(board)
    assert board.view("rejected") == []

    board.call("forget_schemas")
    assert board.view("schemas") == []
    registry.fault = (500, b"")
    send(board, 2)
    wait_for_trouble(board, "HTTP 500")


def test_a_registry_that_is_set_later_reads_what_was_rejected(configure, make_board, db):
    function = f"public.{unique_name('f')}"
    db.execute(f"CREATE FUNCTION {function}(m jsonb) RETURNS jsonb RETURN m")
    board = make_board()
    transformed = board.add_topic(1, transform=function)
    send(board, 5)
    send(board, 5, topic=transformed)
    board.sync()
    assert board.status().rejected == 10
    with closing(MockRegistry()) as registry:
        registry.add(1, VIEW)
        worker = board.worker_pid()
        configure(registry.url)
        wait_until(lambda: board.worker_pid() != worker, "a new worker")
        board.call("retry_rejected")
        assert_exact(board)
    board.call("drop_source", transformed)
    db.execute(f"DROP FUNCTION {function}")


def test_keys_are_read_only_if_the_mapping_reads_them(registry, make_board):
    plain, keyed = make_board(), make_board(mapping={"item": "key"})
    send(plain, 3, key=framed(7, b"unknown"))
    assert_exact(plain)

    registry.add(2, '"string"')
    registry.add(3, '"long"')
    event = {"type": "view", "item": "", "user": ""}
    for key, item in [
        (framed(2, avro("string", 'a"\\\x1f')), 'a"\\\x1f'),
        (framed(3, avro("long", 42)), "42"),
        (b"text", "text"),
    ]:
        keyed.produce([with_id(1)(event)], key=key)
        keyed.oracle.add(event | {"item": item}, keyed.db.now())
    assert_exact(keyed)


def test_without_the_module_messages_wait_and_the_cause_is_named(registry, board):
    hidden = module_path().rename(module_path().with_suffix(".hidden"))
    try:
        with pytest.raises(errors.FeatureNotSupported, match="libprotobuf"):
            board.call("alter_source", board.topic, format="avro")
        send(board, 5)
        assert wait_for_trouble(board, "ranking_formats, which is not installed").rejected == 0
    finally:
        hidden.rename(module_path())
    assert_exact(board)


class RealRegistry:
    """Apicurio, which keeps its schemas in memory, so an outage only suspends it."""

    def __init__(self, directory):
        script("setup", "registry")
        with tarfile.open(next((CACHE / "registry").glob("*.tar.gz"))) as archive:
            archive.extractall(directory)
        port = free_port()
        options = ["-Xmx400m", "-XX:TieredStopAtLevel=1", f"-Dquarkus.http.port={port}"]
        options += ["-Dquarkus.http.host=127.0.0.1", "-jar", next(directory.glob("*-runner.jar"))]
        with open(directory / "log", "w") as log:
            self.process = subprocess.Popen(["java", *options], stdout=log, stderr=log)
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def wait(self):
        wait_until(lambda: urlopen(f"{self.url}/subjects"), "the registry", 300, OSError)

    @contextmanager
    def suspended(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.process.kill()
        self.process.wait()


def avro_event(version):
    price = logical("bytes", "decimal", precision=12, scale=2)
    line = record("Line", item="string", price=["null", price], quantity=["null", "int"])
    kind = {"type": "enum", "name": "Type", "symbols": ["view", "like", "order"]}
    at = logical("long", "timestamp-millis" if version == 1 else "timestamp-micros")
    fields = {
        "event_id": "string",
        "type": kind,
        "at": at,
        "items": {"type": "array", "items": line},
    }
    return record("shop.Event", **({"user": ["null", "string"]} if version == 2 else {}), **fields)


def protobuf_event(version):
    line = PROTO3 + "package shop; message Line { string item = 1; double price = 2;"
    line += "int32 quantity = 3; }"
    text = PROTO3 + 'package shop; import "google/protobuf/timestamp.proto"; import "line.proto";'
    text += f"""enum Type {{ view = 0; like = 1; order = 2; }} message Unused {{}}
        message Event {{ string event_id = 1; Type type = 2; google.protobuf.Timestamp at = 3;
                         repeated Line items = 4; {"string user = 5;" * (version == 2)} }}"""
    return message_class(text, "shop.Event", (("line.proto", line),))


def serializers(url, version):
    """Confluent's own, as functions of an event and a topic."""
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroSerializer
    from confluent_kafka.schema_registry.json_schema import JSONSerializer
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
    from confluent_kafka.serialization import SerializationContext

    client, kind = SchemaRegistryClient({"url": url}), protobuf_event(version)
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"Event{version}"}

    def plain(event):
        lines = [{k: float(v) if k == "price" else v for k, v in x.items()} for x in event["items"]]
        return event | {"at": event["at"].isoformat(), "items": lines}

    def through(serializer, convert):
        return lambda event, topic: serializer(convert(event), SerializationContext(topic, "value"))

    return [
        through(JSONSerializer(json.dumps(schema), client), plain),
        through(AvroSerializer(client, json.dumps(avro_event(version))), dict),
        through(ProtobufSerializer(kind, client), lambda e: message_of(kind, plain(e))),
    ]


def shop_events(version, now, count=300):
    for n in range(count):
        event = {"event_id": unique_name("e"), "type": ["view", "like", "order"][n % 3]}
        event |= {"at": now.replace(microsecond=n * 1000) - timedelta(minutes=7 * n)}
        event |= {"user": f"u{n % 11}"} if version == 2 else {}
        lines = [{"item": f"i{(n * n + k) % 29}"} for k in range(1 + n % 4)]
        if event["type"] == "order":
            lines = [x | {"price": Decimal(n % 17 * 199) / 100, "quantity": n} for x in lines]
        yield event | {"items": lines}


@pytest.mark.slow
def test_confluent_s_serializers_rank_alike_through_a_change_and_an_outage(
    configure, make_board, db, tmp_path
):
    with closing(RealRegistry(tmp_path)) as registry:
        registry.wait()
        configure(registry.url)
        boards = [make_board() for _ in range(3)]

        def serialize(version):
            events = list(shop_events(version, db.now()))
            for board, write in zip(boards, serializers(registry.url, version), strict=True):
                for event in events:
                    board.oracle.add(event, db.now())
                yield board, [write(event, board.topic) for event in events]

        for board in boards:
            board.set_signal("order", 1, value="amount")
        for board, messages in serialize(1):
            board.produce(messages)
            assert_exact(board)

        changed = list(serialize(2))
        with registry.suspended():
            for board, messages in changed:
                board.produce(messages)
            for board in boards:
                status = wait_for_trouble(board, "Timeout was reached")
                assert (status.state, status.counted, status.rejected) == ("degraded", 300, 0)
        for board in boards:
            assert_exact(board)
            assert board.wait_for_state("running").counted == 600
        assert boards[0].top("7d", n=50) == boards[1].top("7d", n=50) == boards[2].top("7d", n=50)
        formats = [{schema.format for schema in board.view("schemas")} for board in boards]
        assert formats[1:] == [{"avro"}, {"protobuf"}]
