"""Follows the steps for Superset in docs/bi.md, against a real one."""

import json
import os
import secrets
import subprocess
from urllib.error import URLError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest
from selenium.webdriver.common.by import By

from harness import ROOT, free_port, wait_until
from harness.manual import examples, stock_shop
from harness.servers import CACHE, script

PASSWORD = secrets.token_hex()


class Superset:
    def __init__(self, url):
        self.url, self.headers = url, {"Content-Type": "application/json"}
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        wait_until(lambda: self.opener.open(f"{url}/health"), "Superset", 300, ignore=URLError)
        login = self.api("security/login", username="admin", password=PASSWORD, provider="db")
        self.headers["Authorization"] = f"Bearer {login['access_token']}"
        self.headers["X-CSRFToken"] = self.api("security/csrf_token/")["result"]

    def api(self, path, **body):
        data = json.dumps(body).encode() if body else None
        with self.opener.open(Request(f"{self.url}/api/v1/{path}", data, self.headers)) as response:
            return json.load(response)


@pytest.fixture
def superset(tmp_path):
    script("setup", "superset")
    program, port = CACHE / "superset/bin/superset", str(free_port())
    environment = os.environ | {
        "SUPERSET_HOME": str(tmp_path),
        "SUPERSET_SECRET_KEY": secrets.token_hex(),
    }
    admin = "--username admin --firstname A --lastname B --email admin@example.invalid"
    for step in ("db upgrade", f"fab create-admin {admin} --password {PASSWORD}", "init"):
        subprocess.run([program, *step.split()], env=environment, check=True)
    command = [program, "run", "--host", "127.0.0.1", "--port", port, "--with-threads"]
    with subprocess.Popen(command, env=environment) as server:
        try:
            yield Superset(f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


@pytest.fixture
def window(chromium):
    """The browser, wide enough to show a chart beside its controls."""
    size = chromium.get_window_size()
    chromium.set_window_size(1400, 900)
    yield chromium
    chromium.get("about:blank")
    chromium.set_window_size(**size)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_superset_charts_the_history_of_a_list(superset, role, stack, make_board, db, window):
    board = make_board(partitions=0)
    name = f"{board.name}_sold"
    db.call("create_list", name, board.name, {"order.quantity": 1}, periods=["7d"])
    stock_shop(db, board.name)
    days = db.rows(
        "SELECT extract(epoch FROM day) FROM ranking.daily_top WHERE board = %s ORDER BY day",
        name,
    )
    assert len(days) == 2

    address = f"postgresql://{role}@127.0.0.1:{stack.postgres.port}/postgres"
    database = superset.api("database/", database_name="shop", sqlalchemy_uri=address)["id"]
    (query,) = examples((ROOT / "docs/bi.md").read_text().split("## Superset")[1].split("\n## ")[0])
    dataset = superset.api(
        "dataset/", database=database, schema="ranking", table_name="history", sql=query.sql
    )["id"]

    score = {"expressionType": "SQL", "sqlExpression": "MAX(score)", "label": "score"}
    (result,) = superset.api(
        "chart/data",
        datasource={"id": dataset, "type": "table"},
        queries=[
            {
                "columns": ["day", "name"],
                "metrics": [score],
                "filters": [{"col": "board", "op": "==", "val": name}],
            }
        ],
    )["result"]
    points = sorted((row["day"] / 1000, row["name"], row["score"]) for row in result["data"])
    assert points == [(day, "Trail runner", n) for n, (day,) in enumerate(days, 1)]

    only_the_list = {"subject": "board", "operator": "==", "comparator": name}
    form = {
        "viz_type": "echarts_timeseries_line",
        "x_axis": "day",
        "metrics": [score],
        "groupby": ["name"],
        "adhoc_filters": [only_the_list | {"expressionType": "SIMPLE", "clause": "WHERE"}],
    }
    chart = superset.api(
        "chart/",
        slice_name="Best sellers",
        viz_type=form["viz_type"],
        datasource_id=dataset,
        datasource_type="table",
        params=json.dumps(form),
    )["id"]

    def find(selector):
        found = wait_until(lambda: window.find_elements(By.CSS_SELECTOR, selector), selector, 180)
        return found[0]

    window.get(f"{superset.url}/login/")
    find("#username").send_keys("admin")
    find("#password").send_keys(f"{PASSWORD}\n")
    wait_until(lambda: "/login" not in window.current_url, "the login", 180)
    window.get(f"{superset.url}/explore/?slice_id={chart}")
    find(".echarts_timeseries_line canvas")
