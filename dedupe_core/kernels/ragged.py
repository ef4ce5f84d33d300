"""Rows of different lengths in one flat array, the shape in which kernels take their data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_core.kernels.jit import kernel


class Ragged(NamedTuple):
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_sizes(cls, values: np.ndarray, sizes: np.ndarray) -> "Ragged":
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def of_texts(cls, texts: pa.LargeStringArray) -> "Ragged":
        """The UTF-8 bytes of each text, without a copy."""
        _, offset_buffer, data = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, 8 * texts.offset)
        values = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        values.flags.writeable = False  # one array type, so each kernel compiles once
        return cls(values, offsets - offsets[0])

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        return cls.of_sizes(values, np.concatenate([part.sizes for part in parts]))

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def firsts(self) -> np.ndarray:
        """The first value of each row. Rows must not be empty."""
        return self.values[self.offsets[:-1]]

    @property
    def row_of_value(self) -> np.ndarray:
        """For each of `values`, the number of its row."""
        return np.repeat(np.arange(self.rows), self.sizes)

    @property
    def place_in_row(self) -> np.ndarray:
        """For each of `values`, its position within its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.sizes)

    def row(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def between(self, rows: slice) -> "Ragged":
        """Return consecutive rows, without copying their values."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def sizes_of(self, rows: np.ndarray) -> np.ndarray:
        return self.offsets[rows + 1] - self.offsets[rows]

    def take(self, rows: np.ndarray) -> "Ragged":
        sizes = self.sizes_of(rows)
        taken = Ragged.of_sizes(np.empty(sizes.sum(), self.values.dtype), sizes)
        _copy_rows(*self, rows, *taken)
        return taken

    def heads(self, most: int) -> "Ragged":
        """Return the first `most` values of each row."""
        sizes = np.minimum(self.sizes, most)
        bounds = np.column_stack([self.offsets[:-1], self.offsets[:-1] + sizes]).ravel()
        return Ragged(self.values, np.append(bounds, len(self.values))).take(2 * np.arange(self.rows))

    def put(self, rows: np.ndarray, source: "Ragged", source_rows: np.ndarray) -> None:
        """Overwrite these `rows` with the `source_rows` of `source`, which must have the same sizes."""
        if not np.array_equal(self.sizes_of(rows), source.sizes_of(source_rows)):
            raise ValueError("the rows differ in size")
        _copy_rows(*source, source_rows, self.values, self.offsets[rows])

    def to_texts(self) -> pa.LargeStringArray:
        return pa.LargeStringArray.from_buffers(
            self.rows, pa.py_buffer(self.offsets), pa.py_buffer(self.values)
        )


def group(values: np.ndarray, groups: np.ndarray, count: int) -> Ragged:
    """Sort values into `count` rows. Row `g` holds those whose entry in `groups` is `g`, in their order."""
    grouped = Ragged.of_sizes(np.empty_like(values), np.bincount(groups, minlength=count))
    _scatter(values, groups, grouped.offsets[:-1].copy(), grouped.values)
    return grouped


def inverse(order: np.ndarray) -> np.ndarray:
    """Return the inverse of a permutation: for each number, its position in `order`."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def numbered(size: int, *numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the distinct values of arrays of integers below `size`, without sorting.

    Returns the distinct values in rising order, and a table of `size` entries from each to its new number.
    """
    occurs = np.zeros(size, np.bool_)
    for own in numbers:
        occurs[own] = True
    present, places = np.flatnonzero(occurs), np.empty(size, np.int64)
    places[present] = np.arange(len(present))
    return present, places


def batches(sizes: np.ndarray, target: int) -> list[slice]:
    """Cut a sequence into consecutive slices whose sizes add up to about `target`."""
    if len(sizes) and sizes[:-1].sum() < target:
        return [slice(0, len(sizes))]
    batch = (np.cumsum(sizes) - sizes) // target
    starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=False)]


@kernel
def _copy_rows(
    values: np.ndarray, offsets: np.ndarray, rows: np.ndarray, out: np.ndarray, starts: np.ndarray
) -> None:
    for index, row in enumerate(rows):
        source, target = values[offsets[row] : offsets[row + 1]], out[starts[index] :]
        for i in range(len(source)):
            target[i] = source[i]


@kernel
def _scatter(values: np.ndarray, groups: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[cursors[groups[i]]] = values[i]
        cursors[groups[i]] += 1
