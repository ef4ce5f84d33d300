"""Casting the nets over a corpus: which documents and pairs a study keeps, and what each stands for."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from upath import UPath

from dedupe_core.corpus.shards import Corpus, Shard, alive_batches
from dedupe_core.execution import storage
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.kernels.ragged import inverse
from dedupe_core.methods.sketches import Sketch
from dedupe_core.text.documents import Documents
from labels.pool.plan import Plan
from labels.scan.sketch_join import NOBODY, Anchors, Layout, PairSample, crowd_classes, empty_context, sweep

WHOLE_DOCUMENTS = 60_000
WHOLE_CHARACTERS = 48 << 20
"""A corpus within both limits is kept whole, and its removals are counted exactly."""
SAMPLED_CHARACTERS = 20 << 20
_MIN_ANCHORS, _MAX_ANCHORS, _COMPARISONS = 2000, 12_000, 1_500_000_000
_PROBES = 2048
_SKETCHES = "sketches.arrow"


@dataclass(frozen=True)
class Sample:
    """In corpus numbers."""

    documents: np.ndarray
    anchors: np.ndarray
    a: np.ndarray
    b: np.ndarray
    weights: np.ndarray


class _Part(NamedTuple):
    """A shard's distinct documents, and the file of their sketches."""

    shard: Shard
    documents: np.ndarray
    file: UPath

    def sketches_of(self, wanted: np.ndarray) -> np.ndarray:
        return _read_sketches(self.file)[np.searchsorted(self.documents, wanted[self.shard.own(wanted)])]


