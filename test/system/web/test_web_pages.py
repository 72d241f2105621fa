"""ranking-web's pages, in headless Chromium."""

from datetime import UTC, datetime, timedelta

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from browsing import await_refresh, be_a_phone, find, order, refreshes, texts, visit, wait_for
from harness import List, wait_until

SCRIPT = "<script>window.hacked = 1</script>"
IMAGE = '"><img src=x onerror="window.hacked = 1">{{board}}'


def test_an_order_through_kafka_makes_its_row_climb_with_no_reload(browser, web, shop):
    assert "제주 녹차" in web.get(f"/boards/{shop.name}").text
    visit(browser, f"{web.url}/boards/{shop.name}")
    assert texts(browser, ".name") == ["제주 녹차", "Enamel mug", "Copper pot", "cap", "pen"]
    assert texts(browser, ".move") == ["▲ 1", "▼ 1", "New", "▼ 1", "▼ 1"]
    assert texts(browser, ".score") == ["0.53", "0.34", "0.20", "0.02", "0.01"]
    browser.execute_script("document.getElementById('link-pen').focus()")

    shop.send([order("pen")])
    wait_for(browser, ".name", ["pen", "제주 녹차", "Enamel mug", "Copper pot", "cap"])
    assert texts(browser, "#row-pen :is(.rank, .move, .score)") == ["1", "▲ 3", "0.71"]
    assert find(browser, "#row-pen rect").get_dom_attribute("width") == "100%"
    assert refreshes(browser) > 0
    assert browser.switch_to.active_element.get_attribute("id") == "link-pen"
    assert browser.get_log("browser") == []


def test_markup_stays_text_on_every_page(browser, web, shop):
    board = f"{web.url}/boards/{shop.name}"
    visit(browser, board)
    shop.set_item(IMAGE, SCRIPT, [IMAGE])
    shop.send([order(IMAGE)] * 2 + [order(SCRIPT) | {"at": "2031-03-13T10:00+09:00"}] * 15)
    shop.produce([{"type": SCRIPT, "item": "mug"}, {"type": "view", "item": "mug", "at": SCRIPT}])
    shop.sync()
    shop.call("backup")
    wait_for(browser, ".rows li:nth-child(-n+2) bdi", [SCRIPT, IMAGE, SCRIPT])

    item = find(browser, ".rows a").get_attribute("href")
    others = [f"{board}/{page}" for page in ("history", "health", "try")]
    for url in (None, board, item, web.url, *others):
        if url:
            browser.get(url)
        assert SCRIPT in find(browser, "main").text
        assert browser.find_elements(By.CSS_SELECTOR, "main :is(script, img)") == []
        assert browser.execute_script("return window.hacked") is None


def test_controls_and_focus_outlast_the_refresh(browser, web, shop):
    visit(browser, f"{web.url}/boards/{shop.name}")
    find(browser, "[type=search]").send_keys("mug")
    Select(find(browser, "[name=segment]")).select_by_value("kitchen")
    wait_for(browser, ".score", ["0.34", "0.20"])
    browser.execute_script("document.querySelector('#period-day').focus()")
    ActionChains(browser).send_keys(Keys.ARROW_LEFT).perform()
    wait_for(browser, ".score", ["0.30", "0.20"])

    shop.send([order("pot")])
    wait_for(browser, ".score", ["0.90", "0.30"])
    assert browser.switch_to.active_element.get_attribute("value") == "hour"
    assert find(browser, "[type=search]").get_attribute("value") == "mug"

    browser.refresh()
    assert texts(browser, ".score") == ["0.90", "0.30"]
    assert texts(browser, ":checked + span, [name=segment] :checked") == ["hour", "kitchen"]
    find(browser, "[type=search]").send_keys("mug", Keys.ENTER)
    wait_for(browser, "h1", ["Enamel mug"])


def test_an_items_page_explains_its_place(browser, web, make_board):
    board = make_board(partitions=1)
    now = datetime.now(UTC)
    past = [order(item) | {"at": (now - timedelta(days=1)).isoformat()} for item in "aabbbccccc"]
    board.send([*past, order("a"), order("b"), order("b"), {"type": "like", "item": "a"}])
    board.sync()
    board.call("backup")
    browser.get(f"{web.url}/boards/{board.name}/items/a")
    assert texts(browser, "dd") == ["2 of 3", "1.04", "66.6"]
    assert texts(browser, ".rows .name") == ["b", "a", "c"]
    assert texts(browser, ".rows [aria-current] .name") == ["a"]
    signals, points = (texts(browser, f"#parts td:{end}-child") for end in ("first", "last"))
    assert dict(zip(signals, points, strict=True)).items() >= {
        ("order 1 × 0.7", "0.70"),
        ("like 1 × 0.2", "0.20"),
        ("carry", "0.14"),
        ("Score", "1.04"),
    }
    wait_until(lambda: len(texts(browser, ".chart")) == 2, "the charts")
    days = texts(browser, "[aria-label^='Rank by day'] circle")
    assert [day.split(": ")[1] for day in days] == ["no. 3", "no. 2"]
    assert f"{now - timedelta(days=1):%a %H}:00: no. 3" in texts(browser, "circle")

    browser.get(f"{web.url}/boards/{board.name}/items/sofa")
    assert texts(browser, "h1") == ["No such item"]
    board.set_item("sofa", "Velvet sofa")
    browser.refresh()
    assert texts(browser, "dd") == ["Not ranked", "–", "–"]


