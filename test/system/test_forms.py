"""The forms of a message that need no setting, and the mapping keys for the others."""

import base64
import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import psycopg
import pytest

from event_support import parse
from harness import Board

AT = datetime(2027, 1, 3, 10, tzinfo=UTC)
VIEW = {"type": "view", "item": "a"}
LIKE = {"type": "like", "item": "b"}


@pytest.fixture(scope="module")
def shop(stack):
    with closing(stack.database()) as db:
        board = Board(
            db, stack.kafka_client(), stack.redis_client(), "Asia/Seoul", preset="revenue"
        )
        board.call("add_attribute", "country")
        board.call("add_attribute", "age")
        yield board
        board.drop()


def summary(rows):
    return ",".join(f"{r.signal} {r.item}" if r.item else r.outcome for r in rows)


def lines(*values, end="\n"):
    return end.join(value if isinstance(value, str) else json.dumps(value) for value in values)


def order(**fields):
    return {"type": "order", "item": "a"} | fields


@pytest.mark.parametrize(
    ("message", "mapping", "expected"),
    [
        ([VIEW, LIKE], {}, "view a,like b"),
        ([VIEW, 7, [LIKE, []], {"type": "x"}], {}, "view a,rejected,like b,ignored"),
        ([], {}, "ignored"),
        (json.dumps(json.dumps([VIEW, json.dumps(LIKE)])), {}, "view a,like b"),
        ([{"s": 1}, {"s": 2}], {"item": "$.s", "type": "header:kind"}, "like 1,like 2"),
        ([{"e": [VIEW, VIEW]}, {"e": [LIKE]}], {"events": "$.e"}, "view a,view a,like b"),
        (["view", "a"], {"type": "$[0]", "item": "$[1]"}, "view a"),
        (lines(VIEW, LIKE), {}, "view a,like b"),
        (lines("\ufeff" + json.dumps(VIEW), " ", LIKE, "", end="\r\n"), {}, "view a,like b"),
        (lines(VIEW, '{"type":"view","item":"c"', LIKE), {}, "view a,rejected,like b"),
        (lines([VIEW, VIEW], [LIKE]), {}, "view a,view a,like b"),
        (lines([VIEW], LIKE), {"events": "$"}, "view a,like b"),
        (lines('{"type":"order","was":[', VIEW), {}, "rejected"),
        (VIEW, {"events": "$.e"}, "view a"),
        (VIEW, {"events": "$"}, "view a"),
        (json.dumps(json.dumps(VIEW)), {"events": "$.e"}, "view a"),
        ({"type": "like", "items": [VIEW]}, {"events": "$.e"}, "like a"),
        (VIEW | {"e": []}, {"events": "$.e"}, "ignored"),
        ({"type": "view", "items": {"0": VIEW, '}"': LIKE}}, {}, "view a,view b"),
        ({"type": "view", "items": json.dumps({"3": VIEW}, indent=1)}, {}, "view a"),
        ({"type": "view", "items": {"0": VIEW, "n": 1}}, {}, "rejected"),
        (VIEW | {"items": {}}, {}, "view a"),
        ({"type": "order", "items": [order(price=1), {"price": "tip"}]}, {}, "order a"),
        ({"type": "view", "items": [{"sku": 1}, {"sku": 2}]}, {}, "rejected"),
        (VIEW | {"item": float("nan"), "product_id": 5, "x": float("-inf")}, {}, "view 5"),
        (VIEW | {"item": float("inf")}, {}, "rejected"),
        (
            {"p": '{"i": "é😀", "x": "\ud83d", "y": "\ude00"}'},
            {"signal": "view", "item": "$.p.i"},
            "view é😀",
        ),
        ({"p": '{"i": "\ud83d"}', "item": 1}, {"signal": "view", "item": "$.p.i"}, "rejected"),
        (r'{"p": "{\"i\": 1}\q"}', {"signal": "view", "item": ["$.p.i", "key"]}, "rejected"),
        (VIEW | {"k": 2}, {"where": {"$.k": [1, "2"]}}, "view a"),
        (VIEW | {"k": 3}, {"where": {"$.k": [1, 2, None]}}, "ignored"),
        (VIEW, {"where": {"$.k": [1, None], "$.bot": {"not": True}}}, "view a"),
        (VIEW | {"k": "b"}, {"where": {"$.k": {"not": ["a", "b"]}}}, "ignored"),
        (VIEW, {"where": {"$.k": {"not": None}}}, "ignored"),
        (VIEW | {"k": {}}, {"where": {"$.k": {"not": None}}}, "view a"),
        (VIEW | {"k": "n/a"}, {"where": {"$.k": None}, "nulls": ["n/a"]}, "view a"),
        (VIEW | {"k": "n/a"}, {"where": {"$.k": "n/a"}, "nulls": ["n/a"]}, "view a"),
        ({"type": "view", "items": [VIEW, LIKE]}, {"line_where": {"@.type": "like"}}, "view b"),
        ({"type": "view", "items": [VIEW]}, {"line_where": {"@.type": "like"}}, "ignored"),
        (VIEW, {"line_where": {"@.item": {"not": "a"}}}, "ignored"),
        ({"type": "view", "item": 0.0, "product_id": 4}, {"nulls": [0]}, "view 4"),
        (VIEW | {"n": 1.0}, {"item": {"all": ["@.item", ["@.m", "@.n"], "key"]}}, "view a|1|k"),
        (VIEW | {"n": "|\\"}, {"item": {"all": ["@.item", "@.n"]}}, r"view a|\|\\"),
        (VIEW, {"item": {"all": ["@.item", "@.size"]}}, "rejected"),
        (VIEW, {"item": [{"all": ["@.item", "@.size"]}, "@.item"]}, "view a"),
        (
            {"type": "view", "shop": 1, "items": [VIEW, {}, LIKE]},
            {"item": {"all": ["$.shop", "@.item"]}},
            "view 1|a,view 1|b",
        ),
    ],
)
def test_forms(shop, message, mapping, expected):
    assert summary(parse(shop, message, mapping, key="k", headers={"kind": "like"})) == expected


