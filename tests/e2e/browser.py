"""Opens report pages in real Chromium and Firefox, neither of which can reach a network."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import need
from peers import peer

WIDTH, HEIGHT = 1360, 1000
ENTER, SHIFT, ESCAPE, RIGHT, DOWN = "\ue007", "\ue008", "\ue00c", "\ue014", "\ue015"


def selenium():
    return pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")


@contextlib.contextmanager
def chromium():
    need("chromium", "chromedriver")
    webdriver = selenium()
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update",
                 f"--window-size={WIDTH},{HEIGHT}", "--host-resolver-rules=MAP * ~NOTFOUND",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        def complaints():
            """Since the last call: all that pages logged, and all that they asked for but files."""
            events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
            requests = [event["params"]["request"]["url"] for event in events
                        if event["method"] == "Network.requestWillBeSent"]
            page = driver.current_url.partition("#")[0]
            return driver.get_log("browser") + [url for url in requests
                                                if not url.startswith(("data:", "chrome:", page))]

        def resize(width):
            screen = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
            driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

        driver.complaints, driver.resize = complaints, resize
        yield driver


@contextlib.contextmanager
def firefox():
    need("firefox-esr")
    webdriver = selenium()
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.trr.mode", 5)
    for feature in ("network.captive-portal-service", "network.connectivity-service", "browser.region.update",
                    "browser.safebrowsing.malware", "browser.safebrowsing.phishing", "dom.push.connection",
                    "extensions.update", "media.gmp-manager.update", "app.normandy", "toolkit.telemetry"):
        options.set_preference(f"{feature}.enabled", False)
    with tempfile.TemporaryDirectory() as home:
        log = Path(home) / "geckodriver.log"
        service = webdriver.firefox.service.Service(str(peer("geckodriver") / "bin" / "geckodriver"),
                                                    log_path=str(log), env={**os.environ, "HOME": home})
        with webdriver.Firefox(service=service, options=options) as driver, \
                log.open(errors="replace") as lines:
            driver.complaints = lambda: [line for line in lines if line.startswith("JavaScript error: file:")]
            driver.resize = lambda width: driver.set_window_size(width, HEIGHT)  # it keeps at least 500 px
            driver.resize(WIDTH)
            yield driver


BROWSERS = {"chromium": chromium, "firefox": firefox}


class Page:
    """`view` is the part of the address after "#". On leaving, checks that the browser had no complaint."""

    def __init__(self, driver, path, view=""):
        self.driver = driver
        self.address = path.resolve().as_uri()
        self.view = view

    def __enter__(self):
        self.driver.complaints()
        self.open(self.address + (self.view and "#" + self.view))
        return self

    def __exit__(self, *failure):
        assert self.driver.complaints() == []

    def open(self, address):
        """As someone does who was sent it."""
        self.driver.get("about:blank")
        self.driver.get(address)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def one(self, selector):
        return self.centred(self.driver.find_element("css selector", selector))

    def each(self, selector, expression):
        """The value of `expression` for each element, which it knows as `found`."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map((found) => {expression})",
                        selector)

    def texts(self, selector):
        return self.each(selector, "found.textContent")

    def rows(self, selector):
        """The rows of a table, by the labels of its columns."""
        labels = self.texts(f"{selector} > thead th")
        cells = self.each(f"{selector} > tbody > tr:not(.opened)",
                          "[...found.cells].map((c) => c.textContent)")
        return [dict(zip(labels, row)) for row in cells]

    def having(self, selector, text):
        """The first element with that text, or else the first whose text holds it."""
        texts = self.texts(selector)
        holding = [i for i, found in enumerate(texts) if text in found]
        assert holding, f"{text} among {texts}"
        index = texts.index(text) if text in texts else holding[0]
        return self.centred(self.driver.find_elements("css selector", selector)[index])

    def centred(self, element):
        """Away from the bar at the top, which would take a click."""
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def focused(self):
        return self.driver.switch_to.active_element

    def press(self, *keys):
        selenium().ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def drag(self, selector, start, end):
        """From one share of the element's width to another."""
        element = self.one(selector)
        first, last = (round(element.size["width"] * (share - 0.5)) for share in (start, end))
        actions = selenium().ActionChains(self.driver, duration=0)
        actions.move_to_element_with_offset(element, first, 0).click_and_hold()
        actions.move_by_offset(last - first, 0).release().perform()

    def choose_rank(self, number):
        self.driver.find_element("css selector", f"#rank option[value='{number}']").click()
