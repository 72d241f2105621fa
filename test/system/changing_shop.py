"""A seeded shop whose orders are refunded and edited, for the property test and the chaos run."""

from collections import namedtuple
from datetime import timedelta

from harness import Audience, List, assert_exact
from harness.measures import Measures
from harness.windows import steps_of
from random_shops import Shop

ITEMS = ["mug", "rug", "hat", 7]
SPAN = timedelta(days=4)
MAPPINGS = {
    "numbered": {"row": "$.row", "version": "$.version"},
    "last read": {"row": "$.row"},
    "refunds": {"row": "$.row", "version": "$.version", "signal": "cancel"},
}

Record = namedtuple("Record", "topic event timestamp key partition")


class ChangingShop(Shop):
    """Few items, users, orders and rows, so that nearly every event meets earlier ones."""

    def __init__(self, seed, *fixtures):
        super().__init__(seed, *fixtures)
        board = self.board
        for signal in ("order", "cancel"):
            value = {"value": "people"} if seed % 4 == 3 else {"people": True}
            board.set_signal(signal, board.oracle.signals[signal].weight, **value)
        board.set_signal("return", -0.25, reverses="order")
        board.add_attribute(*{"country"} - board.oracle.attributes.keys())
        self.topics = {name: board.add_topic(2, mapping=m) for name, m in MAPPINGS.items()}
        self.orders = 0
        self.korea = Audience(board, "country=KR")
        weights = {"order.quantity": 1, "cancel.quantity": -1}
        self.units = List(board, weights=weights, periods=["7d", "3h"])

    def line(self):
        line = {"item": self.random.choice(ITEMS)}
        if self.random.random() < 0.9:
            line["price"] = self.random.choice([0, 3, 19.99, 15900, "33.333333", -4])
        if self.random.random() < 0.7:
            line["quantity"] = self.random.choice([1, 1, 2, 3, 10, 0.5, 0, -1])
        return line

    def moment(self):
        at = self.now - SPAN * self.random.random() ** 3
        return at.replace(second=0, microsecond=0)

    def event(self, types=("order", "order", "cancel", "return")):
        event = {"type": self.random.choice(types), "at": self.moment()}
        for name, values in (("user", "abc"), ("country", ["KR", "DE"])):
            if self.random.random() < 0.8:
                event[name] = self.random.choice(values)
        if self.random.random() < 0.95:
            event["order_id"] = self.random.randint(self.orders // 2, self.orders)
        lines = [self.line() for _ in range(self.random.randint(1, 3))]
        if event["type"] != "order" and "order_id" in event:
            return event | self.random.choice(
                [{}, {"items": []}, lines[0], *[{"items": lines}] * 3]
            )
        return event | self.random.choice([lines[0], {"items": lines}])

    def plain_records(self):
        new = [self.event() | {"event_id": f"e{self.random.getrandbits(40)}"} for _ in range(40)]
        self.sent += new
        for event in new + self.random.sample(self.sent, 8):
            topic = self.random.choice(self.board.topics[:2])
            yield Record(topic, event, self.now, None, 0)

    def version_record(self):
        """Versions are numbered at random, so they arrive in no order."""
        source = self.random.choice(list(MAPPINGS))
        mapping, number = MAPPINGS[source], self.random.randrange(6 + self.orders // 4)
        row = f"{source} {number}"
        types = ["cancel"] if "signal" in mapping else ["order"] * 5 + ["cancel", "draft"]
        event = self.event(types) | {"row": row, "version": self.random.randrange(10**9)}
        timestamp = event.pop("at") if self.random.random() < 0.4 else self.now
        if self.random.random() < 0.1:
            event = None

        version = event["version"] if event and "version" in mapping else None
        self.board.oracle.add_version(row, event, timestamp, version, mapping.get("signal"))
        key = row if number % 3 else f'{{"row": "{row}"}}'
        return Record(self.topics[source], event, timestamp, key, number % 2)

    def records(self):
        """New records, which the oracle has been given and Kafka has not."""
        self.orders += 6
        records = list(self.plain_records())
        self.random.shuffle(records)
        for record in records:
            self.board.oracle.add(record.event)
        for place in sorted(self.random.sample(range(len(records)), 20)):
            records.insert(place, self.version_record())
        return records

    def produce(self, records):
        for topic, event, timestamp, key, partition in records:
            self.board.kafka.produce(topic, [event], timestamp, key=key, partition=partition)

    def send(self):
        self.produce(self.records())

    def replay(self):
        if self.random.random() < 0.7:
            self.board.sync()
        self.board.call("replay", self.moment().astimezone(self.board.oracle.zone).date())

    def replay_twice_and_crash(self):
        self.replay()
        self.replay()
        self.crash_postgres()

    def disturbances(self):
        kinds = [self.replay, self.replay, self.replay_twice_and_crash, self.change_weight]
        kinds += [self.pause, self.restart_worker]
        return self.random.sample(kinds, len(kinds))

    def assert_measures(self, ranking, audience=None):
        oracle = self.board.oracle
        moments = [self.now - timedelta(hours=hours) for hours in range(0, 120, 12)]
        expected = {
            (at.astimezone(oracle.zone).date(), *key): measures
            for at in moments
            for key, measures in oracle.measures(steps_of(at, oracle.zone)[-1], audience).items()
            if any(measures)
        }
        rows = ranking.view("daily_metrics")
        assert {row[1:4]: Measures(*(n or 0 for n in row[4:])) for row in rows} == expected

    def audit(self):
        self.board.sync("600 s")
        self.assert_measures(self.board)
        self.assert_measures(self.korea, self.korea.audience)
        for ranking in (self.board, self.units):
            assert_exact(ranking)
