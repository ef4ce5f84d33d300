"""The shuffle between two steps: each writing task makes one file, with a batch for each reading task.

Each batch is an Arrow stream of its own. The file ends with their offsets, last first, so that a reader
fetches just two ranges of it. Opening an Arrow file for one batch takes six times as long.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
from upath import UPath

from dedupe_core.execution import storage
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged


def by_partition(keys: np.ndarray, partitions: int) -> tuple[Ragged, np.ndarray]:
    """Hash-partition `keys`, which has a row of keys for each document.

    Returns a ragged array with the keys of each partition, and for each of its values the row that it came
    from.
    """
    partitioned = Ragged.of_sizes(np.empty(keys.size, np.uint64), _partition_sizes(keys, partitions))
    return partitioned, _scatter_keys(keys, partitioned.offsets[:-1].copy(), partitioned.values)


def write_groups(path: UPath, batch: pa.RecordBatch, offsets: np.ndarray) -> None:
    """Write the rows of `batch` between each two `offsets` as a group that can be read alone."""
    with storage.create(path) as sink:
        bounds = [0]
        for start, stop in pairwise(offsets.tolist()):
            with pa.ipc.new_stream(sink, batch.schema, options=storage.WRITING) as stream:
                stream.write_batch(batch.slice(start, stop - start))
            bounds.append(sink.tell())
        sink.write(np.array(bounds[::-1], "<i8").data)


def read_group(path: UPath, number: int) -> pa.RecordBatch:
    """Read one group of a file that `write_groups` wrote."""
    stop, start = np.frombuffer(
        storage.read_range(path, -8 * (number + 2), -8 * number or None), "<i8"
    ).tolist()
    return pa.ipc.open_stream(
        storage.read_range(path, start, stop), options=storage.READING
    ).read_next_batch()


def write_partitioned(path: UPath, columns: Mapping[str, np.ndarray], partitioned: Ragged) -> None:
    """Write a group for each partition. Each row of `partitioned` lists positions in the `columns`."""
    batch = pa.record_batch({name: column[partitioned.values] for name, column in columns.items()})
    write_groups(path, batch, partitioned.offsets)


def read_partitioned(paths: list[UPath], number: int) -> list[np.ndarray]:
    """Return the columns of partition `number`, concatenated over all the files."""
    parts = [read_group(path, number).columns for path in paths]
    return [np.concatenate([part.to_numpy() for part in column]) for column in zip(*parts, strict=True)]


@kernel
def _partition(key: np.uint64, partitions: int) -> np.uint64:
    """Choose by the key's high bits, since the hash table that finds repeats uses the low ones."""
    return (key >> np.uint64(32)) * np.uint64(partitions) >> np.uint64(32)


@kernel
def _partition_sizes(keys: np.ndarray, partitions: int) -> np.ndarray:
    sizes = np.zeros(partitions, np.int64)
    for key in keys.flat:
        sizes[_partition(key, partitions)] += 1
    return sizes


@kernel
def _scatter_keys(keys: np.ndarray, cursors: np.ndarray, partitioned: np.ndarray) -> np.ndarray:
    rows = np.empty(keys.size, np.int32)
    for row in range(len(keys)):
        for column in range(keys.shape[1]):
            partition = _partition(keys[row, column], len(cursors))
            at = np.uint64(cursors[partition])
            partitioned[at], rows[at] = keys[row, column], row
            cursors[partition] += 1
    return rows
