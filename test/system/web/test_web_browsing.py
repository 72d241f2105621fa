"""Finding one's way on the pages: searching, paging, going back, outages and the calendar."""

from datetime import timedelta

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from browsing import await_refresh, be_a_phone, find, texts, views, visit, wait_for
from harness import wait_until


@pytest.fixture
def long_board(board, clock):
    """Item n has 121 - n views."""
    clock.set("2031-03-14T12:30Z")
    board.send(views({str(n): 121 - n for n in range(1, 121)}))
    board.sync()
    return board


def test_a_search_finds_a_name_or_an_id_and_keeps_the_view(browser, web, shop):
    shop.set_item("2", "Enamel jug", ["kitchen"])

    def search(text):
        browser.get(f"{web.url}/boards/{shop.name}?period=hour&segment=kitchen")
        find(browser, "[type=search]").send_keys(text, Keys.ENTER)

    for text, name in (("copper POT", "Copper pot"), ("#2", "Enamel jug"), ("2 ", "Enamel jug")):
        search(text)
        wait_for(browser, "h1, :checked + span, dt bdi", [name, "hour", "kitchen"])
    search("enamel")
    wait_for(browser, "h1, .name, .score", ["Search", "Enamel mug", "0.30", "Enamel jug", ""])
    assert "period=hour&segment=kitchen" in find(browser, ".rows a").get_attribute("href")
    search("99%")
    wait_until(lambda: "No such item" in "".join(texts(browser, ".empty")), "the answer")


@pytest.mark.parametrize("updating", [True, False])
def test_a_choice_made_during_an_outage_is_shown_after_it(browser, web, shop, updating):
    def network(offline):
        conditions = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
        browser.execute_cdp_cmd("Network.enable", {})
        browser.execute_cdp_cmd(
            "Network.emulateNetworkConditions", {"offline": offline, **conditions}
        )

    visit(browser, f"{web.url}/boards/{shop.name}")
    if not updating:
        find(browser, "#updating").click()
    network(offline=True)
    try:
        find(browser, "#choice-hour").click()
        Select(find(browser, "#segment")).select_by_value("kitchen")
        wait_until(lambda: "not answering" in texts(browser, "#trouble")[0], "a notice")
    finally:
        network(offline=False)
    wait_for(browser, "#trouble, .score", ["", "0.30", "0.20"])
    assert texts(browser, ":checked + span, #segment :checked") == ["hour", "kitchen"]
    assert find(browser, "#updating").is_selected() == updating


def test_the_view_stays_while_a_row_climbs_past_it(browser, web, long_board):
    visit(browser, f"{web.url}/boards/{long_board.name}?n=100")
    browser.execute_script("document.getElementById('row-60').scrollIntoView()")
    scrolled = browser.execute_script("return scrollY")
    long_board.send(views({"59": 40, "60": 40, "61": 40}))
    wait_for(browser, "#row-60 .rank", ["21"])
    await_refresh(browser)
    assert scrolled > 1000 and browser.execute_script("return scrollY") == scrolled


def test_paging_keeps_the_scale_and_the_switch_and_can_be_undone(browser, web, long_board):
    visit(browser, f"{web.url}/boards/{long_board.name}?n=50&skip=500")
    assert texts(browser, ".empty") == ["The ranking ends before this page."]
    find(browser, "#updating").click()
    assert find(browser, "#last").size["height"] >= 44
    find(browser, "#last").click()
    wait_for(browser, "li:first-child .rank", ["101"])
    assert find(browser, ".rows rect").get_dom_attribute("width") == "17%"
    find(browser, "#back").click()
    wait_for(browser, "li:first-child .rank", ["51"])
    assert not find(browser, "#updating").is_selected()

    find(browser, "#choice-hour").click()
    wait_for(browser, "li:first-child .rank", ["1"])
    browser.back()
    wait_for(browser, ":checked + span, li:first-child .rank", ["day", "51"])


