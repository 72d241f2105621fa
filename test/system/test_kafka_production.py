"""Kafka as it is run in production: several brokers, TLS, SASL, and the properties file."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from psycopg import errors

from harness import Kafka, Server, assert_exact, free_port, unique_name, wait_until
from harness.bad_settings import SECRET, write_properties
from harness.certificates import certificate
from kafka_support import spread, views, wait_for_trouble

LOGIN = "org.apache.kafka.common.security"


@pytest.fixture
def configure(settings, shared_dir):
    """Writes the properties file under a new name, and points the extension at it."""

    def configure(*lines):
        path = write_properties(shared_dir, lines)
        settings.set("ranking.kafka_config_file", path)

    return configure


def board_on(make_board, kafka, replicas=1):
    """A board whose topic is in another Kafka than the stack's."""
    board = make_board(partitions=0)
    board.kafka = kafka
    topic = unique_name("topic")
    kafka.create_topic(topic, 3, replicas=replicas)
    board.call("add_source", topic)
    board.topics.append(topic)
    return board


def test_faulty_properties_are_named_and_no_value_is_shown(board, configure, stack):
    logged = stack.postgres.watch_log()
    for line, words in [
        ("isolation.level=read_uncommitted", "isolation.level is refused"),
        ("topic.auto.offset.reset = latest", "auto.offset.reset is refused"),
        ("group.id=someone-elses", "group.id is refused"),
        ("plugin.library.paths=none", "plugin.library.paths is refused"),
        (f"bootstrap.servers={SECRET}", "set ranking.kafka_brokers"),
        (f"sasl.jaas.config=password={SECRET}", "Java JAAS configuration is not supported"),
        (f"ssl.keystore.pasword={SECRET}", "has no property ssl.keystore.pasword"),
        (f"security.protocol={SECRET}", "this value of security.protocol"),
        (f"sasl.password {SECRET}", "expected name=value"),
        (f"sasl.password {SECRET}==", "expected the name"),
    ]:
        configure("# A comment, and then a blank line.", "", line)
        with pytest.raises(errors.ConfigFileError, match=f"line 3 .*{words}") as refusal:
            board.call("seek", board.topic, "latest")
        assert SECRET not in str(refusal.value)
    assert wait_for_trouble(board, "expected the name").state == "degraded"
    assert SECRET not in logged()

    configure("isolation.level = read_committed\r", "session.timeout.ms=45000")
    spread(board, 2)
    assert_exact(board)
    board.wait_for_state("running")


def test_record_counts_while_the_file_is_missing(board, settings, shared_dir):
    settings.set("ranking.kafka_config_file", shared_dir / "missing")
    wait_for_trouble(board, "No such file")
    board.call("record", {"type": "view", "item": "mug"})
    wait_until(lambda: board.status().counted == 1, "the event")


