"""How quick the app is, in Chromium: `python -m benchmarks.app STUDY`. It works on a copy of the study."""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.app_views import VIEWS
from labels.study import Study
from labels.verdicts import standing

REVIEWERS = 8
COMPARE_VIEWS = (*VIEWS["Compare"][1:], VIEWS["Compare"][0])  # the first is open already, so it comes last
SLIDER_STEPS = ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft")

# Presses a key at a steady pace, by how alike the texts look, and times the next frame and the saving.
LABEL = """async ([card, count, gap]) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const shown = () => card.querySelector(".pair")?.dataset.key;
  const labels = [];
  for (let n = 0; n < count; n++) {
    while (!shown()) await frame();
    const [pair, start] = [shown(), performance.now()];
    const key = card.querySelectorAll(".texts mark").length < 5 ? "1" : "5";
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await frame(); while (!shown());
    const label = { pair, key, next: performance.now() - start };
    labels.push(label);
    const timer = setInterval(() => {
      if (card.querySelectorAll(".line.unsaved").length > Math.min(labels.length - 1 - n, 9)) return;
      label.saved = performance.now() - start;
      clearInterval(timer);
    }, 20);
    await new Promise((done) => setTimeout(done, start + gap - performance.now()));
  }
  while (labels.some((label) => !label.saved)) await frame();
  return labels;
}"""
# Notes the time of each click or key, and of the last change to the page's elements and to its charts.
WATCH = """() => {
  const note = (event) => (window.acted = event.timeStamp);
  for (const kind of ["click", "keydown"]) addEventListener(kind, note, true);
  const observer = new MutationObserver((changes) => {
    for (const { target } of changes) {
      if (target.closest?.(".stMain, .card")) window.changed = performance.now();
      if (target.closest?.(".stVegaLiteChart")) window.redrawn = performance.now();
    }
  });
  const watch = (root) => {
    observer.observe(root, { subtree: true, childList: true, attributeFilter: ["d"] });
    return root;
  };
  watch(document.body);
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    return watch(attachShadow.call(this, options));
  };
}"""
SETTLED = """(what) => window[what] > window.acted && performance.now() - window.changed > 700
  && document.querySelector(".stApp").dataset.testScriptState === "notRunning"
  && window[what] - window.acted"""


@contextmanager
def serving(study: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "dupelab", "app", "--study", str(study), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=study.parent) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1], psutil.Process(server.pid)
        finally:
            server.kill()


