"""The known faults that show in the commands, the report or the app."""

import json
import re

import pytest

from benchmarks.app_views import VIEWS
from labels.decisions.families import largest_families
from labels.study import Study
from tests.dedupe_core.pipeline.test_cases import DEGENERATE, on_a_template, prose
from tests.support.app_driver import go, scan, serve, view, visit
from tests.support.corpora import write_jsonl


@pytest.mark.parametrize("case", DEGENERATE)
def test_a_degenerate_corpus_goes_from_scan_to_report(dupelab_command, tmp_path, case):
    texts, removed = DEGENERATE[case]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", texts)
    dupelab_command("scan", corpus)
    assert "No others are left" in dupelab_command("pairs", "--out", "pairs.csv")
    assert "Imported 0 labels" in dupelab_command("label", "pairs.csv", "--reviewer", "ada")
    assert "exact" in dupelab_command("compare")
    assert json.loads(dupelab_command("compare", "--json"), parse_constant=pytest.fail)["recommended"] is None
    dupelab_command("approve", "exact", "--yes")
    assert f"{removed} go" in dupelab_command("run", corpus, "--config", "dedupe.toml", "--out", "out")
    for name in ("report.html", "card.md"):
        dupelab_command("report", "out", "--out", name)
        words = (tmp_path / name).read_text(encoding="utf-8").lower()
        assert "document" in words and not re.search(r"\b(nan|inf)\b", words)


def test_every_view_of_a_degenerate_corpus_is_drawn(start_app, new_visitor, tmp_path):
    app, visitor = serve(start_app, "--study", tmp_path / "study.duckdb"), new_visitor()
    for texts, _ in DEGENERATE.values():
        scan(tmp_path, write_jsonl(tmp_path / "corpus.jsonl", texts))
        page = visit(visitor, app)
        for title in VIEWS:
            go(page, title)  # which fails if the page breaks
            for name in page.get_by_role("tab").all_inner_texts():
                view(page, name)
                assert "NaN" not in page.inner_text("body")
        page.close()


def test_a_template_is_pointed_out(dupelab_command, tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [*on_a_template(3000), prose(2, 40), prose(3, 40)])
    assert "template" in dupelab_command("run", corpus, "--out", "out")
    dupelab_command("scan", corpus)
    assert largest_families(Study().pool())["family_size"].tolist() == [3000]