@pytest.mark.parametrize(
    ("message", "mapping", "expected"),
    [
        (order(price="2.5", quantity=3), {}, {"amount": Decimal("7.5")}),
        (order(price=2, quantity=-3), {}, {"amount": -6}),
        (order(type="cancel", price=-2, quantity=3), {}, {"amount": 6}),
        (order(price=9, quantity=3, net=20), {"amount": "@.net"}, {"amount": 20, "price": 9}),
        (order(price=9, quantity=3), {"amount": "@.net"}, {"amount": 27}),
        (order(price="$9", net=0), {"amount": "@.net", "nulls": [0]}, {"amount": 0}),
        (order(price=9, quantity=0), {"nulls": [0]}, {"quantity": 0}),
        (order(price=9, net="$5"), {"amount": "@.net"}, {"outcome": "rejected"}),
        (order(price=float("nan")), {}, {"outcome": "rejected"}),
        (VIEW | {"price": "$19.00"}, {}, {"outcome": "counted", "amount": None}),
        (VIEW | {"s": "x", "n": 2}, {"id": {"all": ["$.s", "$.n"]}}, {"id": "x|2"}),
        (VIEW | {"s": "x"}, {"id": {"all": ["$.s", "$.n"]}}, {"outcome": "counted", "id": None}),
        (VIEW | {"s": "x", "n": [1]}, {"id": {"all": ["$.s", "$.n"]}}, {"outcome": "rejected"}),
        (VIEW | {"user": {"name": "x"}, "user_id": 7}, {}, {"user_id": "7"}),
        (VIEW | {"user": "anonymous"}, {"nulls": ["anonymous"]}, {"user_id": None}),
        (VIEW | {"country": "KR", "age": 2e1}, {}, {"attributes": {"country": "KR", "age": "20"}}),
        (VIEW | {"country": "x" * 65, "age": [1]}, {}, {"attributes": {}}),
        (VIEW | {"country": "\0", "age": "é" * 32}, {}, {"attributes": {"age": "é" * 32}}),
        (
            VIEW | {"geo": {"c": "KR"}, "country": "JP"},
            {"attributes": {"country": "$.geo.c"}},
            {"attributes": {"country": "KR"}},
        ),
        (order(price=1, orderId=5), {}, {"order_id": "5"}),
        (order(price=1, order_id=5), {"order": None}, {"order_id": None}),
        (order(price=1, order_id={"n": 1}), {}, {"outcome": "counted", "order_id": None}),
        (order(price=1, o={"n": 1}), {"order": "$.o"}, {"outcome": "rejected"}),
        ({"type": "cancel", "order_id": 5}, {}, {"outcome": "counted", "item": None}),
        ({"type": "cancel", "order_id": 5, "item": 1}, {}, {"outcome": "counted", "item": "1"}),
        ({"type": "cancel", "item": 1}, {}, {"outcome": "rejected"}),
        (VIEW | {"event_id": 1, "r": 2}, {"row": "$.r"}, {"id": None, "row_id": "2"}),
        ({"type": "x", "r": 2}, {"row": "$.r"}, {"outcome": "ignored", "row_id": "2"}),
        ({"type": "x"}, {"row": "$.r"}, {"outcome": "ignored"}),
        (VIEW, {"row": "$.r"}, {"outcome": "rejected"}),
        (order(type="cancel", price=1), {"row": "$.item"}, {"outcome": "ignored"}),
        (order(price=1), {"row": "$.item", "signal": "cancel"}, {"outcome": "counted"}),
        (VIEW, {"row": "$.item", "version": "$.v"}, {"outcome": "rejected"}),
        *(
            (VIEW | {"v": written}, {"row": "$.item", "version": "$.v"}, {"version": version})
            for written, version in [
                (10**31 + 1, 10**31 + 1),
                ("-1.5", Decimal("-1.5")),
                (AT.isoformat(), AT.timestamp()),
                ("v2", None),
                (10**32, None),
            ]
        ),
    ],
)
def test_fields(shop, message, mapping, expected):
    (row,) = parse(shop, message, mapping)
    assert {name: getattr(row, name) for name in expected} == expected


