"""Opens report pages in real Chromium."""

import contextlib
import json
import os
import shutil

import pytest
from harness import need


@contextlib.contextmanager
def chromium():
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update", "--window-size=1360,1000",
                 "--host-resolver-rules=MAP * ~NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    """On leaving, checks that the page logged nothing and asked for nothing but itself."""

    def __init__(self, driver, path):
        self.driver = driver
        self.address = path.resolve().as_uri()

    def __enter__(self):
        self.driver.get("about:blank")
        for log in ("browser", "performance"):
            self.driver.get_log(log)
        self.driver.get(self.address)
        return self

    def __exit__(self, *failure):
        assert self.driver.get_log("browser") == []
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        requests = {event["params"]["request"]["url"] for event in events
                    if event["method"] == "Network.requestWillBeSent"}
        assert {url for url in requests if not url.startswith(("data:", "chrome:"))} == {self.address}

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
        return self.driver.execute_script(script, selector)

    def having(self, selector, text):
        """The first element whose text holds `text`."""
        index = next(i for i, found in enumerate(self.texts(selector)) if text in found)
        element = self.driver.find_elements("css selector", selector)[index]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def focused(self):
        return self.driver.switch_to.active_element
