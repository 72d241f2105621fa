"""Sends marked events among a board's traffic, and times each until Redis shows it."""

import json
import random
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from kit import HOUR, Bench, Board, Cell, List, percentile

SIGNAL = "probe"
SEND_EVERY = 0.04
POLL_EVERY = 0.002
GIVE_UP_AFTER = 120
LEADING_POINTS = 1_000_000
TOP, ANY = "top 100", "any item"
SENDING, POLLING = "until the broker acknowledged", "since the poll that missed it"

# Under Nagle's algorithm, a pair's second probe could wait 40 ms for a TCP acknowledgement.
PRODUCER = {"linger.ms": 0, "enable.idempotence": False, "socket.nagle.disable": True}


@dataclass
class Probe:
    kind: str
    item: str
    score: int  # the item's, once this probe has counted
    sent: float
    keys: list[str]  # the sets that have yet to show it


def add_signal(board: Board) -> None:
    board.call("set_signal", SIGNAL, 1, "quantity")


def summary(delays: list[float]) -> dict[str, Cell]:
    figures = {f"p{p} ms": 1000 * percentile(delays, p) for p in (50, 99)}
    return {"probes": len(delays), **figures, "worst ms": 1000 * max(delays)}


class Prober:
    """A probe has arrived once it is in the set of every live period."""

    def __init__(self, bench: Bench, board: Board | List, topic: str) -> None:
        self.redis, self.board, self.topic = bench.redis, board, topic
        self.producer = bench.kafka.new_producer(**PRODUCER)
        self.producer.list_topics(topic)
        self.offset = bench.clock.offset
        self.scores: Counter[str] = Counter()
        self.random = random.Random(1)
        self.waiting: list[Probe] = []
        self.delays: dict[str, list[float]] = {TOP: [], ANY: []}
        self.overheads: dict[str, list[float]] = {SENDING: [], POLLING: []}
        self.polled = time.monotonic()

    def run(self, seconds: float) -> dict[str, list[float]]:
        """The delays in seconds, for an item that leads and for items seen for the first time."""
        due = time.monotonic()
        end = due + seconds
        while due < end or self.waiting:
            if due < end and time.monotonic() >= due:
                self.send_pair()
                # An even pace could fall in step with the worker's commits.
                due += SEND_EVERY * self.random.uniform(0.5, 1.5)
            if time.monotonic() > end + GIVE_UP_AFTER:
                raise SystemExit(f"{len(self.waiting)} probes never arrived: {self.waiting[0]}")
            self.poll()
            time.sleep(POLL_EVERY)
        return self.delays

    def now(self) -> float:
        """Seconds by the extension's clock."""
        return time.time() + self.offset

    def send_pair(self) -> None:
        now = self.now()
        # Each hour has a leader of its own, so that no carry is mistaken for a probe.
        self.send(TOP, f"leader-{now // HOUR:.0f}", LEADING_POINTS, now)
        self.send(ANY, f"new-{len(self.scores)}", self.random.randint(1, 3), now)

    def send(self, kind: str, item: str, points: int, now: float) -> None:
        self.scores[item] += points
        at = datetime.fromtimestamp(now, UTC)
        keys = [self.board.key(period, at) for period in self.board.periods]
        self.waiting.append(Probe(kind, item, self.scores[item], time.monotonic(), keys))
        event = json.dumps({"type": SIGNAL, "item": item, "quantity": points})
        self.producer.produce(
            self.topic, event, key=item, timestamp=int(now * 1000), on_delivery=self.note_delivery
        )

    def note_delivery(self, error: object, message: Any) -> None:
        if error:
            raise SystemExit(f"could not send a probe: {error}")
        self.overheads[SENDING].append(message.latency())

    def poll(self) -> None:
        self.producer.poll(0)
        previous, self.polled = self.polled, time.monotonic()
        for key in {key for probe in self.waiting for key in probe.keys}:
            probes = [probe for probe in self.waiting if key in probe.keys]
            scores = self.redis.zmscore(key, [probe.item for probe in probes])
            for probe, score in zip(probes, scores, strict=True):
                if score is not None and score >= probe.score:
                    probe.keys.remove(key)
                if not probe.keys:
                    self.delays[probe.kind].append(time.monotonic() - probe.sent)
                    self.overheads[POLLING].append(time.monotonic() - previous)
        self.waiting = [probe for probe in self.waiting if probe.keys]
