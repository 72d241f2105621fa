"""The simulator's traffic is what its options say, and the extension reads each of its formats."""

import json
import time
import uuid
from collections import Counter

import pytest

from harness import assert_exact, simulate

PAST = {"start": 1773450000, "span": 3600}


def test_a_seed_fixes_the_traffic():
    first, again, other = (simulate(events=1000, seed=seed, **PAST) for seed in (1, 1, 2))
    assert first == again
    assert not set(first) & set(other)


@pytest.mark.parametrize("zipf", [0, 1, 1.5])
def test_popularity_follows_zipf(zipf):
    messages = simulate(events=50_000, items=10, zipf=zipf, trend_every=0, redeliveries=0)
    views = Counter(e["item"] for e in map(json.loads, messages) if e["type"] == "view")
    weights = [place**-zipf for place in range(1, 11)]
    shares = [count / views.total() for _, count in views.most_common()]
    assert shares == pytest.approx([weight / sum(weights) for weight in weights], abs=0.01)


def test_a_few_items_surge_and_then_give_way_to_others():
    def surging(start):
        messages = simulate(events=20_000, zipf=0, surges=0.2, start=start, span=60)
        views = Counter(e["item"] for e in map(json.loads, messages) if e["type"] == "view")
        leaders = {item: count for item, count in views.items() if count > 25}
        assert sum(leaders.values()) / views.total() == pytest.approx(0.2, abs=0.02)
        return set(leaders)

    first, soon, later = (surging(PAST["start"] + seconds) for seconds in (0, 1200, 3 * 3600))
    assert 4 <= len(first & soon) < len(first) <= 7
    assert not first & later


def test_shoppers_return_and_bots_push_their_items():
    traffic = {"events": 20_000, "users": 10**8, "returning": 0.3, "bots": 0.2, "redeliveries": 0}
    events = [json.loads(message) for message in simulate(**traffic, **PAST, shuffled=True)]
    views = Counter((e["user"], e["item"]) for e in events if e["type"] == "view")
    bots = sum(count for _, count in views.most_common(3))
    assert bots / views.total() == pytest.approx(0.2, abs=0.02)
    assert len(views) / (views.total() - bots) == pytest.approx(0.7, abs=0.02)
    assert max(e["at"] for e in events[:100]) > min(e["at"] for e in events[-100:])


def test_ids_redeliveries_and_padding():
    messages = simulate(events=20_000, ids=0.5, redeliveries=0.1, size=400, **PAST)
    with_ids = [message for message in messages if "event_id" in message]
    assert {len(message) for message in messages} == {400}
    assert len(with_ids) - len(set(with_ids)) == pytest.approx(2000, rel=0.1)
    assert len(set(with_ids)) == pytest.approx(9000, rel=0.05)


def test_attributes_are_added_to_the_same_traffic():
    plain = map(json.loads, simulate(events=100_000, **PAST))
    events = [json.loads(message) for message in simulate(events=100_000, attributes=True, **PAST)]
    values = [(e.pop("country"), e.pop("age"), e.pop("platform")) for e in events]
    assert events == list(plain)
    assert [len(set(column)) for column in zip(*values, strict=True)] == [50, 10, 2]
    assert len(set(values)) == 1000


@pytest.mark.parametrize("form", ["default", "envelope"])
def test_the_extension_counts_it_exactly(stack, make_board, form):
    (mapping,) = simulate(format=form, print_mapping=True)
    board = make_board(preset="log_sales", mapping=json.loads(mapping))
    traffic = {"events": 5000, "items": 300, "start": int(time.time()) - 7200, "span": 7200}
    simulate(brokers=stack.kafka.address, topic=board.topic, format=form, keyed=True, **traffic)
    for message in simulate(**traffic):
        board.oracle.add(json.loads(message))
    assert_exact(board)
    assert board.status().duplicates == board.oracle.outcomes["duplicate"] > 0


def test_the_shop_format_is_the_same_traffic_with_uuids(stack, make_board):
    (mapping,) = simulate(format="shop", print_mapping=True)
    board = make_board(preset="log_sales", mapping=json.loads(mapping))
    traffic = {"events": 3000, "items": 300, "start": int(time.time()) - 7200, "span": 7200}
    simulate(brokers=stack.kafka.address, topic=board.topic, format="shop", keyed=True, **traffic)
    messages, uuids = simulate(format="shop", **traffic), {}
    for plain, message in zip(simulate(**traffic), messages, strict=True):
        event, shop_lines = json.loads(plain), json.loads(message)["data"]["lines"]
        for line, shop_line in zip(event.get("items", [event]), shop_lines, strict=True):
            line["item"] = uuids.setdefault(line["item"], shop_line["product"]["id"])
        board.oracle.add(event)
    assert_exact(board)
    assert {uuid.UUID(item).version for item in uuids.values()} == {4}
    assert len(set(uuids.values())) == len(uuids)
    assert sum(map(len, messages)) / len(messages) == pytest.approx(600, rel=0.05)