def test_history_opens_on_the_last_day_and_reaches_its_hours(browser, web, shop):
    shop.call("backup")
    browser.get(f"{web.url}/boards/{shop.name}/history")
    assert texts(browser, "h2") == ["Thursday, 13 March 2031"]
    assert texts(browser, ".name") == ["Enamel mug", "제주 녹차", "cap", "pen"]
    browser.find_element(By.LINK_TEXT, "10:00").click()
    wait_for(browser, ".score", ["0.04", "0.03", "0.02", "0.01"])
    find(browser, "[aria-label='The day before']").click()
    wait_for(browser, "h2, .name", ["Wednesday, 12 March 2031"])


def test_health_shows_the_rate_and_reasons_but_no_payload(browser, web, board):
    visit(browser, f"{web.url}/boards/{board.name}/health")
    board.produce([{"type": "view", "item": "mug"}] * 500 + [{"type": "view", "user": "secret"}])
    wait_until(lambda: texts(browser, "#rate")[0] not in ("–", "0"), "a rate")
    board.sync()
    (rejected,) = board.view("rejected")
    wait_until(lambda: rejected.reason in find(browser, "main").text, "the reason")
    assert "secret" not in browser.page_source
    board.call("pause")
    wait_for(browser, ".state", ["paused"])


def test_pages_say_when_postgres_is_away_and_recover(browser, web, shop, stack):
    url = f"{web.url}/boards/{shop.name}"
    visit(browser, url)
    first, names = browser.current_window_handle, texts(browser, ".name")
    with stack.postgres.killed():
        wait_until(lambda: "PostgreSQL is not answering" in texts(browser, "#trouble")[0])
        assert texts(browser, ".name") == names
        browser.switch_to.new_window("window")
        browser.get(url)
        assert texts(browser, "h1") == ["PostgreSQL is not answering"]
    wait_for(browser, ".name", names)
    browser.close()
    browser.switch_to.window(first)
    wait_for(browser, "#trouble", [""])
    await_refresh(browser)


def test_no_page_is_wider_than_a_phone(browser, web, shop):
    long = "W" * 256
    shop.set_item(long, long, [long])
    shop.send([order(long)])
    shop.sync()
    be_a_phone(browser)
    board = f"/boards/{shop.name}"
    pages = ("", f"/items/{long}", "/history", "/health", "/try", "/parse", "/search?q=o")
    for path in ("/", *(board + page for page in pages)):
        browser.get(web.url + path)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, path


def test_lists_have_every_page_of_a_board(browser, web, shop):
    shop.set_item("mug", "Enamel mug", ["kitchen"], groups={"brand": "acme"})
    shop.set_item("pot", "Copper pot", ["kitchen"], groups={"brand": "acme"})
    brands = List(shop, "top-brands", group_by="brand", periods=["7d"])
    brands.set_item("acme", "Acme Ltd", ["local"])
    List(shop, "trending-now", weights={"view": 1}, periods=["3h"], rising=1)
    shop.sync()
    shop.call("backup")

    visit(browser, f"{web.url}/")
    assert texts(browser, "#card-top-brands bdi") == ["Acme Ltd"]
    visit(browser, f"{web.url}/boards/{shop.name}")
    assert texts(browser, ".rankings a") == [shop.name, "top-brands", "trending-now"]

    browser.find_element(By.LINK_TEXT, "trending-now").click()
    wait_for(browser, ".name", ["제주 녹차", "Enamel mug", "Copper pot"])
    assert texts(browser, ".choices span") == ["3h"]
    assert texts(browser, "[name=segment] option") == ["All items", "kitchen", "식품"]
    find(browser, "#link-mug").click()
    wait_for(browser, "#parts bdi", ["view", "expected", "divisor", "Score"])

    visit(browser, f"{web.url}/boards/top-brands/items/acme")
    assert texts(browser, "h1") == ["Acme Ltd"]
    assert [title for title in texts(browser, "h2") if "Rank by" in title] == ["Rank by 7d"]
    visit(browser, f"{web.url}/boards/top-brands/history")
    assert texts(browser, ".name, .score") == ["Acme Ltd", "0.40"]
    visit(browser, f"{web.url}/boards/top-brands/health")
    assert texts(browser, ".state") == ["running"]