def open_card(browser: Browser, url: str, reviewer: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(60_000)
    page.goto(f"{url}/label?reviewer={reviewer}")
    page.locator(".labelling .pair").wait_for()
    return page


def label(pages: list[Page], count: int, gap_ms: int) -> list[list[dict]]:
    for page in pages:
        page.locator(".labelling").evaluate(
            f"card => {{ window.labels = ({LABEL})([card, {count}, {gap_ms}]) }}"
        )
    return [page.evaluate("window.labels") for page in pages]


def processor_ms(server: psutil.Process) -> float:
    return 1000 * sum(server.cpu_times()[:2])


def timed(page: Page, server: psutil.Process, what: str, action: Callable[[], None]) -> tuple[float, float]:
    """Milliseconds from the action to the last change, and those of processor time that the server used."""
    before = processor_ms(server)
    action()
    waited = page.wait_for_function(SETTLED, arg=what, polling=100).json_value()
    return waited, processor_ms(server) - before


def report(name: str, times: list[tuple[float, float]] | list[float]) -> None:
    table = np.array(times).reshape(len(times), -1)
    median, worst, *server = np.median(table[:, 0]), table[:, 0].max(), *np.median(table[:, 1:], axis=0)
    used = "".join(f"  server {each:4.0f} ms" for each in server)
    print(
        f"{name:<36} median {median:5.0f} ms  worst {worst:5.0f} ms{used}  load {psutil.getloadavg()[0]:.1f}",
        flush=True,
    )


def time_pages(page: Page, server: psutil.Process, rounds: int) -> None:
    links, tabs = page.get_by_test_id("stTopNavLink"), page.get_by_role("tab")
    moves = {
        title: links.filter(has_text=title).first
        for title in ("Corpus", "Review", "Approve", "Run", "Label", "Compare")
    }
    moves |= {f"Compare, {name}": tabs.filter(has_text=name) for name in COMPARE_VIEWS}
    times = [[timed(page, server, "changed", move.click) for move in moves.values()] for _ in range(rounds)]
    for name, own in zip(moves, zip(*times, strict=True), strict=True):
        report(name, list(own))


def time_controls(page: Page, server: psutil.Process) -> None:
    def move(name: str) -> None:
        slider = page.get_by_role("slider", name=name)
        report(
            f"Slider: {name}",
            [timed(page, server, "redrawn", partial(slider.press, key)) for key in SLIDER_STEPS],
        )

    def pick(place: int) -> tuple[float, float]:
        page.get_by_role("combobox", name="Setting").or_(page.get_by_role("combobox", name="First")).click()
        option = page.get_by_role("option", selected=False).nth(place)
        return timed(page, server, "changed", option.click)

    for view in ("S-curves", "Histograms", "Head to head", "Who pays", "Advice"):
        timed(page, server, "changed", page.get_by_role("tab", name=view).click)
        if view == "S-curves":
            move("Rows")
        elif view == "Advice":
            page.get_by_role("button", name="Floor").click()
            move("must be right")
        else:
            report(f"Setting, in {view}", [pick(place) for place in range(1, 6)])


def time_team(browser: Browser, url: str, server: psutil.Process, study: Study, seconds: int) -> None:
    names = [f"reviewer-{number}" for number in range(REVIEWERS)]
    pages, start = [open_card(browser, url, name) for name in names], time.monotonic()
    before = processor_ms(server)
    given = label(pages, seconds, 1000)
    print(f"Server time for a label: {(processor_ms(server) - before) / (REVIEWERS * seconds):.0f} ms")
    took, stored = time.monotonic() - start, standing(study.log()).set_index(["reviewer", "pair"])["verdict"]
    meant = {
        (name, each["pair"]): {"1": "duplicate", "5": "distinct"}[each["key"]]
        for name, own in zip(names, given, strict=True)
        for each in own
    }
    report(f"{REVIEWERS} reviewers, key to next pair", [each["next"] for own in given for each in own])
    report(f"{REVIEWERS} reviewers, key to saved", [each["saved"] for own in given for each in own])
    print(
        f"{len(meant)} labels in {took:.0f} s; lost or misplaced: "
        f"{sum(stored.get(key) != verdict for key, verdict in meant.items())}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="visits to each page")
    parser.add_argument("--seconds", type=int, default=30, help="of labelling by the team")
    parser.add_argument("--controls", action="store_true", help="time only the controls of the Compare page")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        study = Study(shutil.copy(options.study, folder))
        print(
            f"{study.pool().facts.documents:,} documents, {len(study.pool().pairs):,} pairs, "
            f"{psutil.cpu_count()} cores"
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with serving(study.path) as (url, server):
            page = open_card(browser, url, "alone")
            if options.controls:
                page.evaluate(WATCH)
                timed(
                    page,
                    server,
                    "changed",
                    page.get_by_test_id("stTopNavLink").filter(has_text="Compare").first.click,
                )
                time_controls(page, server)
                return
            (labels,) = label([page], 100, 300)
            report("Key to next pair", [each["next"] for each in labels])
            report("Key to saved", [each["saved"] for each in labels])
            page.evaluate(WATCH)
            time_pages(page, server, options.rounds)
            time_controls(page, server)
            page.close()
            time_team(browser, url, server, study, options.seconds)


if __name__ == "__main__":
    main()
