"""A board reads several Kafka clusters, and logs in with tokens."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from psycopg import errors

from harness import Kafka, assert_exact, free_port, unique_name, wait_until
from harness.bad_settings import SECRET
from kafka_support import views, wait_for_trouble

OAUTH = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"


@pytest.fixture
def describe(settings, shared_dir):
    """Writes a cluster's file, and has the server read it."""

    def describe(name, *lines):
        (shared_dir / f"{name}.properties").write_text("\n".join(lines))
        settings.set("ranking.kafka_cluster_directory", shared_dir)

    return describe


def send_to(board, kafka, events):
    at = board.db.now()
    kafka.produce(board.topic, events, at)
    for event in events:
        board.oracle.add(event, at)


def test_every_function_takes_the_cluster(make_board, describe, stack):
    """The same broker under another name, so each record is read twice."""
    board = make_board(partitions=1)
    topic = board.topic
    with pytest.raises(errors.UndefinedObject, match="kafka_cluster_directory .it is not set"):
        board.call("add_source", topic, cluster="eu")
    describe("eu", f"bootstrap.servers={stack.kafka.address}")
    with pytest.raises(errors.UndefinedObject, match="us.properties"):
        board.call("add_source", topic, cluster="us")
    with pytest.raises(errors.InvalidParameterValue):
        board.call("add_source", topic, cluster="../eu")
    for function in ("parse", "as_json"):
        with pytest.raises(errors.InvalidParameterValue, match="invalid cluster"):
            board.call(function, b"\0\0\0\0\1", cluster="./eu")
        with pytest.raises(errors.UndefinedObject, match="us.properties"):
            board.call(function, b"{}", cluster="us")

    def counted():
        board.sync()
        return board.status().counted

    board.produce(views(1))
    board.call("add_source", topic, start="latest", cluster="eu")
    with pytest.raises(errors.DuplicateObject, match='on cluster "eu"'):
        board.call("add_source", topic, cluster="eu")
    board.produce(views(10))
    assert counted() == 21
    assert {(p.cluster, p.start_offset) for p in board.view("partitions")} == {(None, 0), ("eu", 1)}
    assert board.status().lag == 0

    board.call("alter_source", topic, {"item": "$.missing"}, cluster="eu")
    board.produce(views(1))
    assert counted() == 22
    assert [row.cluster for row in board.view("rejected")] == ["eu"]

    board.call("pause")
    board.produce(views(100))
    board.call("seek", topic, "latest", cluster="eu")
    board.call("resume")
    assert (counted(), board.status().rejected) == (122, 1)

    board.call("drop_source", topic, cluster="eu")
    assert [source.cluster for source in board.view("sources")] == [None]
    with pytest.raises(errors.UndefinedObject, match='on cluster "eu"'):
        board.call("seek", topic, "latest", cluster="eu")


def test_a_cluster_that_cannot_be_read_holds_up_no_other(make_board, describe, make_server, stack):
    board = make_board(partitions=1)
    stopped = make_server("redis", start=False)
    describe("eu", f"bootstrap.servers={stack.kafka.address}")
    other = unique_name("topic")
    board.kafka.create_topic(other, 1)
    board.topics.append(other)
    board.call("add_source", other, cluster="eu")

    for lines, words in [
        (["client.id=a"], "eu.properties must give bootstrap.servers"),
        (["", "group.id=a"], "line 2 of cluster file eu.properties"),
        ([f"bootstrap.servers={stopped.address}"], f'could not reach Kafka at "{stopped.address}"'),
    ]:
        describe("eu", *lines)
        trouble = wait_for_trouble(board, words)
        assert (trouble.state, trouble.lag) == ("degraded", None)
        board.send(views(2), topic=other)
        board.send(views(5))
        wait_until(lambda: board.status().counted == trouble.counted + 5)  # noqa: B023
    with pytest.raises(errors.Error, match="eu.properties"):
        board.sync("1 s")

    describe("eu", f"bootstrap.servers={stack.kafka.address}")
    assert_exact(board)
    board.wait_for_state("running")


@pytest.mark.slow
def test_one_topic_name_on_two_clusters(board, describe, make_server):
    server = make_server("kafka")
    eu = Kafka(server.address)
    eu.create_topic(board.topic, 2)
    describe("eu", f"bootstrap.servers={server.address}")
    board.call("add_source", board.topic, cluster="eu")
    both = [event | {"event_id": f"e{n}"} for n, event in enumerate(views(500))]
    send_to(board, eu, both + views(300))
    board.send(both + views(200))
    assert_exact(board)

    with server.suspended():
        board.send(views(50))
        wait_until(lambda: board.status().counted == 1050, "the other cluster")
    send_to(board, eu, views(10))
    board.sync()
    board.call("replay", board.db.now().date())
    assert_exact(board)


