"""Fixtures for ranking-web: the program under a read role, a small shop, and a browser."""

import os
import shutil
import subprocess
from contextlib import closing

import pytest
from selenium import webdriver

from harness import ROOT
from harness.web import build, reader_role, serving


@pytest.fixture(scope="session")
def role(stack):
    build()
    with closing(stack.database()) as db, reader_role(db) as role:
        yield role


@pytest.fixture
def web(role):
    with serving(PGUSER=role) as web:
        yield web


@pytest.fixture
def shop(make_board, clock):
    """Yesterday: mug, tea, cap, pen. Today: tea, mug, pot, then cap and pen by their carry."""
    clock.set("2031-03-14T12:30+09:00")
    board = make_board("Asia/Seoul", partitions=1)
    board.set_item("mug", "Enamel mug", ["kitchen"])
    board.set_item("tea", "제주 녹차", ["식품"])
    board.set_item("pot", "Copper pot", ["kitchen"])
    views = {
        "2031-03-13T09:15+09:00": {"mug": 4, "tea": 3, "cap": 2, "pen": 1},
        "2031-03-14T12:15+09:00": {"tea": 5, "mug": 3, "pot": 2},
    }
    board.send(
        {"type": "view", "item": item, "at": at}
        for at, counts in views.items()
        for item, count in counts.items()
        for _ in range(count)
    )
    board.sync()
    return board


@pytest.fixture(scope="session")
def chromium():
    subprocess.run([ROOT / "scripts/setup", "browser"], check=True)
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def browser(chromium, web):
    chromium.get_log("browser")
    yield chromium
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    chromium.get("about:blank")
