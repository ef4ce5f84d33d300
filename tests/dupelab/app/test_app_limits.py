"""Every page on studies with next to nothing in them, on hostile text, and on bad input."""

import threading

import pytest
from playwright.sync_api import expect

from benchmarks.app_views import VIEWS
from dedupe_core.errors import DupelabError
from dupelab.api import runs
from dupelab.app.pages import jobs
from labels.verdicts import Label
from tests.support.app_driver import (
    SAMPLE,
    choose,
    go,
    label_by_keys,
    label_truly,
    press,
    sample_rows,
    scan,
    serve,
    settle,
    view,
    visit,
    write_corpus,
)
from tests.support.browser import wait_until_saved

HOSTILE = '![x](/bait) <img src="/bait" onerror="window.ran=1"> [y](/bait) **z**'


def tour(page, views=VIEWS):
    """Open every view in turn, and give its name."""
    for title, names in views.items():
        go(page, title)
        yield title
        for name in names[1:]:
            view(page, name)
            yield name


def test_every_page_without_a_study_and_with_too_little_to_compare(start_app, new_visitor, tmp_path):
    visitor = new_visitor()
    page = visit(visitor, serve(start_app))
    for title in tour(page, {title: [] for title in VIEWS if title != "Corpus"}):
        expect(page.get_by_role("button", name="Choose a corpus"), title).to_be_visible()
    assert not (tmp_path / "study.duckdb").exists()

    scan(tmp_path, write_corpus(tmp_path / "same.jsonl", [{"text": "One text, five times."}] * 5))
    for name in tour(page):
        assert page.locator(".notice.error").all_inner_texts() == [], name
    go(page, "Approve")
    press(page, "Approve")
    press(page, "Run it here")
    press(page, "Start the run")
    view(page, "Audit")
    expect(page.get_by_text("there is nothing to audit")).to_be_visible()
    assert len((tmp_path / "deduplicated/kept/same.jsonl").read_text().splitlines()) == 1
    assert visitor.errors == []


def test_hostile_text_stays_text_on_every_page(start_app, new_visitor, tmp_path):
    rows = [
        {
            "id": f"{HOSTILE} {row['id']}",
            "source": f"{HOSTILE} {row['source']}",
            "text": f"{HOSTILE} {row['text']}",
            HOSTILE: row["item"],
        }
        for row in sample_rows()
    ]
    corpus = write_corpus(tmp_path / "**z** <img src=bait>.jsonl", rows)
    study = scan(tmp_path, corpus, show=[HOSTILE])
    label_truly(study, 100, HOSTILE)
    study.add_labels(
        [Label(key, "distinct", note=HOSTILE) for key in study.labels().index[:10]], f"{HOSTILE}2"
    )
    study.guide = HOSTILE
    config = study.approvals.approve(
        study.approvals.propose("minhash-w1-t0.5-23x3", by=HOSTILE), confirmed=True
    )
    study.audits.start(runs.run(corpus, config, out=tmp_path / "**z** <img src=bait>").folder)

    visitor = new_visitor()
    page = visit(visitor, serve(start_app), reviewer=HOSTILE)

    def check(place):
        assert page.locator("img[src*=bait], a[href$=bait], strong:text-is('z')").count() == 0, place

    for name in tour(page, VIEWS | {"Run": ["Result", "Removals", "Audit", "New run"]}):
        check(name)
        assert page.locator(".notice.error").all_inner_texts() == [], name
    page.get_by_text("Open a run that was made elsewhere").click()
    page.get_by_role("textbox", name="Its output folder").fill(HOSTILE)
    press(page, "Open")
    expect(page.locator(".notice.error")).to_contain_text("onerror")
    check("an error")
    go(page, "Review")
    page.get_by_role("combobox", name="Reviewer").click()
    expect(page.get_by_role("option").first).to_have_text(HOSTILE)
    check("a list of names")
    assert page.evaluate("window.ran") is None
    assert [url for url in visitor.requests if url.endswith("bait")] == []
    assert visitor.outside_requests() == visitor.errors == []


def test_a_shared_app_asks_for_a_name_and_keeps_to_its_folder(start_app, new_visitor, tmp_path):
    (folder := tmp_path / "corpora").mkdir()
    (folder / "broken.jsonl").write_text('{"text": "fine"}\n' * 60 + "{broken\n")
    write_corpus(tmp_path / "private.jsonl", [{"text": "Not for visitors."}])
    study = scan(tmp_path, SAMPLE)
    app = serve(start_app, "--host", "127.0.0.1", "--corpus-folder", folder)
    page = new_visitor().open(app.url)

    go(page, "Label")
    expect(page.get_by_text("Type your name above")).to_be_visible()
    page.get_by_role("textbox", name="Reviewer").fill("guest")
    page.keyboard.press("Enter")
    label_by_keys(page, "1")
    wait_until_saved(page)
    assert list(study.log()["reviewer"]) == ["guest"]

    go(page, "Run")
    choose(page, "What to run", "manku")
    page.get_by_role("textbox", name="Output folder").first.fill("../out")
    press(page, "Start the run")
    expect(page.locator(".notice.error")).to_contain_text("outside the corpus folder")

    def name_input(typed):
        page.get_by_role("button", name="Clear all").first.click()
        settle(page)
        choose(page, "A file or folder", typed)
        page.keyboard.press("Escape")

    go(page, "Corpus")
    view(page, "Scan again")
    name_input("../private.jsonl")
    expect(page.locator(".notice.error")).to_contain_text("outside the corpus folder")
    name_input("broken.jsonl")
    press(page, "Scan")
    expect(page.locator(".notice.error")).to_contain_text("line 61")
    view(page, "Overview")
    expect(page.locator(".tiles")).to_contain_text(str(len(sample_rows())))


def test_a_cancelled_run_leaves_no_result_and_can_be_started_again(tmp_path):
    begun, cancelled = threading.Event(), threading.Event()

    def work(progress):
        def held_up(*step):
            begun.set()
            cancelled.wait()
            progress(*step)

        return runs.run(SAMPLE, out=tmp_path / "out", progress=held_up)

    job = jobs.start("test", "Running", work)
    begun.wait()
    with pytest.raises(DupelabError, match="Wait for the work under way"):
        jobs.start("test", "Running", work)
    job.cancel()
    cancelled.set()
    job.ended.wait()
    assert (job.cancelled, job.error, job.result) == (True, None, None)
    assert not (tmp_path / "out/run.json").exists()

    again = jobs.start("test", "Running", work)
    again.ended.wait()
    assert again.result.counts["input"] == len(sample_rows())
