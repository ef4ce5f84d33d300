"""Matches and clusters against brute force."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedupe_core.config import Keep
from dedupe_core.execution.runner import Resources
from dedupe_core.matching.buckets import buckets_in_memory
from dedupe_core.matching.clusters import decide
from dedupe_core.methods.corpus_view import CorpusView
from dedupe_core.methods.minhash import MinHash
from dedupe_core.methods.simhash import SimHash, largest_distance
from dedupe_core.pipeline.runs import find
from dedupe_core.text.documents import Documents
from tests.support import oracle
from tests.support.corpora import configure, families, removals, run_on, words, write_jsonl

seeded = settings(max_examples=40, derandomize=True, deadline=None)


def minhash_rule(stage, texts):
    sets = [oracle.shingles(text, stage.shingle_size) for text in texts]
    keys = [set(row) for row in stage.banding(CorpusView(len(texts))).keys(Documents.of(texts)).keys.tolist()]

    def closeness(a, b):
        similarity = oracle.jaccard(sets[a], sets[b])
        return similarity if similarity >= stage.threshold or not stage.verify else None

    return keys, closeness


def simhash_rule(stage, texts):
    prints = [int.from_bytes(row.tobytes()) for row in stage.measure.fingerprints(Documents.of(texts))]

    def closeness(a, b):
        distance = (prints[a] ^ prints[b]).bit_count()
        return -distance if distance <= stage.distance else None

    return [{"everyone"}] * len(texts), closeness


def decided(stage, texts, clusters, corpus_size=None):
    documents = Documents.of(texts)
    banding = stage.banding(CorpusView(corpus_size or len(texts)))
    buckets = buckets_in_memory(stage, banding, documents)
    found, capped = decide(stage, banding, Keep(clusters=clusters), documents, buckets)
    return dict(zip(found.removed.tolist(), found.matched.tolist(), strict=True)), capped


@seeded
@given(
    seed=st.integers(0, 10**6),
    size=st.integers(1, 5),
    rows=st.integers(1, 6),
    threshold=st.sampled_from([0.2, 0.5, 0.8, 1.0]),
    verify=st.booleans(),
    clusters=st.sampled_from(["direct", "connected"]),
)
def test_minhash_equals_brute_force(seed, size, rows, threshold, verify, clusters):
    texts = families(seed)
    stage = MinHash(shingle_size=size, bands=12, rows=rows, threshold=threshold, verify=verify)
    expected = getattr(oracle, clusters)(range(len(texts)), *minhash_rule(stage, texts))
    assert decided(stage, texts, clusters)[0] == expected


@seeded
@given(seed=st.integers(0, 10**6), cap=st.integers(1, 5), threshold=st.sampled_from([0.7, 0.9]))
def test_the_cap_follows_keep_order_and_is_counted(seed, cap, threshold):
    texts = families(seed, 300)
    stage = MinHash(shingle_size=1, bands=4, rows=1, threshold=threshold, bucket_cap=cap)
    rule = minhash_rule(stage, texts)
    found, capped = decided(stage, texts, "direct")
    assert found == oracle.direct(range(len(texts)), *rule, cap=cap)
    assert len(capped) or found == oracle.direct(range(len(texts)), *rule)


@seeded
@given(
    seed=st.integers(0, 10**6),
    bits=st.sampled_from([64, 128, 384]),
    share=st.floats(0, 1),
    weights=st.sampled_from(["set", "count"]),
    clusters=st.sampled_from(["direct", "connected"]),
    corpus_size=st.sampled_from([None, 10**5]),
)
def test_simhash_misses_nothing_within_its_distance(seed, bits, share, weights, clusters, corpus_size):
    texts = families(seed)
    stage = SimHash(
        shingle_size=1, bits=bits, distance=round(share * largest_distance(bits)), weights=weights
    )
    expected = getattr(oracle, clusters)(range(len(texts)), *simhash_rule(stage, texts))
    assert decided(stage, texts, clusters, corpus_size)[0] == expected


@pytest.mark.parametrize("clusters", ["direct", "connected"])
@pytest.mark.parametrize(
    ("stage", "rule"),
    [
        (MinHash(shingle_size=2, bands=20, rows=3, threshold=0.6), minhash_rule),
        (SimHash(shingle_size=1, distance=7), simhash_rule),
    ],
)
def test_a_run_in_many_small_tasks_equals_brute_force(tmp_path, stage, rule, clusters):
    texts = families(7, 600)
    keys, closeness = rule(stage, texts)
    expected = getattr(oracle, clusters)(oracle.longest_first(texts), keys, closeness)
    config = configure(stage.model_dump(), keep={"clusters": clusters})
    record = run_on(tmp_path, texts, config, resources=Resources(memory_limit=1 << 20))
    assert removals(record) == {str(a): str(b) for a, b in expected.items()}
    if clusters == "direct":
        rows = record.table().to_pylist()
        assert np.allclose(
            [r["score"] for r in rows], [abs(closeness(r["row"], r["matched_row"])) for r in rows]
        )


@pytest.mark.parametrize("rule", ["first", "last", "longest"])
@pytest.mark.parametrize("seed", range(3))
def test_identical_texts_share_the_fate_of_the_one_that_stands_for_them(tmp_path, rule, seed):
    rng = random.Random(seed)
    texts = rng.choices(families(seed, 80), k=300)
    stage = MinHash(shingle_size=2, bands=6, rows=4, verify=False)
    keys, closeness = minhash_rule(stage, texts)
    order = {"first": range(300), "last": range(299, -1, -1), "longest": oracle.longest_first(texts)}[rule]
    expected = oracle.connected(order, keys, closeness)
    record = run_on(
        tmp_path, texts, configure(stage.model_dump(), keep={"clusters": "connected", "rule": rule})
    )
    found = {row["row"]: (row["matched_row"], row["score"]) for row in record.table().to_pylist()}
    assert found == {a: (b, pytest.approx(closeness(a, b))) for a, b in expected.items()}


@pytest.mark.parametrize("stage", [{"method": "exact"}, {"method": "minhash", "verify": False}])
def test_texts_are_compared_as_a_cut_leaves_them(tmp_path, stage):
    texts = ["a banner of five words: short", "a banner of five words then this", " then this"]
    config = configure(
        {"method": "substring", "tokens": 5}, stage, keep={"rule": "first", "clusters": "connected"}
    )
    assert removals(run_on(tmp_path, texts, config)) == {"2": "1"}


def test_a_record_written_in_parts_is_the_same(tmp_path, monkeypatch):
    texts = [f"{text}\nthe same footer" for text in families(3)]
    config = configure({"method": "minhash", "shingle_size": 1}, {"method": "line"})
    whole = run_on(tmp_path / "whole", texts, config)
    monkeypatch.setattr("dedupe_core.pipeline.tables._ROWS_PER_GROUP", 7)
    parts = run_on(tmp_path / "parts", texts, config)
    for name in ("removed.parquet", "cuts.parquet"):
        assert len(whole.table(name)) > 14
        assert parts.table(name).to_pylist() == whole.table(name).to_pylist()


def test_threads_can_share_a_work_folder_that_is_not_local(tmp_path):
    corpus, config = [str(write_jsonl(tmp_path / "corpus.jsonl", families(2, 3000)))], configure()
    resources = Resources(threads=8, memory_limit=1 << 20)
    remote = find(corpus, config, f"memory://{tmp_path.name}", resources=resources)
    assert remote.table().equals(find(corpus, config, tmp_path / "out").table())


@pytest.mark.parametrize("rule", ["first", "last", "longest", "random"])
@pytest.mark.parametrize("stage", [{"method": "exact", "prefix": 40}, {"method": "minhash", "verify": False}])
def test_a_large_cluster_is_shared_among_tasks_with_the_same_result(tmp_path, stage, rule):
    rng = random.Random(4)
    forms = [" ".join(words(rng, 60)) for _ in range(3)]
    texts = [f"{rng.choice(forms)} {rng.randrange(10**4)}" for _ in range(1500)] + families(4, 200)
    rng.shuffle(texts)
    config, tasks = configure(stage, keep={"clusters": "connected", "rule": rule}), {}
    whole = run_on(tmp_path / "whole", texts, config)
    options = {
        "resources": Resources(memory_limit=1 << 20),
        "progress": lambda title, _, n: tasks.update({title: n}),
    }
    shared = run_on(tmp_path / "shared", texts, config, **options)
    assert (
        tasks[f"Stage 1, {stage['method']}: comparing"] > 20 and whole.summary.stages[0].largest_cluster > 400
    )
    assert shared.table().equals(whole.table()) and shared.summary.stages == whole.summary.stages


def test_an_empty_reference_corpus_takes_no_copies(tmp_path):
    reference = {"paths": [str(write_jsonl(tmp_path / "reference.jsonl", []))]}
    stage = {"method": "minhash", "verify": False, "against": "reference"}
    config = configure(stage, keep={"clusters": "connected"}, reference=reference)
    assert run_on(tmp_path, ["the same text"] * 3, config).counts["removed"] == 0
