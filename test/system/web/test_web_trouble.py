"""ranking-web when PostgreSQL goes away, hangs or refuses it, and when clients are slow or many."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import unique_name, wait_until
from harness.web import serving

POOL_SIZE = 8


def statuses(web, path, count):
    with ThreadPoolExecutor(3 * POOL_SIZE) as clients:
        return {response.status for response in clients.map(web.get, [path] * count)}


def test_it_starts_without_postgres_and_recovers(stack, db, role):
    with ExitStack() as running:
        with stack.postgres.killed():
            web = running.enter_context(serving(PGUSER=role))
            response = web.get("/api/boards/all/top")
            assert (response.status, response.json()) == (
                503,
                {"error": "PostgreSQL is not answering"},
            )
            assert statuses(web, "/healthz", 30) == statuses(web, "/metrics", 1) == {503}
        assert web.get("/healthz").status == 200


def test_ended_sessions_cost_no_request(web, db, role):
    assert statuses(web, "/healthz", 100) == {200}
    ended = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s"
    assert db.rows(ended, role)
    assert statuses(web, "/healthz", 100) == {200}


def test_a_hung_postgres_gets_every_request_a_503(web, stack, db):
    assert web.get("/healthz").status == 200
    with stack.postgres.suspended():
        assert statuses(web, "/healthz", 3 * POOL_SIZE) == {503}
        assert web.get("/static/base.css").status == 200
    assert statuses(web, "/healthz", 100) == {200}


def test_pages_lack_only_names_while_items_are_locked(web, db, shop):
    shop.call("backup")
    board = f"/boards/{shop.name}"
    paths = ["/", board, f"{board}/items/mug", f"{board}/history?day=2031-03-13"]

    def shown():
        pages = [web.get(path) for path in paths]
        return [(page.status, "mug" in page.text, "Enamel" in page.text) for page in pages]

    with db.connect() as locker, locker.transaction(force_rollback=True):
        locker.execute("TRUNCATE ranking.items")
        assert shown() == [(200, True, False)] * len(paths)
    assert shown() == [(200, True, True)] * len(paths)


def test_a_blocked_query_holds_up_no_other_and_is_cancelled(web, db, role, make_board):
    board = make_board(partitions=0)
    waiting = (
        "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND wait_event_type = 'Lock'"
    )
    with db.connect() as locker, locker.transaction(), ThreadPoolExecutor() as client:
        locker.execute("LOCK ranking.daily_top")
        blocked = client.submit(web.get, f"/boards/{board.name}/history")
        wait_until(lambda: db.value(waiting, role), "the query to block")
        assert web.get("/healthz").status == 200
        assert blocked.result().status == 503
        wait_until(lambda: not db.value(waiting, role), "the query to end")


def test_slow_clients_hold_up_nobody(web, db, role):
    unfinished = b"GET /healthz HTTP/1.1\r\nHost: local"
    unread = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" + 200 * (
        b"GET /static/libraries.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    with ExitStack() as sockets:
        clients = []
        for request in [unfinished, b""] * 100 + [unread] * 2 * POOL_SIZE:
            clients.append(sockets.enter_context(socket.create_connection(("127.0.0.1", web.port))))
            clients[-1].sendall(request)
        assert statuses(web, "/healthz", 200) == {200}
        # The slow ones were kept waiting for, not turned away.
        clients[0].sendall(b"host\r\n\r\n")
        assert clients[0].recv(12) == b"HTTP/1.1 200"
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s"
    wait_until(lambda: db.value(sessions, role) <= POOL_SIZE, "no more sessions than the pool's")


def test_a_wrong_role_or_database_is_explained(db, role):
    stranger = unique_name("stranger")
    db.execute(f"CREATE ROLE {stranger} LOGIN")
    with serving(PGUSER=stranger) as web:
        assert "grant_access" in web.get("/healthz").json()["hint"]
        db.call("grant_access", stranger, "read")
        assert web.get("/healthz").status == 200
    db.execute(f"DROP OWNED BY {stranger}; DROP ROLE {stranger}")
    with serving(PGUSER=role, PGDATABASE="template1") as web:
        assert "CREATE EXTENSION" in web.get("/healthz").json()["hint"]