def unscaled(number):
    length = number.bit_length() // 8 + 1
    return base64.b64encode(number.to_bytes(length, signed=True)).decode()


def decimal_field(name, scale):
    kind = "org.apache.kafka.connect.data.Decimal"
    return {"type": "bytes", "name": kind, "parameters": {"scale": str(scale)}, "field": name}


def with_schema(payload, *fields):
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


CONNECT = {"signal": "order", "item": "$.payload.sku", "price": "$.payload.price"}


def test_connect_decimals_agree_with_python(shop):
    rng = random.Random(1)

    # The first of these is written "1234", which would pass for a plain number.
    numbers = [-2658824, 0, 127, 128, -128, 10**37]
    for number in numbers + [rng.randrange(-(10**9), 10**9) for _ in range(40)]:
        scale = rng.randrange(5) + 30 * (number > 10**30)
        by_schema = with_schema(
            {"sku": unscaled(42), "price": unscaled(number)},
            *(decimal_field("sku", 0), decimal_field("price", scale)),
        )
        by_itself = {"payload": {"sku": 42, "price": {"scale": scale, "value": unscaled(number)}}}
        for row in parse(shop, [by_schema, by_itself], CONNECT):
            assert (row.item, row.price) == ("42", Decimal(f"{number}e-{scale}"))


def test_a_connect_decimal_in_a_line(shop):
    struct = {"type": "struct", "fields": [decimal_field("price", 2)]}
    message = with_schema(
        {"lines": [{"item": "mugs", "price": "CZI="}]},
        {"type": "array", "field": "lines", "items": struct},
    )
    (row,) = parse(shop, message, {"signal": "order", "items": "$.payload.lines"})
    assert (row.item, row.price) == ("mugs", Decimal("24.5"))


@pytest.mark.parametrize("fields", [[], [decimal_field("price", 2), decimal_field("price", 4)]])
def test_a_connect_decimal_of_unknown_scale_names_the_setting(shop, fields):
    (row,) = parse(shop, with_schema({"sku": 1, "price": "CZI="}, *fields), CONNECT)
    assert "decimal.handling.mode" in row.reason


def php(date, kind, zone):
    return {"date": date, "timezone_type": kind, "timezone": zone}


