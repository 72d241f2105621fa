"""Reaching Redis: URLs, Unix sockets, ACL users and TLS, and keeping the password secret."""

import os
import re
import subprocess
from contextlib import closing

import psycopg
import pytest

from harness import ROOT, Board, assert_every_reader, certificates, free_port, wait_until
from harness.clusters import install
from harness.outages import assert_degraded, assert_readers_follow, assert_recovers, count_more
from harness.topologies import Cluster, Sentinels, assert_reads_from, client, use_redis

SECRET = "hunter2-s3cret"


@pytest.mark.parametrize(
    "url",
    [
        "redis://localhost",
        "rediss://shop%40eu@localhost:6380/2",
        "redis://[::1]:7000,127.0.0.1:7001/",
        "unix://shop@/run/redis/redis.sock?db=3",
        "redis+sentinel://localhost,127.0.0.1:26380/shop/1",
    ],
)
def test_a_good_url_is_accepted(db, settings, url):
    settings.set("ranking.redis_read_url", url)
    assert db.value("SHOW ranking.redis_read_url") == url


@pytest.mark.parametrize(
    "url, cause",
    [
        ("localhost:6379", "must begin with redis://"),
        ("redis://", "host is missing"),
        ("redis://[::1", "host is missing or malformed"),
        ("redis://" + "h" * 300, "host is missing or malformed"),
        ("redis://localhost:0", "port"),
        ("redis://localhost:99999999999999999999", "port"),
        ("redis://localhost/first", "database is not a number"),
        ("redis://localhost/0?timeout=1", "Only a database number"),
        ("redis://a%0@localhost", "user's name"),
        ("redis://" + ",".join(["localhost"] * 17), "more than 16"),
        ("redis+sentinel://localhost", "master's name"),
        ("unix://redis.sock", "absolute"),
        ("unix:///" + "s" * 200, "too long"),
        (f"redis://:{SECRET}@localhost", "redis_password_file"),
        (f"rediss://shop:a/{SECRET}@localhost", "redis_password_file"),
        (f"unix:///run/redis.sock?password={SECRET}", "redis_password_file"),
        (f"http://shop:{SECRET}@localhost", "must begin with redis://"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_url_is_refused_without_being_quoted(stack, settings, url, cause):
    logged = stack.postgres.watch_log()
    for name in ("ranking.redis_url", "ranking.redis_read_url"):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=cause) as error:
            settings.set(name, url)
        assert SECRET not in str(error.value) + logged()


def test_a_unix_socket_and_a_database_number(make_server, make_board, settings, shared_dir):
    path = shared_dir / "redis.sock"
    server = make_server("redis", f"unixsocket {path}", "unixsocketperm 777")
    board = use_redis(settings, make_board, f"unix://{path}?db=3", client(server, db=3))
    assert_reads_from(board, server)
    assert client(server).dbsize() == 0


def test_a_new_url_moves_a_running_board(make_server, board, settings):
    count_more(board)
    assert_every_reader(board)
    server = make_server("redis")
    settings.set("ranking.redis_url", f"redis://localhost:{server.port}")
    board.redis = client(server)
    assert_recovers(board)
    assert_reads_from(board, server)


def test_a_key_of_the_same_name_in_another_redis_is_left_alone(make_server, board, settings):
    count_more(board)
    board.sync()
    server = make_server("redis")
    theirs = client(server)
    theirs.zadd(board.key(), {"theirs": 5})
    settings.set("ranking.redis_url", f"redis://{server.address}")
    assert_degraded(board, "take_over")
    board.call("drop_board")
    assert theirs.zrange(board.key(), 0, -1) == ["theirs"]


def documented_rules():
    """The rules that the manual gives, so that they are known to be enough."""
    manual = (ROOT / "docs/redis.md").read_text()
    return re.search(r"^user shop on >\S+ (.*)$", manual, re.MULTILINE)[1]


def test_an_acl_user_with_a_password_that_stays_secret(
    stack, db, make_server, make_board, settings, shared_dir
):
    logged = stack.postgres.watch_log()
    server = make_server("redis", f"user shop on >{SECRET} {documented_rules()}")
    admin = client(server)
    password = shared_dir / "password"
    settings.set("ranking.redis_password_file", password)
    settings.set("ranking.redis_url", f"redis://shop@{server.address}")
    board = make_board()
    board.redis = admin
    assert_degraded(board, "No such file", "ranking.redis_password_file")

    password.write_text(f"old-{SECRET}\n")
    assert_degraded(board, "WRONGPASS", "ranking.redis_password_file")
    assert_readers_follow(board)
    with pytest.raises(psycopg.Error, match="WRONGPASS") as error:
        board.sync("1 s")
    shown = [error.value, board.status(), db.rows("SELECT * FROM pg_settings")]

    password.write_text(f"{SECRET}\n")
    admin.acl_log_reset()
    board.set_item("item1", segments=["shoes"])
    assert_recovers(board)
    board.set_item("item1", hidden=True)
    assert_every_reader(board)
    assert_reads_from(board, server)
    board.call("rebuild", take_over=True)
    board.sync()
    board.call("drop_board")
    assert [entry for entry in admin.acl_log() if entry["reason"] != "auth"] == []
    assert SECRET not in str(shown) + logged()


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["sentinel", "cluster"])
def test_an_acl_user_behind_sentinel_or_in_a_cluster(
    make_server, make_board, settings, shared_dir, topology
):
    def make(kind, *lines):
        user = [f"user shop on >{SECRET} {documented_rules()}"] if kind == "redis" else []
        return make_server(kind, *lines, *user)

    group = Sentinels(make) if topology == "sentinel" else Cluster(make, replicas=True)
    url = group.url.replace("://", "://shop@")
    (shared_dir / "password").write_text(SECRET)
    settings.set("ranking.redis_password_file", shared_dir / "password")
    settings.set("ranking.redis_read_url", url)
    if topology == "sentinel":
        board = use_redis(settings, make_board, url, client(group.master))
        assert_reads_from(board, group.replica)
    else:
        board = use_redis(settings, make_board, url, group.client())
        assert_reads_from(board, group.replica_for(board.key()))


@pytest.mark.parametrize(
    "configuration, password, words",
    [
        (f"requirepass {SECRET}", None, ["NOAUTH", "ranking.redis_password_file"]),
        ('rename-command AUTH ""', SECRET, ["unknown command"]),
        ("user default on nopass ~* +@all -@scripting", None, ["NOPERM", "ACL"]),
        (f"replicaof 127.0.0.1 {free_port()}", None, ["is a replica", "master"]),
    ],
    ids=["no password", "an error that quotes the password", "too few rights", "a replica"],
)
def test_a_refusal_names_its_cause(
    stack, make_server, make_board, settings, shared_dir, configuration, password, words
):
    logged = stack.postgres.watch_log()
    server = make_server("redis", configuration)
    if password:
        (shared_dir / "password").write_text(password)
        settings.set("ranking.redis_password_file", shared_dir / "password")
    settings.set("ranking.redis_url", f"redis://{server.address}")
    board = make_board()
    assert_degraded(board, server.address, *words)
    assert_readers_follow(board)
    assert SECRET not in board.status().last_error + logged()


def make_certificate(directory, host):
    return certificates.certificate(directory, host, f"DNS:{host}")


@pytest.mark.parametrize("host", ["localhost", "shop.example"])
def test_tls_checks_the_authority_and_the_host(make_server, make_board, settings, shared_dir, host):
    certificate, key = make_certificate(shared_dir, host)
    port = free_port()
    files = (f"tls-cert-file {certificate}", f"tls-key-file {key}")
    server = make_server("redis", f"tls-port {port}", "tls-auth-clients no", *files)
    settings.set("ranking.redis_url", f"rediss://localhost:{port}")
    board = make_board()
    board.redis = client(server)
    assert_degraded(board, "signed certificate", "ranking.redis_ca_file")

    settings.set("ranking.redis_ca_file", certificate)
    if host == "localhost":
        count_more(board, events=5000, items=5000)
        assert_recovers(board)
        server.kill().start()
        assert_recovers(board)
        assert_reads_from(board, server)
    else:
        assert_degraded(board, "hostname mismatch")
        assert_readers_follow(board)
        assert board.redis.dbsize() == 0


def test_a_client_certificate(make_server, make_board, settings, shared_dir):
    certificate, key = make_certificate(shared_dir, "localhost")
    ours, our_key = make_certificate(shared_dir, "client")
    other, other_key = make_certificate(shared_dir, "stranger")
    locked, both = shared_dir / "locked.key", shared_dir / "both.pem"
    encrypt = ["openssl", "pkey", "-aes128", "-passout", f"pass:{SECRET}"]
    subprocess.run([*encrypt, "-in", our_key, "-out", locked], check=True)
    both.write_text(other.read_text() + other_key.read_text())
    for path in shared_dir.iterdir():
        path.chmod(0o644)
    port = free_port()
    files = (f"tls-cert-file {certificate}", f"tls-key-file {key}", f"tls-ca-cert-file {ours}")
    server = make_server("redis", f"tls-port {port}", *files)
    settings.set("ranking.redis_ca_file", certificate)
    settings.set("ranking.redis_url", f"rediss://localhost:{port}")
    board = make_board()
    board.redis = client(server)
    assert_degraded(board, "ranking.redis_cert_file")

    settings.set("ranking.redis_cert_file", ours)
    for wrong_key, words in [(other_key, "mismatch"), (locked, "decrypt"), ("/missing", "No such")]:
        settings.set("ranking.redis_key_file", wrong_key)
        assert_degraded(board, "can't be shown the client certificate", words)
    settings.set("ranking.redis_cert_file", both)
    settings.reset("ranking.redis_key_file")
    assert_degraded(board, "asks for")
    assert board.redis.dbsize() == 0

    settings.set("ranking.redis_cert_file", ours)
    settings.set("ranking.redis_key_file", our_key)
    count_more(board)
    assert_recovers(board)
    assert_reads_from(board, server)


@pytest.mark.parametrize("node_name", ["localhost", "shop.example"])
def test_an_announced_address_may_have_the_certificate_of_the_urls_host(
    make_server, make_board, settings, shared_dir, node_name
):
    """Each server is a cluster of one node, and both announce the second's address."""
    seed_files = make_certificate(shared_dir, "localhost")
    node_files = seed_files if node_name == "localhost" else make_certificate(shared_dir, node_name)
    (shared_dir / "authorities").write_text(seed_files[0].read_text() + node_files[0].read_text())

    def serve(files, port, announced):
        server = make_server(
            "redis",
            *(f"tls-port {port}", f"tls-cert-file {files[0]}", f"tls-key-file {files[1]}"),
            *("tls-auth-clients no", f"tls-ca-cert-file {files[0]}", "tls-cluster yes"),
            *("cluster-enabled yes", f"cluster-port {free_port()}"),
            *("cluster-announce-ip 127.0.0.1", f"cluster-announce-tls-port {announced}"),
        )
        Cluster.ask(server, "ADDSLOTSRANGE", 0, 16383)
        return server

    seed_port, node_port = free_port(), free_port()
    servers = [serve(seed_files, seed_port, node_port), serve(node_files, node_port, node_port)]
    wait_until(lambda: all("state:ok" in Cluster.ask(s, "INFO") for s in servers), "the cluster")
    settings.set("ranking.redis_ca_file", shared_dir / "authorities")
    settings.set("ranking.redis_url", f"rediss://localhost:{seed_port}")
    board = make_board()
    board.redis = client(servers[1])
    if node_name == "localhost":
        count_more(board)
        board.sync()
        assert_reads_from(board, servers[1])
        settings.set("ranking.redis_url", f"rediss://127.0.0.1:{node_port}")
    assert_degraded(board, f"127.0.0.1:{node_port}", "IP address mismatch")


SILENT_NAME_SERVER = """
#include <netdb.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    while (host && !strcmp(host, "redis.test") && !(hints->ai_flags & AI_NUMERICHOST))
        pause();
    return ((typeof(&getaddrinfo)) dlsym(RTLD_NEXT, "getaddrinfo"))(host, port, hints, found);
}
"""


@pytest.mark.slow
@pytest.mark.skipif("POSTGRES_ENV" in os.environ, reason="the sanitizer needs LD_PRELOAD too")
def test_a_name_lookup_that_hangs_stops_neither_counting_nor_shutdown(make_server, shared_dir):
    library = shared_dir / "silent.so"
    compiler = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, "-xc", "-"]
    subprocess.run(compiler, input=SILENT_NAME_SERVER, text=True, check=True)
    server = make_server(
        "postgres",
        "shared_preload_libraries = 'ranking'",
        "ranking.redis_url = 'redis://redis.test'",
        POSTGRES_ENV=f"LD_PRELOAD={library}",
    )
    with closing(install(server)) as db:
        board = Board(db, None, None)
        assert_degraded(board, "redis.test", "name server")
        board.call("record", {"type": "view", "item": "mug"})
        wait_until(lambda: board.top() == [(1, "mug", 0.1)], "the event to be counted")
    server.stop()
