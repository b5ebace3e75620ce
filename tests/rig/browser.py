"""A real browser, driven over WebDriver with a user's own keys and clicks."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

_PATIENCE_SECONDS = 60
_NOTE_FAULTS = """() => {
    window.faults = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(type, (event) => faults.push(`${type}: ${event.message}`));
}"""


class NotInstalledError(Exception):
    pass


@contextmanager
def started(name, is_dark=False):
    """Without animations, and without fetching anything for itself."""
    driver = {"chromium": _chromium, "firefox": _firefox}[name](is_dark)
    try:
        driver.script.add_preload_script(_NOTE_FAULTS)
        yield Page(driver)
    finally:
        driver.quit()


def _program(*names):
    """Always named to Selenium, which would otherwise download one."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise NotInstalledError(f"needs {names[0]} on PATH")


def _chromium(is_dark):
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = _program("chromium"), True
    flags = ["headless", "disable-background-networking", "disable-component-update"]
    flags += ["force-prefers-reduced-motion", "disable-lcd-text"]
    flags += [f"blink-settings=preferredColorScheme={int(not is_dark)}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox(is_dark):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _program("firefox-esr", "firefox"), True
    options.add_argument("-headless")
    options.set_preference("ui.prefersReducedMotion", 1)
    options.set_preference("layout.css.prefers-color-scheme.content-override", int(not is_dark))
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width, height):
        self.driver.get("about:blank")
        self.resize(width, height)
        self.driver.get(url)

    def resize(self, width, height):
        context, size = self.driver.current_window_handle, {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=context, viewport=size)

    def run(self, function, *arguments):
        """The result of a JavaScript function; of a promise, once it is settled."""
        return self.driver.execute_script(f"return ({function})(...arguments)", *arguments)

    def wait_for(self, condition):
        WebDriverWait(self.driver, _PATIENCE_SECONDS, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()

    def press(self, *keys):
        """Characters, or names of Selenium's keys such as "ESCAPE"."""
        ActionChains(self.driver, 0).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def press_with_control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(
            Keys.CONTROL
        ).perform()

    def fill(self, selector, value):
        """Set a field or a menu at once, as pasting or choosing does."""
        self.run(
            """(field, value) => {
                field.value = value;
                field.dispatchEvent(new Event(field.options ? "change" : "input"));
            }""",
            self.find(selector),
            value,
        )

    def texts(self, selector):
        return self.run(
            "(all) => [...document.querySelectorAll(all)].map((one) => one.textContent)", selector
        )

    def text(self, selector):
        return self.texts(selector)[0]

    def is_in_sight(self, selector):
        """Whether it is in the window, scrolled into view and covered by nothing."""
        return self.run(
            """(element) => {
                const [box] = element.getClientRects();
                const [x, y] = [box?.x + Math.min(box?.width / 2, 40), box?.y + 5];
                return Boolean(box) && element.contains(document.elementFromPoint(x, y));
            }""",
            self.find(selector),
        )