def test_the_file_may_lengthen_the_fetch_wait(make_board, describe, stack):
    """seek fetches the last record read, with a client that otherwise waits a millisecond."""
    board = make_board(partitions=0)
    board.topics.append(unique_name("topic"))
    board.kafka.create_topic(board.topic, 1)
    brokers = f"bootstrap.servers={stack.kafka.address}"
    describe("cold", brokers, "fetch.wait.max.ms=700", "fetch.min.bytes=1000000")
    board.call("add_source", board.topic, cluster="cold")
    board.send(views(3))
    assert_exact(board)
    began = time.monotonic()
    board.call("seek", board.topic, "latest", cluster="cold")
    assert time.monotonic() - began >= 0.7


def token(seconds=600, scope="shop"):
    """The broker's built-in validator takes an unsigned JWT."""
    claims = {"sub": SECRET, "exp": int(time.time()) + seconds, "scope": scope}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@pytest.fixture
def guarded(make_server, make_board, describe):
    """A board whose broker wants a token, and the lines that lead there."""
    plain, controller, sasl = (free_port() for _ in range(3))
    server = make_server(
        "kafka",
        f"listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},"
        f"SASL_PLAINTEXT://127.0.0.1:{sasl}",
        "sasl.enabled.mechanisms=OAUTHBEARER",
        "connections.max.reauth.ms=3600000",
        f"listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config={OAUTH} required"
        ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="shop";',
        PORT=plain,
        CONTROLLER_PORT=controller,
    )
    board = make_board(partitions=0)
    board.kafka = Kafka(server.address)
    board.topics.append(unique_name("topic"))
    board.kafka.create_topic(board.topic, 1)
    lines = [
        f"bootstrap.servers=127.0.0.1:{sasl}",
        "security.protocol=sasl_plaintext",
        "sasl.mechanism=OAUTHBEARER",
    ]
    describe("safe", *lines)
    board.call("add_source", board.topic, cluster="safe")
    return board, lines


def assert_reads(board):
    board.send(views(20))
    assert_exact(board)
    board.wait_for_state("running")


@pytest.mark.slow
def test_a_token_file_is_followed_as_it_changes(guarded, describe, shared_dir, stack):
    board, lines = guarded
    logged, path = stack.postgres.watch_log(), shared_dir / "token"
    wait_for_trouble(board, "needs a token")
    url = f"sasl.oauthbearer.token.endpoint.url=file://{path}"
    describe("safe", *lines, url, "sasl.oauthbearer.extensions=logicalCluster=a,pool=b")
    wait_for_trouble(board, "does not exist")
    worker = board.worker_pid()

    path.write_text(wrong := token(scope="other"))
    wait_for_trouble(board, "could not log in")
    path.write_text(f"{token(seconds=12)}\n")
    expired = time.monotonic() + 13
    assert_reads(board)
    path.write_text(token())
    time.sleep(max(expired - time.monotonic(), 0))
    assert_reads(board)
    assert board.worker_pid() == worker
    board.call("seek", board.topic, "latest", cluster="safe")
    assert wrong.split(".")[1] not in logged()


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        known = base64.b64encode(f"ranking:{SECRET}".encode()).decode()
        body = json.dumps({"access_token": token()}).encode()
        self.send_response(200 if self.headers["Authorization"] == f"Basic {known}" else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.slow
def test_oidc_works_or_its_absence_is_named(guarded, describe, stack):
    board, lines = guarded
    logged = stack.postgres.watch_log()
    with HTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        lines += [
            "sasl.oauthbearer.method=oidc",
            f"sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:{issuer.server_port}/token",
            "sasl.oauthbearer.client.id=ranking",
        ]
        describe("safe", *lines, f"sasl.oauthbearer.client.secret={SECRET}-wrong")
        with pytest.raises(errors.Error, match="could not log in|built without OIDC") as refusal:
            board.call("seek", board.topic, "earliest", cluster="safe")
        if "could not log in" in str(refusal.value):
            describe("safe", *lines, f"sasl.oauthbearer.client.secret={SECRET}")
            assert_reads(board)
        issuer.shutdown()
    assert SECRET not in logged()
    if "built without OIDC" in str(refusal.value):
        pytest.skip("this librdkafka has no OIDC, and says so")
