"""The weighted sums of duplicates from which every figure is made."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import sparse

from labels.pool.pool import Pool, Trial


class Total(IntEnum):
    """The sums kept for each setting."""

    FLAGGED = 0
    """The pairs that the setting flags."""
    CORE = 1
    """The flagged pairs that are in the core."""
    WITHIN = 2
    """The flagged pairs whose documents have the same source."""
    REMOVED = 3
    """A sample of the pairs of a removed document and its kept copy."""
    LEFT = 4
    """For each kept document, its pair with the most similar longer document that is also kept."""


CORE, FRINGE = -2, -1
"""The last two sums are over the whole core and the whole fringe."""


def of_settings(total: Total) -> slice:
    """Return the slice of the sums that selects this kind of sum for every setting."""
    return slice(total, CORE, len(Total))


def weigh_totals(pool: Pool, closeness: np.ndarray) -> sparse.csr_array:
    """Return the weight of each pair in each sum, with shape (sums, pairs).

    Each tried setting has one row for each `Total`. The rows `CORE` and `FRINGE` come last.
    """
    weight, core, within = (pool.pairs[name].to_numpy() for name in ("weight", "core", "same_source"))
    left = LeftPairs.of(pool, closeness)
    sums = []
    for trial in pool.trials.values():
        flagged = trial.flagged
        sums += [(rows, weight[rows]) for rows in (flagged, flagged[core[flagged]], flagged[within[flagged]])]
        sums.append((pool.removal_pairs(trial), np.full(trial.sampled, removal_weight(pool, trial))))
        sums.append(left.after(trial.removed))
    sums += [(rows, weight[rows]) for rows in (np.flatnonzero(core), np.flatnonzero(~core))]
    return as_matrix(sums, len(weight))


def as_matrix(sums: list[tuple[np.ndarray, np.ndarray]], pairs: int) -> sparse.csr_array:
    """Turn each sum's rows of `Pool.pairs` and their weights into one matrix with shape (sums, pairs)."""
    rows, weights = zip(*sums, strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.concatenate(weights), np.concatenate(rows), starts), (len(sums), pairs))


def removal_weight(pool: Pool, trial: Trial) -> float:
    """Return how many of a setting's removals each sampled one stands for."""
    return len(trial.removed) * pool.facts.anchor_weight / max(trial.sampled, 1)


@dataclass(frozen=True)
class LeftPairs:
    """The candidates for `Total.LEFT`, by their shorter document and then the closest first."""

    rows: np.ndarray
    """Their rows in `Pool.pairs`."""
    longer: np.ndarray
    shorter: np.ndarray
    stands_for: np.ndarray
    """The weight of each row of `Pool.documents`."""

    @classmethod
    def of(cls, pool: Pool, closeness: np.ndarray) -> "LeftPairs":
        a, b, stands_for = pool.pairs["a"].to_numpy(), pool.pairs["b"].to_numpy(), _document_weights(pool)
        rows = np.lexsort((-closeness, b))
        rows = rows[stands_for[b[rows]] > 0]
        return cls(rows, a[rows], b[rows], stands_for)

    def after(self, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `Pool.pairs` that count once these documents are gone, and their weights."""
        stays = np.ones(len(self.stands_for), np.bool_)
        stays[removed] = False
        left = np.flatnonzero(stays[self.longer] & stays[self.shorter])
        left = left[np.diff(self.shorter[left], prepend=-1) > 0]
        return self.rows[left], self.stands_for[self.shorter[left]]


def squared_weights(pool: Pool, totals: sparse.sparray, by_anchor: Iterable[int] = ()) -> sparse.csr_array:
    """Each pair's part in the sampling variance of each sum.

    In the sums `by_anchor`, pairs that share a document came into the pool together if it was an anchor.
    They are taken to share their label too, which errs on the wide side.
    """
    totals = sparse.csr_array(totals)
    squares = totals.data**2
    if pool.facts.projected:
        chance = 1 / pool.facts.anchor_weight
        one, both = 1 - (1 - chance) ** 2, chance + (1 - chance) * chance**2
        ends = pool.pairs[["a", "b"]].to_numpy()
        for row in by_anchor:
            entries = slice(*totals.indptr[row : row + 2])
            weights, documents = totals.data[entries], ends[totals.indices[entries]]
            around = np.bincount(documents.ravel(), weights.repeat(2))[documents].sum(axis=1) - 2 * weights
            squares[entries] += (1 - one**2 / both) * weights * around
    return sparse.csr_array((squares, totals.indices, totals.indptr), totals.shape)


def over_pairs(count: int) -> np.ndarray:
    """Return the rows, among `count` sums, that count pairs rather than documents."""
    rows = np.arange(count)
    return np.setdiff1d(rows, [rows[of_settings(total)] for total in (Total.REMOVED, Total.LEFT)])


def _document_weights(pool: Pool) -> np.ndarray:
    """Return how many documents of the corpus each of `pool.documents` stands for in `Total.LEFT`.

    Only documents whose close pairs survived the thinning of the pool get a weight. All settings sample their
    removals with the same random keys, so a document in the loosest setting's sample is in the others' too.
    """
    weights = pool.documents["anchor"].to_numpy() * pool.facts.anchor_weight
    loosest = max(pool.trials.values(), key=lambda trial: len(trial.removed), default=None)
    if loosest and loosest.sampled:
        weights[loosest.removed[: loosest.sampled]] *= len(loosest.removed) / loosest.sampled
        weights[loosest.removed[loosest.sampled :]] = 0
    return weights