@pytest.mark.parametrize(
    ("written", "at_format"),
    [
        ("/Date(1798970400000)/", None),
        ("/Date(1798970400000+0900)/", None),
        ("Sun, 03 Jan 2027 10:00:00 GMT", None),
        ("3 jan 2027 05:00 -0500 (EST)", None),
        ("2027-01-03 10:00:00 +0000 UTC m=+12.000000001", None),
        ("2027-01-03 13:00:00 +0300 +03 m=-0.5", None),
        (php("2027-01-03 11:00:00.000000", 3, "Europe/Paris"), None),
        (php("2027-01-03 06:30:00.000000", 1, "-03:30"), None),
        (php("2027-01-03 10:00:00.000000", 2, "Z"), None),
        ("20270103190000", None),
        (20270103190000000, None),
        ("20270103100000Z", None),
        (1799002800000, "local_epoch"),
        ("2027-01-03T10:00Z", "local_epoch"),
        ("03/01/2027 19:00", "DD/MM/YYYY HH24:MI"),
        ("1/3/27, 7:00:00\u202fPM", "MM/DD/YY, HH12:MI:SS AM"),
        ("03/Jan/2027:05:00:00 -0500", "DD/Mon/YYYY:HH24:MI:SS TZHTZM"),
        ("Sun Jan  3 10:00:00 UTC 2027", "Dy Mon DD HH24:MI:SS TZ YYYY"),
        ("2027-01-03T10:00:00Z", 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
        ("2027년 1월 3일 19시", "YYYY년 MM월 DD일 HH24시"),
        (2027010319, "YYYYMMDDHH24"),
        ("2027-01-03-19-00-00-000", "YYYY-MM-DD-HH24-MI-SS-MS"),
    ],
)
def test_spellings_of_one_time(shop, written, at_format):
    (row,) = parse(shop, VIEW | {"at": written}, {"at_format": at_format})
    assert (row.reason, row.at) == (None, AT)


@pytest.mark.parametrize(
    ("written", "at_format", "reason"),
    [
        ("03/01/2027 19:00", None, "at_format"),
        ("Sun, 03 Jan 2027 10:00:00 CST", None, "at_format"),
        ("Sun, 03 Jan 2027 10:00:00 PM", None, "at_format"),
        ("2027-01-03 10:00:00 +0900 pm", None, "at_format"),
        ("/Date(-62135596800000)/", None, "at_format"),
        ("/Date(" + "9" * 30 + ")/", None, "out of range"),
        (php("2027-01-03 10:00:00.000000", 2, "CET"), None, "abbreviation"),
        (php("2027-03-28 02:30:00.000000", 3, "Europe/Paris"), None, "does not exist"),
        ({"seconds": 1798970400}, None, "is an object"),
        ("03/01/27", "DD/MM/YYYY", "does not match"),
        ("03/01/2027 19:00", "DD/MM/YYYY", "does not match"),
        ("03/01/2027", "DD/MM/YYYY HH24:MI", "does not match"),
        ("2027-01-03 10:15 -05", "YYYY-MM-DD HH24:MI:SS", "does not match"),
        ("2027-01-03T10:15-05:00", 'YYYY-MM-DD"T"HH24:MI:SS.MS', "does not match"),
        ("1112027", "DD/MM/YYYY", "does not match"),
        ("202713", "YYYYMMDD", "does not match"),
        ("13/01/2027", "MM/DD/YYYY", "not a real date"),
        ("2027-01-03 13 PM", "YYYY-MM-DD HH12 AM", "does not match"),
        ([2027, 1, 3, 10, 0], "YYYY-MM-DD", "does not match"),
    ],
)
def test_a_time_is_never_guessed(shop, written, at_format, reason):
    (row,) = parse(shop, VIEW | {"at": written}, {"at_format": at_format})
    assert reason in row.reason


@pytest.mark.parametrize(
    "pattern",
    [
        "DD.MM.YYYY HH24:MI:SS.US",
        "FMMM/FMDD/YY FMHH12:MI:SS.MS a.m.",
        "Day, Month DD YYYY HH12:MI PM",
        "YYYYMMDDHH24MISSFF2",
        'dy dd-MON-yyyy "at" hh24.mi TZH:TZM',
    ],
)
def test_at_format_agrees_with_to_timestamp(shop, pattern):
    with shop.db.connection.transaction():
        shop.db.execute("SET LOCAL timezone = 'Asia/Seoul'")
        rows = shop.db.rows(
            """SELECT written, p.at, to_timestamp(written, pattern) AS expected
               FROM CAST(%s AS text) pattern, generate_series(1, 300) n,
                    to_char(%s + n * interval '31 hours 7 minutes 11.123457 s', pattern) written,
                    json_build_object('type', 'view', 'item', 1, 'at', written) message,
                    ranking.parse(%s, message::text, jsonb_build_object('at_format', pattern)) p""",
            *(pattern, AT, shop.name),
        )
    assert len(rows) == 300
    assert [row for row in rows if row.at != row.expected] == []


@pytest.mark.parametrize(
    "mapping",
    [
        {"price": {"all": ["$.a", "$.b"]}},
        {"id": {"all": []}},
        {"id": {"all": ["$.a"] * 9}},
        {"id": {"all": [{"all": ["$.a"]}]}},
        {"id": {"any": ["$.a"]}},
        {"version": "$.v"},
        {"where": {"$.a": {"like": 1}}},
        {"where": {"$.a": []}},
        {"line_where": []},
        {"nulls": [[1]]},
        {"attributes": {"height": "$.h"}},
        *(
            {"at_format": pattern}
            for pattern in [
                "",
                "HH24:MI",
                "yyyy-MM-dd HH:mm:ss",
                "YYYY-MM-DD HH:MI",
                "YYYY-MM-DDTHH24",
                "%Y-%m-%d",
                'YYYY-MM-DD "open',
                "YYYY-MM-DD" + "é" * 100,
            ]
        ),
    ],
)
def test_a_malformed_key_is_refused_with_a_hint(shop, mapping):
    with pytest.raises(psycopg.Error) as error:
        parse(shop, VIEW, mapping)
    assert "mapping" in error.value.diag.message_primary
    assert error.value.diag.message_hint


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [VIEW] * n,
        lambda n: lines(*[VIEW] * n),
        lambda n: [[VIEW] * (n - 5000), {"type": "view", "items": [VIEW] * 5000}],
        lambda n: {"type": "view", "items": dict.fromkeys(range(n), VIEW)},
    ],
)
def test_every_form_has_the_limit_on_lines(shop, make):
    assert [row.outcome for row in parse(shop, make(10_000))] == ["counted"] * 10_000
    (row,) = parse(shop, make(10_001))
    assert "limit of 10,000 lines" in row.reason


