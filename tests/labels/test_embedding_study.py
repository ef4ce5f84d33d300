"""Cosine as the third method of a study."""

import numpy as np
import pytest

from dedupe_core.methods import embedding
from dedupe_core.methods.embedding import Embedding
from dedupe_core.pipeline.runs import find
from dupelab.api.runs import make_plan
from labels.pool.settings import Setting
from labels.study import Study
from tests.support.corpora import removals, write_jsonl
from tests.support.vectors import cosines, families, write_vectors

VECTORS = families(1, 500, 32)


def scanned(folder, vectors=VECTORS, columns=None, **keys):
    corpus = write_vectors(folder / "corpus.parquet", vectors, **(columns or {}))
    Study(folder / "study.duckdb").scan(make_plan(corpus, vectors="vector", **keys))
    return Study(folder / "study.duckdb")


def removed_in_study(pool, name):
    ids, trial = pool.documents["id"].to_numpy(), pool.trials[name]
    return dict(zip(ids[trial.removed], ids[trial.matched], strict=True))


def removed_in_run(pool, name, folder):
    config = pool.setting(name).config(pool.plan.input)
    return removals(find(pool.plan.inputs, config, folder / name))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return scanned(tmp_path_factory.mktemp("study"), pairs_per_stratum=100_000)


def test_the_core_is_the_pairs_near_by_cosine_when_there_is_no_text(study):
    pool, scores = study.pool(), cosines(VECTORS)
    rows = pool.documents["position"].to_numpy()
    assert np.allclose(pool.pairs["cosine"], scores[rows[pool.pairs["a"]], rows[pool.pairs["b"]]])
    assert pool.pairs.loc[pool.pairs["core"], "weight"].sum() == np.triu(scores >= 0.7, 1).sum()
    flagged = pool.trials["embedding-0.9"].flagged
    assert pool.pairs["weight"][flagged].sum() == np.triu(scores >= 0.9, 1).sum()
    assert not any(len(each.removed) for name, each in pool.trials.items() if name.startswith("minhash"))


@pytest.mark.parametrize("name", ["embedding-0.7", "embedding-0.95", "semdedup"])
def test_the_setting_measured_is_the_setting_that_runs(study, tmp_path, name):
    assert removed_in_study(study.pool(), name) == removed_in_run(study.pool(), name, tmp_path) != {}


def test_study_and_run_lay_out_the_same_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "EXACT_DOCUMENTS", 100)
    pool = scanned(tmp_path, families(2, 2500, 16)).pool()
    assert removed_in_study(pool, "embedding-0.95") == removed_in_run(pool, "embedding-0.95", tmp_path)


def test_stored_vectors_serve_a_new_setting(study, tmp_path):
    new = [Setting.of(Embedding(threshold=0.87)), Setting.of(Embedding(threshold=0.3))]
    pool = study.try_settings([*new, Setting.of(Embedding(model="some/other"))])
    assert removed_in_study(pool, "embedding-0.87") == removed_in_run(pool, "embedding-0.87", tmp_path)
    assert "must be extended" in pool.untried["embedding-0.3"][1]
    assert "scanned again with that model" in pool.untried["embedding-other-0.95"][1]


def test_images_under_one_caption_stay_apart_and_are_shown(tmp_path):
    vectors, pictures = [[1, 0, 0], [1, 0.1, 0], [0, 0, 1], [1, 0, 0], None], [b"a", b"b", b"c", b"a", b"e"]
    study = scanned(tmp_path, vectors, {"text": ["a photo"] * 5, "image": pictures}, show=["image"])
    pool = study.pool()
    assert (pool.facts.distinct, pool.facts.identical, pool.facts.empty) == (3, 1, 1)
    assert removed_in_study(pool, "embedding-0.95") == {"1": "0"}
    shown = study.texts(pool.documents["digest"]).values()
    assert {text.id: text.image for text in shown} == {"0": b"a", "1": b"b", "2": b"c"}


def test_a_sampled_scan_projects_cosine_settings_but_not_semdedup(study, tmp_path):
    pool = scanned(tmp_path, anchors=250).pool()
    projected = len(pool.trials["embedding-0.9"].removed) * pool.facts.anchor_weight
    assert projected == pytest.approx(len(study.pool().trials["embedding-0.9"].removed), rel=0.25)
    assert "with 500 anchors" in pool.untried["semdedup"][1]


def test_without_vectors_semdedup_says_what_the_scan_needs(tmp_path):
    pool = Study(tmp_path / "study.duckdb").scan(
        make_plan(write_jsonl(tmp_path / "a.jsonl", ["a b c", "a b d"]))
    )
    assert "extended to embed" in pool.untried["semdedup"][1]
    assert "cosine" not in pool.pairs
