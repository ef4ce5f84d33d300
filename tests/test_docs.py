"""The manual's examples run and print what it shows, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

import dupelab
from dedupe_core.config import Config, parse
from dupelab.resources import data_folder
from labels.study import Study

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
OMISSION = "[...]"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def table(page, heading):
    """Return the cells of the table whose first column has this heading, without their markup."""
    rows = re.search(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page.read_text(encoding="utf-8"))[1]
    return [[cell.strip(" `*") for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def shows(shown, printed):
    """Whether the output is as shown, line for line. An omission stands for one line or more."""
    lines = (r"(?:.*\n)+" if line == OMISSION else re.escape(line + "\n") for line in shown.splitlines())
    return bool(re.fullmatch("".join(lines), printed))


def sample():
    lines = (data_folder() / "sample.jsonl").read_text(encoding="utf-8").splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(data_folder() / "sample.jsonl", "corpus.jsonl")


def test_shown_output_must_be_whole_but_for_its_omissions():
    assert shows("a\n[...]\nd\n", "a\nb\nc\nd\n")
    assert not any(shows(shown, "a\nb\n") for shown in ("", "a\n", "a\nc\n", "a\n[...]\nb\n", "b\n[...]\n"))


@pytest.mark.parametrize("page", ["tutorial.md", "guides/defaults.md", "guides/audits.md"])
def test_commands_print_what_the_page_shows(page, corpus, dupelab_command, monkeypatch):
    (script,) = examples(DOCS / "tutorial.md", "python")
    Path("fill.py").write_text(script)
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(examples(DOCS / page, "console")))
    assert steps
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0])
        else:
            printed = dupelab_command(*arguments)
            assert shows(shown, printed), f"$ {command}\n{printed}"


def test_what_the_default_merges():
    text = sample()["gazette/bridge"]["text"]
    for one, other, result, _ in table(DOCS / "guides/defaults.md", "One text"):
        kept = dupelab.deduplicate([f"{text} {one}", f"{text} {other}"]).kept
        assert len(kept) == {"Merged": 1, "Both stay": 2}[result], other


def test_the_worked_example(corpus):
    dupelab.scan("corpus.jsonl", "study.duckdb")
    page, rows, pool = DOCS / "concepts.md", sample(), Study("study.duckdb").pool()
    ids = pool.documents["id"]
    jaccards = {frozenset((ids[pair.a], ids[pair.b])): pair.jaccard_w5 for pair in pool.pairs.itertuples()}
    recommended = {"method": "minhash", "shingle_size": 1, "threshold": 0.5, "same_numbers": True}
    settings = [{"preset": "plain-minhash"}, {}, {"config": {"stage": [recommended]}}]
    for column, (_, first, second, _, jaccard, duplicates) in enumerate(table(page, "Pair"), 1):
        assert f"{jaccards[frozenset((first, second))]:.2f}" == jaccard
        same = rows[first]["item"] == rows[second]["item"]
        assert duplicates == ("Yes" if same else "No")
        for options, results in zip(settings, table(page, "Setting"), strict=True):
            kept = dupelab.deduplicate([rows[first]["text"], rows[second]["text"]], **options).kept
            merged, apart = ("Merged", "Missed") if same else ("Wrongly merged", "Kept apart")
            assert results[column] == (merged if len(kept) == 1 else apart)


def test_the_python_page(corpus):
    names = {}
    exec("".join(examples(DOCS / "reference/python.md", "python")), names)
    assert len(names["result"].removals)
    assert "datasketch" in names["script"]


def test_configurations_are_valid():
    tables = [tomllib.loads(example) for page in PAGES for example in examples(page, "toml")]
    assert all(parse(Config, each, "example").stage for each in tables)
    assert len(tables) >= 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
            assert anchor in {
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            }


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*\.md)", PAGES[0].read_text(encoding="utf-8"))
    assert {ROOT / target for target in linked} == set(PAGES[1:])
