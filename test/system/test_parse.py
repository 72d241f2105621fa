"""The decoder, through ranking.parse: shapes, faults, limits, and Python's own readers."""

import json
import random
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import psycopg
import pytest

from event_support import parse
from harness import Board
from harness.clusters import scratch_database

AT = datetime(2025, 7, 9, 17, 4, 5, tzinfo=UTC)


@pytest.fixture(scope="module")
def dry(stack):
    with closing(stack.database()) as db:
        board = Board(db, stack.kafka_client(), stack.redis_client(), "America/Chicago")
        yield board
        board.drop()


def parse_all(board, messages):
    query = """SELECT p.* FROM unnest(%s::text[]) WITH ORDINALITY AS m (message, n),
                               ranking.parse(%s, message) AS p ORDER BY n"""
    return board.db.rows(query, messages, board.name)


def view(fields):
    return '{"type":"view",' + fields + "}"


CLEAN = {"eventId": 9, "type": "like", "at": AT.isoformat(), "userId": "u", "productId": "é/😀"}


@pytest.mark.parametrize(
    "message",
    [
        json.dumps(CLEAN, ensure_ascii=False),
        "\ufeff" + json.dumps(CLEAN, indent="\t").replace("\n", "\r\n") + "\r\n",
        json.dumps(dict(reversed(CLEAN.items())), separators=(" , ", " : ")),
        json.dumps(CLEAN).replace("type", r"t\u0079pe").replace("/", r"\/"),
        json.dumps(json.dumps(json.dumps(CLEAN))),
        json.dumps(CLEAN)[:-1] + ',"type":"like","other":1,"other":2}',
        json.dumps(CLEAN)[:-1] + r',"unread":[NaN,"\q"],"items":[ ],"items":[]}',
        CLEAN | {"item": None, "product_id": "", "items": [], "quantity": "", "type": " LIKE\t"},
        CLEAN | {"query": "cut \ud83d", "\udc00": 10**400, "id": 3, "eventId": 9.0},
    ],
)
def test_every_form_of_an_event_reads_alike(dry, message):
    (row,) = parse(dry, message)
    assert row[:9] == ("counted", None, "9", "like", AT, "u", "é/😀", None, 1)


