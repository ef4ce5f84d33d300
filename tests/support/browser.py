"""Start apps on loopback and drive them in Chromium.

Get the fixtures with `pytest_plugins = ["tests.support.browser"]`. Tests also import this module, which
would make pytest warn that it cannot rewrite the assertions here. This marker stops that:
PYTEST_DONT_REWRITE
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PATIENCE_SECONDS = 60

expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 2)


def free_port(host="127.0.0.1"):
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.05)
    return result


class App:
    """A Python process that serves the app. `url` is the link that it printed, with the token if any."""

    def __init__(self, arguments, folder, env=None):
        self.command = [sys.executable, *map(str, arguments)]
        self.folder = folder
        self.env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
        self.log = folder / f"app-{time.monotonic_ns()}.log"

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.url = wait_until(self._printed_link, "the app's link")
        return self

    def _printed_link(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"dupelab is \w+ at (\S+)\n", self.log.read_text())
        return found and found[1]

    def kill(self):
        """End the process at once, as `kill -9` does. `start` starts it again."""
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start_app(tmp_path):
    """`start_app("-m", "dupelab", "app", "--port", free_port(), "--no-browser")` runs in `tmp_path`."""
    apps = []

    def start(*arguments, env=None):
        apps.append(App(arguments, tmp_path, env))
        return apps[-1].start()

    yield start
    for app in apps:
        app.kill()


@pytest.fixture(scope="module")
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Browser tests need Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@dataclass
class Visitor:
    """One browser profile: its tabs share cookies and storage."""

    context: object
    requests: list
    errors: list

    def open(self, url):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note_blocked_request)
        page.goto(url)
        return page

    def _note_blocked_request(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)

    def outside_requests(self):
        return [url for url in self.requests if not re.match(r"(data:|blob:|https?://127\.0\.0\.\d+:)", url)]


@pytest.fixture
def new_visitor(chromium):
    """`new_visitor(width=1920, height=1080, dark=True).open(app.url)` gives a Playwright page."""
    visitors = []

    def create(width=1280, height=800, dark=False, touch=False, **options):
        viewport = {"width": width, "height": height}
        scheme = "dark" if dark else "light"
        context = chromium.new_context(
            viewport=viewport, color_scheme=scheme, has_touch=touch, is_mobile=touch, **options
        )
        visitor = Visitor(context, [], [])
        context.on("request", lambda request: visitor.requests.append(request.url))
        visitors.append(visitor)
        return visitor

    yield create
    for visitor in visitors:
        visitor.context.close()


def shown_pair(page):
    """Wait for the labelling card to show a pair, and return the pair's key."""
    return page.locator(".labelling .pair").get_attribute("data-key")


def wait_until_saved(page):
    expect(page.locator(".labelling .saving")).to_have_attribute("data-state", "saved")
