"""Codes: vectors scaled to one length and rounded to whole numbers, for searching.

Every partial sum of the product of two codes is a whole number below 2**24, which float32 holds exactly. So
BLAS gives the same products in any order, whatever the threads, the batches or the processor.
"""

import math
from collections.abc import Iterator

import numpy as np

from dedupe_core.kernels.jit import kernel

_LENGTH = 4000
_TILE_ROWS, _TILE_COLUMNS = 512, 2048


def encode(matrix: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.square(matrix, dtype=np.float64).sum(axis=1, keepdims=True))
    return np.rint(matrix * (_LENGTH / np.where(lengths > 0, lengths, 1))).astype(np.int16)


def least_product(cosine: float, dimensions: int) -> np.float32:
    """The codes of two vectors at this cosine have at least this product, however they were rounded."""
    rounding = math.sqrt(dimensions) / 2
    return np.float32(math.floor(cosine * _LENGTH**2 - 2 * _LENGTH * rounding - rounding**2))


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.float32, copy=False) @ second.astype(np.float32, copy=False).T


def row_tiles(count: int) -> list[slice]:
    return [slice(start, min(start + _TILE_ROWS, count)) for start in range(0, count, _TILE_ROWS)]


def near(first: np.ndarray, second: np.ndarray, least: np.float32) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of `first` and of `second` whose product reaches `least`, a tile at a time."""
    for rows in row_tiles(len(first)):
        own = first[rows].astype(np.float32, copy=False)
        for start in range(0, len(second), _TILE_COLUMNS):
            tile = products(own, second[start : start + _TILE_COLUMNS])
            a, b = np.divmod(np.flatnonzero(tile >= least), tile.shape[1])
            yield a + rows.start, b + start


def nearest(codes: np.ndarray, centroids: np.ndarray, count: int) -> np.ndarray:
    """For each code its `count` nearest centroids, the nearest first; ties go to the lowest number."""
    parts = [_highest(products(codes[rows], centroids), count) for rows in row_tiles(len(codes))]
    return np.concatenate([np.empty((0, count), np.int64), *parts])


@kernel
def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    columns, held = np.zeros((len(scores), count), np.int64), np.empty(count, np.float32)
    for row in range(len(scores)):
        held[:] = -np.inf
        for column, score in enumerate(scores[row]):
            place = count - 1
            if score > held[place]:
                while place and score > held[place - 1]:
                    held[place], columns[row, place] = held[place - 1], columns[row, place - 1]
                    place -= 1
                held[place], columns[row, place] = score, column
    return columns