def test_arrays_within_strings_within_arrays_are_refused_quickly(shop):
    message = json.dumps(VIEW | {"pad": "x" * 4_000_000})
    for _ in range(100):
        message = '["' + message.replace("\\", r"\u005c").replace('"', r"\u0022") + '"]'
    (row,) = parse(shop, message)
    assert "too much JSON within strings" in row.reason


class Speller:
    """Writes clean events as one of the many producers might."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def either(self, *choices):
        return self.random.choice(choices)

    def space(self):
        return self.either("", "", " ", "\t", self.line_end)

    def string(self, text):
        written = json.dumps(text, ensure_ascii=self.either(True, False))
        return written.replace("/", self.either("/", r"\/"))

    def number(self, number):
        bare = self.either(f"{number:f}", f"{number:.4f}", f"{number:e}", f"{number:E}")
        return self.either(bare, f'"{bare}"', f'" {number:+f} "')

    def time(self, moment):
        zone = ZoneInfo(self.either("UTC", "America/St_Johns", "Asia/Kolkata"))
        local, home = moment.astimezone(zone), moment.astimezone(ZoneInfo("Asia/Seoul"))
        seconds = int(moment.timestamp())
        return json.dumps(
            self.either(
                *(seconds, seconds * 1000, str(seconds * 10**6), seconds * 10**9, float(seconds)),
                *(local.isoformat(), f"{moment:%Ft%Tz}", f"{local:%F %T.000 %z}", f"{home:%F %T}"),
                *(format_datetime(local), format_datetime(moment, usegmt=True).upper()),
                *(f"/Date({seconds}000{local:%z})/", f"{local:%F %T %z %Z} m=+0.25"),
                *(f"{home:%Y%m%d%H%M%S}", int(f"{home:%Y%m%d%H%M%S}"), home.timetuple()[:6]),
                php(f"{local:%F %T.%f}", 3, str(zone)),
            )
        )

    def join(self, brackets, parts):
        inside = ",".join(self.space() + part + self.space() for part in parts)
        return brackets[0] + inside + brackets[1]

    def object(self, members):
        noise = self.either("NaN", "-Infinity", "null", r'"\ud83d"', '{"item":["]"]}')
        members = [*members.items(), ("unread", noise)]
        self.random.shuffle(members)
        return self.join("{}", (f'"{k}"{self.space()}:{self.space()}{v}' for k, v in members))

    def line(self, item, price, quantity):
        members = {
            self.either("item", "product_id", "productId"): (
                self.either(str(item), f"{item}.0", f'"{item}"')
                if isinstance(item, int)
                else self.string(item)
            ),
            "price": self.number(price),
            "quantity": self.number(quantity),
        }
        if quantity == 1:
            members["quantity"] = self.either(members["quantity"], "null", '""', "NaN")
        return members

    def items(self, sold):
        written = [self.object(self.line(*line)) for line in sold]
        written += self.either([], ['{"product_id":null,"price":3}'])
        keyed = (f'"{2 * number}":{line}' for number, line in enumerate(written))
        items = self.either(self.join("[]", written), self.join("{}", keyed))
        return self.either(items, items, self.string(items))

    def event(self, event_id, signal, at, sold):
        members = {
            self.either("event_id", "eventId"): self.either(str(event_id), f'"{event_id}"'),
            self.either("type", "event_type"): self.string(
                self.either(signal, signal.upper(), f" {signal.title()} ")
            ),
            self.either("at", "occurredAt", "timestamp"): self.time(at),
        }
        if len(sold) == 1 and self.either(True, False):
            return self.object(members | self.line(*sold[0]))
        return self.object(members | {"items": self.items(sold)})

    def message(self, events):
        one_a_line = self.either(True, False)
        end = self.either("\n", "\r\n", "\r")
        self.line_end = "" if one_a_line else end
        written = [self.event(*event) for event in events]
        if one_a_line:
            text = end.join(written)
        else:
            text = self.join("[]", written)
            text = self.either(text, text, self.string(text))
        return self.either("", "\ufeff", end) + text + self.either("", end, end * 2)


def test_every_respelling_reads_as_the_clean_message(shop):
    rng, speller = random.Random(4), Speller(5)

    def any_line():
        item = rng.choice([rng.randrange(10**6), "mug/é😀", 'a "b"\\'])
        return item, Decimal(rng.randrange(10**5)) / 100, Decimal(rng.randint(1, 3))

    def any_event():
        at = AT + timedelta(seconds=rng.randrange(365 * 86400))
        sold = [any_line() for _ in range(rng.randint(1, 3))]
        return rng.randrange(10**20), rng.choice(["view", "order", "cancel"]), at, sold

    for _ in range(600):
        events = [any_event() for _ in range(rng.randint(1, 3))]
        message = speller.message(events)
        read = [(r.id, r.signal, r.at, r.item, r.amount, r.quantity) for r in parse(shop, message)]
        assert read == [
            (str(event_id), signal, at, str(item), price * quantity, quantity)
            for event_id, signal, at, sold in events
            for item, price, quantity in sold
        ], message


def test_a_batch_counts_but_for_its_bad_events_which_can_be_retried(make_board):
    board = make_board(partitions=1, mapping={"type": "header:kind"})
    tipped = {"items": [{"item": "a"}, {"title": "Tip"}]}
    messages = [lines(tipped, {"sku": "b"}, "{"), tipped, [{"sku": "b"}, tipped]]
    board.produce(messages, headers={"kind": "view"})
    board.sync()
    assert board.view("sources")[0].skipped_lines == 3
    assert sorted((r.offset, r.event_number) for r in board.view("rejected")) == [
        (0, 2),
        (0, 3),
        (2, 1),
    ]

    board.call("alter_source", board.topic, {"signal": "view", "item": ["@.item", "@.sku"]})
    board.call("retry_rejected")
    board.sync()
    assert sorted((row.item, row.lines) for row in board.view("daily_metrics")) == [
        ("a", 3),
        ("b", 2),
    ]
    assert [row.reason for row in board.view("rejected")] == [
        "value 3 of the message is not valid JSON"
    ]


def test_record_takes_an_array_only_if_every_event_is_good(make_board):
    board = make_board(partitions=0)
    record = "SELECT ranking.record(%s, %s::jsonb)"
    with pytest.raises(psycopg.Error, match="item is missing"):
        board.db.execute(record, board.name, json.dumps([VIEW, {"type": "like"}]))
    timed = VIEW | {"at": board.db.now().isoformat()}
    board.db.execute(record, board.name, json.dumps([timed, LIKE]))
    board.sync()
    assert [row.item for row in board.top()] == ["b", "a"]
