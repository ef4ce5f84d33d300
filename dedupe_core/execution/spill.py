"""Large arrays in temporary files, for a component of candidates that is too large for memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from dedupe_core.kernels.ragged import Ragged


@dataclass(frozen=True)
class Allocator:
    """Where a task's arrays are put: in memory, or in mapped files that the system pages in and out."""

    on_disk: bool = False
    folder: str | None = None
    threads: int = 1
    """For filling them: a large component is one task, which would leave the other cores idle."""

    def allocate(self, size: int, dtype: type) -> np.ndarray:
        if not (self.on_disk and size):
            return np.empty(size, dtype)
        with TemporaryFile(dir=self.folder) as file:
            # Written, not sparse: a full disk is then an error here, and not a crash later.
            for start in range(0, total := size * np.dtype(dtype).itemsize, 1 << 20):
                file.write(bytes(min(1 << 20, total - start)))
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+"))

    def join(self, parts: Iterable[Ragged]) -> Ragged:
        if not self.on_disk:
            return Ragged.join(list(parts))
        with TemporaryFile(dir=self.folder) as file:
            sizes = []
            for part in parts:
                file.write(part.values.data)
                sizes.append(part.sizes)
            file.flush()
            values = np.asarray(np.memmap(file, part.values.dtype, "r+")) if file.tell() else part.values
        return Ragged.of_sizes(values, np.concatenate(sizes))


IN_MEMORY = Allocator()
