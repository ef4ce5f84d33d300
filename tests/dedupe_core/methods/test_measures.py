"""Bags, containment, edit similarity, agreeing bands, exact units and scope, against brute force."""

import random
import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from dedupe_core.config import parse_stage
from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Resources
from dedupe_core.methods.minhash import MinHash, collision_probability, signatures
from dedupe_core.methods.simhash import SimHash
from dedupe_core.text import edits
from dedupe_core.text.documents import Documents
from dedupe_core.text.shingles import Shingling
from tests.support import oracle
from tests.support.corpora import configure, edited, families, removals, run_on, words

seeded = settings(max_examples=20, derandomize=True, deadline=None)
seeds = st.integers(0, 10**6)
# So many bands of one row miss no pair at these thresholds.
WIDE = {"method": "minhash", "shingle_size": 1, "bands": 64, "rows": 1, "threshold": 0.5}
PAIR = np.array([0]), np.array([1])


def removed(factory, rows, stage, **keep):
    config = configure(stage, keep=keep)
    record = run_on(factory.mktemp("run"), rows, config, resources=Resources(memory_limit=1 << 20))
    return {int(a): int(b) for a, b in removals(record).items()}


def expected(texts, closeness):
    return oracle.direct(oracle.longest_first(texts), [{"all"}] * len(texts), closeness)


def set_jaccard(a, b):
    return oracle.jaccard(set(a), set(b))


def bag_jaccard(a, b):
    return (Counter(a) & Counter(b)).total() / (Counter(a) | Counter(b)).total()


def containment(a, b):
    return len(set(a) & set(b)) / min(len(set(a)), len(set(b)))


