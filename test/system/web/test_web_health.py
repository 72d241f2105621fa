"""What the pages say when events are turned away or a board is in trouble."""

from datetime import timedelta

from browsing import find, texts, views, visit, wait_for

from harness import wait_until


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
    wait_until(lambda: "no-such-topic" in "".join(texts(browser, ".notice")), "the cause")
    find(browser, "#link-mug").click()
    wait_for(browser, "h1", ["Enamel mug"])
    assert "no-such-topic" in texts(browser, ".notice")[0]
