"""Studies to open in the app, and the moves that browser tests make in it."""

import json
import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from dupelab.api.runs import make_plan
from labels.study import Study
from labels.verdicts import Label
from tests.support.browser import ROOT, free_port, shown_pair

SAMPLE = ROOT / "data" / "sample.jsonl"


def write_corpus(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sample_rows():
    return [json.loads(line) for line in SAMPLE.read_text().splitlines()]


def scan(folder, corpus=SAMPLE, **keys):
    study = Study(folder / "study.duckdb")
    study.scan(make_plan(corpus, **keys))
    return study


def label_truly(study, count, reviewer="first"):
    """Two texts of the sample are duplicates when they are the same `item`, which the scan must show."""
    for _ in range(0, count, 50):
        offers = study.labelling.next_pairs(min(count, 50), reviewer)
        labels = [
            Label(o.key, "version" if o.a.fields == o.b.fields else "template", o.drawn) for o in offers
        ]
        study.add_labels(labels, reviewer)


def serve(start_app, *options):
    return start_app("-m", "dupelab", "app", "--port", free_port(), "--no-browser", *options)


def visit(visitor, app, path="", **query):
    page = visitor.open(f"{app.url}/{path}?{urlencode(query)}")
    expect(page.locator(".heading")).to_be_visible()
    return settle(page)


def settle(page):
    """Wait for the script to end, and fail if it broke."""
    page.wait_for_timeout(150)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    failures = page.get_by_test_id("stException").all_inner_texts()
    assert not failures, failures
    return page


def go(page, title):
    page.get_by_test_id("stTopNavLink").filter(has_text=title).first.click()
    expect(page.locator(".heading h1")).to_have_text(title)
    settle(page)


def view(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    expect(page.get_by_role("tabpanel").locator(".stElementContainer").first).to_be_attached()
    settle(page)


def press(page, label):
    page.get_by_role("button", name=label).last.click()
    settle(page)


def choose(page, label, option):
    box = page.get_by_role("combobox", name=label)
    box.click()
    if box.is_editable():
        box.fill(option)
    # One setting's name can be the start of another's, so a match of the whole name comes first.
    partial = page.get_by_role("option", name=option)
    whole = partial.filter(has_text=re.compile(rf"(^|\(){re.escape(option)}($|\))".replace("/", r"\/")))
    expect(partial.first).to_be_visible()
    (whole if whole.count() else partial).first.click()
    settle(page)


def tile(page, name):
    return page.locator(".tiles > div").filter(has=page.get_by_text(name, exact=True)).locator("b").first


def download(page, label):
    with page.expect_download() as started:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=label).click()
    return started.value.path()


def label_by_keys(page, keys):
    """Give the key of the pair on which each press fell."""
    pairs = []
    for key in keys:
        pairs.append(shown_pair(page))
        page.keyboard.press(key)
    return pairs


def upload(page, *paths):
    page.get_by_role("radio", name="Upload").click()
    page.locator("input[type=file]").set_input_files(paths)
    expect(page.get_by_text(f"the start of {paths[0].name}.").or_(page.get_by_role("alert"))).to_be_visible()
    settle(page)


def fill(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)
