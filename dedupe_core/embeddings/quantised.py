"""Quantised vectors, for searching: each is scaled to one length and rounded to whole numbers.

Every partial sum of the product of two of them is a whole number below 2**24, which float32 holds exactly.
So BLAS gives the same products in any order, whatever the threads, the batches or the processor.
"""

import math
from collections.abc import Iterator

import numpy as np

from dedupe_core.kernels.jit import kernel

_LENGTH = 4000
_TILE_ROWS, _TILE_COLUMNS = 512, 2048


def quantise(matrix: np.ndarray) -> np.ndarray:
    """Quantise each row of a matrix of shape (vectors, dimensions) to int16. A zero row stays zero."""
    lengths = np.sqrt(np.square(matrix, dtype=np.float64).sum(axis=1, keepdims=True))
    return np.rint(matrix * (_LENGTH / np.where(lengths > 0, lengths, 1))).astype(np.int16)


def min_product(cosine: float, dimensions: int) -> np.float32:
    """Return the lowest product that two vectors at this cosine can have after they are quantised."""
    rounding = math.sqrt(dimensions) / 2
    return np.float32(math.floor(cosine * _LENGTH**2 - 2 * _LENGTH * rounding - rounding**2))


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.float32, copy=False) @ second.astype(np.float32, copy=False).T


def row_tiles(count: int) -> list[slice]:
    return [slice(start, min(start + _TILE_ROWS, count)) for start in range(0, count, _TILE_ROWS)]


def near(
    first: np.ndarray, second: np.ndarray, min_dot: np.float32
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, a tile at a time, the rows of `first` and of `second` whose product reaches `min_dot`."""
    for rows in row_tiles(len(first)):
        block = first[rows].astype(np.float32, copy=False)
        for start in range(0, len(second), _TILE_COLUMNS):
            tile = products(block, second[start : start + _TILE_COLUMNS])
            a, b = np.divmod(np.flatnonzero(tile >= min_dot), tile.shape[1])
            yield a + rows.start, b + start


def nearest(vectors: np.ndarray, centroids: np.ndarray, count: int) -> np.ndarray:
    """Return each vector's `count` nearest centroids, nearest first. Ties go to the lowest number."""
    parts = [_highest(products(vectors[rows], centroids), count) for rows in row_tiles(len(vectors))]
    return np.concatenate([np.empty((0, count), np.int64), *parts])


@kernel
def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    columns, held = np.zeros((len(scores), count), np.int64), np.empty(count, np.float32)
    for row in range(len(scores)):
        held[:] = -np.inf
        for column, score in enumerate(scores[row]):
            rank = count - 1
            if score > held[rank]:
                while rank and score > held[rank - 1]:
                    held[rank], columns[row, rank] = held[rank - 1], columns[row, rank - 1]
                    rank -= 1
                held[rank], columns[row, rank] = score, column
    return columns