def cast_nets(runner: TaskRunner, corpus: Corpus, distinct: np.ndarray, plan: Plan) -> Sample:
    """`distinct` lists one document for each text, in input order."""
    if len(distinct) < 2:
        return Sample(distinct, distinct, distinct[:0], distinct[:0], np.empty(0))
    layout, parts = _sketch_corpus(runner, corpus, distinct, plan)
    in_keep_order = np.argsort(-corpus.lengths, kind="stable")
    ranks = inverse(in_keep_order)

    random = np.random.default_rng(plan.seed)
    drawn = random.choice(distinct, _anchor_count(corpus, distinct, plan), replace=False)
    chosen = np.sort(drawn)
    sketches = np.concatenate([part.sketches_of(chosen) for part in parts])
    crowds = crowd_classes(layout, sketches, sketches[np.searchsorted(chosen, drawn[:_PROBES])])
    others = len(distinct) - len(chosen)
    anchors = Anchors(chosen, sketches, ranks[chosen], crowds)
    catch = _sweep_corpus(runner, parts, layout, anchors, ranks, plan, with_context=others > 0)
    # A pair is seen if either of its documents is an anchor.
    seen = 1 - others * (others - 1) / (len(distinct) * (len(distinct) - 1))
    if not others:
        return _sample(catch, distinct, distinct, seen)

    # Pairs are thinned, and then anchors dropped, until their texts fit into a study.
    room = np.inf if plan.anchors else SAMPLED_CHARACTERS
    most = plan.pairs_per_stratum
    while most > 2 and corpus.lengths[np.unique(catch.pairs[:, 2:])].sum() > room / 2:
        catch = catch.thin(most := most * 3 // 4)
    while True:
        context = np.unique(catch.context[np.searchsorted(chosen, drawn)])
        followed = np.union1d(drawn, in_keep_order[context[context != NOBODY]])
        if len(drawn) <= 20 or corpus.lengths[followed].sum() <= room:
            return _sample(catch, np.union1d(followed, catch.pairs[:, 2:]), np.sort(drawn), seen)
        drawn = drawn[: len(drawn) * 7 // 8]


def _sketch_corpus(
    runner: TaskRunner, corpus: Corpus, distinct: np.ndarray, plan: Plan
) -> tuple[Layout, list[_Part]]:
    wide = plan.wide_nets()
    nets = wide + plan.extra_nets()
    shares = [(shard, own) for shard in corpus.shards if len(own := distinct[shard.own(distinct)])]
    shapes = runner.run("sketching", _sketch, [(shard, own - shard.start, nets) for shard, own in shares])[0]
    layout = Layout(np.column_stack([column.to_numpy() for column in shapes.columns]), len(wide))
    folders = runner.outputs("sketching", len(shares))
    return layout, [_Part(*share, folder / _SKETCHES) for share, folder in zip(shares, folders, strict=True)]


def _sweep_corpus(
    runner: TaskRunner,
    parts: list[_Part],
    layout: Layout,
    anchors: Anchors,
    ranks: np.ndarray,
    plan: Plan,
    with_context: bool,
) -> PairSample:
    most, count = plan.pairs_per_stratum, len(anchors.documents)
    # Sweeping costs by the document, not by the byte, so small shards of short texts are shared out further.
    rows = max(_COMPARISONS // 8 // count, 1)
    jobs = [
        (file, share, layout, anchors, own[share], ranks[own[share]], most, with_context, plan.seed)
        for _, own, file in parts
        for share in (slice(start, start + rows) for start in range(0, len(own), rows))
    ]
    catches = (_unpack(table, count * with_context) for table in runner.run("finding-pairs", _sweep, jobs))
    return reduce(lambda first, second: first.join(second, most), catches)


def _anchor_count(corpus: Corpus, distinct: np.ndarray, plan: Plan) -> int:
    if plan.anchors:
        return min(plan.anchors, len(distinct))
    if len(distinct) <= WHOLE_DOCUMENTS and corpus.lengths[distinct].sum() <= WHOLE_CHARACTERS:
        return len(distinct)
    # An anchor brings a few neighbours into the study with it.
    with_room = SAMPLED_CHARACTERS // (3 * corpus.lengths[distinct].mean())
    affordable = min(_COMPARISONS // len(distinct), with_room)
    return min(int(np.clip(affordable, _MIN_ANCHORS, _MAX_ANCHORS)), len(distinct) - 1)


def _sample(catch: PairSample, documents: np.ndarray, anchors: np.ndarray, seen: float) -> Sample:
    strata, _, a, b = catch.pairs.T
    return Sample(documents, anchors, a, b, catch.counts[strata] / np.bincount(strata)[strata] / seen)


def _sketch(folder: UPath, shard: Shard, rows: np.ndarray, nets: list[Sketch]) -> pa.Table:
    def sketch(documents: Documents) -> list[np.ndarray]:
        return [net.compute(documents) for net in nets]

    parts = [sketch(chunk) for batch in alive_batches(shard.read(), rows) for chunk in batch.chunks()]
    words = np.concatenate([np.hstack([own.reshape(len(own), -1) for own in part]) for part in parts])
    column = pa.FixedSizeListArray.from_arrays(words.ravel(), words.shape[1])
    storage.write_table(folder / _SKETCHES, pa.table({"sketch": column}))
    groups, planes = zip(*(own.shape[1:] for own in parts[0]), strict=True)
    return pa.table({"groups": groups, "planes": planes, "reach": [net.radius for net in nets]})


def _read_sketches(file: UPath) -> np.ndarray:
    column = storage.read_table(file)["sketch"].chunk(0)
    return column.flatten().to_numpy().reshape(len(column), -1)


def _sweep(
    folder: UPath,
    file: UPath,
    share: slice,
    layout: Layout,
    anchors: Anchors,
    documents: np.ndarray,
    ranks: np.ndarray,
    most: int,
    with_context: bool,
    seed: int,
) -> pa.Table:
    catch = sweep(
        layout, anchors, documents, _read_sketches(file)[share].copy(), ranks, most, with_context, seed
    )
    # Most anchors have few close neighbours, so only the slots in use are sent.
    slots = np.flatnonzero(catch.context != NOBODY)
    arrays = {
        "counts": catch.counts,
        "pairs": catch.pairs,
        "slots": slots,
        "ranks": catch.context.ravel()[slots],
    }
    return pa.table(
        {name: pa.LargeListArray.from_arrays([0, a.size], a.ravel()) for name, a in arrays.items()}
    )


def _unpack(table: pa.Table, anchors: int) -> PairSample:
    counts, pairs, slots, ranks = (column.chunk(0).values.to_numpy() for column in table.columns)
    catch = PairSample(counts, pairs.reshape(-1, 4), empty_context(anchors))
    catch.context.ravel()[slots] = ranks
    return catch
