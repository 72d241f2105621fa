"""A server that answers nonsense, or a file that can't be read, degrades a board and no more."""

import os
import socketserver
import threading
from contextlib import suppress

import pytest

from harness.outages import assert_degraded, count_more


def array(*elements):
    return b"*%d\r\n" % len(elements) + b"".join(elements)


def string(text):
    return b"$%d\r\n%s\r\n" % (len(text), text)


def hello(mode):
    return {b"HELLO": array(string(b"mode"), string(mode))}


STANDALONE, CLUSTER, SENTINEL = hello(b"standalone"), hello(b"cluster"), hello(b"sentinel")
NUMBER = b":1\r\n"
REFUSAL = b"-LOADING a routed command\r\n"

# What the board must say, and the reply to each command. None stands for all other commands.
SERVERS = {
    "a huge array": ("unreadable", {None: b"*2147483647\r\n"}),
    "an endless line": ("a line of more than", {None: b"+" + b"x" * 1_000_000}),
    "deep nesting": ("unreadable", {None: b"*1\r\n" * 100 + b"?"}),
    "a number for HELLO": ("a routed command", {b"HELLO": NUMBER, None: REFUSAL}),
    "half a field in HELLO": (
        "a routed command",
        {b"HELLO": array(string(b"mode")), None: REFUSAL},
    ),
    "ASK with a wrong port": ("malformed", STANDALONE | {None: b"-ASK 1 127.0.0.1:OVERFLOW\r\n"}),
    "ASK with no address": ("malformed", STANDALONE | {None: b"-ASK \r\n"}),
    "a number for the slots": ("a routed command", CLUSTER | {b"CLUSTER": NUMBER, None: REFUSAL}),
    "malformed slots": (
        "a routed command",
        CLUSTER
        | {
            b"CLUSTER": array(array(), array(NUMBER), array(NUMBER, NUMBER, array()), NUMBER),
            None: REFUSAL,
        },
    ),
    "too many slots": (
        "more ranges",
        CLUSTER | {b"CLUSTER": array(*[array()] * 20_000), None: REFUSAL},
    ),
    "half a master's address": ("knows no master", SENTINEL | {None: array(string(b"x"))}),
}


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        replies = self.server.replies
        overflow = b"%d" % (self.server.server_address[1] + 2**16)  # wraps round to this server
        with suppress(OSError, ValueError):
            while header := self.rfile.readline():
                words = [self.read_word() for _ in range(int(header[1:]))]
                default = b"+OK\r\n" if words[0] == b"SCRIPT" else replies[None]
                self.wfile.write(replies.get(words[0], default).replace(b"OVERFLOW", overflow))

    def read_word(self):
        return self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2]


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", SERVERS)
def test_a_malformed_reply_is_named(server, board, settings, name):
    words, server.replies = SERVERS[name]
    address = f"127.0.0.1:{server.server_address[1]}"
    is_sentinel = server.replies.items() >= SENTINEL.items()
    url = f"redis+sentinel://{address}/main" if is_sentinel else f"redis://{address}"
    settings.set("ranking.redis_url", url)
    count_more(board, events=5)
    assert_degraded(board, words)


@pytest.mark.parametrize("setting", ["ranking.redis_password_file", "ranking.redis_ca_file"])
def test_a_file_that_is_a_pipe_is_refused(board, settings, stack, shared_dir, setting):
    os.mkfifo(shared_dir / "pipe")
    settings.set(setting, shared_dir / "pipe")
    settings.set("ranking.redis_url", f"rediss://{stack.redis.address}")
    count_more(board, events=5)
    assert_degraded(board, "not a regular file", setting)
