"""Chromium and Firefox, behind the few calls that the tests of the report need."""

import contextlib
import os
import shutil
import time

import pytest

_PATIENCE = 30  # seconds


class Browser:
    def wait_for(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(Exception):  # while the page loads
                if self.value(f"Boolean({condition})"):
                    return
            time.sleep(0.02)
        pytest.fail(f"never true: {condition}")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def reload(self):
        self.value("void (window.isOld = true, setTimeout(() => location.reload()))")
        self.wait_for("!window.isOld && document.querySelector('main > *')")


class _Chromium(Browser):
    def __init__(self, page):
        self._page = page
        self.errors = []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: self.errors.append(what))

    def open(self, path):
        self._page.goto("about:blank")
        self._page.goto(path.absolute().as_uri())

    def value(self, expression):
        return self._page.evaluate(expression)

    def click(self, selector):
        self._page.click(selector)

    def fill(self, selector, text):
        self._page.fill(selector, text)

    def press(self, key):
        self._page.keyboard.press(key)

    def download(self, selector):
        with self._page.expect_download() as download:
            self.click(selector)
        return download.value.path().read_bytes()


class _Firefox(Browser):
    errors = ()

    def __init__(self, client, downloads):
        self._client = client
        self._downloads = downloads

    def open(self, path):
        self._client.navigate("about:blank")
        self._client.navigate(path.absolute().as_uri())

    def value(self, expression):
        return self._client.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self._client.find_element("css selector", selector).click()

    def fill(self, selector, text):
        field = self._client.find_element("css selector", selector)
        field.clear()
        field.send_keys(f"{text}x\ue003")  # a backspace, so that even no text is an input

    def press(self, key):
        key = {"Enter": "\ue007", "ArrowRight": "\ue014"}.get(key, key)
        self._client.actions.sequence("key", "keyboard").send_keys(key).perform()

    def download(self, selector):
        self.click(selector)
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            if saved := b"".join(each.read_bytes() for each in self._downloads.glob("*.csv")):
                return saved
            time.sleep(0.05)
        pytest.fail("nothing was saved")


@contextlib.contextmanager
def started(name, folder):
    """A browser with a narrow window, whose files go in a folder."""
    if not (program := shutil.which(f"{name}-esr") or shutil.which(name)):
        pytest.skip(f"needs {name}")
    if name == "chromium":
        with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=program)
            yield _Chromium(browser.new_page(viewport={"width": 340, "height": 500}))
        return
    settings = {
        "browser.download.dir": str(folder),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
    }
    client = pytest.importorskip("marionette_driver.marionette").Marionette(
        bin=os.path.realpath(program), headless=True, prefs=settings, gecko_log=str(folder / "log")
    )
    try:
        client.start_session()
        client.set_window_rect(width=500, height=560)
        yield _Firefox(client, folder)
    finally:
        client.cleanup()
