"""Whatever happens to a board, in whatever order, each way of reading it equals the oracle."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from harness import PERIODS, assert_every_reader, assert_exact
from harness.kafka import encode

# Moments whose recent past holds a new year, a leap day or a change of offset.
SCENES = [
    ("Asia/Seoul", "2027-01-01T03:10+09:00"),
    ("America/Chicago", "2026-11-01T03:10-06:00"),
    ("Asia/Kathmandu", "2028-03-01T00:10+05:45"),
    ("Europe/Berlin", "2026-03-30T01:10+02:00"),
    ("Australia/Lord_Howe", "2026-10-04T05:10+11:00"),
    ("UTC", "2026-06-17T23:10Z"),
]
ITEMS = [*range(1, 25), "7", "mug", "Mug", "mug ", "머그", "é", "😀", "a:b{c}", "it's", "x" * 256]
SEGMENTS = ["shoes", "new in", "{a}:b"]
TYPES = ["view"] * 8 + ["like", "like", " Like", "unlike", "order", "order", "cancel", "return"]
REACHES = [timedelta(minutes=10), timedelta(hours=8), timedelta(days=2), timedelta(days=40)]
WEIGHTS = [Decimal(text) for text in ("0.000001", "0.05", "0.333333", "1", "250.5")]
CARRIES = [Decimal(text) for text in ("0", "0.1", "0.5", "0.999999")]


class Shop:
    """Does random things to a board."""

    def __init__(self, seed, stack, make_board, clock):
        self.random = random.Random(seed)
        self.stack = stack
        self.sent = []
        zone, moment = SCENES[seed % len(SCENES)]
        clock.set(moment)
        self.now = datetime.fromisoformat(moment).astimezone(UTC)
        self.board = make_board(
            zone,
            preset=("counts", "revenue", "log_sales")[seed % 3],
            periods=list(PERIODS) if seed % 2 == 0 else self.random.sample(PERIODS, 3),
            carry=self.random.choice(CARRIES[1:]),
            carry_top=(None, 3, None, 10)[seed % 4],
        )
        self.board.add_topic(partitions=1)
        self.board.set_signal("return", -0.25, value="quantity")

    def line(self):
        line = {"item": self.random.choice(ITEMS[: self.random.randint(1, len(ITEMS))])}
        if self.random.random() < 0.97:
            line["price"] = self.random.choice([0, 1, 19.99, 15900, "0.0000005", "33.3333335"])
        if self.random.random() < 0.4:
            line["quantity"] = self.random.choice([-2, 0, 1, 3, 0.5, "7"])
        return line

    def time(self):
        at = self.now - self.random.choice(REACHES) * self.random.random()
        if self.random.random() < 0.1:
            at = at.replace(minute=0, second=0, microsecond=0)
            at -= timedelta(milliseconds=self.random.randint(0, 1))
        local = at.astimezone(self.board.oracle.zone)
        return self.random.choice([local.isoformat(), int(at.timestamp() * 1000)])

    def event(self):
        event = {"type": self.random.choice([*TYPES, "unknown"]), "at": self.time()}
        if self.random.random() < 0.7:
            event["event_id"] = f"e{self.random.getrandbits(64)}"
        if self.random.random() < 0.2:
            return event | {"items": [self.line() for _ in range(self.random.randint(1, 4))]}
        return event | self.line()

    def send(self):
        """Sends new events and copies of old ones, in any order, to any partitions."""
        self.sent += [self.event() for _ in range(150)]
        events = self.sent[-150:] + self.random.sample(self.sent, 30)
        self.random.shuffle(events)
        first, second = self.board.topics
        places = [(first, 0), (first, 1), (first, 2), (second, 0)]
        for share, (topic, partition) in enumerate(places):
            self.board.send(events[share :: len(places)], topic=topic, partition=partition)

    def record(self):
        for _ in range(10):
            event = self.event() | {"type": "view"}
            self.board.db.execute("SELECT ranking.record(%s, %s)", self.board.name, encode(event))
            self.board.oracle.add(event)
            self.sent.append(event)

    def describe_items(self):
        for item in self.random.sample(ITEMS, 12):
            segments = self.random.sample(SEGMENTS, self.random.randint(0, 2))
            self.board.set_item(str(item), f"No. {item}", segments, self.random.random() < 0.25)

    def change_weight(self):
        name, signal = self.random.choice(sorted(self.board.oracle.signals.items()))
        self.board.set_signal(name, self.random.choice(WEIGHTS).copy_sign(signal.weight))

    def change_carry(self):
        self.board.alter(carry=self.random.choice(CARRIES))

    def change_carry_top(self):
        self.board.alter(carry_top=self.random.choice([1, 5, 20]))

    def pause(self):
        self.board.call("pause")
        self.send()
        self.board.call("resume")

    def restart_worker(self):
        self.board.restart_worker()

    def crash_postgres(self):
        self.stack.postgres.kill().start()

    def lose_redis(self):
        self.board.redis.flushall()

    def disturbances(self):
        """Each kind once, in any order."""
        kinds = [self.record, self.describe_items, self.describe_items, self.change_weight]
        kinds += [self.change_carry, self.pause, self.restart_worker, self.crash_postgres]
        kinds += [self.lose_redis]
        if self.board.oracle.carry_top:
            kinds.append(self.change_carry_top)
        return self.random.sample(kinds, len(kinds))


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 24))]
)
def test_every_reader_equals_the_oracle(seed, stack, make_board, clock):
    shop = Shop(seed, stack, make_board, clock)
    board = shop.board
    for disturb in shop.disturbances():
        print(disturb.__name__)
        shop.send()
        disturb()
        shop.send()
        assert_exact(board)

    assert_every_reader(board, periods=PERIODS)
    for reach in (timedelta(hours=1), timedelta(days=1), timedelta(days=8)):
        assert_every_reader(board, periods=PERIODS, at=shop.now - reach, segments=[None, "shoes"])

    status = board.status()
    assert (status.counted, status.duplicates, status.ignored, status.rejected) == tuple(
        board.oracle.outcomes[each] for each in ("counted", "duplicate", "ignored", "rejected")
    )
