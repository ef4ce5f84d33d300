"""Union-find. `parents` holds each document's parent, and a set's root is its lowest number."""

import numpy as np

from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged


def components(buckets: Ragged, size: int) -> np.ndarray:
    """Return, for each of `size` documents, the lowest document that a chain of buckets joins it to."""
    parents = np.arange(size)
    unite(parents, np.repeat(buckets.firsts, buckets.sizes), buckets.values)
    return roots(parents)


@kernel
def root(parents: np.ndarray, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def unite(parents: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for pair in range(len(a)):
        first, second = root(parents, a[pair]), root(parents, b[pair])
        parents[max(first, second)] = min(first, second)


@kernel
def roots(parents: np.ndarray) -> np.ndarray:
    """Point every document at its root, in place, and return `parents`."""
    for item in range(len(parents)):
        parents[item] = parents[parents[item]]
    return parents