@pytest.mark.parametrize(
    ("message", "mapping", "expected"),
    [
        (
            {"p": {"a.b": [0, {"c d": 5}]}},
            {"signal": "Like", "item": '$.p."a.b"[1]."c d"'},
            "like 5",
        ),
        ({"": 1, "é": 2}, {"signal": "view", "item": '$.""', "where": {"$.é": 2}}, "view 1"),
        ({"on": True, "item": 1}, {"type": "@.on", "types": {"true": "like"}}, "like 1"),
        ({"type": "order", "item": 1}, {"types": {"ORDER": "cancel"}}, "cancel 1"),
        ({"type": "view", "item": 1}, {"types": {"SEEN": "view"}}, "view 1"),
        ({"type": "view", "items": ["a", 2]}, {"item": "@"}, "view a,view 2"),
        ({"type": "view", "items": '[{"item":1},"{\\"item\\":2}"]'}, {}, "view 1,view 2"),
        (
            {"type": "view", "s": "x", "items": [{}, {"s": "y"}]},
            {"item": ["@.s", "$.s"]},
            "view x,view y",
        ),
        ({"type": "view", "p": "[sale] cup"}, {"item": ["$.p.id", "$.p"]}, "view [sale] cup"),
        (
            [{"type": "view", "item": 1}, 7, {"type": "x"}],
            {"events": "$"},
            "view 1,rejected,ignored",
        ),
        (
            {"e": [{"type": "view", "i": "é"}, {"type": "like", "i": "è"}]},
            {"events": "$.e", "items": "$.e", "item": "@.i", "where": {"$.e[1].i": "è"}},
            "view é,view è,like é,like è",
        ),
        ('{"p":{"i":1},"p":{ "i" : 1 }}', {"signal": "view", "item": "$.p.i"}, "view 1"),
        ('{"p":{"i":1},"p":{}}', {"signal": "view", "item": "$.p.i"}, "rejected"),
        ({"e": []}, {"events": "$.e"}, "ignored"),
        ({"k": 2}, {"events": "$.e", "where": {"$.k": 1}}, "ignored"),
        ({"k": 1}, {"events": "$.e", "where": {"$.k": 1}}, "rejected"),
        ({"type": "view", "item": 1, "k": "1"}, {"where": {"@.k": 1.0, "$.bot": None}}, "view 1"),
        ({"type": "view", "item": 1, "bot": False}, {"where": {"$.bot": None}}, "ignored"),
        ({"type": "cart", "at": "soon", "price": []}, {}, "ignored"),
        ({"type": "view", "item": 1, "user": {"id": 1}}, {}, "view 1"),
        ({}, {"type": "header:kind", "item": ["header:none", "key"]}, "order k1"),
    ],
)
def test_mappings(dry, message, mapping, expected):
    rows = parse(dry, message, mapping, key="k1", headers={"kind": "order"})
    assert ",".join(f"{r.signal} {r.item}" if r.item else r.outcome for r in rows) == expected


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (" ", "is empty"),
        ("]", "not valid JSON"),
        (view('"item":1') + "{}", "not valid JSON"),
        (view('"item":1') + "] [1", "not valid JSON"),
        (view('"item":1,"x":["a":1]'), "not valid JSON"),
        (view('"item":1,"x":[1}'), "not valid JSON"),
        (view('"item":1,"quantity":Infinity'), "quantity (@.quantity) is not valid JSON"),
        (view('"item":01'), "item (@.item) is not valid JSON"),
        (view(r'"item":"\q"'), "item (@.item) has an invalid escape"),
        (view('"items":[{"item":1}],"items":[{"item":2}]'), "items (@.items) is ambiguous"),
        ('{"item":1}', "type is missing"),
        (view('"items":[]'), "item is missing"),
        (view('"items":3,"item":1'), "items (@.items) is not an array"),
        (view('"item":1,"item":2'), "item (@.item) is ambiguous"),
        (view('"item":true'), "item (@.item) is not a string"),
        (view(r'"item":"\ud83d"'), "surrogate"),
        (view(r'"item":"\ude00"'), "surrogate"),
        (view(r'"item":"\ud83d\u0041"'), "surrogate"),
        (view(r'"item":"\u0000"'), "NUL"),
        (view('"item":1,"event_id":{"n":1}'), "id (@.event_id) is an object"),
        (view('"items":[{"item":1},{"item":2,"quantity":"1,234"}]'), "line 2: quantity (@.q"),
        (view(r'"items":["{\"item\":1"]'), "in a string that is not valid JSON"),
        (view('"item":1,"quantity":1e99999999999'), "quantity (@.quantity) is out of range"),
        (view('"item":1,"at":"2025-11-02 01:30"'), "ambiguous"),
        (view('"item":1,"at":"2025-03-09 02:30"'), "does not exist"),
        (view('"item":1,"at":"2025-02-29T10:00Z"'), "not a real date"),
        (view('"item":1,"at":"2025-07-09T10:00[Mars/Base]"'), "unknown time zone"),
        *(
            (view(f'"item":1,"at":{at}'), "at (@.at)")
            for at in [
                '"now"',
                '"2025-07-09"',
                '"05/06/2025 10:00"',
                '"2025-07-09 10:00 CST"',
                '"2025-07-09 10:00 PM"',
                "[2025,7,9]",
                "true",
                "-5",
                "1e30",
            ]
        ),
    ],
)
def test_a_rejection_names_its_cause(dry, message, reason):
    (row,) = parse(dry, message)
    assert row.outcome == "rejected"
    assert reason in row.reason


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: view('"item":1').ljust(n), 8 << 20),
        (lambda n: view('"item":1,"x":' + "[" * (n - 1) + "]" * (n - 1)), 64),
        (lambda n: {"type": "view", "items": [{"item": 1}] * n}, 10_000),
        (lambda n: {"type": "view", "item": "é" + "x" * (n - 2)}, 256),
        (lambda n: view(f'"item":1,"quantity":-{n}e-20'), 10**32),
        (lambda n: view(f'"item":1,"quantity":{n},"price":0.5e2'), 2 * 10**10),
    ],
)
def test_limits_are_exact(dry, make, limit):
    assert parse(dry, make(limit))[0].outcome == "counted"
    (row,) = parse(dry, make(limit + 1))
    assert row.outcome == "rejected"
    assert "limit" in row.reason


def test_a_large_value_is_not_read_again_for_every_event(dry):
    message = {"pad": " " * 4_000_000 + "view", "e": [{"item": 1}] * 10_000}
    (row,) = parse(dry, message, {"events": "$.e", "type": "$.pad"})
    assert "too large a value" in row.reason


@pytest.mark.parametrize(
    "mapping",
    [
        {"itme": "$.a"},
        {"item": []},
        {"item": 1},
        {"types": []},
        {"timezone": "UTC+9"},
        {"where": {"$.a": [[1]]}},
        {"types": {"a": "view", "A": "like"}},
        {"signal": "nope"},
        *(
            {"item": path}
            for path in ["", "a", "$a", "$.", "$..a", "$.a b", "$[x]", "$[*]", '$."a', "header:"]
        ),
    ],
)
def test_a_malformed_mapping_is_refused_with_a_hint(dry, mapping):
    with pytest.raises(psycopg.Error) as error:
        dry.call("add_source", "topic", mapping)
    assert "mapping" in error.value.diag.message_primary
    assert error.value.diag.message_hint


def test_numeric_items_are_plain_decimals(dry):
    rng = random.Random(1)
    numbers = ["42", "42.0", "4.2e1", "420E-1", "-0", "-0.0", str(2**64), str(-(10**40) - 1)]
    numbers += [
        f"{rng.randrange(10**25)}.{rng.randrange(99)}e{rng.randint(-30, 30)}" for _ in range(500)
    ]
    for number, row in zip(
        numbers, parse_all(dry, [view(f'"item":{n}') for n in numbers]), strict=True
    ):
        plain = f"{Decimal(number):f}" if Decimal(number) else "0"
        assert row.item == (plain.rstrip("0").rstrip(".") if "." in plain else plain)


