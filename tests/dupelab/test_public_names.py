"""The names that `dupelab` offers, and the examples in their docstrings."""

import inspect
import re
import subprocess
import sys
import textwrap

import pytest

import dupelab
from tests.support.corpora import families, write_jsonl


def run_example(name, **given):
    """Run the indented lines of a docstring, and return the variables that they set."""
    lines = re.findall(r"^    .*\n?", inspect.getdoc(getattr(dupelab, name)), re.MULTILINE)
    assert f"dupelab.{name}(" in "".join(lines)
    variables = {"dupelab": dupelab, **given}
    exec(textwrap.dedent("".join(lines)), variables)
    return variables


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_jsonl(tmp_path / "corpus.jsonl", families(1))


def test_dir_lists_the_public_names_and_each_exists_after_a_plain_import():
    assert set(dir(dupelab)) == {*dupelab.__all__, "exports", "report"}
    code = "import dupelab; dupelab.exports.compare_for, dupelab.report.write_report"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(dupelab, name).__name__.endswith(name) for name in dir(dupelab))


def test_the_examples_of_find_and_apply(corpus, tmp_path):
    found = run_example("find")["record"]
    assert found.counts["removed"] > 0 and not (tmp_path / "deduplicated/kept").exists()
    run_example("apply")
    assert len((tmp_path / "deduplicated/kept/corpus.jsonl").read_text().splitlines()) == found.counts["kept"]


def test_the_example_of_export():
    assert "import MinHash" in run_example("export")["script"]


def test_the_example_of_deduplicate():
    result = run_example("deduplicate")["result"]
    assert result.kept == ["The cat sat.", "A dog barked."]
    assert result.removals[["row", "kept_row"]].to_numpy().tolist() == [[2, 0]]


def test_the_examples_of_a_run_and_of_what_is_made_from_a_study(corpus):
    removed = run_example("run")["record"].counts["removed"]
    study = dupelab.scan(corpus)
    assert run_example("compare_for", study=study)["scored"].tool == "datatrove"
    assert run_example("report_html", study=study)["page"].lstrip().startswith("<!doctype html>")
    assert removed and re.search(rf"\b{removed}\b", run_example("dataset_card", study=study)["section"])


def test_excerpts_show_a_cut_in_its_text(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", ["one\nthe same line\ntwo", "three\nthe same line\nfour"])
    dupelab.find(corpus, {"stage": [{"method": "line"}]}, out=tmp_path / "out")
    (excerpt,) = dupelab.excerpts(dupelab.Record.open(tmp_path / "out"), [0])
    assert isinstance(excerpt, dupelab.Excerpt) and excerpt.cut.strip() == "the same line"
