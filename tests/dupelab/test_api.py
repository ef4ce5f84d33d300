import json

import altair as alt
import pandas as pd
import pyarrow as pa
import pytest

import dupelab
from dupelab.demo import prepare_demo
from labels.study import Study
from tests.support.corpora import families, write_jsonl

STORY = (
    "The harbour ferry resumed its morning crossings on Monday after the storm had closed the northern pier"
)
TEXTS = [STORY, "Bees keep the hive warm in winter.", None, f"{STORY} again", STORY]
COLUMNS = {"body": TEXTS, "id": [10, 11, 12, 13, 2**63 - 1], "stars": [1.5, None, 2.0, 3.0, 4.0]}


def frame_of(library):
    if library == "pandas":
        return pd.DataFrame(COLUMNS, index=list("vwxyz"))
    if library == "polars":
        return pytest.importorskip("polars").DataFrame(COLUMNS)
    if library == "datasets":
        return pytest.importorskip("datasets").Dataset.from_dict(COLUMNS)
    return pa.table(COLUMNS)


def values(frame, name):
    column = frame[name]
    return column.to_pylist() if isinstance(frame, pa.Table) else [None if pd.isna(v) else v for v in column]


def test_a_list_of_strings():
    result = dupelab.deduplicate(TEXTS)
    assert result.kept == TEXTS[1:4]
    assert result.removals[["row", "kept_row"]].values.tolist() == [[0, 3], [4, 3]]
    assert dupelab.deduplicate([]).kept == []


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "datasets"])
def test_frames_come_back_in_their_own_type(library):
    frame = frame_of(library)
    result = dupelab.deduplicate(frame, text="body")
    assert type(result.kept) is type(frame)
    assert [values(result.kept, name) for name in COLUMNS] == [column[1:4] for column in COLUMNS.values()]
    assert result.removals["id"].tolist() == ["10", str(2**63 - 1)]
    if library == "pandas":
        assert list(result.kept.index) == list("wxy")


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "datasets"])
def test_cut_texts_come_back(library, monkeypatch):
    monkeypatch.setitem(COLUMNS, "body", ["Menu\nOne more line", "Menu\nTwo", None, "Three", "Four"])
    kept = dupelab.deduplicate(frame_of(library), preset="oscar", text="body").kept
    assert values(kept, "body") == ["Menu\nOne more line", "Two", None, "Three", "Four"]
    assert values(kept, "id") == COLUMNS["id"]


def test_mistakes_are_named():
    with pytest.raises(dupelab.DupelabError, match=r"no column 'text'.*body"):
        dupelab.deduplicate(pd.DataFrame(COLUMNS))
    with pytest.raises(dupelab.DupelabError, match="only strings"):
        dupelab.deduplicate(["one", 2])
    with pytest.raises(dupelab.DupelabError, match="Cannot deduplicate a str"):
        dupelab.deduplicate("corpus.jsonl")
    with pytest.raises(TypeError, match="treshold"):
        dupelab.deduplicate(["one"], treshold=0.5)


def test_a_study_in_a_notebook(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", families(1, 300))
    study = dupelab.scan(corpus, tmp_path / "study.duckdb")
    study.label(study.pairs(40).assign(label="template"), "ada")
    [name] = study.add({"method": "minhash", "shingle_size": 2, "threshold": 0.75})

    def precision():
        return study.estimates().set_index("name").loc[name, "precision"]

    assert precision() < 0.3
    study.set_policy(template=True)
    assert precision() > 0.7
    for chart in (study.precision_recall(), study.histogram("hamming_w1"), study.s_curve(name)):
        assert isinstance(chart, alt.LayerChart)
        assert chart.to_dict()["layer"]

    record = dupelab.run(corpus, study.approve(name, yes=True), out=tmp_path / "out")
    assert record.summary.stages[1].removed == study.compare()[name].removals.estimate
    assert study.audit(tmp_path / "out", 10).queued == 10
    assert len(study.labels()) == 40

    study.label(study.pairs(10).assign(label="template"), "ada")
    study.set_policy(template=False)
    result = study.audit(tmp_path / "out")
    assert result.wrong == json.loads((tmp_path / "out" / "run.json").read_text())["audit"]["wrong"] == 10

    study.approve(name, tmp_path / "dedupe.toml", yes=True)
    with pytest.raises(dupelab.DupelabError, match=r"exists already.*yes=True"):
        study.approve("exact", tmp_path / "dedupe.toml")


def test_the_demo_builds_a_real_corpus_and_spares_other_studies(tmp_path):
    study = Study(tmp_path / "study.duckdb")
    prepare_demo(study)
    pool = study.pool()
    assert pool.facts.sources.keys() == {"pandas", "numpy", "pyarrow", "streamlit"}
    assert pool.facts.documents > 3000
    assert set((pool.pairs["jaccard_w3"] * 10).astype(int)) >= set(range(10))

    dupelab.scan(write_jsonl(tmp_path / "mine.jsonl", ["my text"]), study.path)
    with pytest.raises(dupelab.DupelabError, match="another corpus"):
        prepare_demo(study)


def test_every_copy_of_a_protected_text_stays(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", ["Access denied"] * 3 + ["a real page"] * 2)
    study = dupelab.scan(corpus, tmp_path / "study.duckdb")
    largest = study.most_copied().iloc[0]
    assert (largest["opening"], largest["copies"]) == ("Access denied", 3)
    study.protect_copies(largest["digest"])
    assert list(study.most_copied()["protected"]) == [True, False]
    assert dupelab.run(corpus, study.approve("exact"), out=tmp_path / "out").table()["id"].to_pylist() == [
        "4"
    ]
    study.protect_copies(largest["digest"], on=False)
    assert study.approve("exact").keep.exempt == ()
    with pytest.raises(dupelab.DupelabError, match="A digest is 16"):
        study.protect_copies("Access denied")
