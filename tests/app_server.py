"""Serves the app on a free port of this computer, and drives it in Chromium."""

import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def serving(folder):
    """Gives the address of `ulam app`, started in this folder."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    server = subprocess.Popen([sys.executable, "-m", "ulam", "app", "--port", str(port), "--no-browser"], cwd=folder)
    try:
        while True:
            assert server.poll() is None, "the server ended"
            with suppress(OSError), DIRECT.open(f"{address}/_stcore/health"):
                break
            time.sleep(0.1)
        yield address
    finally:
        server.kill()
        server.wait()


@contextmanager
def browsing():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--no-proxy-server"])


class Visitor:
    """One person's browser. What it asks of other hosts is refused, and listed in `elsewhere`."""

    def __init__(self, browser, address, path=""):
        self.page = browser.new_context(viewport={"width": 1440, "height": 960}).new_page()
        self.page.set_default_timeout(90_000)
        self.elsewhere = []
        self.page.route(lambda url: not url.startswith(address), self._refuse)
        self._address = address
        self.go(path)

    def go(self, path):
        self.page.goto(f"{self._address}/{path}")
        self.page.get_by_role("heading").first.wait_for()
        self.settle()

    def _refuse(self, route):
        self.elsewhere.append(route.request.url)
        route.abort()

    def settle(self):
        self.page.wait_for_timeout(300)
        self.page.locator('[data-test-script-state="notRunning"]').wait_for()

    def type(self, label, text, index=0):
        field = self.page.get_by_label(label, exact=True).nth(index)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label).first.click()
        self.page.get_by_role("option", name=option).first.click()
        self.settle()

    def click(self, text):
        self.page.get_by_text(text, exact=True).locator("visible=true").first.click()
        self.settle()

    def download(self, text, folder):
        with self.page.expect_download() as event:
            self.page.get_by_role("button", name=text, exact=True).click()
        event.value.save_as(path := folder / event.value.suggested_filename)
        return path

    @property
    def chart(self):
        return self.page.locator(".stTabs .stVegaLiteChart .marks")
