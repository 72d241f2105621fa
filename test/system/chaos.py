"""Injects seeded random faults while events flow, and checks that none is lost or counted twice."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

from changing_shop import ChangingShop
from harness import (
    Audience,
    Board,
    Clock,
    List,
    Settings,
    Stack,
    assert_exact,
    simulate,
    simulator,
    wait_until,
    windows,
)
from harness.faults import FAULTS, offsets_not_committed
from harness.people import PeopleLedger

ROUND_SECONDS = 1.5
BACKLOG_EVENTS = 400_000
THREADS = 4
HOUR_MS = 3_600_000
ATTRIBUTES = ("country", "age", "platform")

# So few that they often return, and that the ledger can hold them all.
USERS = 150

# The audiences that are audited, and which of the simulator's events are in each.
LIVE_AUDIENCE, LIST_AUDIENCE = "country=KR", "age=20-24|25-29,platform=app"
AUDIENCES = {
    LIVE_AUDIENCE: lambda event: event["country"] == "KR",
    LIST_AUDIENCE: lambda event: event["age"] in ("20-24", "25-29") and event["platform"] == "app",
}


class Miscounted(AssertionError):
    def __init__(self, lost, twice):
        super().__init__(f"{lost} lines lost, {twice} counted twice")
        self.lost, self.twice = lost, twice


class Ledger:
    """Counts the simulator's messages in bulk, for an oracle too slow to take them one by one."""

    def __init__(self, oracle, audiences=()):
        self.oracle = oracle
        self.ids = set()
        # For the whole board and each audience: by the hour's start in seconds, item and signal.
        self.lines = {audience: Counter() for audience in (None, *audiences)}
        self.people = {audience: PeopleLedger(oracle.signals) for audience in self.lines}
        self.counted = self.duplicates = 0

    @property
    def keeps_people(self):
        return any(signal.people for signal in self.oracle.signals.values())

    def add(self, messages):
        events = []
        for event in map(json.loads, messages):
            if "event_id" in event:
                event_id = int(event["event_id"], 16)
                if event_id in self.ids:
                    self.duplicates += 1
                    continue
                self.ids.add(event_id)
            events.append(event)
        self.counted += len(events)
        for audience in self.lines:
            own = list(filter(AUDIENCES.get(audience), events))
            self.add_lines(audience, own)
            if self.keeps_people:
                self.add_people(audience, own)

    def add_people(self, audience, events):
        changes = self.people[audience].add(events, ATTRIBUTES if audience else ())
        for length, start in {key[:2] for key in changes}:
            _, hour, day = windows.steps_of(datetime.fromtimestamp(start, UTC), self.oracle.zone)
            people = {key[2:]: n for key, n in changes.items() if key[:2] == (length, start)}
            self.oracle.add_people(hour if length == 3600 else day, people, audience)

    def add_lines(self, audience, events):
        lines = Counter(
            (event["at"] // HOUR_MS * 3600, line["item"], event["type"])
            for event in events
            for line in event.get("items", (event,))
        )
        self.lines[audience].update(lines)

        # Quantities are positive, so under the `counts` preset each line is worth 1.
        for hour in {key[0] for key in lines}:
            totals = ((key[1:], (n, n)) for key, n in lines.items() if key[0] == hour)
            self.oracle.add_totals(datetime.fromtimestamp(hour, UTC), totals, audience)

    def audit(self, board):
        board.sync("600 s")
        for audience, lines in self.lines.items():
            name = Audience(board, audience).name if audience else board.name
            rows = board.db.rows(
                """SELECT extract(epoch FROM window_start)::bigint, item, signal, lines
                   FROM ranking.hourly_metrics WHERE board = %s""",
                name,
            )
            stored = Counter({row[:3]: row[3] for row in rows})
            if stored != lines:
                raise Miscounted((lines - stored).total(), (stored - lines).total())
            if self.keeps_people:
                self.people[audience].audit(board.db, name)
        assert_exact(board)
        if LIVE_AUDIENCE in self.lines:
            assert_exact(Audience(board, LIVE_AUDIENCE))

    def audit_outcomes(self, board):
        status = board.status()
        outcomes = (status.counted, status.duplicates, status.ignored, status.rejected)
        assert outcomes == (self.counted, self.duplicates, 0, 0), status


class Chaos:
    def __init__(self, stack, board, seed, items):
        self.stack, self.board = stack, board
        self.random = random.Random(seed)
        self.ledger = Ledger(board.oracle, AUDIENCES)
        self.to_kafka = {"brokers": stack.kafka.address, "topic": board.topic}
        # Late and early events, so that closed, current and coming windows all change.
        self.traffic = {"items": items, "ids": 0.5, "start": int(time.time()) - 7200, "span": 8400}
        self.traffic |= {"attributes": True, "users": USERS, "bots": 0.05}
        for name, each in list(board.oracle.signals.items()):
            board.set_signal(name, each.weight, people=True)
        board.add_attribute(*ATTRIBUTES)
        board.alter(audiences=["country"])
        for item in range(1, items, max(items // 50, 1)):
            board.set_item(str(item), segments=["sale"], hidden=item % 7 == 0)
        self.list = List(
            board, weights={"order": 1, "like": 0.5}, periods=["3h"], audience=LIST_AUDIENCE
        )
        self.fans = List(board, weights={"view.people": 0.1, "like.people": 1, "unlike.people": -1})

    def new_traffic(self, events):
        return self.traffic | {"events": events, "seed": self.random.getrandbits(48)}

    def pile_up(self):
        """Leaves the worker at the start of a backlog, which it has shared out among threads."""
        traffic = self.new_traffic(BACKLOG_EVENTS) | {"keyed": True}
        self.board.call("pause")
        simulate(**traffic, **self.to_kafka)
        self.ledger.add(simulate(**traffic))
        self.board.call("resume")
        wait_until(lambda: self.board.consumer_threads() > 1, "several threads", timeout=300)

    def round(self, events, faults):
        """Sends events, and strikes once the worker is seen to be counting."""
        traffic = self.new_traffic(events)
        command = simulator.command(**traffic, **self.to_kafka, rate=events / ROUND_SECONDS)
        counted = self.board.status().counted
        with ExitStack() as cleanup:
            producer = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
            cleanup.callback(producer.kill)
            wait_until(
                lambda: self.board.status().counted > counted,
                "counting to go on unaided",
                timeout=300,
            )
            time.sleep(self.random.uniform(0, 0.3))
            self.strike(faults)
            assert producer.wait(300) == 0, producer.stderr.read()
        self.ledger.add(simulate(**traffic))

    def strike(self, faults):
        with ExitStack() as lasting:
            for fault in faults:
                lasting.enter_context(fault(self.stack, self.board, self.random))
            time.sleep(self.random.choice([0, 0.1, 0.5, 1, 2]))

    def plan(self, count):
        """Rounds of fault names: each kind equally often, and now and then two at once."""
        names = []
        while len(names) < count:
            names += self.random.sample(sorted(FAULTS), len(FAULTS))
        rounds = []
        for name in names[:count]:
            if rounds and can_overlap(rounds[-1], name) and self.random.random() < 0.5:
                rounds[-1].append(name)
            else:
                rounds.append([name])
        return rounds

    def run(self, faults, events, audit_every):
        """Up to half of the events come as backlogs, and the rest as live traffic."""
        rounds = self.plan(faults)
        backlogs = min(events // 2 // BACKLOG_EVENTS, len(rounds))
        after_backlog = self.random.sample(range(1, len(rounds) + 1), backlogs)
        events -= backlogs * BACKLOG_EVENTS
        for number, names in enumerate(rounds, 1):
            print(f"{number}/{len(rounds)}: {' and '.join(names)}", flush=True)
            if number in after_backlog:
                self.pile_up()
            self.round(-(-events // len(rounds)), [FAULTS[name] for name in names])
            if number % audit_every == 0 or number == len(rounds):
                self.audit()
                self.ledger.audit_outcomes(self.board)

    def audit(self):
        self.ledger.audit(self.board)
        assert_exact(self.list)
        assert_exact(self.fans)

    def replay(self, events):
        """Counts everything again, while more events come and a fault strikes."""
        name = self.random.choice([name for name in sorted(FAULTS) if "commits" not in name])
        print(f"replay and {name}", flush=True)
        self.board.call("replay", datetime.fromtimestamp(self.traffic["start"], UTC).date())
        self.round(events, [FAULTS[name]])
        self.audit()


class OrderChaos(Chaos):
    """Strikes a board while its orders are refunded, edited and replayed."""

    def __init__(self, stack, make_board, clock, seed):
        self.shop = ChangingShop(seed, stack, make_board, clock)
        self.stack, self.board, self.random = stack, self.shop.board, self.shop.random

    def trickle(self, records):
        for record in records:
            self.shop.produce([record])
            time.sleep(ROUND_SECONDS / len(records))

    def run(self, faults, audit_every):
        rounds = self.plan(faults)
        for number, names in enumerate(rounds, 1):
            print(f"orders {number}/{len(rounds)}: {' and '.join(names)}", flush=True)
            self.board.sync("600 s")
            with ThreadPoolExecutor() as pool:
                sending = pool.submit(self.trickle, self.shop.records())
                time.sleep(self.random.uniform(0, ROUND_SECONDS / 2))
                if self.random.random() < 0.3:
                    self.shop.replay()
                self.strike([FAULTS[name] for name in names])
                sending.result()
            if number % audit_every == 0 or number == len(rounds):
                self.shop.audit()


def can_overlap(names, name):
    """Injecting a fault may need PostgreSQL, and the server that it strikes, to be up."""
    server = names[0].split("_")[0]
    return (
        len(names) == 1
        and server in ("redis", "kafka")
        and not name.startswith((server, "commits"))  # slow commits begin with a sync
    )


def parse_options():
    def count(text):
        return int(float(text))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=count, default=200)
    parser.add_argument("--order-faults", type=count, default=40, help="more, on changing orders")
    parser.add_argument("--events", type=count, default=20_000_000)
    parser.add_argument("--items", type=count, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--audit-every", type=count, default=5, metavar="ROUNDS")
    parser.add_argument("--break-offsets", action="store_true", help="show that the run can fail")
    return parser.parse_args()


def strike_orders(stack, options):
    def make_board(timezone, **settings):
        db = stack.database()
        board = Board(db, stack.kafka_client(), stack.redis_client(), timezone, **settings)
        board.add_topic()
        return board

    clock = Clock(Settings(stack.database()))
    chaos = OrderChaos(stack, make_board, clock, options.seed)
    chaos.run(options.order_faults, options.audit_every)


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stack = Stack.up(tempfile.mkdtemp(prefix="ranking-chaos."))
    try:
        board = Board(stack.database(), stack.kafka_client(), stack.redis_client())
        board.add_topic(partitions=THREADS)
        Settings(board.db).set("ranking.ingest_threads", THREADS)
        chaos = Chaos(stack, board, options.seed, options.items)
        if options.break_offsets:
            chaos.round(10_000, [offsets_not_committed])
        chaos.run(options.faults, options.events, options.audit_every)
        chaos.replay(10_000)
        board.drop()
        strike_orders(stack, options)
    except Miscounted as error:
        sys.exit(f"FAILED: {error}")
    finally:
        stack.down()
        print(f"The servers' logs are in {stack.dir}")
    print(
        f"{options.faults} faults, {chaos.ledger.counted} events counted, "
        f"{chaos.ledger.duplicates} redeliveries dropped: 0 lost, 0 counted twice\n"
        f"{options.order_faults} faults on changing orders: all equal to the oracle"
    )


if __name__ == "__main__":
    main()
