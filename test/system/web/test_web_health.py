"""What the pages say when events are turned away or a board is in trouble."""

from datetime import timedelta

import pytest

from browsing import find, texts, views, visit, wait_for
from harness import free_port, wait_until
from harness.bad_settings import SECRET, write_properties
from harness.certificates import certificate
from harness.topologies import Sentinels, client, use_redis


def test_reasons_that_differ_in_a_time_are_one_and_no_type_is_cut_silently(browser, web, board):
    ahead = board.db.now() + timedelta(hours=9)
    board.produce(
        {"type": "view", "item": "mug", "at": (ahead + timedelta(seconds=n)).isoformat()}
        for n in range(60)
    )
    board.produce([{"item": "mug"}] + [{"type": f"kind{n}", "item": "mug"} for n in range(13)])
    board.sync()
    browser.get(f"{web.url}/boards/{board.name}/health")
    assert texts(browser, "#reasons .figure") == ["60", "1"]
    assert texts(browser, "#types tr:last-child td") == ["Other types", "3"]


def test_figures_agree_after_a_new_mapping_and_a_pause_says_what_to_do(browser, web, board):
    board.produce([{"type": "share", "item": "mug"}] * 12)
    board.sync()
    board.call("alter_source", board.topic, {"item": "$.sku"})
    board.call("pause")
    board.produce(views({"mug": 1}))
    browser.get(f"{web.url}/boards/{board.name}/health")
    (why, count) = texts(browser, "#types td")
    assert "earlier mapping" in why and "ranking.replay" in why and count == "12"
    assert "No event has been ignored" not in find(browser, "main").text
    assert f"ranking.resume('{board.name}')" in texts(browser, ".notice")[0]
    assert texts(browser, "dd")[2] == "Unknown"


def test_a_broken_source_is_named_on_the_ranking_and_the_item(browser, web, shop):
    visit(browser, f"{web.url}/boards/{shop.name}")
    shop.call("add_source", "no-such-topic")
    wait_for_notice(browser, "no-such-topic")
    find(browser, "#link-mug").click()
    wait_for(browser, "h1", ["Enamel mug"])
    assert "no-such-topic" in texts(browser, ".notice")[0]


def wait_for_notice(browser, *words):
    def shown():
        return all(word in "".join(texts(browser, ".notice")) for word in words)

    wait_until(shown, f"a notice with {words}")


@pytest.mark.slow
def test_health_names_a_refused_certificate_or_login(
    browser, web, make_server, make_board, settings, shared_dir
):
    (trusted, key), (other, _) = certificate(shared_dir, "a"), certificate(shared_dir, "b")
    plain, controller, sasl = (free_port() for _ in range(3))
    make_server(
        "kafka",
        f"listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},"
        f"SASL_SSL://127.0.0.1:{sasl}",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={key}",
        "sasl.enabled.mechanisms=PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config="
        'org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="right";',
        PORT=plain,
        CONTROLLER_PORT=controller,
    )
    settings.set("ranking.kafka_brokers", f"127.0.0.1:{sasl}")
    board = make_board(partitions=0)
    board.call("add_source", "events")
    visit(browser, f"{web.url}/boards/{board.name}/health")
    login = ["security.protocol=sasl_ssl", "sasl.mechanism=PLAIN", "sasl.username=shop"]
    for authority, cause in ((other, "certificate verify failed"), (trusted, "Invalid username")):
        lines = [*login, f"sasl.password={SECRET}", f"ssl.ca.location={authority}"]
        settings.set("ranking.kafka_config_file", write_properties(shared_dir, lines))
        wait_for_notice(browser, "degraded", cause)
        assert texts(browser, "dd")[2] == "Unknown"
        assert SECRET not in browser.page_source


@pytest.mark.slow
def test_health_follows_a_sentinel_failover(browser, web, make_server, make_board, settings):
    group = Sentinels(make_server)
    board = use_redis(settings, make_board, group.url, client(group.master))
    visit(browser, f"{web.url}/boards/{board.name}/health")
    with group.sentinels[0].suspended(), group.sentinels[1].suspended():
        group.master.kill()
        wait_for_notice(browser, "degraded", "Redis")
        assert "Not being written" in texts(browser, "td")
    group.wait_for_failover()
    board.redis = client(group.master)
    wait_for(browser, ".notice, .state", ["running"])
    assert "Connected" in texts(browser, "td")
