"""From draws of counts to shares and their intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from labels.estimates.bins import DRAWS
from labels.intervals import Interval

QUANTILES = np.random.default_rng(1).permuted(np.tile((np.arange(DRAWS) + 0.5) / DRAWS, (4, 1)), axis=1)
"""Four shuffles of evenly spaced quantiles. As uniform draws, they have no simulation error in the tails."""

_NOTHING = 1e-3
"""A count below this is zero: it is less than any pair's weight, and more than a rounding error."""


@dataclass(frozen=True)
class Count:
    """Weighted counts of pairs: a row for each sum, and a column for each draw."""

    draws: np.ndarray
    sampling: np.ndarray
    """The variance of each count that comes from the pool being a sample, with shape (sums, 1)."""
    seen: np.ndarray
    """The part of each count that consists of labelled pairs, with shape (sums, 1)."""

    def __getitem__(self, rows: slice | list[int]) -> "Count":
        return Count(self.draws[rows], self.sampling[rows], self.seen[rows])

    def __sub__(self, part: "Count") -> "Count":
        return Count(*((whole - vars(part)[name]).clip(0) for name, whole in vars(self).items()))


@dataclass(frozen=True)
class Share:
    """The posteriors of several shares. `draws` has shape (shares, draws), and the rest one entry a share."""

    draws: np.ndarray
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    defined: np.ndarray
    """Whether the denominator is above zero."""
    counted: np.ndarray
    """Whether every pair in the denominator is labelled."""

    @classmethod
    def of(cls, part: Count, rest: Count) -> "Share":
        """Return part / (part + rest), with the pool's sampling error added to its log odds."""
        whole = part.draws + rest.draws
        size = whole.mean(axis=1, keepdims=True)
        variance = np.zeros_like(whole)
        for count in (part, rest):
            weight = count.sampling / (count.draws.mean(axis=1, keepdims=True) + _NOTHING)
            variance = variance + (weight / (count.draws + _NOTHING)).clip(0, 1)
        moved = part.draws * np.exp(np.sqrt(variance) * ndtri(QUANTILES[1]))
        draws = moved / np.maximum(moved + rest.draws, 1e-12)
        low, estimate, high = quantiles(draws)
        # As with any binomial interval, labels that all go one way leave room for no exception at all.
        low[(part.seen[:, 0] < _NOTHING) & (rest.seen[:, 0] > _NOTHING)] = 0
        high[(rest.seen[:, 0] < _NOTHING) & (part.seen[:, 0] > _NOTHING)] = 1
        counted = (size - part.seen - rest.seen)[:, 0] < _NOTHING
        return cls(draws, estimate, low, high, size[:, 0] > _NOTHING, counted)

    def interval(self, row: int, informative: bool) -> Interval | None:
        """Return one share's interval if it is counted or the labels are `informative`, and else None."""
        if self.defined[row] and (informative or self.counted[row]):
            return Interval(float(self.estimate[row]), float(self.low[row]), float(self.high[row]))
        return None


def quantiles(draws: np.ndarray) -> np.ndarray:
    """Return the 2.5%, 50% and 97.5% quantiles of each row, with shape (3, rows)."""
    tail = int(DRAWS * 0.025)
    return np.sort(draws, axis=1)[:, [tail, DRAWS // 2, -1 - tail]].T
