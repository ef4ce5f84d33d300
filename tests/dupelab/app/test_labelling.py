"""The label log's rules, the guide and label files, as reviewers meet them in a real browser."""

import csv
import random
import shutil

import pytest
from playwright.sync_api import expect

from labels.study import Study
from labels.verdicts import SETTLED, STRATEGIES, Label
from tests.support.app_driver import (
    download,
    go,
    label_by_keys,
    press,
    scan,
    serve,
    settle,
    view,
    visit,
    write_corpus,
)
from tests.support.browser import shown_pair, wait_until, wait_until_saved
from tests.support.corpora import words


def scan_pairs(folder, count, length):
    rng, rows = random.Random(1), []
    for number in range(count):
        body = " ".join(words(rng, length))
        rows += [
            {"id": f"{number}{side}", "text": f"{side} {body}", "title": f"Title {number}"} for side in "ab"
        ]
    return scan(folder, write_corpus(folder / "corpus.jsonl", rows), show=["title"])


@pytest.fixture(scope="module")
def scanned_file(tmp_path_factory):
    return scan_pairs(tmp_path_factory.mktemp("pairs"), 6, 60).path


@pytest.fixture
def study(scanned_file, tmp_path):
    return Study(shutil.copy(scanned_file, tmp_path))


@pytest.fixture
def app(start_app):
    return serve(start_app)


def verdicts(study):
    return study.labels()["verdict"].to_dict()


def saved(page, key):
    page.keyboard.press(key)
    wait_until_saved(page)


def test_a_change_a_note_and_their_undos(study, app, new_visitor):
    study.add_labels([Label(key := study.pool().keys[0], "version", "learn", "Seen before.")], "Ada")
    page = visit(new_visitor(), app, "review", reviewer="ADA")
    page.get_by_test_id("stDataFrame").hover()
    button = page.get_by_role("button", name="Change this label").bounding_box()
    toolbar = page.get_by_test_id("stElementToolbar").bounding_box()
    assert button["x"] + button["width"] < toolbar["x"] or button["y"] + button["height"] < toolbar["y"]

    press(page, "Change this label")
    expect(page.locator(".earlier")).to_contain_text("Version")
    saved(page, "5")
    assert verdicts(study) == {key: "distinct"}
    saved(page, "z")
    assert verdicts(study) == {key: "version"}

    page.get_by_role("textbox", name="Note").fill("Seen twice.")
    saved(page, "Enter")
    assert study.snapshot().standing[["reviewer", "note"]].to_numpy().tolist() == [["Ada", "Seen twice."]]
    expect(page.locator(".progress")).to_contain_text("1 labelled")
    saved(page, "z")
    assert list(study.snapshot().standing["note"]) == ["Seen before."]
    saved(page, "z")
    assert verdicts(study) == {}


def test_a_long_pair_is_settled_after_show_more_and_stays_settled(app, new_visitor, tmp_path):
    study = scan_pairs(tmp_path, 1, 7000)
    study.reviewer_overlap = 1.0
    page = visit(new_visitor(), app, "label", reviewer="ada")

    def label_after_more(key):
        page.locator(".labelling").get_by_role("button", name="Unfold").click()
        more = page.locator(".labelling").get_by_role("button", name="show more").first
        before = len(page.locator(".labelling .pair").inner_text())
        more.click()
        wait_until(lambda: len(page.locator(".labelling .pair").inner_text()) > before, "more of the pair")
        saved(page, key)

    key = shown_pair(page)
    label_after_more("1")
    assert study.labels().loc[key, "drawn"] in STRATEGIES
    study.add_labels([Label(key, "distinct", "learn")], "bo")
    go(page, "Review")
    view(page, "Conflicts")
    label_after_more("4")
    assert verdicts(study) == {key: "template"}
    saved(page, "z")
    assert study.labels().loc[key, "conflict"] and set(study.snapshot().standing["reviewer"]) == {"ada", "bo"}
    saved(page, "5")

    third = visit(new_visitor(), app, "label", reviewer="cy")
    expect(third.locator(".empty")).to_have_text("Nothing is left to label here.")
    go(third, "Review")
    press(third, "Give your own label")
    expect(third.locator(".labelling .remark")).to_contain_text("Settled as distinct by ada")
    saved(third, "2")
    assert verdicts(study) == {key: "version"} and study.log()["drawn"].iloc[-1] == SETTLED


