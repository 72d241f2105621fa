"""ranking-web's JSON API, its metrics, and its answers to bad requests."""

import subprocess
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import List
from harness.servers import CACHE, script
from harness.web import PROGRAM, serving

AWKWARD = [
    "a/b",
    "..",
    "50% + more?",
    'say "hi" \\',
    "<b>&amp;",
    "{{board}}",
    "한글",
    "x'); --",
    "l1\nl2",
]


def test_top_takes_each_parameter(web, shop):
    def top(query=""):
        rows = web.get(f"/api/boards/{shop.name}/top{query}").json()
        assert all(list(row) == ["rank", "item", "score"] for row in rows)
        return [tuple(row.values()) for row in rows]

    today = [
        (1, "tea", 0.53),
        (2, "mug", 0.34),
        (3, "pot", 0.2),
        (4, "cap", 0.02),
        (5, "pen", 0.01),
    ]
    assert top() == top("?period=&n=&skip=&segment=") == today
    assert top("?n=2&skip=1") == today[1:3]
    assert top("?skip=5") == top("?n=0") == []
    assert top("?period=hour&n=1") == [(1, "tea", 0.5)]
    assert top("?segment=kitchen") == [(1, "mug", 0.34), (2, "pot", 0.2)]
    assert top(f"?segment={quote('식품')}") == [(1, "tea", 0.53)]
    assert top("?at=2031-03-13T12:00%2B09:00&n=1") == [(1, "mug", 0.4)]


def test_a_list_answers_as_a_board_does(web, shop):
    views = List(shop, weights={"view": 1}, periods=["7d", "hour"])
    api = f"/api/boards/{views.name}"
    assert web.get(f"{api}/top?n=1").json() == [{"rank": 1, "item": "tea", "score": 8}]
    assert web.get(f"{api}/items/mug?period=hour").json() == {"rank": 2, "item": "mug", "score": 3}


def test_an_item_gives_its_rank_or_nulls(web, shop):
    def item(path):
        return web.get(f"/api/boards/{shop.name}/items/{path}").json()

    assert item("mug") == {"rank": 2, "item": "mug", "score": 0.34}
    assert item("mug?period=hour&segment=kitchen") == {"rank": 1, "item": "mug", "score": 0.3}
    assert item("sofa") == {"rank": None, "item": "sofa", "score": None}


def test_any_item_comes_back_as_it_went_in(web, board):
    board.send({"type": "view", "item": item} for item in AWKWARD)
    board.sync()
    api = f"/api/boards/{board.name}"
    assert {row["item"] for row in web.get(f"{api}/top").json()} == set(AWKWARD)
    for item in AWKWARD:
        for path in ("items/", "items?item="):
            found = web.get(f"{api}/{path}{quote(item, safe='')}").json()
            assert found == {"rank": 1, "item": item, "score": 0.1}


def test_a_bad_parameter_gets_a_400_that_says_why(web, make_board):
    name = make_board(partitions=0).name
    for path, reason in {
        "top?n=ten": 'n must be a whole number from 0 to 1000, not "ten"',
        "top?n=-1": "n must be a whole number",
        "top?n=1001": "n must be a whole number",
        "top?skip=" + "9" * 30: "skip must be a whole number",
        "top?n=1&n=2": "n is given twice",
        "top?perod=hour": 'unknown parameter "perod"',
        "top?period=decade": "decade",
        "top?at=teatime": "teatime",
        "top?at=1999-01-01": "retention",
        "top?segment=%FF": "segment must be UTF-8",
        "top?period=" + quote("가" * 400): "가",
        "items/a%00b": "item must be UTF-8 text with no NUL",
        "items/" + "x" * 16385: "item is longer than 16384 bytes",
        "items": "item is required",
    }.items():
        response = web.get(f"/api/boards/{name}/{path}")
        assert (path, response.status) == (path, 400)
        assert reason in " ".join(response.json().values())
    for path, reason in {
        "?period=%3Cb%3E": "&lt;b&gt;",
        "/history?day=soon": "soon",
        "/items?item=mug&period=decade": "decade",
    }.items():
        page = web.get(f"/boards/{name}{path}")
        assert (path, page.status) == (path, 400)
        assert reason in page.text


def test_what_does_not_exist_gets_a_404(web):
    for path in ("top", "items/mug"):
        response = web.get(f"/api/boards/nowhere/{path}")
        assert response.status == 404
        assert "nowhere" in response.json()["error"]
    for path in ("", "/history", "/health", "/items/mug"):
        page = web.get(f"/boards/nowhere{path}")
        assert page.status == 404
        assert "board &quot;nowhere&quot; does not exist" in page.text
    for path in ("/boards/", "/api/", "/static/board.sql", "/static/../main.c"):
        assert web.get(path).status == 404


