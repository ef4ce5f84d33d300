"""Cells: k-means divides the vectors, and a document visits the few cells that lie nearest to it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dedupe_core.embeddings.quantised import encode, nearest, products
from dedupe_core.kernels.jit import kernel

MAX_PROBES = 16
_MIN_PROBES = 3
# Cells that only speed a search up need not settle.
_SEARCH_ROUNDS, _MAX_ROUNDS = 6, 25
_TRIALS = 1000


@dataclass(frozen=True, eq=False)
class Cells:
    centroids: np.ndarray
    probes: int
    """How many cells a document is filed in. It is at home in the first, and visits the others."""

    def probed_by(self, codes: np.ndarray) -> np.ndarray:
        return nearest(codes, self.centroids, self.probes)

    def typicality(self, codes: np.ndarray) -> np.ndarray:
        """In proportion to each code's cosine with its own centroid."""
        return np.einsum("ij,ij->i", codes, self.centroids[nearest(codes, self.centroids, 1)[:, 0]])


def usual_cell_count(size: int) -> int:
    return max(math.isqrt(size), 1)


def sample_size(cell_count: int) -> int:
    return min(32 * cell_count, max(4 * cell_count, 1 << 18)) + _TRIALS


class Trainer:
    """Lays out cells for any number of settings, from the codes of a random sample in random order."""

    def __init__(self, sample: np.ndarray) -> None:
        self._sample = sample
        self._trained: dict[int, np.ndarray] = {}

    def with_probes(self, cell_count: int, probes: int) -> Cells:
        centroids = _k_means(self._sample, cell_count, _MAX_ROUNDS)
        return Cells(centroids, min(probes, len(centroids)))

    def with_recall(self, cell_count: int, threshold: float, recall: float) -> Cells | None:
        """As many cells as will find this share of the pairs at the threshold; None if too few would."""
        while cell_count > 2 * _MIN_PROBES and len(self._sample) > 2 * _TRIALS:
            centroids = self._centroids(cell_count)
            probes = max(self._probes_needed(centroids, toward, threshold, recall) for toward in self._others)
            if probes <= min(MAX_PROBES, len(centroids) // 4):
                return Cells(centroids, max(probes, _MIN_PROBES))
            cell_count //= 2
        return None

    def _centroids(self, cell_count: int) -> np.ndarray:
        if cell_count not in self._trained:
            others = self._sample[_TRIALS : sample_size(cell_count)]
            self._trained[cell_count] = _k_means(others, cell_count, _SEARCH_ROUNDS)
        return self._trained[cell_count]

    @cached_property
    def _others(self) -> tuple[np.ndarray, np.ndarray]:
        """Two ways in which a trial vector's duplicate might differ: as a stranger or a neighbour does."""
        trials, rest = self._sample[:_TRIALS], self._sample[_TRIALS : 1 << 15]
        return rest[:_TRIALS], rest[nearest(trials, rest.astype(np.float32), 1)[:, 0]]

    def _probes_needed(
        self, centroids: np.ndarray, toward: np.ndarray, threshold: float, recall: float
    ) -> int:
        """Turn each trial vector until it is just at the threshold, and see when the two would meet."""
        trials = self._sample[:_TRIALS].astype(np.float64)
        along = (trials * toward).sum(axis=1, keepdims=True) / (trials * trials).sum(axis=1, keepdims=True)
        turned = encode(threshold * trials + math.sqrt(1 - threshold**2) * encode(toward - along * trials))
        first, second = products(trials, centroids), products(turned, centroids)
        rows = np.arange(_TRIALS)
        places = [
            (visitor >= visitor[rows, host.argmax(axis=1)][:, None]).sum(axis=1)
            for visitor, host in ((first, second), (second, first))
        ]
        return int(np.quantile(np.minimum(*places), recall, method="higher"))


def _k_means(codes: np.ndarray, count: int, rounds: int) -> np.ndarray:
    """Lloyd's algorithm on the sphere, started from the first distinct codes."""
    seeds = codes[: 4 * count]
    firsts = np.unique(seeds.view(f"V{seeds[0].nbytes}").ravel(), return_index=True)[1]
    centroids = seeds[np.sort(firsts)[:count]].astype(np.float32)
    for _ in range(rounds):
        sums = _sums(codes, nearest(codes, centroids, 1).ravel(), len(centroids))
        filled = sums.any(axis=1)
        centroids[filled] = encode(sums[filled])
    return centroids


@kernel
def _sums(codes: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, codes.shape[1]), np.int64)
    for row in range(len(codes)):
        for i in range(codes.shape[1]):
            sums[cells[row], i] += codes[row, i]
    return sums