def test_a_second_reviewer_waits_for_the_pairs_that_the_first_holds(study, app, new_visitor):
    study.reviewer_overlap = 0.0
    first = visit(new_visitor(), app, "label", reviewer="ada")
    label_by_keys(first, "1")
    wait_until_saved(first)
    second = visit(new_visitor(), app, "label", reviewer="bo")
    expect(second.locator(".empty")).to_contain_text("Other reviewers hold the remaining 5 pairs")
    files = visit(new_visitor(), app, "review", view="Files", reviewer="bo")
    expect(files.get_by_text("leave out 5 that other reviewers hold")).to_be_visible()
    first.close()
    study.labelling.release("Ada")
    assert shown_pair(second) not in verdicts(study)


def test_labels_given_offline_are_sent_from_another_queue(study, app, new_visitor):
    visitor = new_visitor()
    page = visit(visitor, app, "label", reviewer="Ada")
    shown_pair(page)
    app.kill()
    first, second = label_by_keys(page, "15")
    page.keyboard.press("z")
    assert label_by_keys(page, "4") == [second]
    page.close()
    visit(visitor, app.start(), "label", reviewer="ada", queue="equal")
    wait_until(lambda: verdicts(study) == {first: "duplicate", second: "template"}, "the unsent labels")


def test_every_edit_of_the_guide_is_saved_or_said_not_to_be(study, app, new_visitor):
    reader = visit(new_visitor(), app, "label", reviewer="cy")
    ada, bo = (visit(new_visitor(), app, "review", view="Guide") for _ in range(2))

    def edit(page, text):
        page.get_by_role("textbox", name="Guide").fill(text)
        press(page, "Save the guide")

    for text in ("First.", "Second.", "Third."):
        edit(ada, text)
        wait_until(lambda text=text: study.guide == text, "the edit")
    edit(bo, "Mine.")
    expect(bo.locator(".notice")).to_contain_text("Not saved")
    expect(bo.locator(".guide")).to_have_text("Third.")
    expect(bo.get_by_role("textbox", name="Guide")).to_have_value("Mine.")
    assert study.guide == "Third."
    edit(bo, "Third. Mine.")
    expect(bo.locator(".notice")).to_have_text("Saved.")
    press(reader, "Guide")
    expect(reader.locator(".guide")).to_have_text("Third. Mine.")


def test_labels_go_out_and_come_back_in_files(study, app, new_visitor, tmp_path):
    visitor = new_visitor()
    page = visit(visitor, app, "review", view="Files", reviewer="ada")

    def fetch(label):
        with download(page, label).open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))

    def bring_back(rows, name):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
        page.locator("input[type=file]").set_input_files(tmp_path / name)
        expect(page.get_by_test_id("stFileUploader")).to_contain_text(name)
        press(settle(page), "Import")
        return page.locator(".notice")

    rows = [row | {"label": "yes"} for row in fetch("The next")]
    assert {row["title_a"] for row in rows} == {f"Title {number}" for number in range(6)}
    name, model = page.get_by_role("textbox", name="Reviewer"), page.get_by_text("A model gave")
    name.fill("")
    model.click()
    expect(bring_back(rows, "a.csv")).to_have_text("Say whose labels these are, under “Reviewer”.")
    name.fill("Ada")
    expect(bring_back([rows[0] | {"label": "maybe"}], "b.csv")).to_contain_text("'maybe' is not a label")
    expect(name).to_have_value("Ada")
    assert study.log().empty
    study.add_labels([Label(own := rows[0]["pair"], "template")], "ada")
    expect(bring_back(rows, "c.csv")).to_have_text("Imported 6 labels.")
    assert verdicts(study)[own] == "template" and study.labels()["model"].sum() == 5

    model.click()
    everything = fetch("All labels")
    study.add_labels([Label(own, "excerpt")], "ada")
    everything[-1]["label"] = "distinct"
    expect(bring_back(everything, "d.csv")).to_contain_text("1 passed over for a later change")
    corrected = everything[-1]["pair"]
    assert study.labels().loc[[own, corrected], ["verdict", "model"]].to_numpy().tolist() == [
        ["excerpt", False],
        ["distinct", False],
    ]
    expect(bring_back([rows[0] | {"label": "version"}], "e.csv")).to_contain_text("excerpt is now version")
    assert visitor.errors == []
