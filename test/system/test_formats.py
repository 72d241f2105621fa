"""Avro and Protobuf with a schema of the source's own, against what their libraries write."""

import base64
import json
import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from psycopg import errors

from harness import assert_exact
from harness.schemas import (
    PROTO3,
    avro,
    descriptor_set,
    framed,
    has_module,
    logical,
    message_class,
    protobuf,
    record,
)

NOON = datetime(2026, 3, 14, 12, 0, 1, 234000, UTC)


@pytest.fixture
def board(make_board):
    if not has_module():
        pytest.skip("built without Avro and Protobuf")
    return make_board(partitions=0)


def given(schema):
    if isinstance(schema, str) and "message" in schema:
        return {"format": "protobuf", "schema": schema}
    return {"format": "avro", "schema": schema if isinstance(schema, str) else json.dumps(schema)}


def as_json(board, message, schema, /, **options):
    ((text,),) = board.call("as_json", message, **given(schema) | options)
    return json.loads(text, parse_float=Decimal)


def reason(board, message, schema):
    (row,) = board.call("parse", message, **given(schema))
    assert row.outcome == "rejected"
    return row.reason


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def test_logical_types_of_avro(board):
    identity = uuid.uuid4()
    money = Decimal("-12345678901234567890123.45")
    decimal = {"precision": 30, "scale": 2}
    cases = [
        (logical("long", "timestamp-millis"), NOON, "2026-03-14T12:00:01.234Z"),
        (logical("long", "timestamp-micros"), -1, "1969-12-31T23:59:59.999999Z"),
        (logical("long", "timestamp-nanos"), 10**18 + 1, "2001-09-09T01:46:40.000000001Z"),
        (logical("long", "timestamp-millis"), 2**63 - 1, "infinity"),
        (logical("long", "local-timestamp-millis"), 86_400_001, "1970-01-02T00:00:00.001"),
        (logical("int", "date"), date(1, 1, 1), "0001-01-01"),
        (logical("int", "date"), date(9999, 12, 31), "9999-12-31"),
        (logical("int", "time-millis"), time(23, 59, 1), "23:59:01.000"),
        (logical("bytes", "decimal", **decimal), money, money),
        (logical("bytes", "decimal", **decimal), Decimal("0.05"), Decimal("0.05")),
        (logical("fixed", "decimal", **decimal) | {"name": "D", "size": 16}, money, money),
        (logical("bytes", "big-decimal"), b"\4\x09\x92\4", Decimal("24.50")),
        (logical("bytes", "big-decimal"), b"\2\xfb\3", -500),
        (logical("fixed", "uuid") | {"name": "U", "size": 16}, identity.bytes, str(identity)),
        (logical("string", "timestamp-millis"), "not a long", "not a long"),
        ("float", 19.99, Decimal("19.99")),
        ("bytes", b"\0\xff", "AP8="),
    ]
    for schema, value, expected in cases:
        assert as_json(board, avro(schema, value), json.dumps(schema)) == expected, schema


