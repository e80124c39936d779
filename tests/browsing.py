"""Chromium, used as a person would."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from servers import until

WIDE = 1200
NARROW = 390


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, service, query="", width=WIDE):
        """At the narrow width it is a phone, with a touch screen."""
        self.driver.get("about:blank")
        self.errors()
        is_phone = width == NARROW
        screen = {"width": width, "height": 844 if is_phone else 1000, "deviceScaleFactor": 1, "mobile": is_phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})
        token = f"token={service.token}&" if service.token else ""
        self.driver.get(f"http://127.0.0.1:{service.port}/?{token}{query}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self._in_sight("css selector", selector, lambda node: node)

    def click(self, selector, by="css selector"):
        self._in_sight(by, selector, lambda node: node.click() or True)

    def _in_sight(self, by, selector, use):
        """The page may draw a node anew between finding and using it."""
        wait = WebDriverWait(self.driver, 40, 0.03, [StaleElementReferenceException])
        return wait.until(
            lambda page: next((use(node) for node in page.find_elements(by, selector) if node.is_displayed()), None)
        )

    def text(self, selector):
        """Of what is in sight."""
        script = (
            "const node = document.querySelector(arguments[0]); return node?.checkVisibility() ? node.innerText : ''"
        )
        return self.driver.execute_script(script, selector)

    def wait_for(self, selector, words):
        until(lambda: words in self.text(selector))

    def press(self, words):
        self.click(f"//button[normalize-space() = '{words}']", "xpath")

    def select(self, selector, words):
        Select(self.one(selector)).select_by_visible_text(words)

    def type(self, selector, keys):
        self.one(selector).clear()
        self.one(selector).send_keys(keys)

    def keys(self, *keys):
        """To whatever has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def drag(self, selector, *path, touch=False):
        """Along points in fractions of an element."""
        script = "arguments[0].scrollIntoView({block: 'center'}); return arguments[0].getBoundingClientRect()"
        box = self.driver.execute_script(script, self.one(selector))
        points = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in path]
        steps = ["Start", *["Move"] * (len(points) - 1), "End"]
        for step, point in zip(steps, [*points, points[-1]], strict=True):
            if touch:
                event = {"type": f"touch{step}", "touchPoints": [] if step == "End" else [point]}
                self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)
            else:
                kind = {"Start": "mousePressed", "Move": "mouseMoved", "End": "mouseReleased"}[step]
                event = {"type": kind, "button": "left", "buttons": int(step != "End"), "clickCount": 1, **point}
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def table(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((row) => [...row.cells].map((cell) => cell.textContent))"  # noqa: E501
        return self.driver.execute_script(script, f"{selector} tr")

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def fits(self, width):
        return self.driver.execute_script("return document.documentElement.scrollWidth") <= width


@contextmanager
def chromium():
    """Its clock is in another zone than any service's, and it can reach only this computer."""
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    quiet = "disable-background-networking disable-component-update disable-sync disable-quic no-first-run"
    for flag in f"headless no-sandbox disable-gpu disable-dev-shm-usage window-size=1200,1350 {quiet}".split():
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "America/Los_Angeles"})
        yield Browser(driver)