def test_a_new_segment_appears_in_an_open_page(browser, web, shop):
    visit(browser, f"{web.url}/boards/{shop.name}")
    browser.execute_script("document.getElementById('segment').focus()")
    shop.set_item("cap", segments=["hats"])
    wait_until(lambda: "hats" in texts(browser, "#segment option"), "the new segment")


def test_the_first_tab_stop_skips_to_the_content(browser, web, shop):
    browser.get(f"{web.url}/boards/{shop.name}")
    ActionChains(browser).send_keys(Keys.TAB, Keys.ENTER, Keys.TAB).perform()
    assert browser.switch_to.active_element.get_attribute("id") == "updating"


def test_large_scores_are_whole_on_a_phone_and_their_parts_add_up(browser, web, make_board, clock):
    clock.set("2031-03-14T12:30Z")
    board = make_board(partitions=1, preset="revenue")
    sale = {"type": "order", "item": "yacht", "price": "987654321098.765432"}
    board.send([sale, sale | {"at": "2031-03-13T12:00Z"}, *views({"yacht": 1})])
    board.sync()
    be_a_phone(browser)
    browser.get(f"{web.url}/boards/{board.name}/items/yacht")
    assert texts(browser, "#parts .figure") == [
        "0.10",
        "691,358,024,769.135802",
        "69,135,802,476.913581",
        "760,493,827,246.149383",
    ]
    assert "Carry is the share" in find(browser, "main").text
    clipped = "[...document.querySelectorAll('.card')].filter(e => e.scrollWidth > e.clientWidth)"
    assert browser.execute_script(f"return {clipped}.map(e => e.textContent)") == []


def test_history_tells_the_two_one_oclocks_apart(browser, web, make_board, clock):
    clock.set("2026-11-01T12:00-06:00")
    board = make_board("America/Chicago", partitions=1, carry=0)
    board.send(views({"mug": 1}, at="2026-11-01T01:30-05:00"))
    board.send(views({"cup": 1}, at="2026-11-01T01:30-06:00"))
    board.sync()
    board.call("backup")
    browser.get(f"{web.url}/boards/{board.name}/history?day=2026-11-01")
    assert texts(browser, ".hours a") == ["Whole day", "01:00 CDT", "01:00 CST"]
    assert "has not ended" in find(browser, ".empty").text
    assert "Final standings" not in find(browser, "main").text
    browser.find_element(By.LINK_TEXT, "01:00 CST").click()
    wait_for(browser, ".name, footer span", ["cup", "Final standings."])


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_typed_days_and_hours_are_in_the_boards_zone(browser, web, make_board, zone):
    """At any time, one of these zones has another date than the server."""
    board = make_board(zone, partitions=1)
    yesterday = board.db.now().astimezone(board.oracle.zone) - timedelta(days=1)
    board.send(views({"mug": 1}, at=yesterday.replace(hour=9).isoformat()))
    board.sync()
    board.call("backup")
    name = f"{yesterday:%A, %-d %B %Y}"
    browser.get(f"{web.url}/boards/{board.name}/history?day=yesterday")
    assert texts(browser, "h2, .name") == [name, "mug"]
    browser.get(f"{web.url}/boards/{board.name}/history?hour={yesterday:%Y-%m-%d} 09:20")
    assert texts(browser, "h2, .score") == [f"{name}, 09:00", "0.10"]


def test_an_item_reached_from_history_shows_that_window_and_any_depth(browser, web, shop):
    shop.alter(history_top=2)
    shop.call("backup")
    browser.get(f"{web.url}/boards/{shop.name}/history")
    find(browser, "#link-mug").click()
    wait_for(browser, "#past strong, dd", ["13 Mar 2031", "1 of 4", "0.40", "100"])
    find(browser, "#link-pen").click()
    days = "[aria-label='Rank by day'] circle"
    wait_for(browser, f"#rank, {days}", ["4", "Mar 13: no. 4", "Mar 14: no. 5"])
