"""Bundles: whole components of candidates, a task's worth each, and how they reach that task."""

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
    """Corpus numbers, rising."""
    buckets: Ragged
    """Of indices into `members`."""
    sizes: np.ndarray
    """The bytes in each member's text."""
    sources: list[tuple[UPath, int]]
    """Where the members were gathered: each a file, and a batch in it."""

    def read(self, order: np.ndarray, most_bytes: int, threads: int, folder: UPath) -> Documents:
        """The members in this order. Past `most_bytes`, their texts go to disk, and take all `threads`."""
        space = (
            Allocator(True, storage.scratch_folder(folder), threads)
            if self.sizes.sum() > most_bytes
            else IN_MEMORY
        )
        gathered = (read_group(*source) for source in self.sources)
        parts = ((batch, np.arange(len(batch))) for batch in gathered)
        return Documents(_arranged(parts, self.sizes, order, space), space=space)


def make_bundles(
    runner: TaskRunner,
    corpus: Corpus,
    found: Ragged,
    stage: Matcher,
    banding: Banding,
    star_priority: np.ndarray | None,
    last_reader: bool,
) -> list[ComponentBatch]:
    """`star_priority` is the keep order, given only if all of a component go for its first."""
    candidates, buckets, bundle_of = _share_out(runner, corpus, found, banding.extra_bytes, star_priority)
    count = int(bundle_of.max(initial=-1)) + 1
    sizes, sources = _gather_all(
        runner,
        corpus,
        candidates,
        bundle_of,
        [*stage.columns(), *banding.columns, *corpus.identity_columns],
        last_reader,
    )
    members = group(np.arange(len(candidates)), bundle_of, count)
    place_in_bundle = np.empty(len(candidates), np.int64)
    place_in_bundle[members.values] = members.place_in_row
    bucket_rows = group(np.arange(buckets.rows), bundle_of[buckets.firsts], count)
    buckets = Ragged(place_in_bundle[buckets.values], buckets.offsets)
    return [
        ComponentBatch(candidates[own], buckets.take(bucket_rows.row(bundle)), sizes[own], sources[bundle])
        for bundle, own in enumerate(map(members.row, range(count)))
    ]


def discard_gathered(runner: TaskRunner) -> None:
    runner.discard("gathering", _CANDIDATES)


def _share_out(
    runner: TaskRunner, corpus: Corpus, buckets: Ragged, extra_bytes: int, star_priority: np.ndarray | None
) -> tuple[np.ndarray, Ragged, np.ndarray]:
    """The candidates, the buckets as indices into them, and the number of each candidate's bundle."""

    def sizes(candidates: Candidates) -> np.ndarray:
        return corpus.lengths[candidates.documents] + np.int64(_BYTES_PER_DOCUMENT + extra_bytes)

    candidates, target = Candidates.of(buckets, len(corpus)), runner.task_bytes // 4
    if star_priority is not None:
        candidates = candidates.shared_out(sizes(candidates), star_priority[candidates.documents], target)
    component_sizes = np.bincount(candidates.component, sizes(candidates)).astype(np.int64)
    bundle_of_component = np.empty(len(component_sizes), np.int64)
    for bundle, share in enumerate(batches(component_sizes, target)):
        bundle_of_component[share] = bundle
    return candidates.documents, candidates.buckets, bundle_of_component[candidates.component]


def _gather_all(
    runner: TaskRunner,
    corpus: Corpus,
    candidates: np.ndarray,
    bundle_of: np.ndarray,
    columns: list[str],
    last_reader: bool,
) -> tuple[np.ndarray, dict[int, list[tuple[UPath, int]]]]:
    """Sort each shard's candidates by bundle. That beats letting each bundle pick from every shard."""
    jobs, present = [], []
    for shard in corpus.shards:
        if len(rows := candidates[own := shard.own(candidates)] - shard.start):
            bundles, place = numbered(bundle_of[own].max() + 1, bundle_of[own])
            jobs.append((shard, group(rows, place[bundle_of[own]], len(bundles)), columns))
            present.append(bundles.tolist())
    gathered = runner.run("gathering", _gather, jobs, cleanup=_drop_texts if last_reader else None)
    sizes = [table["size"].to_numpy() for table in gathered]
    sources: dict[int, list[tuple[UPath, int]]] = {}
    for bundles, folder in zip(present, runner.outputs("gathering", len(jobs)), strict=True):
        path = folder / _CANDIDATES
        for batch, bundle in enumerate(bundles):
            sources.setdefault(bundle, []).append((path, batch))
    return np.concatenate([np.empty(0, np.int64), *sizes]), sources


def _gather(folder: UPath, shard: Shard, filed: Ragged, columns: list[str]) -> pa.Table:
    """Returns the bytes in each candidate's text, in rising order of rows."""
    table, rising = shard.read(columns), np.argsort(filed.values, kind="stable")
    rows = filed.values[rising]
    sizes = pc.binary_length(table["text"]).take(rows).to_numpy()
    candidates = _arranged(by_batch(table, rows), sizes, inverse(rising), IN_MEMORY)
    write_groups(folder / _CANDIDATES, candidates.combine_chunks().to_batches()[0], filed.offsets)
    return pa.table({"size": sizes})


def _drop_texts(shard: Shard, *_: object) -> None:
    shard.drop_texts()


def _arranged(
    parts: Iterable[tuple[pa.RecordBatch, np.ndarray]], sizes: np.ndarray, order: np.ndarray, space: Allocator
) -> pa.Table:
    """Some rows of each batch, joined and put in order. The texts, of these `sizes`, are copied only once."""
    texts = Ragged.of_sizes(space.allocate(sizes.sum(), np.uint8), sizes[order])
    places, others = inverse(order), []
    for batch, rows in parts:
        texts.put(places[: len(rows)], Ragged.of_texts(batch["text"]), rows)
        others.append(pa.table(batch.drop_columns("text").take(rows)))
        places = places[len(rows) :]
    table = pa.concat_tables(others, promote_options="permissive").take(order)
    return table.append_column("text", texts.to_texts())
