"""A cutting stage over a whole corpus, as rounds of tasks joined by files.

hashing    each shard's spans, filed by partition of their keys
grouping   each partition's repeats, filed by bundle: a stretch of the keep order
tallying   against a reference corpus, the spans that each document shares with each item
settling   the cuts; bundle by bundle in one task where a cut could touch another span's first copy
locating   each shard's cuts, from bytes to characters
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from upath import UPath

from dedupe_core.corpus.shards import Corpus, Shard, alive_batches
from dedupe_core.cutting.repeats import add_up, find_repeats, settle
from dedupe_core.cutting.texts import in_characters
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.execution.shuffle import by_partition, read_partitioned, write_groups, write_partitioned
from dedupe_core.kernels.ragged import batches, group, inverse
from dedupe_core.matching.clusters import NO_REMOVALS, Removals
from dedupe_core.methods.cutter import Cutter
from dedupe_core.text.cuts import NO_CUTS, Cuts, document_of, offset_of, place

_SPANS, _REPEATS, _OVERLAPS = "spans.arrow", "repeats.arrow", "overlaps.arrow"
_BYTES_PER_SPAN = 24


class Repeats(NamedTuple):
    cuts: Cuts
    """In characters."""
    overlaps: Removals
    """Against a reference corpus: each document and item with a span in common, and the item's share."""
    span_counts: np.ndarray


def find_cuts(
    runner: TaskRunner, corpus: Corpus, alive: np.ndarray, priority: np.ndarray, stage: Cutter
) -> Repeats:
    """Among the `alive` documents. Of two copies of a span, the one with the lower `priority` stays."""
    order = np.lexsort((priority, np.arange(len(corpus)) < corpus.input_size))
    ranks = inverse(order)
    references = len(corpus) - corpus.input_size
    lengths = np.where(alive, corpus.lengths, 0).astype(np.int64)
    # Small tasks work in the processor's cache, but each reads from every task before it.
    small = runner.task_bytes // _BYTES_PER_SPAN * stage.characters_per_span
    task_characters = int(np.clip(lengths.sum() // 64, small, 3 * small))
    bundles = np.array([share.start for share in batches(lengths[order], task_characters)], np.int64)
    partitions = int(lengths.sum()) * 2 // task_characters + 1

    jobs = [
        (shard, own[share] - shard.start, ranks[own[share]], stage, partitions)
        for shard in corpus.shards
        for own in [np.flatnonzero(alive[shard.start : shard.stop]) + shard.start]
        for share in batches(lengths[own], task_characters)
    ]
    span_counts, sizes = np.zeros((2, len(corpus)), np.int64)
    if not jobs:
        return Repeats(NO_CUTS, NO_REMOVALS, span_counts)
    for (shard, rows, *_), counts in zip(jobs, runner.run("hashing", _hash, jobs), strict=True):
        span_counts[rows + shard.start], sizes[rows + shard.start] = counts["spans"], counts["bytes"]
    files = [folder / _SPANS for folder in runner.outputs("hashing", len(jobs))]
    runner.run("grouping", _group, [(stage, files, n, bundles, references) for n in range(partitions)])
    runner.discard("hashing", _SPANS)

    folders, numbers = runner.outputs("grouping", partitions), list(range(len(bundles)))
    cuts, overlaps = NO_CUTS, NO_REMOVALS
    if stage.against == "reference":
        files = [folder / _OVERLAPS for folder in folders]
        tallies = pa.concat_tables(runner.run("tallying", _tally, [(files, n) for n in numbers]))
        pairs, shared = (column.to_numpy() for column in tallies.columns)
        items = order[offset_of(pairs)]
        overlaps = Removals(order[document_of(pairs)], items, shared / span_counts[items])
    if stage.action == "cut":
        files = [folder / _REPEATS for folder in folders]
        in_turn = stage.spans_overlap and stage.against == "all"
        shares = [(files, share, in_turn) for share in ([numbers] if in_turn else [[n] for n in numbers])]
        cuts = _in_input_order(runner.run("settling", _settle, shares), order)
    runner.discard("grouping", "*.arrow")
    return Repeats(in_characters(runner, corpus, cuts, sizes == lengths), overlaps, span_counts)


def _in_input_order(tables: list[pa.Table], order: np.ndarray) -> Cuts:
    """From cuts whose places count documents in keep order. A column at a time, since they can be many."""

    def column(name: str) -> np.ndarray:
        parts = (table[name].to_numpy() for table in tables)
        return np.concatenate([place(order[document_of(part)], offset_of(part)) for part in parts])

    rising = np.argsort(column("starts"), kind="stable")
    return Cuts(*(column(name)[rising] for name in Cuts._fields))


def _hash(
    folder: UPath, shard: Shard, rows: np.ndarray, ranks: np.ndarray, stage: Cutter, partitions: int
) -> pa.Table:
    keys, places, sizes, counts, done = [], [], [], [], 0
    for batch in alive_batches(shard.read(stage.columns()), rows):
        for documents in batch.chunks():
            own, ranges = stage.spans(documents)
            if stage.scope:
                own = stage.scoped(own[:, None], documents, ranges.row_of_value).ravel()
            starts, ends = ranges.values.T
            origins = (ranks[done : done + len(documents)] << 32) - documents.texts.offsets[:-1]
            keys.append(own)
            places.append(np.repeat(origins, ranges.sizes) + starts)
            sizes.append((ends - starts).astype(np.int32))
            counts.append((ranges.sizes, documents.texts.sizes))
            done += len(documents)
    filed, positions = by_partition(np.concatenate(keys).reshape(-1, 1), partitions)
    columns = [filed.values, np.concatenate(places)[positions], np.concatenate(sizes)[positions]]
    write_groups(folder / _SPANS, pa.record_batch(columns, ["key", "place", "size"]), filed.offsets)
    return pa.table(list(np.hstack(counts)), ["spans", "bytes"])


def _group(
    folder: UPath, stage: Cutter, files: list[UPath], partition: int, bundles: np.ndarray, references: int
) -> pa.Table:
    keys, places, sizes = read_partitioned(files, partition)
    repeats, copies, (pairs, shared) = find_repeats(stage, keys, places, references)

    def file_by_bundle(name: str, columns: dict[str, np.ndarray]) -> None:
        bundle = np.searchsorted(bundles << 32, columns["place"], "right") - 1
        write_partitioned(folder / name, columns, group(np.arange(len(bundle)), bundle, len(bundles)))

    if stage.action == "cut":
        file_by_bundle(_REPEATS, {"place": places[repeats], "size": sizes[repeats], "copy": copies})
    if stage.against == "reference":
        file_by_bundle(_OVERLAPS, {"place": pairs, "spans": shared})
    return pa.table({})


def _tally(folder: UPath, files: list[UPath], bundle: int) -> pa.Table:
    return pa.table(list(add_up(*read_partitioned(files, bundle))), ["pair", "spans"])


def _settle(folder: UPath, files: list[UPath], bundles: list[int], may_be_cut: bool) -> pa.Table:
    def in_order(bundle: int) -> list[np.ndarray]:
        columns = read_partitioned(files, bundle)
        order = np.argsort(columns[0])
        return [column[order] for column in columns]

    return pa.table(settle(map(in_order, bundles), may_be_cut)._asdict())
