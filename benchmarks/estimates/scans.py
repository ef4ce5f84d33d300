"""The scan against brute force and against real runs."""

import numpy as np
from scipy import sparse

from benchmarks.estimates.truth import Truth, read_corpus, scan
from dedupe_core.text.documents import Documents
from dedupe_core.text.shingles import Shingling
from labels.estimates.removals import removal_count
from labels.pool.pool import Pool, pair_codes


def pool_catch(truth: Truth) -> float:
    """The share of all pairs at 3-word Jaccard 0.3 or more that the nets catch."""
    pool = truth.whole
    texts = read_corpus(truth.plan)["text"].loc[pool.documents["id"]]
    shingles = Documents.of(texts.tolist()).shingles(Shingling(size=3))
    columns = np.unique(shingles.values, return_inverse=True)[1]
    holds = sparse.csr_array((np.ones(len(columns)), (shingles.row_of_value, columns))).sign()
    shared, sizes = sparse.triu(holds @ holds.T, 1), holds.sum(axis=1)
    near = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data) >= 0.3
    caught = pool.codes[pool.pairs["weight"] > 0]
    return float(np.isin(pair_codes(shared.row[near], shared.col[near]), caught).mean())


def counts_equal(truth: Truth, pool: Pool) -> float:
    """The share of settings whose count of removals is the real run's."""
    counts = [len(pool.trials[name].removed) for name in truth.settings.index]
    return float((truth.settings["removals"] == counts).mean())


def projections(truth: Truth, seed: int) -> dict[str, float]:
    """Removal counts with a quarter of the documents as anchors."""
    pool = scan(truth.plan, anchors=truth.whole.facts.distinct // 4, seed=seed)
    true = truth.scored["removals"].to_numpy()
    estimate, low, high = np.transpose(
        [removal_count(pool, pool.trials[name]) for name in truth.scored.index]
    )
    error = estimate / true - 1
    return {
        "projected count bias": error.mean(),
        "projected count error": np.abs(error).mean(),
        "projected within 15%": (np.abs(error) <= 0.15).mean(),
        "projected count held": ((low <= true) & (true <= high)).mean(),
    }