def edit_similarity(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return (max(len(a), len(b)) - row[-1]) / max(len(a), len(b))


MEASURES = {measure.__name__: measure for measure in (bag_jaccard, containment, edit_similarity)}


def repetitive(seed):
    """From few words, so that sets, bags and order all tell different stories."""
    return [" ".join(word[:2] for word in text.split()) for text in families(seed, 50, 20)]


@pytest.mark.parametrize(("size", "share"), [(1, 7 / 10), (2, 1 / 2), (3, 3 / 10)])
def test_broders_roses_as_bags(size, share):
    roses = Documents.of(["a rose is a rose is a rose", "a rose is a flower which is a rose"])
    assert MinHash(shingle_size=size, weights="count").scorer(roses).score(*PAIR) == [share]


@seeded
@given(seed=seeds, above=st.booleans())
def test_bags_equal_brute_force(tmp_path_factory, seed, above):
    texts = repetitive(seed)

    def closeness(a, b):
        score = bag_jaccard(texts[a].split(), texts[b].split())
        return score if score > 0.5 or (score == 0.5 and not above) else None

    stage = WIDE | {"weights": "count", "above": above}
    assert removed(tmp_path_factory, texts, stage) == expected(texts, closeness)


@seeded
@given(seed=seeds, measures=st.sets(st.sampled_from(list(MEASURES))))
def test_further_measures_must_all_pass(tmp_path_factory, seed, measures):
    texts = repetitive(seed)

    def closeness(a, b):
        pair = texts[a].split(), texts[b].split()
        passes = set_jaccard(*pair) >= 0.5 and all(MEASURES[name](*pair) > 0.8 for name in measures)
        return set_jaccard(*pair) if passes else None

    also = [{"measure": name, "threshold": 0.8, "above": True} for name in sorted(measures)]
    assert removed(tmp_path_factory, texts, WIDE | {"also": also}) == expected(texts, closeness)


@seeded
@given(seed=seeds, least=st.integers(1, 6), bits=st.sampled_from([1, 355]))
def test_agreeing_bands_and_bits_equal_brute_force(tmp_path_factory, seed, least, bits):
    texts = families(seed)
    documents = Documents.of(texts)
    bands = signatures(documents.shingles(Shingling(size=2)), 18, 1).reshape(-1, 6, 3)
    fingerprints = SimHash(shingle_size=1, bits=384, weights="count").measure.fingerprints(documents)
    prints = [int.from_bytes(row.tobytes()) for row in fingerprints]

    def closeness(a, b):
        if (bands[a] == bands[b]).all(1).sum() >= least and 384 - (prints[a] ^ prints[b]).bit_count() >= bits:
            return oracle.jaccard(oracle.shingles(texts[a], 2), oracle.shingles(texts[b], 2))
        return None

    stage = {"method": "minhash", "shingle_size": 2, "bands": 6, "rows": 3, "min_bands": least}
    also = [{"measure": "simhash", "shingle_size": 1, "bits": 384, "threshold": bits}]
    found = removed(tmp_path_factory, texts, stage | {"verify": False, "also": also})
    assert found == expected(texts, closeness)


def test_the_curve_for_several_bands_is_binomial():
    assert collision_probability(0.95, 6, 14, 2) == pytest.approx(binom.sf(1, 6, 0.95**14))


@seeded
@given(seed=seeds, edit_count=st.integers(0, 30))
def test_edit_similarity_in_parts_never_errs_high(seed, edit_count):
    rng = random.Random(seed)
    first = words(rng, 200, rng.choice([2, 3000]))
    second = edited(rng, first, edit_count)[rng.randrange(30) :]
    tokens = Documents.of([" ".join(first), " ".join(second)]).sequences(Shingling())
    assert edits.edit_similarity(tokens, *PAIR) == [edit_similarity(first, second)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edits, "MAX_TOKENS", 40)
        in_parts = edits.edit_similarity(tokens, *PAIR)
        assert in_parts <= edit_similarity(first, second)
        assert in_parts == edits.edit_similarity(tokens, *PAIR[::-1])


def test_huge_texts_stay_in_step_after_an_insertion():
    rng = random.Random(0)
    text = words(rng, 200_000)
    tokens = Documents.of([" ".join(text), " ".join(words(rng, 20_000) + text)]).sequences(Shingling())
    assert edits.edit_similarity(tokens, *PAIR)[0] == pytest.approx(200 / 220, abs=0.001)


def test_identifiers_keep_underscores_and_drop_numbers(tmp_path_factory):
    code = [
        "row_count = load(path, 10)",
        "row_count=load( path,0x2F )",
        "count_row = load(path, 10)",
        "a + 1",
    ]
    stage = WIDE | {"threshold": 1, "identifiers": True, "min_tokens": 3}
    assert removed(tmp_path_factory, [*code, "a + 1", "1 2 3", "4 5 6"], stage) == {0: 1}


@seeded
@given(seed=seeds, threshold=st.sampled_from([0.5, 0.8, 1]))
def test_containment_equals_brute_force(tmp_path_factory, seed, threshold):
    rng = random.Random(seed)
    pages = [words(rng, rng.randrange(30, 2000)) for _ in range(6)]
    for _ in range(30):
        page = rng.choice(pages)
        start = rng.randrange(len(page))
        pages.append(edited(rng, page[start : start + rng.randrange(10, 120)], rng.choice([0, 0, 1, 5])))
    texts = [" ".join(page) for page in pages]
    sets = [oracle.shingles(text, 5) for text in texts]

    def closeness(a, b):
        shorter = min(a, b, key=lambda i: (len(texts[i]), -len(sets[i])))
        share = len(sets[a] & sets[b]) / len(sets[shorter])
        return share if share >= threshold and min(len(pages[a]), len(pages[b])) >= 20 else None

    stage = {"method": "containment", "threshold": threshold}
    assert removed(tmp_path_factory, texts, stage) == expected(texts, closeness)


def test_an_excerpt_is_found_in_a_long_page_and_never_replaces_it(tmp_path):
    page = words(random.Random(0), 50_000)
    excerpt, spam = page[31_000:31_030], page[100:130] * 2000
    texts = [" ".join(text) for text in (excerpt, page, spam)]
    config = configure({"method": "containment"})
    assert removals(run_on(tmp_path, texts, config)) == {"0": "1"}
    with pytest.raises(DupelabError, match=r"--memory-limit \d+MiB"):
        run_on(tmp_path, texts, config, resources=Resources(memory_limit=1 << 20))
    for keep in ({"rule": "first"}, {"clusters": "connected"}):
        with pytest.raises(DupelabError, match="in favour of an excerpt"):
            configure({"method": "containment"}, keep=keep)


@settings(seeded, max_examples=80)
@given(
    rows=st.lists(st.tuples(*[st.none() | st.text("aAж; ", max_size=4)] * 3), min_size=1, max_size=40),
    field=st.sampled_from([None, "url", "source"]),
    prefix=st.sampled_from([None, 1, 3]),
    normalise=st.booleans(),
    scope=st.sampled_from([None, "url", "source"]),
    least=st.integers(2, 3),
)
def test_exact_units_equal_brute_force(tmp_path_factory, rows, field, prefix, normalise, scope, least):
    rows = [{"id": str(i), "text": a, "url": b, "source": c} for i, (a, b, c) in enumerate(rows * 2)]
    clusters = {}
    for i, row in enumerate(rows):
        value = (row[field or "text"] or "")[:prefix]
        if value.strip() and (row["text"] or "").strip():
            value = tuple(re.findall(r"\w+", value.lower())) or value if normalise else value
            clusters.setdefault((value, row.get(scope) or ""), []).append(i)
    stage = {"method": "exact", "field": field, "prefix": prefix, "normalise": normalise, "scope": scope}
    assert removed(tmp_path_factory, rows, stage | {"min_cluster_size": least}, rule="first") == {
        i: own[0] for own in clusters.values() if len(own) >= least for i in own[1:]
    }


@seeded
@given(seed=seeds, least=st.integers(2, 5), clusters=st.sampled_from(["direct", "connected"]))
def test_scope_and_cluster_size_equal_brute_force(tmp_path_factory, seed, least, clusters):
    texts = families(seed)
    rows = [{"id": str(i), "text": text, "year": [2020, 2021, None][i % 3]} for i, text in enumerate(texts)]

    def closeness(a, b):
        score = set_jaccard(texts[a].split(), texts[b].split())
        return score if score >= 0.5 else None

    everyone = getattr(oracle, clusters)(oracle.longest_first(texts), [{r["year"]} for r in rows], closeness)
    sizes = Counter(everyone.values())
    stage = WIDE | {"scope": "year", "min_cluster_size": least}
    found = removed(tmp_path_factory, rows, stage, clusters=clusters)
    assert found == {a: b for a, b in everyone.items() if sizes[b] + 1 >= least}


def test_a_missing_field_is_an_error_unless_optional(tmp_path):
    by_url = {"method": "exact", "field": "url"}
    with pytest.raises(DupelabError, match="no field `url`"):
        run_on(tmp_path, ["a", "a"], configure(by_url))
    record = run_on(tmp_path, ["a", "a"], configure(by_url | {"optional": True}))
    assert (record.counts["removed"], record.summary.stages[0].skipped) == (
        0,
        "the input has no field `url`",
    )


def test_settings_that_differ_have_different_names():
    shared = [{"scope": "a b"}, {"scope": "a;b"}, {"min_cluster_size": 3}]
    shingled = [
        {"seed": 2},
        {"fold_case": False},
        {"strip_accents": True},
        {"min_tokens": 9},
        {"bucket_cap": 9},
    ]
    checks = [{"also": [{"measure": "jaccard", "threshold": 0.5} | more]} for more in ({}, {"above": True})]
    changes = {
        "exact": [{"field": "url"}, {"prefix": 9}, {"normalise": True}, {"against": "reference"}],
        "minhash": [*shingled, *checks, {"above": True}, {"min_bands": 2}, {"weights": "count"}],
        "simhash": shingled,
        "containment": [*shingled, {"threshold": 0.9}],
        "line": [],
        "paragraph": [],
        "sentences": [{"sentences": 2}],
        "substring": [{"tokens": 9}],
        "overlap": [{"padding": 9}, {"min_piece": 9}, {"max_pieces": 9}, {"action": "report"}],
    }
    stages = {
        parse_stage({"method": method} | first | second)
        for method, own in changes.items()
        for first, second in combinations([{}, {}, *shared, *own], 2)
    }
    assert len({stage.name for stage in stages}) == len({stage.describe() for stage in stages}) == len(stages)
    assert all(re.fullmatch(r"[\w.%-]+", stage.name) for stage in stages)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_bands": 17}, "ways to choose"),
        ({"bands": 100, "min_bands": 50}, "ways to choose"),
        ({"threshold": 1, "above": True}, "no pair is above"),
        ({"identifiers": True}, "min_tokens"),
        ({"also": [{"measure": "simhash", "threshold": 60}]}, "go together"),
        ({"also": [{"measure": "containment", "threshold": 80}]}, "at most 1"),
        ({"action": "cut"}, "action"),
    ],
)
def test_senseless_settings_are_refused(keys, message):
    with pytest.raises(DupelabError, match=message):
        parse_stage({"method": "minhash"} | keys)