@pytest.mark.slow
def test_tls_and_sasl(make_server, make_board, settings, configure, shared_dir, stack):
    logged = stack.postgres.watch_log()
    (trusted, key), (other, _) = certificate(shared_dir, "a"), certificate(shared_dir, "b")
    plain, controller, tls, sasl = (free_port() for _ in range(4))
    server = make_server(
        "kafka",
        f"listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},"
        f"SSL://127.0.0.1:{tls},SASL_SSL://127.0.0.1:{sasl}",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={key}",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
        f"listener.name.sasl_ssl.plain.sasl.jaas.config={LOGIN}.plain.PlainLoginModule"
        f' required user_shop="{SECRET}";',
        f"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={LOGIN}.scram.ScramLoginModule"
        " required;",
        PORT=plain,
        CONTROLLER_PORT=controller,
    )
    settings.set("ranking.kafka_brokers", f"127.0.0.1:{tls}")
    board = board_on(make_board, Kafka(server.address))

    def assert_reads():
        spread(board, 3000)
        assert_exact(board)
        board.wait_for_state("running")

    assert "ranking.kafka_config_file" in wait_for_trouble(board, "could not reach").last_error
    configure("security.protocol=ssl", f"ssl.ca.location={other}")
    wait_for_trouble(board, "certificate verify failed")
    configure("security.protocol=ssl", f"ssl.ca.location={trusted}")
    assert_reads()

    settings.set("ranking.kafka_brokers", f"127.0.0.1:{sasl}")
    login = ["security.protocol=sasl_ssl", f"ssl.ca.location={trusted}", "sasl.username=shop"]
    configure(*login, "sasl.mechanism=PLAIN", f"sasl.password={SECRET}-wrong")
    wait_for_trouble(board, "Invalid username or password")
    configure(*login, "sasl.mechanism=PLAIN", f"sasl.password={SECRET}")
    assert_reads()

    add_scram_user(board.kafka)
    configure(*login, "sasl.mechanism=SCRAM-SHA-256", f"sasl.password={SECRET}")
    try:
        board.call("seek", board.topic, "earliest")
    except errors.ConnectionFailure as refusal:
        assert "needs librdkafka 2.6.1" in str(refusal)
    else:
        assert_reads()
    assert SECRET not in logged()


def add_scram_user(kafka):
    mechanism = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
    user = UserScramCredentialUpsertion("shop", mechanism, SECRET.encode())
    kafka.admin.alter_user_scram_credentials([user])["shop"].result()
    wait_until(
        lambda: kafka.admin.describe_user_scram_credentials(["shop"])["shop"].result(),
        "the user",
        ignore=KafkaException,
    )


@pytest.mark.slow
def test_denied_access_is_named_and_loses_nothing(make_server, make_board, settings, stack):
    server = make_server(
        "kafka",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found=true",
    )
    settings.set("ranking.kafka_brokers", server.address)
    board = board_on(make_board, Kafka(server.address))
    spread(board, 5)
    board.sync()

    def allow(operation):
        """A topic with any rule allows only what its rules do."""
        topic = ResourceType.TOPIC, board.topic, ResourcePatternType.LITERAL
        rule = AclBinding(*topic, "User:*", "*", operation, AclPermissionType.ALLOW)
        board.kafka.admin.create_acls([rule])[rule].result()

    logged = stack.postgres.watch_log()
    allow(AclOperation.WRITE)
    assert wait_for_trouble(board, "needs Read access").state == "degraded"
    spread(board, 5)
    with pytest.raises(errors.Error, match="needs Read access"):
        board.sync("5 s")
    assert sum("Read access" in line and "worker" in line for line in logged().splitlines()) == 1

    allow(AclOperation.READ)
    assert_exact(board)
    board.wait_for_state("running")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="will not say"):
        board.call("replay", "2020-01-01")
    allow(AclOperation.ALL)


@pytest.mark.slow
def test_three_brokers_lose_a_leader(make_server, make_board, settings):
    controllers = {node: free_port() for node in (1, 2, 3)}
    voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items())
    brokers = {
        node: make_server(
            "kafka",
            f"node.id={node}",
            f"controller.quorum.voters={voters}",
            "broker.session.timeout.ms=6000",
            start=False,
            CONTROLLER_PORT=port,
            CLUSTER_ID="ranking00000000000000A",
        )
        for node, port in controllers.items()
    }
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Server.start, brokers.values()))
    addresses = ",".join(broker.address for broker in brokers.values())
    settings.set("ranking.kafka_brokers", addresses)
    board = board_on(make_board, Kafka(addresses), replicas=3)

    def partitions():
        return board.kafka.admin.list_topics(board.topic, 60).topics[board.topic].partitions

    for _ in range(2):
        wait_until(lambda: all(len(p.isrs) == 3 for p in partitions().values()), "the replicas")
        leader = brokers[partitions()[0].leader]
        spread(board, 5000)
        with leader.killed():
            spread(board, 1000)
            assert_exact(board)
    board.send(views(10))
    assert_exact(board)
    board.wait_for_state("running")
