"""Published values, and other libraries as oracles."""

import math

import datasketch
import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from dedupe_core.config import SAFE_MINHASH
from dedupe_core.methods.minhash import MinHash, bands_for, collision_probability, signatures
from dedupe_core.methods.simhash import SimHash, match_probability
from dedupe_core.text.documents import Documents
from dedupe_core.text.fingerprints import hamming
from dedupe_core.text.shingles import Shingling
from labels.pool.settings import default_grid
from tests.support.corpora import families

FIRST, SECOND = np.array([0]), np.array([1])


@pytest.mark.parametrize(
    ("size", "as_sets", "as_bags"), [(1, 3 / 5, 7 / 10), (2, 1 / 2, 1 / 2), (3, 3 / 7, 3 / 10)]
)
def test_broders_roses(size, as_sets, as_bags):
    roses = Documents.of(["a rose is a rose is a rose", "a rose is a flower which is a rose"])
    assert roses.sets(Shingling(size=size)).jaccard(FIRST, SECOND) == [as_sets]
    assert roses.bags(Shingling(size=size)).jaccard(FIRST, SECOND) == [as_bags]


@pytest.mark.parametrize(
    ("bands", "rows", "percentages"),
    [
        (14, 8, {0.6: 21.1, 0.7: 56.5, 0.75: 77.2, 0.8: 92.4, 0.85: 98.8, 0.9: 99.96}),
        (450, 20, {0.6: 1.6, 0.7: 30.2, 0.75: 76.1, 0.8: 99.46}),
        (40, 20, {0.6: 0.1, 0.7: 3.1, 0.75: 11.9, 0.8: 37.1, 0.85: 79.4, 0.9: 99.4}),
        (14, 9, {0.7: 43.8, 0.8: 86.7}),
        (60, 13, {0.8: 96.6}),
        (13, 60, {0.8: 0.002}),
    ],
)
def test_minhash_s_curves(bands, rows, percentages):
    for jaccard, expected in percentages.items():
        digits = len(str(expected).partition(".")[2])
        assert round(100 * collision_probability(jaccard, bands, rows), digits) == expected


def test_the_simhash_s_curve_is_binomial():
    cosines = np.linspace(-1, 1, 41)
    assert np.allclose(match_probability(cosines, 64, 3), binom.cdf(3, 64, np.arccos(cosines) / np.pi))


def test_verified_settings_catch_95_percent_at_their_threshold():
    stages = [s.stage for s in default_grid((5,)) if isinstance(s.stage, MinHash) and s.stage.verify]
    shapes = [(stage.threshold, stage.bands, stage.rows) for stage in stages if stage != SAFE_MINHASH]
    shapes.append((0.8, SAFE_MINHASH.bands, SAFE_MINHASH.rows))  # it has the candidates of plain MinHash
    shapes += [(threshold, *bands_for(threshold)) for threshold in np.linspace(0.05, 1, 39)]
    assert min(collision_probability(*shape) for shape in shapes) >= 0.95


@pytest.mark.parametrize(("count", "seed"), [(1, 1), (112, 1), (131, 7), (9000, 42)])
def test_signatures_equal_datasketchs(count, seed):
    shingles = Documents.of(families(count, 12)).shingles(Shingling(size=3))
    for row, signature in enumerate(signatures(shingles, count, seed)):
        theirs = datasketch.MinHash(count, seed, hashfunc=int, scheme="affine32")
        theirs.update_batch((shingles.row(row) & 0xFFFFFFFF).tolist())
        assert signature.tolist() == theirs.hashvalues.tolist()


def overlapping(pairs, shared, own):
    """Pairs of texts, side by side, with so many words in common and so many apart."""
    return Documents.of(
        [
            " ".join([f"s{pair}x{i}" for i in range(shared)] + [f"{side}{pair}x{i}" for i in range(own)])
            for pair in range(pairs)
            for side in "ab"
        ]
    )


def test_collisions_follow_the_s_curve():
    keys = MinHash(shingle_size=1, bands=14, rows=8).band_keys(overlapping(3000, 70, 15)).keys
    assert (keys[::2] == keys[1::2]).any(axis=1).mean() == pytest.approx(0.565, abs=0.03)


def test_hamming_distance_follows_the_angle():
    prints = SimHash(shingle_size=1).measure.fingerprints(overlapping(2000, 240, 60))
    distances = hamming(prints, np.arange(0, 4000, 2), np.arange(1, 4000, 2))
    assert distances.mean() == pytest.approx(64 * math.acos(0.8) / math.pi, abs=0.3)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=120), min_size=1, max_size=5))
def test_digests_are_xxh64(texts):
    assert Documents.of(texts).digests.tolist() == [xxhash.xxh64_intdigest(text.encode()) for text in texts]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Hello, World!", "hello world", True),
        ("Straße ＡＢＣ ﬁn", "STRASSE abc fin", True),
        ("Vi\u1ec7t", "Vie\u0302\u0323t", True),
        ("co\u00adoperate", "cooperate", True),
        ("café", "cafe", False),
        ("room 101", "room 102", False),
        ("कि", "की", False),
        ("👍", "👎", False),
    ],
)
def test_normalisation(first, second, same):
    assert (Documents.of([first, second]).sets(Shingling(size=1)).jaccard(FIRST, SECOND) == [1]) == same


@pytest.mark.parametrize(
    ("first", "second", "replaced"),
    [
        ("pay 100 now", "pay 200 now", True),
        ("pay 1,000 now", "pay 1,000,000 now", True),
        ("5 and 5", "5 and 7", True),
        ("pay 100 now", "pay 100 now, or 120 later", False),
        ("in 2020, then", "in 2020. Then", False),
    ],
)
def test_a_number_replaced(first, second, replaced):
    assert Documents.of([first, second]).numbers_replaced(FIRST, SECOND) == [replaced]
