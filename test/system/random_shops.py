"""Seeded shops that send random events and disturb their boards, for the property tests."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from harness import PERIODS, List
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

    scenes, reaches = SCENES, REACHES

    def __init__(self, seed, stack, make_board, clock):
        self.random = random.Random(seed)
        self.stack = stack
        self.sent = []
        zone, moment = self.scenes[seed % len(self.scenes)]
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
        at = self.now - self.random.choice(self.reaches) * self.random.random()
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


BRANDS = ["Acme", "acme", "머그 Co", 7, "a:b{c}", None]
LONG_PERIODS = ["5m", "35m", "180m", "1h", "25h", "168h", "1d", "2d", "45d", "400d"]


class ShopWithLists(Shop):
    """Also has a list of each kind, and a clock that steps over a change of offset."""

    scenes = (
        ("America/Chicago", "2026-11-01T00:52-05:00"),
        ("Europe/Berlin", "2026-03-29T00:57+01:00"),
        ("Australia/Lord_Howe", "2026-04-05T00:41+11:00"),
        ("Asia/Kathmandu", "2026-12-31T22:58+05:45"),
        ("America/Santiago", "2026-09-05T22:31-04:00"),
    )
    reaches = (timedelta(minutes=20), timedelta(hours=4), timedelta(days=2), timedelta(days=6))

    def __init__(self, seed, stack, make_board, clock):
        super().__init__(seed, stack, make_board, clock)
        self.clock = clock
        self.strides = [timedelta(minutes=m) for m in (5, 61, 65, 23 * 60)]
        self.board.alter(periods=["day", "60m", self.random.choice(LONG_PERIODS)])
        self.regroup()
        self.send()
        self.lists = [List(self.board, **kind()) for kind in self.kinds()]
        self.lists.append(
            List(self.board, **self.random.choice(self.kinds()[:5])() | self.grouped())
        )

    def kinds(self):
        return [self.units, self.revenue, self.decaying, self.rising, self.rate, self.grouped]

    def some(self, *periods):
        return self.random.sample(periods, 2)

    def weights(self, *measures):
        chosen = self.random.sample(measures, self.random.randint(1, len(measures)))
        return {measure: self.random.choice([0, 0.000001, 0.5, 1, 1, 3, -2]) for measure in chosen}

    def sometimes(self, **settings):
        return {name: value for name, value in settings.items() if self.random.random() < 0.5}

    def units(self):
        weights = {"order.quantity": 1, "cancel.quantity": -1}
        return {"weights": weights, "periods": self.some("7d", "3d", "week", "month", "120m")}

    def revenue(self):
        weights = {"order.amount": 1} | self.weights("order.lines", "return", "like.quantity")
        settings = self.sometimes(carry=0.5, carry_top=2, minimum=1.5)
        return {"weights": weights, "periods": self.some("hour", "day")} | settings

    def decaying(self):
        half_life = timedelta(minutes=self.random.choice([7, 60, 360, 2000]))
        settings = self.sometimes(weights=self.weights("view", "order.amount"), minimum=0.25)
        return {"half_life": half_life, "periods": self.some("72h", "90m", "10d", "day")} | settings

    def rising(self):
        weights = self.weights("view.lines", "cancel") | {"order.quantity": 1}
        settings = self.sometimes(weights=weights, prior=0.5, minimum=1)
        periods = self.some("1h", "3h", "24h", "26h", "2d")
        return {"rising": self.random.randint(1, 3), "periods": periods} | settings

    def rate(self):
        per = {"view": 1} | self.weights("unlike.lines", "order.quantity")
        settings = self.sometimes(weights={"order.lines": 1}, prior=0, minimum=0.5)
        return {"per": per, "periods": self.some("7d", "day", "6h", "45m", "week")} | settings

    def grouped(self):
        return {"group_by": self.random.choice(["brand", "seller"])}

    def describe_items(self):
        super().describe_items()
        for each in self.lists:
            for brand in self.random.sample(BRANDS[:-1], 3) if "group_by" in each.options else ():
                segments = self.random.sample(SEGMENTS, self.random.randint(0, 2))
                each.set_item(str(brand), f"{brand} Ltd", segments, self.random.random() < 0.25)

    def regroup(self):
        for item in self.random.sample(ITEMS, 20):
            groups = {"brand": self.random.choice(BRANDS), "seller": self.random.choice(BRANDS)}
            self.board.set_item(str(item), hidden=self.random.random() < 0.1, groups=groups)

    def step_clock(self):
        self.clock.advance(self.strides.pop(0))
        self.now = self.clock.now()

    def change_lists(self):
        """Gives one list the settings of another kind, and replaces another under its name."""
        changed, replaced = self.random.sample(self.lists, 2)
        settings = self.random.choice(self.kinds())()
        changed.alter(reset=changed.options.keys() - settings.keys(), **settings)
        replaced.drop()
        again = List(self.board, replaced.name, **self.random.choice(self.kinds())())
        self.lists[self.lists.index(replaced)] = again

    def disturbances(self):
        """Lists are changed last, so that every kind goes through all the rest."""
        kinds = [self.step_clock] * len(self.strides) + [self.regroup, self.describe_items]
        kinds += [self.change_weight, self.restart_worker, self.crash_postgres, self.lose_redis]
        return [*self.random.sample(kinds, len(kinds)), self.change_lists, self.regroup]
