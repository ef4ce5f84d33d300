import random

import numpy as np
import pytest

from benchmarks.estimates.replay import labels_of, session
from benchmarks.estimates.truth import scan
from dedupe_core.errors import DupelabError
from labels.pool.plan import Plan
from labels.review.sampling import BUCKET_STARTS, choose
from labels.review.strategy import Strategy
from tests.support.corpora import edited, families, words, write_jsonl

SETTINGS = ("minhash-w1-t0.6-22x4", "simhash-w3-d7of64")
STRATEGIES = [
    Strategy(),
    Strategy("equal"),
    Strategy("outside"),
    Strategy("bucket", bucket=("jaccard_w2", 0.5, 1)),
    Strategy("disagree", settings=SETTINGS),
]


def pool_of(folder, texts):
    return scan(Plan(inputs=(str(write_jsonl(folder / "corpus.jsonl", texts)),)))


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return pool_of(tmp_path_factory.mktemp("sampling"), families(1, count=400))


@pytest.fixture(scope="module")
def answers(pool):
    return (pool.pairs["jaccard_w3"] > 0.6).to_numpy()


def rows_of(pool, count, strategy, excluded=frozenset()):
    nothing = labels_of(pool, [], np.empty(0))
    return np.array([row for row, _ in choose(pool, nothing, count, strategy, excluded)])


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: strategy.kind)
def test_no_pair_is_labelled_excluded_or_repeated_and_the_choice_is_repeatable(pool, answers, strategy):
    *_, labels = session(pool, answers, 30, 10, strategy)
    excluded = {*pool.keys[::5], "0000000000000001-0000000000000002"}
    chosen = choose(pool, labels, 25, strategy, excluded)
    keys = {pool.keys[row] for row, _ in chosen}
    assert len(keys) == 25 and not keys & {*labels.index, *excluded}
    assert {how for _, how in chosen} <= {strategy.kind, "outside"}
    assert chosen == choose(pool, labels, 25, strategy, excluded)


@pytest.mark.parametrize("at_a_time", [3, 36])
def test_learning_starts_in_every_bucket_however_the_queue_is_filled(pool, at_a_time):
    rows = np.empty(0, int)
    while len(rows) < 36:
        rows = np.append(rows, rows_of(pool, at_a_time, Strategy(), set(pool.keys[rows])))
    for column in ("jaccard_w3", "hamming_w3"):
        buckets = np.digitize(pool.pairs[column], BUCKET_STARTS[column])
        assert set(buckets[rows]) == set(buckets)


def test_learning_dwells_on_the_doubtful_pairs_and_looks_outside(pool, answers):
    *_, labels = session(pool, answers, 150, 15)
    later = pool.pairs.iloc[pool.keys.get_indexer(labels.index[60:])]
    doubtful = [pairs["jaccard_w3"].between(0.5, 0.7).mean() for pairs in (later, pool.pairs)]
    assert doubtful[0] > 2 * doubtful[1]
    assert 0.03 < (labels["drawn"] == "outside").mean() < 0.12


def test_equal_takes_as_many_from_each_bucket(pool):
    buckets = np.digitize(pool.pairs["jaccard_w3"], BUCKET_STARTS["jaccard_w3"][1:])
    assert set(np.bincount(buckets[rows_of(pool, 50, Strategy("equal"))])) == {5}


def test_the_narrow_strategies_serve_all_of_their_pairs_and_no_others(pool):
    first, second = (set(pool.trials[name].flagged) for name in SETTINGS)
    expected = [
        np.flatnonzero(~pool.pairs["core"]),
        np.flatnonzero(pool.pairs["jaccard_w2"] >= 0.5),
        first ^ second,
    ]
    for strategy, rows in zip(STRATEGIES[2:], expected, strict=True):
        assert sorted(rows_of(pool, 10**6, strategy)) == sorted(rows)


def test_a_huge_family_does_not_fill_the_queue(tmp_path):
    rng = random.Random(0)
    form = words(rng, 60)
    crowd = [" ".join([*edited(rng, form, 3), "form", str(number)]) for number in range(700)]
    pool = pool_of(tmp_path, crowd + families(2, count=200))
    in_crowd = pool.documents["position"].to_numpy()[pool.pairs["a"]] < len(crowd)
    assert np.average(in_crowd, weights=pool.pairs["weight"]) > 0.98
    for kind in ("learn", "equal"):
        assert 0.05 < in_crowd[rows_of(pool, 100, Strategy(kind))].mean() <= 0.45


@pytest.mark.parametrize(
    "strategy",
    [Strategy("best"), Strategy("bucket"), Strategy("disagree", settings=("nothing", SETTINGS[0]))],
)
def test_a_wrong_strategy_is_refused(pool, strategy):
    with pytest.raises(DupelabError):
        rows_of(pool, 5, strategy)
