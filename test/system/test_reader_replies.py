"""Readers take no reply on trust: one of the wrong shape sends them to PostgreSQL."""

import socketserver
import threading
from contextlib import closing, suppress

import pytest
import redis

from reading import NOON, fill, source, wait_for_source


def encode(value):
    if isinstance(value, list):
        return b"*%d\r\n" % len(value) + b"".join(map(encode, value))
    if isinstance(value, bytes):
        return b"$%d\r\n%s\r\n" % (len(value), value)
    return b"$-1\r\n" if value is None else b":%d\r\n" % value


class Relay(socketserver.StreamRequestHandler):
    """Passes commands to the real Redis, and scripts' replies through server.distort."""

    def read_argument(self):
        return self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2]

    def handle(self):
        real = redis.Connection(host="127.0.0.1", port=self.server.real_port)
        with suppress(ConnectionError):
            while header := self.rfile.readline():
                command = [self.read_argument() for _ in range(int(header[1:]))]
                real.send_command(*command)
                try:
                    reply = real.read_response()
                except redis.exceptions.NoScriptError:
                    self.wfile.write(b"-NOSCRIPT\r\n")
                    continue
                if command[0].startswith(b"EVAL"):
                    reply = self.server.distort(reply)
                self.wfile.write(encode(reply))
        real.disconnect()


@pytest.fixture
def mock(stack, settings):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        server.real_port, server.distort = stack.redis.port, lambda reply: reply
        threading.Thread(target=server.serve_forever).start()
        settings.set("ranking.redis_read_url", f"redis://127.0.0.1:{server.server_address[1]}")
        yield server
        server.shutdown()


def replaced(reply, path, value):
    if not path:
        return value(reply) if callable(value) else value
    changed = list(reply)
    changed[path[0]] = replaced(reply[path[0]], path[1:], value)
    return changed


NO_NUMBER = [None, b"1", [], -1, 2**62]
NO_SCORE = [None, 1, [], b"", b"1x", b"nan", b"inf"]
NO_ITEM = [None, 1, [], b"", b"x" * 257, b"\xff", b"a\0b"]
NO_ROWS = [None, 1, b"rows", lambda rows: rows[:-1], lambda rows: rows * 20]
ANY_REPLY = {(): [None, [], b"", lambda reply: reply[:-1]], (0,): [None, 1], (1,): [*NO_NUMBER, 0]}
RANGE = {(2,): NO_NUMBER, (3,): [*NO_NUMBER, 0], (4,): NO_ROWS, (4, 0): NO_ITEM, (4, 1): NO_SCORE}
ITEMS = {(2,): NO_ROWS, (2, 0): [*NO_NUMBER, 2], (2, 1): NO_SCORE, (2, 2): [*NO_NUMBER, 0]}
LIVE = "SELECT * FROM ranking.live WHERE board = %s AND period = 'day'"

# A page of over 1,200 rows is not cached, so each call reaches Redis.
READERS = {
    "top": ("SELECT * FROM ranking.top(%s, n => 2000, skip => 2)", RANGE | {(4,): [*NO_ROWS, []]}),
    "around": ("SELECT * FROM ranking.around(%s, '3')", RANGE),
    "ranks_of": ("SELECT * FROM ranking.ranks_of(%s, '{3,5}')", ITEMS),
    "percentile_of": ("SELECT ranking.percentile_of(%s, '3')", ITEMS),
    "live": (f"{LIVE} AND item IN ('3', '5')", ITEMS | {(2, 3): [*NO_NUMBER, 0]}),
}


def test_a_reply_of_the_wrong_shape_is_not_served(make_board, clock, stack, mock):
    clock.set(NOON)
    board = make_board(partitions=1)
    fill(board, 20)
    with closing(stack.database()) as db:
        for name, (query, distortions) in READERS.items():
            mock.distort = lambda reply: reply
            wait_for_source(board, "redis", db)
            expected = db.rows(query, board.name)
            for path, values in (ANY_REPLY | distortions).items():
                for value in values:
                    mock.distort = lambda reply, p=path, v=value: replaced(reply, p, v)
                    assert db.rows(query, board.name) == expected, (name, path, value)
        mock.distort = lambda _: []
        assert source(board, db) == "snapshot"
