"""What must hold for a board while its Redis is in trouble, and afterwards."""

import random

from redis import RedisError

from .board import unique_name
from .exact import Window, assert_exact
from .waiting import wait_until


def count_more(board, events=300, items=100):
    """Sends events and waits until they are counted, which needs no Redis."""
    before = board.status().counted
    rng = random.Random(before)
    board.send(
        {
            "event_id": unique_name(),
            "type": rng.choice(["view", "like", "order"]),
            "item": f"item{rng.randrange(items)}",
        }
        for _ in range(events)
    )
    wait_until(lambda: board.status().counted == before + events, "the events to be counted")


def today(board):
    return Window(board, board.oracle, "day", board.db.now(), None)


def assert_readers_right(board):
    today(board).check_ranks()


def eventually(check, what):
    wait_until(lambda: check() or True, what, ignore=(AssertionError, RedisError))


def assert_readers_follow(board):
    """Readers are right now, and take in new events, though they may lag for a few seconds."""
    assert_readers_right(board)
    count_more(board)
    eventually(lambda: assert_readers_right(board), "the readers to catch up")


def assert_degraded(board, *words):
    def check():
        status = board.status()
        assert status.state == "degraded", status
        assert all(word in status.last_error for word in words), status.last_error

    eventually(check, f"a degraded board that says {words}")


def assert_recovers(board):
    """Redis is mended with no event and no sync to prompt it, and then stays exact."""
    eventually(lambda: today(board).check_redis(), "Redis to be mended")
    board.wait_for_state("running")
    count_more(board)
    assert_exact(board)
    assert_all_keys_expire(board)


def assert_all_keys_expire(board):
    keys = list(board.redis.scan_iter(f"*{board.key_prefix}*"))
    assert keys
    assert not [key for key in keys if board.redis.ttl(key) == -1]
