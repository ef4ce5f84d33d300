"""The sketch join over a whole corpus, which chooses the documents and pairs that a study keeps."""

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
from labels.scan.sketch_join import (
    NOBODY,
    Anchors,
    Layout,
    PairSample,
    crowd_classes,
    empty_context,
    join_sketches,
)

WHOLE_DOCUMENTS = 60_000
WHOLE_CHARACTERS = 48 << 20
"""A corpus within both limits is kept whole, and its removals are counted exactly."""
SAMPLED_CHARACTERS = 20 << 20
_MIN_ANCHORS, _MAX_ANCHORS, _COMPARISONS = 2000, 12_000, 1_500_000_000
_CROWD_SAMPLE = 2048
_SKETCHES = "sketches.arrow"


@dataclass(frozen=True)
class Sample:
    """What a study keeps, as corpus numbers. Pair `a[i]`, `b[i]` stands for `weights[i]` pairs."""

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


def sample_pairs(runner: TaskRunner, corpus: Corpus, distinct: np.ndarray, plan: Plan) -> Sample:
    """Draw anchors, and sample the near pairs that have one.

    `distinct` holds the corpus number of one document for each text, in rising order.
    """
    if len(distinct) < 2:
        return Sample(distinct, distinct, distinct[:0], distinct[:0], np.empty(0))
    layout, parts = _sketch_corpus(runner, corpus, distinct, plan)
    in_keep_order = np.argsort(-corpus.lengths, kind="stable")
    ranks = inverse(in_keep_order)

    random = np.random.default_rng(plan.seed)
    drawn = random.choice(distinct, _anchor_count(corpus, distinct, plan), replace=False)
    chosen = np.sort(drawn)
    sketches = np.concatenate([part.sketches_of(chosen) for part in parts])
    crowds = crowd_classes(layout, sketches, sketches[np.searchsorted(chosen, drawn[:_CROWD_SAMPLE])])
    others = len(distinct) - len(chosen)
    anchors = Anchors(chosen, sketches, ranks[chosen], crowds)
    found = _join_corpus(runner, parts, layout, anchors, ranks, plan, with_context=others > 0)
    # A pair is seen if either of its documents is an anchor.
    seen = 1 - others * (others - 1) / (len(distinct) * (len(distinct) - 1))
    if not others:
        return _sample(found, distinct, distinct, seen)

    # Pairs are thinned, and then anchors dropped, until their texts fit into a study.
    room = np.inf if plan.anchors else SAMPLED_CHARACTERS
    max_pairs = plan.pairs_per_stratum
    while max_pairs > 2 and corpus.lengths[np.unique(found.pairs[:, 2:])].sum() > room / 2:
        found = found.thin(max_pairs := max_pairs * 3 // 4)
    while True:
        context = np.unique(found.context[np.searchsorted(chosen, drawn)])
        followed = np.union1d(drawn, in_keep_order[context[context != NOBODY]])
        if len(drawn) <= 20 or corpus.lengths[followed].sum() <= room:
            return _sample(found, np.union1d(followed, found.pairs[:, 2:]), np.sort(drawn), seen)
        drawn = drawn[: len(drawn) * 7 // 8]


def _sketch_corpus(
    runner: TaskRunner, corpus: Corpus, distinct: np.ndarray, plan: Plan
) -> tuple[Layout, list[_Part]]:
    wide = plan.wide_sketches()
    sketches = wide + plan.extra_sketches()
    by_shard = [
        (shard, documents) for shard in corpus.shards if len(documents := distinct[shard.own(distinct)])
    ]
    shapes = runner.run(
        "sketching", _sketch, [(shard, documents - shard.start, sketches) for shard, documents in by_shard]
    )[0]
    layout = Layout(np.column_stack([column.to_numpy() for column in shapes.columns]), len(wide))
    folders = runner.outputs("sketching", len(by_shard))
    return layout, [_Part(*part, folder / _SKETCHES) for part, folder in zip(by_shard, folders, strict=True)]


def _join_corpus(
    runner: TaskRunner,
    parts: list[_Part],
    layout: Layout,
    anchors: Anchors,
    ranks: np.ndarray,
    plan: Plan,
    with_context: bool,
) -> PairSample:
    max_pairs, count = plan.pairs_per_stratum, len(anchors.documents)
    # The join costs by the document, not by the byte, so shards of short texts are split further.
    rows = max(_COMPARISONS // 8 // count, 1)
    jobs = [
        (
            file,
            part,
            layout,
            anchors,
            documents[part],
            ranks[documents[part]],
            max_pairs,
            with_context,
            plan.seed,
        )
        for _, documents, file in parts
        for part in (slice(start, start + rows) for start in range(0, len(documents), rows))
    ]
    samples = (_unpack(table, count * with_context) for table in runner.run("finding-pairs", _join, jobs))
    return reduce(lambda first, second: first.join(second, max_pairs), samples)


def _anchor_count(corpus: Corpus, distinct: np.ndarray, plan: Plan) -> int:
    if plan.anchors:
        return min(plan.anchors, len(distinct))
    if len(distinct) <= WHOLE_DOCUMENTS and corpus.lengths[distinct].sum() <= WHOLE_CHARACTERS:
        return len(distinct)
    # An anchor brings a few neighbours into the study with it.
    with_room = SAMPLED_CHARACTERS // (3 * corpus.lengths[distinct].mean())
    affordable = min(_COMPARISONS // len(distinct), with_room)
    return min(int(np.clip(affordable, _MIN_ANCHORS, _MAX_ANCHORS)), len(distinct) - 1)


def _sample(found: PairSample, documents: np.ndarray, anchors: np.ndarray, seen: float) -> Sample:
    """Weight the sampled pairs. `seen` is the probability that a pair of the corpus has an anchor."""
    strata, _, a, b = found.pairs.T
    return Sample(documents, anchors, a, b, found.counts[strata] / np.bincount(strata)[strata] / seen)


def _sketch(folder: UPath, shard: Shard, rows: np.ndarray, sketches: list[Sketch]) -> pa.Table:
    def sketch(documents: Documents) -> list[np.ndarray]:
        return [each.compute(documents) for each in sketches]

    parts = [sketch(chunk) for batch in alive_batches(shard.read(), rows) for chunk in batch.chunks()]
    words = np.concatenate([np.hstack([array.reshape(len(array), -1) for array in part]) for part in parts])
    column = pa.FixedSizeListArray.from_arrays(words.ravel(), words.shape[1])
    storage.write_table(folder / _SKETCHES, pa.table({"sketch": column}))
    groups, planes = zip(*(array.shape[1:] for array in parts[0]), strict=True)
    return pa.table({"groups": groups, "planes": planes, "radius": [each.radius for each in sketches]})


def _read_sketches(file: UPath) -> np.ndarray:
    column = storage.read_table(file)["sketch"].chunk(0)
    return column.flatten().to_numpy().reshape(len(column), -1)


def _join(
    folder: UPath,
    file: UPath,
    part: slice,
    layout: Layout,
    anchors: Anchors,
    documents: np.ndarray,
    ranks: np.ndarray,
    max_pairs: int,
    with_context: bool,
    seed: int,
) -> pa.Table:
    sample = join_sketches(
        layout, anchors, documents, _read_sketches(file)[part].copy(), ranks, max_pairs, with_context, seed
    )
    # Most anchors have few close neighbours, so only the slots in use are sent.
    slots = np.flatnonzero(sample.context != NOBODY)
    arrays = {
        "counts": sample.counts,
        "pairs": sample.pairs,
        "slots": slots,
        "ranks": sample.context.ravel()[slots],
    }
    return pa.table(
        {name: pa.LargeListArray.from_arrays([0, a.size], a.ravel()) for name, a in arrays.items()}
    )


def _unpack(table: pa.Table, anchors: int) -> PairSample:
    counts, pairs, slots, ranks = (column.chunk(0).values.to_numpy() for column in table.columns)
    sample = PairSample(counts, pairs.reshape(-1, 4), empty_context(anchors))
    sample.context.ravel()[slots] = ranks
    return sample
