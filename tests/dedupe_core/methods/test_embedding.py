"""The embedding stage on precomputed vectors, against brute force."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import dupelab
from dedupe_core.embeddings.neighbours import near_buckets
from dedupe_core.embeddings.quantised import min_product, products, quantise
from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Resources
from dedupe_core.methods import embedding
from dedupe_core.methods.corpus_view import InMemory
from dedupe_core.methods.embedding import Embedding
from dedupe_core.text.documents import Documents
from tests.support.corpora import configure, removals, run_on, write_jsonl
from tests.support.vectors import cosines, direct, families, run_vectors, turned, unit, write_vectors

EXACT = {"method": "exact"}
READY = {"vectors": "vector"}
SMALL_TASKS = Resources(memory_limit=1 << 20, threads=3)


def stage(threshold=0.9, **keys):
    return {"method": "embedding", "threshold": threshold} | keys


@pytest.mark.parametrize("threshold", [0.6, 0.8, 0.9, 0.99])
def test_direct_clusters_equal_brute_force(tmp_path, threshold):
    vectors = families(1, 700)
    scores = cosines(vectors)
    record = run_vectors(tmp_path, vectors, stage(threshold))
    assert removals(record) == direct(scores, threshold) != {}
    for row in record.table().to_pylist():
        assert row["score"] == pytest.approx(scores[row["row"], row["matched_row"]], abs=1e-12)


def test_connected_clusters_equal_brute_force(tmp_path):
    vectors = families(2)
    component = connected_components(cosines(vectors) >= 0.85)[1].tolist()
    firsts = {str(row): str(component.index(own)) for row, own in enumerate(component)}
    record = run_vectors(tmp_path, vectors, stage(0.85), keep={"clusters": "connected"})
    assert removals(record) == {row: first for row, first in firsts.items() if row != first}


def test_scope_keeps_parts_apart(tmp_path):
    vectors, part = families(3), np.arange(300) % 3
    record = run_vectors(tmp_path, vectors, stage(scope="part"), columns={"part": part})
    assert removals(record) == direct(cosines(vectors) * (part[:, None] == part), 0.9)


def test_semdedup_compares_within_cells_and_keeps_the_least_typical(tmp_path):
    vectors = families(4, 600)
    setting = Embedding(threshold=0.8, probes=1, cells=40, keep_atypical=True)
    table = pa.table({"text": pa.array(["a"] * 600, pa.large_string()), "vectors": list(vectors)})
    centroids = setting._train(InMemory(Documents(table), 600).embeddings(None)).centroids
    closeness = quantise(vectors).astype(np.int64) @ centroids.astype(np.int64).T
    cell, order = closeness.argmax(axis=1), np.argsort(closeness.max(axis=1), kind="stable")
    means = [unit(vectors[cell == number]).mean(axis=0) for number in range(40)]
    assert np.diag(cosines(means, centroids)).min() > 0.98

    expected = direct(cosines(vectors) * (cell[:, None] == cell), 0.8, order)
    assert expected != direct(cosines(vectors), 0.8, order)
    for resources in (None, SMALL_TASKS):
        assert removals(run_vectors(tmp_path, vectors, setting, resources=resources)) == expected


@pytest.mark.parametrize(("threshold", "topics"), [(0.95, 0), (0.9, 0), (0.9, 30)])
def test_cells_find_the_pairs_right_at_the_threshold(tmp_path, monkeypatch, threshold, topics):
    monkeypatch.setattr(embedding, "EXACT_DOCUMENTS", 1000)
    rng = np.random.default_rng(5)
    originals = rng.standard_normal((4000, 64))
    if topics:
        originals += rng.standard_normal((topics, 64))[rng.integers(topics, size=4000)]
    vectors = np.concatenate([originals, turned(rng, originals[:2000], threshold + 1e-5)]).astype(np.float32)
    record = run_vectors(tmp_path, vectors, stage(threshold))
    found, counts = removals(record), record.summary.stages[0].model_dump(exclude_unset=True)
    assert counts["probes"] <= counts["cells"] / 4
    assert sum(found.get(str(4000 + row)) == str(row) for row in range(2000)) >= 0.98 * 2000
    assert removals(run_vectors(tmp_path, vectors, stage(threshold), resources=SMALL_TASKS)) == found


def test_a_crowd_costs_no_recall(tmp_path):
    rng = np.random.default_rng(6)
    crowds = [turned(rng, np.tile(rng.standard_normal(24), (700, 1)), 0.97) for _ in range(2)]
    vectors = rng.permutation(np.concatenate([*crowds, families(6)])).astype(np.float32)
    record = run_vectors(tmp_path, vectors, stage(0.93))
    assert removals(record) == direct(cosines(vectors), 0.93)
    assert record.counts["capped"] == 0


def test_a_cap_that_is_met_is_counted(tmp_path):
    vectors = families(7, 600, 6)
    record = run_vectors(tmp_path, vectors, stage(0.9, bucket_cap=2))
    assert record.counts["capped"] > 0
    assert min(record.table()["score"].to_pylist()) >= 0.9


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.sampled_from([2, 5, 40]),
    st.floats(0.5, 1),
    st.integers(1, 40),
    st.integers(0, 700),
)
def test_every_near_pair_with_a_host_shares_a_bucket(seed, dimensions, threshold, most, hosts):
    vectors = families(seed, 700, dimensions)
    buckets = near_buckets(quantise(vectors), hosts, min_product(threshold, dimensions), most)
    together = np.eye(700, dtype=bool)
    for members in map(buckets.row, range(buckets.rows)):
        together[np.ix_(members, members)] = True
    assert together[:hosts][cosines(vectors)[:hosts] >= threshold].all()


@pytest.mark.parametrize("dimensions", [3, 384, 8192])
def test_products_of_codes_are_exact(dimensions):
    codes = quantise(np.abs(np.random.default_rng(8).standard_normal((20, dimensions))) + 5)
    assert (products(codes, codes) == codes.astype(np.int64) @ codes.astype(np.int64).T).all()


@pytest.mark.parametrize("most_items", [1000, 10])
def test_overlap_reports_every_contaminated_item(tmp_path, monkeypatch, most_items):
    monkeypatch.setattr(embedding, "EXACT_ITEMS", most_items)
    items, training = np.split(families(9, 400), [80])
    corpus, reference = (
        write_vectors(tmp_path / f"{n}.parquet", own) for n, own in enumerate((training, items))
    )
    options = {"preset": "embedding-overlap", "reference": reference, "vectors": "vector"}
    record = dupelab.run(corpus, out=tmp_path / "out", **options)
    scores = cosines(training, items)
    close = scores >= 0.85
    assert removals(record) == {
        str(row): str(scores[row].argmax()) for row in np.flatnonzero(close.any(axis=1))
    }
    assert record.summary.stages[0].overlap.contaminated == close.any(axis=0).sum() > 0
    assert len(record.table("overlaps.parquet")) == close.sum()


def test_images_under_one_caption_or_none_are_not_identical(tmp_path):
    vectors = [[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 0], [0, 0.01, 1]]
    captions = ["a photo", "a photo", "a photo", None, "", "", None]
    assert removals(run_vectors(tmp_path, vectors, EXACT, columns={"text": captions})) == {"2": "0", "5": "4"}
    record = run_vectors(tmp_path, vectors, columns={"text": captions})
    assert removals(record) == {"2": "0", "5": "4", "6": "3"}
    assert pq.read_table(tmp_path / "out/kept/corpus.parquet")["text"].to_pylist() == ["a photo"] * 2 + [
        None,
        "",
    ]


@pytest.mark.parametrize("method", ["minhash", "simhash"])
@pytest.mark.parametrize("shingle", ["word", "char"])
def test_lexical_stages_leave_rows_without_text(tmp_path, method, shingle):
    lexical = {"method": method, "shingle": shingle, "shingle_size": 1}
    assert removals(run_vectors(tmp_path, families(10), lexical)) == {}


def test_rows_without_a_usable_vector_are_kept_and_counted(tmp_path):
    broken = [None, [], [0, 0], [float("nan"), 1], [float("inf"), 1], [None, 1]]
    vectors = [*broken, *broken, [1, 2], [2, 4.5]]
    record = run_vectors(tmp_path, vectors, EXACT, stage(), columns={"text": ["a photo"] * 14})
    assert removals(record) == {"13": "12"}
    assert (record.counts["empty"], record.counts["kept"]) == (12, 13)


def test_json_lines_need_no_text_and_are_kept_as_they_were(tmp_path):
    vectors = families(11)
    rows = [{"id": str(number), "vector": vector.tolist()} for number, vector in enumerate(vectors)]
    found = removals(run_on(tmp_path, rows, configure(EXACT, stage(), input=READY)))
    assert found == direct(cosines(vectors), 0.9)
    kept = (tmp_path / "out/kept/corpus.jsonl").read_text().splitlines()
    assert list(map(json.loads, kept)) == [row for row in rows if row["id"] not in found]


def test_a_table_in_memory():
    table = pa.table({"vector": [[1.0, 0.0], [0.0, 1.0], [1.0, 0.01]]})
    assert dupelab.deduplicate(table, {"stage": [stage()]}, vectors="vector").kept == table[:2]


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1, 2], [3, 4], [5, 6, 7]], r"corpus.jsonl: the vector of record 3 has 3 numbers.* has 2"),
        (["[1, 2]", "[3, 4]"], "`vector` must hold lists of numbers"),
        ([[0, 0], None], "No row has a usable vector"),
        ([[1] * 8193], "the limit is 8,192"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, vectors, message):
    with pytest.raises(DupelabError, match=message):
        run_on(tmp_path, [{"text": "a", "vector": own} for own in vectors], configure(stage(), input=READY))


def test_a_missing_field_is_named(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": "a", "embedding": [1, 2]}])
    with pytest.raises(DupelabError, match=r"no field `vector`.*embedding"):
        dupelab.run(corpus, preset="semdedup", vectors="vector", out=tmp_path / "out")


def test_more_vectors_than_the_memory_limit_allows_are_refused(tmp_path):
    with pytest.raises(DupelabError, match="Pass --memory-limit 2MiB"):
        run_vectors(tmp_path, np.ones((600, 4096), np.float32), stage(), resources=SMALL_TASKS)


@pytest.mark.parametrize(
    ("stages", "tables", "message"),
    [
        ([stage(keep_atypical=True)], {}, "goes with `probes`"),
        ([stage(model="some/model")], {"input": READY}, "not both"),
        ([{"method": "line"}], {"input": READY}, "cannot run with precomputed `vectors`"),
        ([stage()], {"input": READY, "reference": {"paths": ["test.jsonl"]}}, "must both name"),
    ],
)
def test_contradictory_settings_are_refused(stages, tables, message):
    with pytest.raises(DupelabError, match=message):
        configure(*stages, **tables)