def spellings(moment, zone):
    local, home = moment.astimezone(zone), moment.astimezone(ZoneInfo("America/Chicago"))
    micros = (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    def if_certain(time, spelling):
        repeated = time.replace(fold=0).utcoffset() != time.replace(fold=1).utcoffset()
        return json.dumps(spelling), None if repeated else moment

    yield if_certain(home, f"{home:%F %T.%f}")
    yield if_certain(home, [*home.timetuple()[:6], home.microsecond * 1000])
    yield if_certain(local, f"{local:%FT%T.%f}[{zone}]")
    for text in (
        local.isoformat(),
        f"{local.isoformat()}[{zone}]",
        f"{local:%Y%m%dT%H%M%S,%f%z}",
        f"{moment:%FT%T.%f}999Z",
        f"{moment:%F %T.%f} UTC",
        f"{local:%F %T.%f %z} XST",
    ):
        yield json.dumps(text), moment
    yield json.dumps(local.isoformat(timespec="minutes")), moment.replace(second=0, microsecond=0)
    for shift in (-6, -3, 0, 3):
        yield f"{Decimal(micros).scaleb(shift):f}", moment
        yield f'"{Decimal(micros).scaleb(shift)}"', moment


def test_times_agree_with_zoneinfo(dry):
    rng = random.Random(2)
    zones = ["Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu", "America/St_Johns"]
    changes = ["2025-11-02T07", "2025-03-09T08", "2024-10-27T01", "2024-04-06T15", "2024-02-29T00"]
    cases = []
    for _ in range(400):
        moment = datetime.fromisoformat(rng.choice(changes) + ":00Z")
        moment += timedelta(hours=rng.uniform(-1, 1) * rng.choice([2, 9000]))
        cases += spellings(moment, ZoneInfo(rng.choice(zones)))
    rows = parse_all(dry, [view(f'"item":1,"at":{at}') for at, _ in cases])
    assert [(at, row.at) for (at, _), row in zip(cases, rows, strict=True)] == cases


def test_only_real_zones_are_known_and_others_stay_out_of_the_log(dry, stack):
    logged = stack.postgres.watch_log()
    hours = {"asia/SEOUL": 3, "Etc/GMT+5": 17, "EST5EDT": 17, "UTC": 12}
    hours |= dict.fromkeys(["Etc/GMT+99", "UTC+9", "Asia/Seoul/x", "Asia", "localtime", ""])
    rows = parse_all(dry, [view(f'"item":1,"at":"2026-01-14T12:00[{zone}]"') for zone in hours])
    assert [row.at and row.at.astimezone(UTC).hour for row in rows] == list(hours.values())
    assert "could not open" not in logged()


def is_json(text):
    try:
        json.loads(text, parse_constant=int)
    except ValueError:
        return False
    return True


def has_json_structure(text):
    """Whether it is JSON but for the spelling of its scalars, which matters only where read."""
    string = r'"(?:[^"\\\t]|\\[^\t])*"'
    scalar = string + r'|(?:\\["\\]|[^][{}",: \t])+' + f"(?:{string})?"
    return is_json(re.sub(scalar, lambda found: '""' if found[0][0] == '"' else " 0 ", text))


def test_validity_agrees_with_pythons_json(dry):
    rng = random.Random(3)
    whole = r'{"a":[1,-2.5e+3,true,null,{"b\n":"\u00e9\\"},[]],"c":false,"d":{}}'
    messages = []
    for _ in range(5000):
        text = list(whole)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 2)] = rng.choice([*'{}[]",:\\0.e- \tu', ""])
        messages.append("".join(text))
    for message, row in zip(messages, parse_all(dry, messages), strict=True):
        assert row.reason.startswith("type ") == has_json_structure(message), message


def test_a_cut_message_is_rejected(dry):
    whole = view(r'"item":1,"x":{"a":["}",{"b":"\\"}],"c":2}')
    rows = parse_all(dry, [whole[:length] for length in range(1, len(whole) + 1)])
    assert [row.outcome for row in rows] == ["rejected"] * (len(whole) - 1) + ["counted"]


def test_a_database_that_is_not_utf8(stack, db, kafka, redis):
    with scratch_database(stack, db, "LATIN1") as latin:
        board = Board(latin, kafka, redis)
        board.add_topic(1)
        board.produce([view('"item":"café"'), view('"item":"é컵"'), '{"type":"é봄"}'])
        board.sync()
        assert [row.item for row in board.top()] == ["café"]
        (row,) = board.view("rejected")
        assert "encoding cannot hold" in row.reason
        assert row.payload == view(r'"item":"é\xec\xbb\xb5"')
        assert [row.type for row in board.view("ignored")] == [r"é\xeb\xb4\x84"]
        board.drop()
