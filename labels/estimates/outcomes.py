"""How right each setting's removals are, and what it leaves, once an approval has spared some of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labels.estimates.bins import Sums
from labels.estimates.features import closeness
from labels.estimates.posterior import Posterior
from labels.estimates.shares import Count, Share, quantiles
from labels.estimates.sparing import Approved
from labels.estimates.totals import LeftPairs, as_matrix, removal_weight
from labels.pool.pool import Judged, Pool, pair_codes

_FARTHER = 0.15
"""Extra room at the high end of the duplicates left, since only each document's closest pair is counted."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The estimates that depend on which documents go. Arrays have a row for each setting in `approved`."""

    pool: Pool
    approved: Pool
    """The result of `sparing.spare`. With `pool` itself, the estimates are those for other data."""
    posterior: Posterior

    @cached_property
    def removal_sums(self) -> Sums:
        """Each setting's sample of removals, weighted to stand for those that the approval leaves.

        A sampled removal stands for itself and for others outside the sample. Sparing it takes away only
        itself: dropping it whole would hide the wrong removals that nobody has seen.
        """
        sums, squares = [], []
        for judged in self.approved.judged.values():
            before, named = _before(judged)
            rows, named = self.pool.removal_pairs(before), named[: before.sampled]
            each = removal_weight(self.pool, before)
            sums.append((rows, each - named))
            squares.append((rows, each**2 - named))
        size = len(self.pool.pairs)
        return Sums.of(as_matrix(sums, size), as_matrix(squares, size), self.posterior.bins.of_pair)

    @cached_property
    def removal_precision(self) -> Share:
        if self.approved is self.pool:
            return self.posterior.removal_precision
        share = Share.of(*self.posterior.count(self.removal_sums))
        # Wrong removals that were spared outside the sample leave as many right ones among fewer.
        wrong = np.array([self._wrong_outside_sample(judged) for judged in self.approved.judged.values()])
        named = np.array(
            [named[before.sampled :].sum() for before, named in map(_before, self.approved.judged.values())]
        )
        going = self.removal_sums.sizes[:, 0] - named
        scale = 1 + wrong / np.maximum(going, 1)
        return replace(
            share,
            draws=np.minimum(share.draws * scale[:, None], 1),
            estimate=np.minimum(share.estimate * scale, 1),
            low=np.minimum(share.low * scale, 1),
            high=np.minimum(share.high * scale, 1),
            defined=share.defined & (going > 0.5),
        )

    @cached_property
    def duplicates_left(self) -> np.ndarray:
        """The estimate, low end and high end of the duplicates left, with shape (settings, 3)."""
        left = self.posterior.left if self.approved is self.pool else self._left()
        low, estimate, high = quantiles(left.draws)
        margin = 1.96 * np.sqrt(left.sampling[:, 0])
        low, high = estimate - np.hypot(estimate - low, margin), estimate + np.hypot(high - estimate, margin)
        return np.column_stack([estimate, low.clip(0), high + _FARTHER * estimate])

    def _left(self) -> Count:
        pairs = LeftPairs.of(self.pool, closeness(self.pool.pairs))
        sums = [pairs.after(judged.removed) for judged in self.approved.judged.values()]
        weights = as_matrix(sums, len(self.pool.pairs))
        return self.posterior.count(Sums.of(weights, weights.power(2), self.posterior.bins.of_pair))[0]

    @cached_property
    def _wrong_codes(self) -> np.ndarray:
        observations = self.posterior.observations
        return self.pool.codes.to_numpy()[observations.rows[observations.duplicate == 0]]

    def _wrong_outside_sample(self, judged: Judged) -> int:
        before, named = _before(judged)
        outside = before.sampled + np.flatnonzero(named[before.sampled :])
        codes = pair_codes(before.removed[outside], before.matched[outside])
        return int(np.isin(codes, self._wrong_codes).sum())


def _before(judged: Judged) -> tuple[Judged, np.ndarray]:
    """Return the removals whose sample is uniform, and which of them are spared by name."""
    if isinstance(judged, Approved):
        return judged.before, judged.named
    return judged, np.zeros(len(judged.removed), np.bool_)
