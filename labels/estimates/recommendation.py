"""Which setting to recommend, and which others more labels might favour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labels.estimates.shares import Share

_TIE_MARGIN = 0.005
"""Numbers of right removals that differ by less than this share count as equal."""
_MAX_FORGONE = 0.05
"""The largest share of the best setting's right removals that is given up for a stricter, tied one."""


@dataclass(frozen=True)
class Recommendation:
    """The choice among settings. Every array has one entry for each setting in `Pool.trials`."""

    precision: Share
    """The posterior of each setting's removal precision."""
    removals: np.ndarray
    floor: float
    eligible: np.ndarray
    """Whether the setting takes part."""

    @cached_property
    def right_removals(self) -> np.ndarray:
        """The estimated number of each setting's removals that are right."""
        return self.precision.estimate * self.removals

    @cached_property
    def qualifies(self) -> np.ndarray:
        """Whether the low end of each setting's removal precision is at least the floor."""
        return self.eligible & self.precision.defined & (self.precision.low >= self.floor)

    @cached_property
    def chance(self) -> np.ndarray:
        """For each setting, the probability that its removal precision is at least the floor."""
        return (self.eligible & self.precision.defined) * (self.precision.draws >= self.floor).mean(axis=1)

    @cached_property
    def tied(self) -> np.ndarray:
        """Whether each setting qualifies and cannot be told from the one with the most right removals."""
        if not self.qualifies.any():
            return self.qualifies
        best = np.argmax(self.right_removals * self.qualifies)
        draws = self.precision.draws * self.removals[:, None]
        as_good = (draws >= draws[best] * (1 - _TIE_MARGIN)).mean(axis=1) > 0.025
        return (
            self.qualifies & as_good & (self.right_removals >= self.right_removals[best] * (1 - _MAX_FORGONE))
        )

    @cached_property
    def gains(self) -> np.ndarray:
        """The share of each setting's right removals that exceeds those of the best qualifying setting."""
        best = (self.right_removals * self.qualifies).max(initial=0)
        return (self.right_removals - best).clip(0) / np.maximum(self.right_removals, 1)

    @cached_property
    def expected_gains(self) -> np.ndarray:
        """The expected gain from learning whether each setting qualifies.

        It is a share of the largest expected number of right removals.
        """
        prospects = self.right_removals * self.chance
        return (
            self.gains * prospects / max(prospects.max(initial=0), self.right_removals.max(initial=0) / 2, 1)
        )

    def winner(self, flagged: np.ndarray) -> int | None:
        """Return the row of the tied setting that removes least, and then flags the fewest pairs."""
        rows = np.flatnonzero(self.tied)
        return int(rows[np.lexsort((flagged[rows], self.removals[rows]))[0]]) if len(rows) else None
