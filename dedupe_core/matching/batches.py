"""Component batches. Each holds whole components of candidates, as many as one task can compare."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dedupe_core.corpus.shards import Corpus, Shard, by_batch
from dedupe_core.execution import storage
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.execution.shuffle import read_group, write_groups
from dedupe_core.execution.spill import IN_MEMORY, Allocator
from dedupe_core.kernels.ragged import Ragged, batches, group, inverse, numbered
from dedupe_core.matching.components import Candidates
from dedupe_core.methods.banding import Banding
from dedupe_core.methods.base import Matcher
from dedupe_core.text.documents import Documents

_CANDIDATES = "candidates.arrow"
_BYTES_PER_DOCUMENT = 256


class ComponentBatch(NamedTuple):
    members: np.ndarray
    """The documents' corpus numbers, in rising order."""
    buckets: Ragged
    """The buckets, whose members are indices into `members`."""
    sizes: np.ndarray
    """The bytes in each member's text."""
    sources: list[tuple[UPath, int]]
    """Where the members' texts were gathered, as a file and the number of a record batch in it."""

    def read(self, order: np.ndarray, max_bytes: int, threads: int, folder: UPath) -> Documents:
        """Read the members in the given `order`, which holds indices into `members`.

        Texts of more than `max_bytes` in all are spilled to disk, and are then processed on all `threads`.
        """
        allocator = (
            Allocator(True, storage.scratch_folder(folder), threads)
            if self.sizes.sum() > max_bytes
            else IN_MEMORY
        )
        gathered = (read_group(*source) for source in self.sources)
        parts = ((batch, np.arange(len(batch))) for batch in gathered)
        return Documents(_arranged(parts, self.sizes, order, allocator), allocator=allocator)


def gather_batches(
    runner: TaskRunner,
    corpus: Corpus,
    found: Ragged,
    stage: Matcher,
    banding: Banding,
    star_priority: np.ndarray | None,
    last_reader: bool,
) -> list[ComponentBatch]:
    """Divide the buckets `found`, of corpus numbers, into batches, and gather each batch's texts.

    `star_priority` is every document's keep priority. It is given only if every member of a component is
    removed in favour of its first, so that a large component can be split.
    """
    candidates, buckets, batch_of = _assign_batches(runner, corpus, found, banding.extra_bytes, star_priority)
    count = int(batch_of.max(initial=-1)) + 1
    sizes, sources = _gather_all(
        runner,
        corpus,
        candidates,
        batch_of,
        [*stage.columns(), *banding.columns, *corpus.identity_columns],
        last_reader,
    )
    members = group(np.arange(len(candidates)), batch_of, count)
    index_in_batch = np.empty(len(candidates), np.int64)
    index_in_batch[members.values] = members.place_in_row
    bucket_rows = group(np.arange(buckets.rows), batch_of[buckets.firsts], count)
    buckets = Ragged(index_in_batch[buckets.values], buckets.offsets)
    return [
        ComponentBatch(candidates[rows], buckets.take(bucket_rows.row(number)), sizes[rows], sources[number])
        for number, rows in enumerate(map(members.row, range(count)))
    ]


def discard_gathered(runner: TaskRunner) -> None:
    runner.discard("gathering", _CANDIDATES)


def _assign_batches(
    runner: TaskRunner, corpus: Corpus, buckets: Ragged, extra_bytes: int, star_priority: np.ndarray | None
) -> tuple[np.ndarray, Ragged, np.ndarray]:
    """Return the candidates' corpus numbers, the buckets as indices into them, and each one's batch."""

    def sizes(candidates: Candidates) -> np.ndarray:
        return corpus.lengths[candidates.documents] + np.int64(_BYTES_PER_DOCUMENT + extra_bytes)

    candidates, target = Candidates.of(buckets, len(corpus)), runner.task_bytes // 4
    if star_priority is not None:
        candidates = candidates.split_large(sizes(candidates), star_priority[candidates.documents], target)
    component_sizes = np.bincount(candidates.component, sizes(candidates)).astype(np.int64)
    batch_of_component = np.empty(len(component_sizes), np.int64)
    for number, components in enumerate(batches(component_sizes, target)):
        batch_of_component[components] = number
    return candidates.documents, candidates.buckets, batch_of_component[candidates.component]


def _gather_all(
    runner: TaskRunner,
    corpus: Corpus,
    candidates: np.ndarray,
    batch_of: np.ndarray,
    columns: list[str],
    last_reader: bool,
) -> tuple[np.ndarray, dict[int, list[tuple[UPath, int]]]]:
    """Partition each shard's candidates by batch, which is faster than letting batches read every shard.

    Returns the bytes in each candidate's text, and the `ComponentBatch.sources` of each batch.
    """
    jobs, present = [], []
    for shard in corpus.shards:
        if len(rows := candidates[in_shard := shard.own(candidates)] - shard.start):
            numbers, index = numbered(batch_of[in_shard].max() + 1, batch_of[in_shard])
            jobs.append((shard, group(rows, index[batch_of[in_shard]], len(numbers)), columns))
            present.append(numbers.tolist())
    gathered = runner.run("gathering", _gather, jobs, cleanup=_drop_texts if last_reader else None)
    sizes = [table["size"].to_numpy() for table in gathered]
    sources: dict[int, list[tuple[UPath, int]]] = {}
    for numbers, folder in zip(present, runner.outputs("gathering", len(jobs)), strict=True):
        path = folder / _CANDIDATES
        for group_number, number in enumerate(numbers):
            sources.setdefault(number, []).append((path, group_number))
    return np.concatenate([np.empty(0, np.int64), *sizes]), sources


def _gather(folder: UPath, shard: Shard, partitioned: Ragged, columns: list[str]) -> pa.Table:
    """Write a shard's candidates, which are rows of it by batch, and return their sizes in row order."""
    table, rising = shard.read(columns), np.argsort(partitioned.values, kind="stable")
    rows = partitioned.values[rising]
    sizes = pc.binary_length(table["text"]).take(rows).to_numpy()
    candidates = _arranged(by_batch(table, rows), sizes, inverse(rising), IN_MEMORY)
    write_groups(folder / _CANDIDATES, candidates.combine_chunks().to_batches()[0], partitioned.offsets)
    return pa.table({"size": sizes})


def _drop_texts(shard: Shard, *_: object) -> None:
    shard.drop_texts()


def _arranged(
    parts: Iterable[tuple[pa.RecordBatch, np.ndarray]],
    sizes: np.ndarray,
    order: np.ndarray,
    allocator: Allocator,
) -> pa.Table:
    """Join the given rows of each record batch, and put them in `order`.

    `sizes` holds the bytes in each text before ordering, so that the texts need be copied only once.
    """
    texts = Ragged.of_sizes(allocator.allocate(sizes.sum(), np.uint8), sizes[order])
    positions, others = inverse(order), []
    for batch, rows in parts:
        texts.put(positions[: len(rows)], Ragged.of_texts(batch["text"]), rows)
        others.append(pa.table(batch.drop_columns("text").take(rows)))
        positions = positions[len(rows) :]
    table = pa.concat_tables(others, promote_options="permissive").take(order)
    return table.append_column("text", texts.to_texts())
