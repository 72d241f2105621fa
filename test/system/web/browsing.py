"""Small steps in the browser, for the tests of pages."""

from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from harness import wait_until


def texts(browser, selector):
    """Read in one step, so that no refresh comes between the elements."""
    found = "[...document.querySelectorAll(arguments[0])]"
    script = f"return {found}.map(e => e.textContent.trim().replace(/\\s+/g, ' '))"
    return browser.execute_script(script, selector)


def wait_for(browser, selector, expected):
    wait_until(lambda: texts(browser, selector) == expected, f"{selector} to be {expected}")


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def refreshes(browser):
    return browser.execute_script("return window.refreshes")


def visit(browser, url):
    """Opens a page and counts its refreshes in a variable, which a reload would lose."""
    browser.get(url)
    browser.execute_script(
        "window.refreshes = 0; htmx.on('htmx:afterSettle', () => window.refreshes++)"
    )


def await_refresh(browser):
    before = refreshes(browser)
    wait_until(lambda: refreshes(browser) > before, "a refresh")


def order(item):
    return {"type": "order", "items": [{"item": item, "price": 100}]}


def be_a_phone(browser):
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)


def fill(browser, selector, text):
    """Replaces a field's text and leaves the field."""
    find(browser, selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text, Keys.TAB)


def views(counts, **fields):
    return [
        {"type": "view", "item": item, **fields}
        for item, count in counts.items()
        for _ in range(count)
    ]
