"""Columns of vectors, and the cosine of their rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_core.kernels.hashing import digest_rows
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged

VECTOR = pa.list_(pa.float32())
MAX_DIMENSIONS = 8192


def vector_column(model: str | None) -> str:
    """Name the column of a model's vectors or, without a model, that of the precomputed embeddings."""
    return f"vectors:{model}" if model else "vectors"


class Vectors(NamedTuple):
    """A `matrix` of shape (documents, dimensions), and which rows are `present`. The others are zero."""

    matrix: np.ndarray
    present: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Vectors":
        present, values = column.is_valid().to_numpy(), pc.list_flatten(column).to_numpy()
        if present.all() and len(present):
            return cls(values.reshape(len(present), -1), present)
        matrix = np.zeros((len(present), len(values) // max(present.sum(), 1)), np.float32)
        matrix[present] = values.reshape(present.sum(), matrix.shape[1])
        return cls(matrix, present)

    def cosines(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the cosine of each pair of rows, or 0 if one has no vector."""
        matrix = self.matrix.view()
        matrix.flags.writeable = False  # one array type, so the kernel compiles once
        return _cosines(matrix, a, b)


def as_rows(column: pa.ChunkedArray) -> Ragged:
    """Return vectors that may differ in length. A null becomes an empty row."""
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    return Ragged.of_sizes(pc.list_flatten(column).to_numpy(), sizes)


def vector_digests(rows: Ragged) -> np.ndarray:
    data = rows.values.view(np.uint8)
    data.flags.writeable = False
    return digest_rows(data, rows.offsets * rows.values.itemsize)


@kernel
def _cosines(matrix: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    cosines = np.zeros(len(a))
    for pair in range(len(a)):
        first, second = matrix[a[pair]], matrix[b[pair]]
        product = first_square = second_square = 0.0
        for i in range(len(first)):
            x, y = np.float64(first[i]), np.float64(second[i])
            product += x * y
            first_square += x * x
            second_square += y * y
        if product:
            cosines[pair] = min(product / np.sqrt(first_square * second_square), 1.0)
    return cosines
