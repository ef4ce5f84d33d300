"""An inverted file (IVF): k-means divides the vectors into lists, and a document probes the nearest few.

All vectors here are quantised, with shape (vectors, dimensions).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dedupe_core.embeddings.quantised import nearest, products, quantise
from dedupe_core.kernels.jit import kernel

MAX_PROBES = 16
_MIN_PROBES = 3
# Lists that only speed a search up need no converged k-means.
_SEARCH_ROUNDS, _MAX_ROUNDS = 6, 25
_TRIALS = 1000


@dataclass(frozen=True, eq=False)
class IvfLists:
    centroids: np.ndarray
    probes: int
    """How many lists a document probes. It belongs to the nearest of them."""

    def probed_by(self, vectors: np.ndarray) -> np.ndarray:
        """Return the lists that each vector probes, nearest first, shaped (vectors, probes)."""
        return nearest(vectors, self.centroids, self.probes)

    def typicality(self, vectors: np.ndarray) -> np.ndarray:
        """Return, for each vector, a number in proportion to its cosine with the nearest centroid."""
        return np.einsum("ij,ij->i", vectors, self.centroids[nearest(vectors, self.centroids, 1)[:, 0]])


def default_list_count(size: int) -> int:
    return max(math.isqrt(size), 1)


def sample_size(list_count: int) -> int:
    return min(32 * list_count, max(4 * list_count, 1 << 18)) + _TRIALS


class Trainer:
    """Trains IVF lists for any number of settings, on a random sample of vectors in random order."""

    def __init__(self, sample: np.ndarray) -> None:
        self._sample = sample
        self._trained: dict[int, np.ndarray] = {}

    def with_probes(self, list_count: int, probes: int) -> IvfLists:
        centroids = _k_means(self._sample, list_count, _MAX_ROUNDS)
        return IvfLists(centroids, min(probes, len(centroids)))

    def with_recall(self, list_count: int, threshold: float, recall: float) -> IvfLists | None:
        """Return lists that find the share `recall` of the pairs at the threshold.

        The number of lists is halved until few probes suffice. If that leaves too few lists to be worth
        searching through, the result is None.
        """
        while list_count > 2 * _MIN_PROBES and len(self._sample) > 2 * _TRIALS:
            centroids = self._centroids(list_count)
            probes = max(self._probes_needed(centroids, toward, threshold, recall) for toward in self._others)
            if probes <= min(MAX_PROBES, len(centroids) // 4):
                return IvfLists(centroids, max(probes, _MIN_PROBES))
            list_count //= 2
        return None

    def _centroids(self, list_count: int) -> np.ndarray:
        if list_count not in self._trained:
            others = self._sample[_TRIALS : sample_size(list_count)]
            self._trained[list_count] = _k_means(others, list_count, _SEARCH_ROUNDS)
        return self._trained[list_count]

    @cached_property
    def _others(self) -> tuple[np.ndarray, np.ndarray]:
        """Two directions in which a trial vector's duplicate might lie: a random vector, and a near one."""
        trials, rest = self._sample[:_TRIALS], self._sample[_TRIALS : 1 << 15]
        return rest[:_TRIALS], rest[nearest(trials, rest.astype(np.float32), 1)[:, 0]]

    def _probes_needed(
        self, centroids: np.ndarray, toward: np.ndarray, threshold: float, recall: float
    ) -> int:
        """Turn each trial vector until it is just at the threshold, and count the probes that find it."""
        trials = self._sample[:_TRIALS].astype(np.float64)
        along = (trials * toward).sum(axis=1, keepdims=True) / (trials * trials).sum(axis=1, keepdims=True)
        turned = quantise(
            threshold * trials + math.sqrt(1 - threshold**2) * quantise(toward - along * trials)
        )
        first, second = products(trials, centroids), products(turned, centroids)
        rows = np.arange(_TRIALS)
        ranks = [
            (probing >= probing[rows, probed.argmax(axis=1)][:, None]).sum(axis=1)
            for probing, probed in ((first, second), (second, first))
        ]
        return int(np.quantile(np.minimum(*ranks), recall, method="higher"))


def _k_means(vectors: np.ndarray, count: int, rounds: int) -> np.ndarray:
    """Return centroids by Lloyd's algorithm on the sphere, started from the first distinct vectors."""
    seeds = vectors[: 4 * count]
    firsts = np.unique(seeds.view(f"V{seeds[0].nbytes}").ravel(), return_index=True)[1]
    centroids = seeds[np.sort(firsts)[:count]].astype(np.float32)
    for _ in range(rounds):
        sums = _sums(vectors, nearest(vectors, centroids, 1).ravel(), len(centroids))
        filled = sums.any(axis=1)
        centroids[filled] = quantise(sums[filled])
    return centroids


@kernel
def _sums(vectors: np.ndarray, lists: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, vectors.shape[1]), np.int64)
    for row in range(len(vectors)):
        for i in range(vectors.shape[1]):
            sums[lists[row], i] += vectors[row, i]
    return sums
