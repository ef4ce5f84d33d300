"""Arrays that spill to temporary files, for a component of candidates that is too large for memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from dedupe_core.kernels.ragged import Ragged


@dataclass(frozen=True)
class Allocator:
    """Allocates a task's arrays in memory or, with `on_disk`, in memory-mapped files in `folder`."""

    on_disk: bool = False
    folder: str | None = None
    threads: int = 1
    """How many threads fill the arrays. A large component is one task, and would leave cores idle."""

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
        """Concatenate ragged arrays. On disk, only one part is held in memory at a time."""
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