def random_avro(rng, names, depth=0):
    """Returns a schema, and a function that makes values which JSON can hold as they are."""
    text = lambda: "".join(rng.choices('ab"\\\n\0\x1fé상 ', k=rng.randrange(20)))  # noqa: E731
    kind = rng.randrange(4 if depth > 3 else 0, 9)
    if kind == 0:
        fields = {f"f{i}": random_avro(rng, names, depth + 1) for i in range(rng.randrange(6))}
        schema = record(f"R{next(names)}", **{name: field[0] for name, field in fields.items()})
        return schema, lambda: {name: field[1]() for name, field in fields.items()}
    if kind <= 3:
        inner, make = random_avro(rng, names, depth + 1)
        some = lambda: range(rng.randrange(4))  # noqa: E731
        if kind == 1 or isinstance(inner, list):
            return {"type": "array", "items": inner}, lambda: [make() for _ in some()]
        if kind == 2:
            return {"type": "map", "values": inner}, lambda: {text(): make() for _ in some()}
        return ["null", inner], lambda: rng.choice([None, make()])
    symbols = ["A", "B", "A_SYMBOL_OF_MORE_THAN_SIXTEEN_BYTES"]
    enum = {"type": "enum", "name": f"E{next(names)}", "symbols": symbols}
    return [
        ("string", text),
        ("long", lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
        ("double", lambda: rng.uniform(-1, 1) * 10.0 ** rng.randrange(-30, 15)),
        ("boolean", lambda: rng.random() < 0.5),
        (enum, lambda: rng.choice(symbols)),
    ][kind - 4]


def test_any_avro_reads_as_it_was_written(board):
    rng = random.Random(1)
    for _ in range(150):
        inner, make = random_avro(rng, iter(range(10**6)))
        schema, value = {"type": "array", "items": inner}, [make(), make()]
        ((text,),) = board.call("as_json", avro(schema, value), **given(schema))
        assert json.loads(text) == value, schema


def test_names_and_unions_of_avro(board):
    viewed, liked = record("Viewed", item="string"), record("other.Liked", next=["null", "Liked"])
    schema = record("Event", body=["null", viewed, liked], again="shop.Viewed", 상품="int")
    schema["namespace"] = "shop"
    schema["doc"] = "\0"
    value = {"body": ("other.Liked", {"next": {"next": None}}), "again": {"item": "a"}, "상품": 1}
    assert as_json(board, avro(schema, value), schema) == value | {
        "@type": "shop.Event",
        "body": {"@type": "other.Liked", "next": {"next": None}},
    }

    # A block of an array may have a negative count, and then gives its size.
    assert as_json(board, b"\3\4\2\4\2\6\0", {"type": "array", "items": "int"}) == [1, 2, 3]


SCALARS = (
    PROTO3
    + """message M {
    int32 a = 1; int64 b = 2; uint32 c = 3; uint64 d = 4; sint32 e = 5; sint64 f = 6;
    fixed32 g = 7; fixed64 h = 8; sfixed32 i = 9; sfixed64 j = 10; bool k = 11; string l = 12;
    enum E { ZERO = 0; MINUS = -1; BIG = 1000; } E m = 13; double n = 14; optional int32 o = 15;
    repeated sint64 p = 16; repeated fixed32 q = 17 [packed = false]; repeated M r = 500;
    map<int32, string> s = 536870911; map<string, M> t = 19; }"""
)


def random_message(rng, depth=0):
    def number(bits, signed):
        return (rng.getrandbits(bits) - signed * 2 ** (bits - 1)) >> rng.randrange(bits) or 1

    sizes = dict(zip("abcdefghij", [32, 64] * 5, strict=True))
    value = {name: number(bits, name in "abefij") for name, bits in sizes.items()}
    value |= {"l": 'é"\0\\' * rng.randint(1, 5), "n": rng.uniform(-9, 9), "o": 0}
    value |= {"p": [number(64, True) for _ in range(3)], "q": [1, 2], "s": {"-1": "", "0": "x"}}
    if depth < 2:
        value["r"] = [random_message(rng, depth + 1) for _ in range(2)]
        value["t"] = {"": random_message(rng, depth + 1)}
    value = {name: member for name, member in value.items() if rng.random() < 0.6}
    return value | {"k": rng.random() < 0.5, "m": rng.choice(["ZERO", "MINUS", "BIG", 7])}


def test_any_protobuf_reads_as_it_was_written(board):
    rng = random.Random(1)
    for _ in range(60):
        value = random_message(rng)
        message = protobuf(message_class(SCALARS, "M"), value)
        ((text,),) = board.call("as_json", message, **given(SCALARS))
        assert json.loads(text) == value | {"@type": "M"}


WELL_KNOWN = (
    PROTO3
    + "package shop;"
    + "".join(
        f'import "google/{name}.proto";'
        for name in ["type/money", "type/decimal", "type/date", "type/latlng"]
        + [f"protobuf/{name}" for name in ("timestamp", "duration", "wrappers", "struct", "any")]
    )
    + """import "confluent/type/decimal.proto";
    message Line { string item = 1; int32 quantity = 2; }
    message Event {
        google.protobuf.Timestamp at = 1; google.protobuf.Duration took = 2;
        google.protobuf.Int32Value none = 3; google.protobuf.Struct extra = 4;
        google.protobuf.Any held = 5; google.type.Money cost = 6; google.type.Decimal rate = 7;
        google.type.Date day = 8; google.type.LatLng place = 9; confluent.type.Decimal exact = 10;
        oneof body { string view = 11; Line order = 12; } Line merged = 13; }"""
)
DECIMAL = PROTO3 + "package confluent.type;"
DECIMAL += "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"
IMPORTS = (("confluent/type/decimal.proto", DECIMAL),)


def test_well_known_types_of_protobuf(board):
    kind = message_class(WELL_KNOWN, "shop.Event", IMPORTS)
    extra = {"a": [1, None, True, {"b": "c"}], "d": {}, "e": []}
    message = protobuf(
        kind,
        {
            "at": "2026-03-14T12:00:01.5Z",
            "took": "-1.5s",
            "none": 0,
            "extra": extra,
            "held": {"@type": "type.googleapis.com/shop.Line", "item": "mug"},
            "cost": {"currency_code": "USD", "units": 19, "nanos": 990_000_000},
            "rate": {"value": "1.25"},
            "day": {"year": 2026, "month": 3, "day": 14},
            "place": {"latitude": 1},
            "exact": {"value": "/zg=", "scale": 3},
            "view": "",
        },
    )
    expected = {
        "@type": "shop.Event",
        "at": "2026-03-14T12:00:01.500000000Z",
        "took": Decimal("-1.5"),
        "none": 0,
        "extra": extra,
        "held": {"@type": "shop.Line", "item": "mug"},
        "cost": {"currency_code": "USD", "units": 19, "nanos": 990_000_000}
        | {"amount": Decimal("19.99")},
        "rate": "1.25",
        "day": "2026-03-14",
        "exact": Decimal("-0.2"),
        "body": "view",
        "view": "",
    }
    assert as_json(board, message, WELL_KNOWN) == expected

    compiled = base64.encodebytes(descriptor_set(WELL_KNOWN, IMPORTS)).decode()
    whole = as_json(board, message, WELL_KNOWN, schema=compiled)
    assert whole == expected | {"place": {"latitude": 1}}

    # Messages that are written one after another merge.
    first = protobuf(kind, {"view": "a", "merged": {"item": "a", "quantity": 2}})
    second = protobuf(kind, {"order": {}, "merged": {"item": "b"}})
    assert as_json(board, first + second, WELL_KNOWN) == {
        "@type": "shop.Event",
        "body": "order",
        "order": {},
        "merged": {"item": "b", "quantity": 2},
    }
    assert as_json(board, b"\n\1a", WELL_KNOWN, format="protobuf:Line")["item"] == "a"


def test_proto2_has_defaults_and_groups(board):
    schema = """syntax = "proto2"; option (unknown).a = { b: 1 }; message M {
        optional sint32 a = 1 [default = -2]; optional string b = 2 [default = "x\\""];
        optional int32 c = 3; repeated group Line = 4 { optional int32 d = 1; } }"""
    read = as_json(board, b"\x23\x08\x05\x24\x2b\x08\x01\x2c", schema)
    assert read == {"@type": "M", "a": -2, "b": 'x"', "line": [{"d": 5}]}


def test_a_zero_that_proto3_leaves_out_is_a_price_but_no_quantity_or_time(board):
    schema = PROTO3 + "enum T { order = 0; } message M { T type = 1; string item = 2;"
    schema += "double price = 3; int32 quantity = 4; int64 at = 5; int64 event_id = 6; }"
    (row,) = board.call("parse", b"\x12\1a", **given(schema))
    assert (row.signal, row.price, row.quantity, row.at, row.id) == ("order", 0, 1, None, None)


NULLS = {"type": "array", "items": "null"}
CHAIN = PROTO3 + "message M { M next = 1; int32 count = 2; repeated fixed32 all = 3; }"


def nested(depth):
    inner = nested(depth - 1) if depth else b""
    return b"\n" + varint(len(inner)) + inner


def test_a_damaged_message_is_rejected_with_its_cause(board):
    for message, schema, words in [
        (b"\x08ab", record("R", item="string"), 'malformed, at field "item"'),
        (b"\x01", '"string"', "too soon"),
        (varint(2**62), '"bytes"', "too soon"),
        (b"\xff" * 11, '"long"', "malformed"),
        (b"\2\2", '"long"', "bytes follow its end"),
        (b"\2", '"boolean"', "neither 0 nor 1"),
        (b"\4", ["null", "int"], "no such branch"),
        (b"\1", {"type": "enum", "name": "E", "symbols": ["A"]}, "no such symbol"),
        (varint(2**62), NULLS, "1,000 times its size"),
        (varint(2**64 - 1) + b"\0", NULLS, "1,000 times its size"),
        (b"", record("R", again="R"), "64 levels"),
        (varint(400) + b"\1" * 200, logical("bytes", "decimal"), "128 bytes"),
        (b"\4\2\1", logical("bytes", "big-decimal"), "big-decimal is malformed"),
        (b"\2\xff", record("R", item="string"), "not valid UTF-8"),
        (nested(70), CHAIN, "64 levels"),
        (b"\x23" * 5000, CHAIN, "64 levels"),
        (b"\n" + varint(2**63), CHAIN, "too soon"),
        (b"\x12\1a", CHAIN, 'not of the type that the schema gives it, at field "count"'),
        (b"\x1a\3abc", CHAIN, "too soon"),
        (b"\x17", CHAIN, "malformed"),
        (b"\n\0" * 1_100_000, CHAIN, "a million values"),
        (framed(1, b"\2\x10"), CHAIN, "names no message"),
    ]:  # fmt: skip
        assert words in reason(board, message, schema), (message[:20], schema)


def test_a_damaged_schema_is_refused_with_its_cause(board):
    for options, words in [
        (given("{"), "not JSON"),
        (given(record("R", a="Lost")), "type Lost, which it does not define"),
        (given([["int"]]), "directly within another"),
        (given({"type": "fixed", "name": "F", "size": -1}), "no valid size"),
        (given(logical("bytes", "decimal", scale=10**9)), "scale"),
        (given('{"type":"array","items":' * 300 + '"int"' + "}" * 300), "200 levels"),
        (given(" " * 3_000_000), "2 MiB"),
        (given(PROTO3 + "message M { int32 a }"), "line 1: "),
        (given(PROTO3 + "message M { strnig a = 1; }"), "type strnig, which it does not define"),
        (given(PROTO3 + "message M { int32 a = 1; int32 b = 1; }"), "already been used"),
        (given("message M {" * 100_000), "30 levels"),
        (given(PROTO3 + f"message {'M' * 200} {{" * 3 + "}" * 3), "500 bytes"),
        (given("".join(f'import "{n}";' for n in range(300)) + "message M {}"), "256 imports"),
        (given(CHAIN) | {"format": "protobuf:N"}, "no message N"),
        (given(CHAIN) | {"schema": "???"}, "neither a .proto file nor a descriptor"),
        ({"format": "thrift"}, "invalid format"),
        ({"schema": '"int"'}, "needs the format"),
    ]:
        with pytest.raises(errors.InvalidParameterValue, match=words):
            board.call("add_source", "topic", **options)
    assert board.view("sources") == []


@pytest.mark.parametrize("word", ["reserved", "extensions"])
def test_what_a_protobuf_schema_sets_aside_is_not_checked(board, word):
    """libprotobuf compares each range with every other, and can't be cancelled meanwhile."""
    ranges = f"{word} {','.join(['7'] * 50_000)};"
    schema = f'syntax = "proto2"; message M {{ optional int32 a = 1; {ranges} }}'
    schema += "extend M { optional int32 b = 7; }"
    assert as_json(board, b"\x08\2\x38\3", schema) == {"@type": "M", "a": 2}


def test_a_source_counts_by_its_own_schema_and_retries_by_a_better_one(board):
    schema = record("E", user=["null", "string"], type="string", item="string", quantity="int")
    events = [{"user": None, "type": "view", "item": f"i{n % 7}", "quantity": n} for n in range(30)]
    board.add_topic(1, **given(record("E", item="long")))
    board.produce([avro(schema, event) for event in events[:10]])
    board.sync()
    rejected = board.view("rejected")
    assert {row.payload_bytes for row in rejected} == {avro(schema, e) for e in events[:10]}

    board.call("alter_source", board.topic, schema=json.dumps(schema))
    board.call("retry_rejected")
    board.produce([avro(schema, event) for event in events[10:20]])
    board.produce([framed(9, avro(schema, event)) for event in events[20:]])
    for event in events:
        board.oracle.add(event, board.db.now())
    assert_exact(board)
    assert board.view("rejected") == []
