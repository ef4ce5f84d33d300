"""Sketches, by which a scan finds a method's near pairs cheaply, whatever its exact setting."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from dedupe_core.kernels.jit import kernel
from dedupe_core.text.documents import Documents


@dataclass(frozen=True)
class Sketch:
    """A sketch join finds two documents if their sketches differ in at most `radius` symbols."""

    kind: Hashable
    """Sketches of equal kinds compute the same symbols."""
    radius: int
    compute: Callable[[Documents], np.ndarray]
    """Returns uint64 of shape (documents, groups, planes). A group is 64 symbols; a plane, a bit of each."""

    def covers(self, other: "Sketch") -> bool:
        """Return whether this sketch finds every pair that the other finds."""
        return self.kind == other.kind and self.radius >= other.radius


@kernel
def bit_planes(symbols: np.ndarray, planes: int) -> np.ndarray:
    """Pack the lowest `planes` bits of `symbols`, of shape (documents, symbols), as `Sketch.compute` does."""
    sketch = np.zeros((len(symbols), (symbols.shape[1] + 63) // 64, planes), np.uint64)
    for row, group, plane in np.ndindex(sketch.shape):
        in_group, word = symbols[row, 64 * group : 64 * group + 64], np.uint64(0)
        for i in range(len(in_group)):
            word |= (np.uint64(in_group[i]) >> np.uint64(plane) & np.uint64(1)) << np.uint64(i)
        sketch[row, group, plane] = word
    return sketch
