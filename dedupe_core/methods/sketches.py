"""Nets: compact sketches that find a method's near pairs cheaply, whatever its exact setting."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dedupe_core.kernels.jit import kernel
from dedupe_core.text.documents import Documents


@dataclass(frozen=True)
class Sketch:
    """Catches two documents whose sketches differ in at most `reach` symbols."""

    name: str
    """Nets of one name sketch alike."""
    reach: int
    sketch: Callable[[Documents], np.ndarray]
    """Shape (documents, groups, planes): a group holds 64 symbols, and a plane one bit of each."""

    def covers(self, other: "Sketch") -> bool:
        return self.name == other.name and self.reach >= other.reach


@kernel
def bit_planes(symbols: np.ndarray, planes: int) -> np.ndarray:
    """A sketch from the lowest `planes` bits of a row of symbols for each document."""
    sketch = np.zeros((len(symbols), (symbols.shape[1] + 63) // 64, planes), np.uint64)
    for row, group, plane in np.ndindex(sketch.shape):
        own, word = symbols[row, 64 * group : 64 * group + 64], np.uint64(0)
        for i in range(len(own)):
            word |= (np.uint64(own[i]) >> np.uint64(plane) & np.uint64(1)) << np.uint64(i)
        sketch[row, group, plane] = word
    return sketch
