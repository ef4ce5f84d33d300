"""The baseline: label equal numbers from each Jaccard bucket, and weight them by the bucket's size."""

from collections.abc import Sequence

import numpy as np

from benchmarks.estimates.replay import KINDS
from benchmarks.estimates.truth import Truth
from labels.pool.pool import Pool
from labels.review.sampling import BUCKET_STARTS


def equal_bucket_errors(truth: Truth, pool: Pool, answers: np.ndarray, budgets: Sequence[int]) -> np.ndarray:
    """The mean absolute error over the three kinds of figure, at each number of labels.

    There are two usual estimators: a setting's own labelled pairs, weighted; or each bucket's share of
    duplicates, applied to the setting's pairs in it. A row for each, so that the better one can be taken.
    """
    weight, core = pool.pairs["weight"].to_numpy(), pool.pairs["core"].to_numpy()
    bucket = np.digitize(pool.pairs["jaccard_w3"], BUCKET_STARTS["jaccard_w3"][1:])
    random = np.random.default_rng(pool.plan.seed)
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(random.exponential(size=len(rows)) / weight[rows])]
    turn = np.zeros(len(rows))
    for own in np.unique(bucket[rows]):
        turn[bucket[rows] == own] = np.arange(np.count_nonzero(bucket[rows] == own))
    rows = rows[np.argsort(turn, kind="stable")]

    trial = [pool.trials[name] for name in truth.scored.index]
    flags, removes = np.zeros((2, len(trial), len(weight)), np.float32)
    for place, each in enumerate(trial):
        flags[place, each.flagged], removes[place, pool.removal_pairs(each)] = 1, 1
    true, sizes = truth.scored[list(KINDS)].to_numpy().T, np.bincount(bucket, weight, 10)

    members = np.eye(10)[bucket]
    flagged, found = (flags @ (members * own[:, None]) for own in (weight, weight * core))
    removed, in_core = removes @ members, (weight * core) @ members

    errors = []
    for budget in budgets:
        sample = rows[:budget]
        said, own_bucket = answers[sample], bucket[sample]
        labelled = np.maximum(np.bincount(own_bucket, minlength=10), 1)
        rate, stands_for = np.bincount(own_bucket, said, 10) / labelled, (sizes / labelled)[own_bucket]
        duplicates = said * stands_for * core[sample]
        with np.errstate(invalid="ignore"):
            by_bucket = [_mean(rate, flagged), found @ rate / (in_core @ rate), _mean(rate, removed)]
            own_pairs = [
                _mean(said, flags[:, sample] * stands_for),
                flags[:, sample] @ duplicates / duplicates.sum(),
                _mean(said, removes[:, sample] * stands_for / weight[sample]),
            ]
        estimates = (np.where(np.isnan(own_pairs), by_bucket, own_pairs), np.array(by_bucket))
        errors.append([np.abs(np.nan_to_num(own, nan=0.5) - true).mean() for own in estimates])
    return np.transpose(errors)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ values / weights.sum(axis=1)
