"""The task of comparing settings: `Study.comparing`."""

import logging
import threading
import time
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from dedupe_core.errors import DupelabError
from dedupe_core.methods.minhash import MinHash
from dedupe_core.methods.simhash import SimHash
from labels.estimates import collisions
from labels.estimates.figures import Comparison
from labels.pool.measures import Measure, measures
from labels.store.snapshot import Snapshot
from labels.store.stored import StoredStudy
from labels.verdicts import Policy

# The background thread rests this many times as long as it works, to leave time for saving labels.
_REST = 4


class _Inputs(NamedTuple):
    """All that a comparison depends on. The log only grows, so its length identifies it."""

    revision: str | None
    policy: Policy
    floor: float
    log_length: int

    @classmethod
    def of(cls, now: Snapshot) -> "_Inputs":
        return cls(now.state.revision, now.policy, now.floor, len(now.log))

    def same_but_for_labels(self, other: "_Inputs") -> bool:
        return self._replace(log_length=other.log_length) == other


class Comparing:
    """What the labels say of each setting. Any number of threads can share one."""

    def __init__(self, study: StoredStudy) -> None:
        self._study = study
        self.trend: dict[int, float] = {}
        """`Comparison.uncertainty` by number of labels, as computed so far for this pool and these rules."""
        self._cached: tuple[_Inputs, Comparison] | None = None
        self._newest: Snapshot | None = None
        self._estimating, self._in_background = threading.Lock(), threading.Lock()

    def compare(self, floor: float | None = None, names: Collection[str] | None = None) -> Comparison:
        """Return the figures, the recommendation and the advice for the study as it is now.

        `floor` replaces the study's floor for this call. `names` are the settings that take part, by default
        the listed ones.
        """
        now = self._study.snapshot()
        if floor is None and names is None:
            return self.at(now)
        return _compare(now, now.floor if floor is None else floor, names)

    def at(self, now: Snapshot) -> Comparison:
        """Return the ordinary comparison of a snapshot. The latest one is cached."""
        inputs = _Inputs.of(now)
        with self._estimating:
            if self._cached and self._cached[0] == inputs:
                return self._cached[1]
            comparison, trend = _compare(now, now.floor), {}
            if self._cached and self._cached[0].same_but_for_labels(inputs):
                trend = {count: value for count, value in self.trend.items() if count < comparison.labels}
            if comparison.uncertainty is not None:
                trend[comparison.labels] = comparison.uncertainty
            self._cached, self.trend = (inputs, comparison), trend
            return comparison

    def latest(self, now: Snapshot) -> Comparison | None:
        """Return the cached comparison at once, though it may lack the newest labels, and refresh it.

        The result is None until one has been computed for the snapshot's pool, policy and floor.
        """
        self._newest, cached = now, self._cached
        if not self._is_cached(now) and self._in_background.acquire(blocking=False):
            threading.Thread(target=self._catch_up, daemon=True).start()
        return cached[1] if cached and cached[0].same_but_for_labels(_Inputs.of(now)) else None

    def measure(self, column: str) -> Measure:
        """Return the pool's measure with this name, such as "jaccard_w3"."""
        if column not in (known := measures(self._study.pool())):
            raise DupelabError(f"The pool has no measure {column!r}. It has {', '.join(known)}.")
        return known[column]

    def histogram(self, measure: Measure) -> pd.DataFrame:
        """Return the pool's pairs by bucket, with each share of duplicates: see `collisions.buckets`."""
        now = self._study.snapshot()
        return collisions.buckets(now.pool, measure, labels=now.labels)

    def collision_rates(self, stage: MinHash | SimHash) -> pd.DataFrame:
        """Hash some of the study's pairs with the stage: see `collisions.measured_rates`."""
        return collisions.measured_rates(self._study, self._study.pool(), stage)

    def _is_cached(self, now: Snapshot) -> bool:
        return self._cached is not None and self._cached[0] == _Inputs.of(now)

    def _catch_up(self) -> None:
        try:
            while (newest := self._newest) and not self._is_cached(newest):
                start = time.monotonic()
                self.at(newest)
                time.sleep(_REST * (time.monotonic() - start))
                self._newest = self._study.snapshot()
        except Exception:
            logging.getLogger(__name__).exception("Estimating in the background failed")
        finally:
            self._in_background.release()


def _compare(now: Snapshot, floor: float, names: Collection[str] | None = None) -> Comparison:
    from labels.estimates.comparison import compare  # SciPy is slow to import, and a scan does not need it

    return compare(now.pool, now.labels, floor, names)
