"""The evidence report and the dataset card."""

import html
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from dedupe_core.errors import DupelabError
from dedupe_core.pipeline.runs import find
from dupelab.report import dataset_card, outcome, report_html, write_report
from dupelab.report.blocks import Quotation
from dupelab.report.markdown import escape
from dupelab.report.subject import gather
from labels.decisions.families import largest_families
from labels.pool.plan import Plan
from labels.study import Study
from labels.verdicts import AUDIT, EQUAL, Label
from tests.support.commands import output_of
from tests.support.corpora import configure, families, run_on, write_jsonl

pytest_plugins = ["tests.support.browser"]

MARKUP = '<img src="a.png" onerror="document.title=1"></svg>![b](b.png) [c](c.html) *d* `e` &amp; |\n# f'
SECRET = "zzsecret"
ROWS = [
    {
        "id": f"{number}{MARKUP}",
        "text": f"{SECRET} {text} {MARKUP}",
        "source": ("news", MARKUP)[number % 3 == 0],
    }
    for number, text in enumerate(families(2, 150))
]


def scanned(folder, rows):
    study = Study(folder / "study.duckdb")
    study.scan(Plan(inputs=(str(write_jsonl(folder / "corpus.jsonl", rows)),)))
    return study


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


def setting_of(study):
    return next(name for name in study.pool().trials if re.fullmatch(r"minhash-w2-t0.7-\d+x\d+", name))


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A study with two reviewers and an approval, and a run of which 16 in 20 audited removals were right."""
    folder = tmp_path_factory.mktemp("audited")
    study = scanned(folder, ROWS)
    pool = study.pool()
    keys = pool.keys[pool.pairs["jaccard_w2"] < 0.6][:40]
    verdicts = ["version", "distinct"] * 20
    study.add_labels([Label(*each, EQUAL) for each in zip(keys, verdicts, strict=True)], MARKUP, model=True)
    verdicts[0] = "distinct"
    study.add_labels([Label(*each, EQUAL) for each in zip(keys[:10], verdicts, strict=False)], "second")
    config = study.approvals.approve(study.approvals.propose(setting_of(study), by=MARKUP), confirmed=True)
    record = run_on(folder, ROWS, config)
    audit = study.audits.start(folder / "out", 20)
    verdicts = ["duplicate"] * 16 + ["template"] * 4
    given = [Label(each.key, v, AUDIT + audit.name) for each, v in zip(audit.removals, verdicts, strict=True)]
    study.add_labels(given, MARKUP, model=True)
    return study, record


def test_identical_copies_within_a_scope_are_not_audited(tmp_path):
    config = configure({"method": "exact", "scope": "source"}, {"method": "minhash", "shingle_size": 2})
    copies = [row | {"id": f"copy {number}"} for number, row in enumerate(ROWS[:30])]
    identical, near = map(dict, run_on(tmp_path, ROWS + copies, config).summary.stages)
    assert identical["removed"] >= 30
    audit = Study(tmp_path / "study.duckdb").audits.start(tmp_path / "out")
    assert audit.population == near["removed"]


def test_the_figures_are_those_of_the_run_and_its_audit(audited):
    study, record = audited
    for text in (words_of(report_html(study)), dataset_card(study)):
        assert f"Of 150 documents, the run removed {record.table().num_rows}," in text
        # Clopper and Pearson give 0.563 to 0.943 for 16 of 20.
        assert "80% (56% to 94.3%)" in text and "20 judged, all model-labelled" in text
        assert "The audit shows that fewer than 95%" in text
        assert "not checked by n-grams or by embeddings" in text


def test_the_page_covers_every_point(audited):
    study, record = audited
    page, stage = words_of(report_html(study)), record.config.stage[1]
    lost = record.table().to_pandas()["source"].value_counts()["news"]
    for expected in (
        "Jaccard similarity 2 words",
        "Across the whole corpus",
        f"bands = {stage.bands}, rows = {stage.rows}",
        f"{1 - (1 - 0.5**stage.rows) ** stage.bands:.1%}",
        "Within one source Across sources",
        "removed.parquet",
        "trained with the data was not measured",
        "judged 10 pairs. Krippendorff's alpha on whether a pair is a duplicate is 0.81",
        f"{lost} of 100",
    ):
        assert expected in page


def test_documents_are_quoted_only_if_asked(audited, tmp_path):
    study, _ = audited
    assert SECRET not in report_html(study) + dataset_card(study)
    assert SECRET in report_html(study, texts=True)
    assert str(study.path.parent) not in report_html(study)
    run_on(tmp_path, ROWS, configure(input={"id": "text"}))
    assert SECRET not in report_html(study, tmp_path / "out")


def test_the_page_loads_nothing_and_shows_markup_as_text(audited, tmp_path, new_visitor):
    write_report(audited[0], tmp_path / "report.html", texts=True)
    visitor, address = new_visitor(width=400), (tmp_path / "report.html").as_uri()
    page = visitor.open(address)
    assert visitor.requests == [address] and not visitor.errors
    assert page.locator("img, image, script, iframe, [onerror], a:not([href^='#'])").count() == 0
    assert page.locator("figure svg").count() == 3
    assert '<img src="a.png"' in page.locator("figure svg").last.text_content()
    assert page.locator(".quotation mark").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize(
    "text", [MARKUP, "a\\*b_ ~~c~~ $x$ <!-- d", "one\r\n\n- two\u2028===", "<b@c.example>"]
)
def test_escaped_text_is_shown_by_markdown_as_it_is(text):
    _, inline, _ = MarkdownIt("js-default", {"html": True}).parse(f"In {escape(text)}.")
    assert {child.type for child in inline.children} == {"text"}
    assert "".join(child.content for child in inline.children).split() == f"In {text}.".split()


def test_the_card_escapes_a_sources_name(tmp_path):
    run_on(tmp_path, [{"text": "same", "source": MARKUP}] * 2)
    card = MarkdownIt().render(dataset_card(Study(tmp_path / "none.duckdb"), tmp_path / "out"))
    assert set(re.findall(r"<(\w+)", card)) == {"h2", "p", "strong", "ul", "li"}
    assert "![b](b.png)" in card and not (tmp_path / "none.duckdb").exists()


@pytest.mark.parametrize(
    ("rows", "before", "after"),
    [
        ([], "holds no documents", "holds no documents"),
        (["one text"], "Among 1 document, the scan found 0", "Of 1 document, the run removed 0."),
        (["one text", "another", "", "a third"], "found 0 identical copies", "removed 0. That is 0%"),
        (["the same text"] * 4, "found 3 identical copies", "removed 3, 3 of them as identical copies"),
        (families(4, 40), "No setting for near-duplicates", "removals are right was not measured"),
    ],
    ids=["no rows", "one row", "no duplicates", "all identical", "no labels"],
)
def test_a_study_with_little_in_it_claims_little(tmp_path, rows, before, after):
    study = scanned(tmp_path, rows)
    reports = {before: words_of(report_html(study, texts=True)) + dataset_card(study)}
    run_on(
        tmp_path, rows, study.approvals.approve(study.approvals.propose(setting_of(study)), confirmed=True)
    )
    approved = words_of(report_html(study, texts=True)) + dataset_card(study)
    ran = words_of(report_html(study, tmp_path / "out", texts=True)) + dataset_card(study, tmp_path / "out")
    assert before in reports[before] and after in ran and "Approved, no run shown" in approved
    for text in (reports[before], approved, ran):
        assert "precision was not measured" in text
        assert not re.search(r"\b(nan|inf|null)\b|estimated|\d% to \d", text, re.I)


def test_estimates_are_not_claimed_for_another_corpus_or_setting(audited, tmp_path):
    study, record = audited
    run_on(tmp_path, families(9), record.config)
    card = dataset_card(study, tmp_path / "out")
    assert "other files or fields than the study scanned" in card and "an estimated" not in card
    edited = configure({"method": "minhash", "threshold": 0.31}, evidence=record.config.evidence)
    run_on(tmp_path, ROWS, edited)
    page = words_of(report_html(study, tmp_path / "out"))
    assert "holds no approval of this setting" in page and "removals are right was not measured" in page


def test_without_its_run_a_report_is_of_the_approval(audited, tmp_path):
    study, record = audited
    moved = shutil.move(record.folder, tmp_path)
    try:
        card = dataset_card(study)
    finally:
        shutil.move(moved, record.folder)
    assert "Approved, no run shown" in card and "would remove" in card and "No audit confirms that" in card


def test_overlap_and_cuts_are_reported_from_the_run(tmp_path):
    texts = [" ".join(f"w{row}x{column}" for column in range(30)) for row in range(4)]
    tests = write_jsonl(tmp_path / "tests.jsonl", [texts[0], texts[3], "short"])
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [f"{texts[0]} and more", f"{texts[1]}\nfoot", "b\nfoot"])
    stages = [{"method": "overlap", "action": "report"}, {"method": "line"}]
    find([str(corpus)], configure(*stages, reference={"paths": [str(tests)]}), tmp_path / "out")
    page = words_of(report_html(Study(tmp_path / "none.duckdb"), tmp_path / "out"))
    assert "1 of 3 reference items matched (33.3%), in 1 document. Too short to check: 1" in page
    assert "not checked by embeddings" in page and "cut passages from 1" in page
    assert "holds no kept files" in page


def test_the_command_replaces_nothing_unasked(audited, tmp_path):
    def report(name, *more):
        output_of("report", "--study", audited[0].path, "--out", tmp_path / name, *more)
        return (tmp_path / name).read_text(encoding="utf-8")

    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(DupelabError, match="exists already"):
        report("README.md")
    with pytest.raises(DupelabError, match=r"ends in \.html"):
        report("corpus.jsonl", "--overwrite")
    with pytest.raises(DupelabError, match="not known to be dupelab's"):
        report("README.md", "--overwrite")
    assert (tmp_path / "README.md").read_text() == "mine"
    assert report("card.md").startswith("## Redundancies")
    assert report("card.md", "--overwrite").startswith("## Redundancies")
    assert report("report.html", str(audited[1].folder)).startswith("<!doctype html>")


def test_a_report_describes_the_very_file_and_quotes_only_its_removals(tmp_path):
    study = scanned(tmp_path, families(2, 150))
    name = setting_of(study)
    configs = [study.approvals.approve(study.approvals.propose(name), confirmed=True)]
    pool = study.pool()
    first_removals = pool.keys[pool.removal_pairs(pool.trials[name])]
    study.add_labels([Label(key, "distinct", EQUAL) for key in first_removals[:6]], "one")
    study.approvals.protect(int(largest_families(pool).index[0]), study.snapshot())
    configs.append(study.approvals.approve(study.approvals.propose(name), confirmed=True))
    counts = []
    for number, config in enumerate(configs, 1):
        gone = run_on(tmp_path, families(2, 150), config).table().to_pandas().query("stage == 2")
        counts.append(len(gone))
        assert f"would remove {len(gone)} documents" in dataset_card(study, approval=number)
        blocks = outcome.removals(gather(study, None, None, number), texts=True).blocks
        quoted = {(each.removed_id, each.kept_id) for each in blocks if isinstance(each, Quotation)}
        assert len(quoted) == 8 and quoted <= set(zip(gone["id"], gone["kept_id"], strict=True))
    assert counts[1] < counts[0] - 6
    assert f"as on other data, the setting removes {counts[0]} near" in dataset_card(study)
    assert "protects changed after the approval" in dataset_card(study, approval=1)
    with pytest.raises(DupelabError, match="no approval 3"):
        dataset_card(study, approval=3)


def test_identical_texts_splits_and_the_default_stage_are_described(tmp_path):
    long = " ".join(f"w{number}" for number in range(200))
    texts = [f"{SECRET} error page"] * 3 + [f"{long} left", f"{long} right", "N/A", "a question"]
    rows = [{"text": text, "split": "train"} for text in texts] + [{"text": "a question", "split": "test"}]
    run_on(tmp_path, rows)
    study = Study(tmp_path / "none.duckdb")
    page = words_of(report_html(study, tmp_path / "out"))
    for expected in (
        "No label or audit judges the identical copies. The most copied text occurs 3 times.",
        "splits stay whole (1 row). 1 other row was removed",
        "Plain MinHash at 0.8 would take 1 document",
        "1 document had no text, or only a placeholder",
        "with no word, number or symbol replaced",
        "symbols such as + and < are tokens",
        "similarity leaves out system turns",
    ):
        assert expected in page
    assert SECRET not in page and SECRET in report_html(study, tmp_path / "out", texts=True)