def test_one_error_has_no_bearing_on_the_next(web, make_board):
    name = make_board(partitions=0).name
    paths = ["nowhere/top", f"{name}/top?period=decade"] * 2
    assert [web.get(f"/api/boards/{path}").status for path in paths] == [404, 400, 404, 400]


def test_only_reads_are_served(web):
    assert web.get("/healthz").text == "ok\n"
    assert web.get("/healthz", "HEAD").status == 200
    refusal = web.get("/", "POST", body="x" * 100_000)
    assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD")


def test_a_foreign_domain_is_refused_unless_it_is_named(web, role):
    def status(server, host):
        return server.get("/healthz", headers={"Host": host}).status

    assert [status(web, host) for host in ("localhost:80", "[::1]:80", "a.test")] == [200, 200, 421]
    with serving("--host-name", "a.test", PGUSER=role) as proxied:
        assert [status(proxied, host) for host in ("A.test:443", "b.test")] == [200, 421]


@pytest.mark.parametrize("address", ["8080", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:80x"])
def test_a_bad_address_is_refused(role, address):
    run = subprocess.run([PROGRAM, "--listen", address], capture_output=True, text=True, timeout=60)
    assert run.returncode == 2
    assert "HOST:PORT" in run.stderr


def test_metrics_count_each_outcome_and_escape_their_labels(web, board):
    odd_type = 'a"} 1\nb\\n'
    view = {"event_id": "e1", "type": "view", "item": "mug"}
    board.produce([view] * 2 + [{"type": odd_type, "item": "mug"}] * 3 + [b"{"] * 4)
    board.sync()
    samples = {
        (sample.name, *(v for k, v in sample.labels.items() if k != "board")): sample.value
        for family in text_string_to_metric_families(web.get("/metrics").text)
        for sample in family.samples
        if sample.labels["board"] == board.name
    }
    expected = {
        ("ranking_counted_total",): 1,
        ("ranking_duplicates_total",): 1,
        ("ranking_ignored_total",): 3,
        ("ranking_rejected_total",): 4,
        ("ranking_ignored_by_type", odd_type): 3,
        ("ranking_state", board.status().state): 1,
        ("ranking_state", "paused"): 0,
    }
    assert {key: samples.get(key) for key in expected} == expected


@pytest.mark.slow
def test_promtool_accepts_the_metrics(web, board):
    script("setup", "promtool")
    board.produce(
        [{"type": kind, "item": "mug"} for kind in ("view", 'a"} 1\nb\\n', "조회")] + [b"{"]
    )
    board.sync()
    metrics = web.get("/metrics").text
    assert metrics.count(f'ranking_ignored_by_type{{board="{board.name}"') == 2
    command = [CACHE / "promtool/usr/bin/promtool", "check", "metrics"]
    result = subprocess.run(command, input=metrics, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_no_counter_falls_when_events_are_read_again(web, board):
    def counters():
        board.sync()
        return {
            sample.name: sample.value
            for family in text_string_to_metric_families(web.get("/metrics").text)
            for sample in family.samples
            if family.type == "counter" and sample.labels["board"] == board.name
        }

    view = {"event_id": "e1", "type": "view", "item": "mug"}
    board.produce([view, view, {"type": "share", "item": "mug"}, b"{"])
    board.produce([{"type": "view", "sku": "tea"}] * 3)
    earlier = counters()
    assert all(earlier.values())
    for call in (
        ("alter_source", board.topic, {"item": "$.sku"}),
        ("retry_rejected",),
        ("replay", board.db.now().date()),
        ("drop_source", board.topic),
    ):
        board.call(*call)
        later = counters()
        assert all(later[name] >= value for name, value in earlier.items()), (call, earlier, later)
        earlier = later
    assert board.status().retried > 0


def test_an_unknown_lag_is_not_shown_as_zero(web, board):
    sample, page = f'ranking_lag{{board="{board.name}"}}', f"/boards/{board.name}/health"
    board.sync()
    assert f"{sample} 0\n" in web.get("/metrics").text
    assert "<dt>Lag</dt><dd>0 " in web.get(page).text
    board.call("pause")
    assert sample not in web.get("/metrics").text
    assert "<dt>Lag</dt><dd>Unknown" in web.get(page).text
