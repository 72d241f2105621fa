"""The pages for lists and audiences, and those on which formulas and messages are tried."""

from urllib.parse import urlencode

from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from browsing import fill, find, order, texts, views, visit, wait_for
from harness import List, unique_name, wait_until


def test_the_front_page_and_an_item_show_each_list(browser, web, shop):
    sold = List(shop, name=unique_name("sold"), weights={"order": 1}, periods=["7d"])
    shop.send([order("pot")])
    shop.sync()
    browser.get(web.url)
    assert texts(browser, f"#board-{shop.name} h3") == [f"{shop.name} →", f"{sold.name} →"]
    find(browser, f"#open-{sold.name}").click()
    wait_for(browser, ":checked + span, .name", ["7d", "Copper pot"])
    browser.get(f"{web.url}/boards/{shop.name}/items/tea")
    assert texts(browser, "#elsewhere .figure") == ["no. 2", "Not ranked"]
    (listed,) = (row for row in web.get("/api/boards").json() if row["board"] == shop.name)
    assert listed["lists"] == [{"list": sold.name, "periods": ["7d"]}]


def test_any_period_and_audience_can_be_typed(browser, web, shop):
    shop.add_attribute("country")
    shop.send(views({"pen": 2}, country="KR") + views({"cap": 1}, country="<b>"))
    shop.sync()
    visit(browser, f"{web.url}/boards/{shop.name}")
    fill(browser, "#other", "2d")
    wait_for(browser, ":checked + span, li:first-child .score", ["2d", "0.80"])
    assert find(browser, "#other").get_attribute("value") == ""
    fill(browser, "#audience", "country=KR")
    wait_for(browser, ":checked + span, .name", ["2d", "pen"])
    fill(browser, "#audience", "planet=Mars")
    wait_until(lambda: "planet" in texts(browser, "#trouble")[0], "the cause")
    fill(browser, "#audience", "country=<b>")
    wait_for(browser, "#trouble, .name", ["", "cap"])
    find(browser, "#link-cap").click()
    wait_for(browser, "dd", ["1 of 1", "0.10", "100"])

    api = f"/api/boards/{shop.name}"
    pen = [{"rank": 1, "item": "pen", "score": 0.2}]
    assert web.get(f"{api}/top?audience=country%3DKR&period=3h").json() == pen
    assert web.get(f"{api}:country=KR/items/pen").json() == pen[0]


def test_a_tried_formula_gives_the_statement_that_makes_it_a_list(browser, web, shop):
    name = unique_name("tried")
    visit(browser, f"{web.url}/boards/{shop.name}/try")
    assert texts(browser, "#tried :is(.name, .score)") == texts(
        browser, "#current :is(.name, .score)"
    )

    def choose(selector, text, scores):
        fill(browser, selector, text)
        wait_for(browser, "#tried li:nth-child(-n+2) .score", scores)

    choose("#span", "2d", ["0.80", "0.70"])
    choose("#weight-3", "10", ["80.00", "70.00"])
    choose("#half-life", "1 day", ["65.00", "50.00"])
    fill(browser, "#rising", "1")
    wait_until(lambda: "exclude each other" in texts(browser, "#trouble")[0], "the cause")
    fill(browser, "#rising", "")
    wait_for(browser, "#trouble", [""])
    Select(find(browser, "#measure-1")).select_by_value("view.quantity")
    fill(browser, "#new-name", name)
    wait_until(lambda: name in texts(browser, "#statement")[0], "the name")

    find(browser, "#copy").click()
    statement = browser.execute_script("return getSelection().toString()")
    assert "view.quantity" in statement
    shop.db.execute(statement)
    scores = [f"{row.score:.2f}" for row in shop.db.call("top", name)]
    assert scores == texts(browser, "#tried .score")


def test_a_tried_statement_has_what_the_audiences_of_list_and_page_share(browser, web, shop):
    shop.add_attribute("country", "age")
    listed = List(shop, name=unique_name("asia"), audience="country=KR|JP", group_by="2024")
    shop.sync()
    browser.get(f"{web.url}/boards/{listed.name}/try?audience=country%3DKR|US,age%3D20")
    (statement,) = texts(browser, "#statement")
    assert "audience => 'age=20,country=KR'" in statement
    assert "group_by => '2024'" in statement
    shop.db.execute(statement)


def test_a_link_can_give_one_setting_to_try(browser, web, shop):
    browser.get(f"{web.url}/boards/{shop.name}/try?span=2d&half_life=1+day")
    assert texts(browser, "#tried li:nth-child(-n+2) .score") == ["0.65", "0.50"]


def test_dates_can_be_tried_beside_the_current_ranking(browser, web, shop):
    browser.get(f"{web.url}/boards/{shop.name}/try?since=2031-03-13&until=2031-03-13")
    assert texts(browser, "#tried .move") == ["▲ 1", "▼ 1", "▲ 1", "▲ 1"]
    assert "periods => '{1d}'" in texts(browser, "#statement")[0]


def test_a_pasted_message_shows_what_parse_makes_of_it(browser, web, shop):
    browser.get(f"{web.url}/boards/{shop.name}/parse")
    fill(browser, "[name=message]", '{"type": "order", "sku": "<i>a+b & c</i>", "price": "1.5"}')
    wait_for(browser, "#live .state", ["rejected"])
    fill(browser, "[name=mapping]", '{"item": "$.sku"')
    wait_until(lambda: "json" in texts(browser, "#trouble")[0], "the cause")
    fill(browser, "[name=mapping]", '{"item": "$.sku"}')
    wait_for(browser, "#trouble, #live .state", ["", "counted"])
    assert {"item<i>a+b & c</i>", "price1.5"} <= set(texts(browser, "#live tr"))
    assert browser.find_elements(By.CSS_SELECTOR, "main i") == []


def test_a_long_message_is_read_up_to_a_limit(web, shop):
    def post(length):
        message = '{"type": "view", "item": "mug", "note": "%s"}' % ("x" * length)
        return web.get(f"/boards/{shop.name}/parse", "POST", body=urlencode({"message": message}))

    assert ">counted<" in post(200_000).text
    assert post(300_000).status == 413
