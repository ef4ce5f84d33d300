"""What a new method must supply, and what every matcher gets for it."""

import pickle
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import dupelab
from dedupe_core.config import Keep
from dedupe_core.kernels.bits import mix
from dedupe_core.matching.buckets import buckets_in_memory
from dedupe_core.matching.clusters import decide
from dedupe_core.methods import measures
from dedupe_core.methods.banding import Banding, Bands
from dedupe_core.methods.base import Matcher
from dedupe_core.methods.containment import Containment
from dedupe_core.methods.corpus_view import InMemory
from dedupe_core.methods.embedding import Embedding
from dedupe_core.methods.exact import Exact
from dedupe_core.methods.minhash import MinHash
from dedupe_core.methods.simhash import SimHash
from dedupe_core.text.documents import Documents
from dedupe_core.text.shingles import Shingling

WORDS = Shingling(size=1)


class SameLength(Matcher):
    method: str = "length"

    @property
    def name(self):
        return "length"

    def describe(self):
        return "Texts of one length with half their words in common"

    def banding(self, corpus):
        return Banding(lambda documents: Bands(mix(documents.lengths.astype(np.uint64))[:, None]))

    def scorer(self, documents):
        return measures.Jaccard(WORDS).verifier(documents, 0.5)


@pytest.mark.parametrize(
    ("keys", "removed"), [({}, [1, 2]), ({"same_numbers": True}, [2]), ({"scope": "source"}, [1])]
)
def test_four_members_make_a_method_with_checks_and_scopes(keys, removed):
    texts = ["a b c d 1", "a b c d 2", "a b c e 1", "v w x y z", "a b c d 1 f"]
    documents = Documents(Documents.of(texts).table.append_column("source", pa.array(list("ppqpp"))))
    stage = SameLength(**keys)
    banding = stage.banding(InMemory(documents, len(texts)))
    found, _ = decide(stage, banding, Keep(), documents, buckets_in_memory(stage, banding, documents))
    assert found.removed.tolist() == removed and set(found.matched) == {0}


@pytest.mark.parametrize(
    "stage", [Exact(), MinHash(), SimHash(), Containment(), Embedding(probes=2, keep_atypical=True)]
)
def test_a_banding_gives_the_same_keys_on_a_worker(stage):
    vectors = list(np.random.default_rng(0).standard_normal((30, 8), np.float32))
    table = Documents.of([f"text number {n}" for n in range(30)]).table
    documents = Documents(table.append_column("vectors", pa.array(vectors)))
    banding = stage.banding(InMemory(documents, 30))
    assert np.array_equal(
        pickle.loads(pickle.dumps(banding)).keys(documents).keys, banding.keys(documents).keys
    )


@pytest.mark.parametrize(
    "stage", [{"method": "exact", "prefix": 1}, {"method": "simhash", "shingle_size": 1}]
)
def test_any_matcher_takes_further_measures(stage):
    texts = ["a b c d e f g h", "a b c d e f h g", "a h g f e d c b"]
    also = [{"measure": "edit_similarity", "threshold": 0.7}]
    assert dupelab.deduplicate(texts, {"stage": [stage]}).kept == texts[:1]
    assert dupelab.deduplicate(texts, {"stage": [stage | {"also": also}]}).kept == texts[::2]


def test_many_measures_of_the_same_pairs_follow_their_definitions():
    texts = ["unpaired", "a b c 1", "a a b 2", "a b", "c b a 1 d"]
    sources = ["p", "p", "q", None, None]
    table = Documents.of(texts).table.append_column("source", pa.array(sources))
    words = [set(text.split()) for text in texts]
    numbers = [{word for word in each if word.isdigit()} for each in words]
    definitions = {
        measures.Jaccard(WORDS): lambda i, j: len(words[i] & words[j]) / len(words[i] | words[j]),
        measures.LengthRatio(): lambda i, j: np.divide(*sorted([len(texts[i]), len(texts[j])])),
        measures.SetContainment(WORDS): lambda i, j: (
            len(words[i] & words[j]) / min(len(words[i]), len(words[j]))
        ),
        measures.NumbersReplaced(): lambda i, j: bool(numbers[i] - numbers[j] and numbers[j] - numbers[i]),
        measures.SameSource(): lambda i, j: sources[i] == sources[j],
    }
    pairs = list(combinations(range(1, 5), 2))
    values = measures.measure_pairs(list(definitions), table, *np.array(pairs).T.copy(), threads=2)
    assert list(values) == list(definitions)
    for measure, definition in definitions.items():
        assert values[measure].tolist() == [definition(*pair) for pair in pairs], measure.title


def test_rows_with_vectors_and_no_text_have_a_length_ratio():
    assert measures.LengthRatio()(
        Documents.of(["", "", "a"]), np.array([0, 0]), np.array([1, 2])
    ).tolist() == [1, 0]
