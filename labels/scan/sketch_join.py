"""Streaming documents past the anchors: every pair's sketches are compared, and a bounded sample is kept."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_core.kernels.bits import mix, popcount
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import group

LEVELS = 12
CROWDS = 3
CLOSE_LEVEL = 4
"""From this level up, a neighbour may be why an anchor is removed."""
CONTEXT = 3
NOBODY = np.iinfo(np.int64).max

_BLOCK = 128  # anchors whose sketches fit in the first-level cache
_BUFFER = 1 << 15


class Layout(NamedTuple):
    """Where each net stands in a row of sketch words. The wide nets come first."""

    shapes: np.ndarray
    """A row of (groups, planes, reach) for each net."""
    wide: int

    @property
    def strata(self) -> int:
        return (len(self.shapes) - self.wide + 1) * CROWDS * (LEVELS + 1)


class Anchors(NamedTuple):
    documents: np.ndarray
    """Corpus numbers, rising."""
    sketches: np.ndarray
    ranks: np.ndarray
    crowds: np.ndarray


@dataclass
class PairSample:
    """The pairs with the lowest lots in each stratum, which are a uniform sample of it."""

    counts: np.ndarray
    """Pairs caught in each stratum."""
    pairs: np.ndarray
    """Rows of (stratum, lot, anchor's document, other document), sorted."""
    context: np.ndarray
    """For each anchor and level, the ranks of its first few neighbours in keep order."""

    def thin(self, most: int) -> "PairSample":
        by_lot = np.argsort(self.pairs[:, 1])
        strata = group(by_lot, self.pairs[by_lot, 0], len(self.counts))
        return PairSample(self.counts, self.pairs[strata.heads(most).values], self.context)

    def join(self, other: "PairSample", most: int) -> "PairSample":
        context = np.sort(np.concatenate([self.context, other.context], axis=2), axis=2)[:, :, :CONTEXT]
        pairs = np.concatenate([self.pairs, other.pairs])
        return PairSample(self.counts + other.counts, pairs, context).thin(most)


def empty_context(anchors: int) -> np.ndarray:
    return np.full((anchors, LEVELS + 1 - CLOSE_LEVEL, CONTEXT), NOBODY)


def sweep(
    layout: Layout,
    anchors: Anchors,
    documents: np.ndarray,
    sketches: np.ndarray,
    ranks: np.ndarray,
    most: int,
    with_context: bool,
    seed: int,
) -> PairSample:
    """A pair of two anchors is caught once, when the later of them streams past."""
    context = empty_context(len(anchors.documents) * with_context)
    catch = PairSample(np.zeros(layout.strata, np.int64), np.empty((0, 4), np.int64), context)
    own_place = np.searchsorted(anchors.documents, documents)
    earlier = np.where(np.isin(documents, anchors.documents), own_place, len(anchors.documents))
    highest_lots = np.full(layout.strata, NOBODY)
    buffer, filled = np.empty((_BUFFER + _BLOCK, 4), np.int64), 0

    def empty_buffer() -> PairSample:
        thinned = PairSample(catch.counts, np.concatenate([catch.pairs, buffer[:filled]]), context).thin(most)
        held = np.bincount(thinned.pairs[:, 0], minlength=layout.strata)
        highest_lots[held == most] = thinned.pairs[np.cumsum(held)[held == most] - 1, 1]
        return thinned

    for first in range(0, len(anchors.documents), _BLOCK):
        own = slice(first, first + _BLOCK)
        block = (
            anchors.documents[own],
            _by_word(anchors.sketches[own]),
            anchors.ranks[own],
            anchors.crowds[own],
        )
        streamed = (documents, sketches, ranks, earlier - first)
        start = 0
        while start < len(documents):
            state = (catch.counts, highest_lots, context[own], buffer)
            start, filled = _sweep(*layout, *block, *streamed, *state, start, filled, seed)
            if filled >= _BUFFER:
                catch, filled = empty_buffer(), 0
    return empty_buffer()


def crowd_classes(layout: Layout, sketches: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """By how many of the probes each anchor is close to. Crowds are thinned apart, so they drown nobody."""
    hits = np.zeros(len(sketches), np.int64)
    for first in range(0, len(probes), _BLOCK):
        _count_close(*layout, _by_word(probes[first : first + _BLOCK]), sketches, hits)
    return np.searchsorted([4, 32], hits, "right")


def _by_word(sketches: np.ndarray) -> np.ndarray:
    """Transposed, in memory from Arrow, which starts at a cache line."""
    block = np.frombuffer(pa.allocate_buffer(sketches.nbytes), np.uint64).reshape(sketches.T.shape)
    block[:] = sketches.T
    return block


@kernel
def _grade(
    shapes: np.ndarray, wide: int, block: np.ndarray, sketch: np.ndarray, work: np.ndarray, grades: np.ndarray
) -> None:
    """For each column of `block`: its level under the wide nets, plus which extra net caught it."""
    size, word = block.shape[1], np.uint64(0)
    for i in range(size):
        grades[i] = 0
    for net in range(len(shapes)):
        groups, planes, reach = shapes[net, 0], shapes[net, 1], shapes[net, 2]
        scale = np.int32((LEVELS << 16) // (reach + 1))
        # The usual shapes have a loop each, which the compiler then turns into vector code.
        if net < wide and groups == 2 and planes == 4:
            for i in range(size):
                differing = _differing(block, sketch, word, 4, i)
                differing += _differing(block, sketch, word + np.uint64(4), 4, i)
                grades[i] = max(grades[i], _level(reach + 1 - differing, scale))
        elif net < wide and groups == planes == 1:
            for i in range(size):
                grades[i] = max(grades[i], _level(reach + 1 - _differing(block, sketch, word, 1, i), scale))
        else:
            for i in range(size):
                work[i] = reach + 1
            for own in range(groups):
                _subtract_differing(block, sketch, word + np.uint64(own * planes), planes, work)
            for i in range(size):
                if net < wide:
                    grades[i] = max(grades[i], _level(work[i], scale))
                elif work[i] > 0 and grades[i] <= LEVELS:
                    grades[i] += (net - wide + 1) * CROWDS * (LEVELS + 1)
        word += np.uint64(groups * planes)


@kernel
def _level(slack: int, scale: np.int32) -> np.int32:
    return np.int32(np.int32(np.int32(slack) * scale + 0xFFFF) >> 16)


@kernel
def _subtract_differing(
    block: np.ndarray, sketch: np.ndarray, word: np.uint64, planes: int, slack: np.ndarray
) -> None:
    if planes == 1:
        for i in range(len(slack)):
            slack[i] -= _differing(block, sketch, word, 1, i)
    elif planes == 4:
        for i in range(len(slack)):
            slack[i] -= _differing(block, sketch, word, 4, i)
    else:
        for i in range(len(slack)):
            slack[i] -= _differing(block, sketch, word, planes, i)


@kernel
def _differing(block: np.ndarray, sketch: np.ndarray, word: np.uint64, planes: int, column: int) -> int:
    unlike = np.uint64(0)
    for plane in range(planes):
        unlike |= sketch[word + np.uint64(plane)] ^ block[word + np.uint64(plane), np.uint64(column)]
    return popcount(unlike)


@kernel
def _nonzero(grades: np.ndarray, positions: np.ndarray) -> int:
    """Few pairs are caught, so most runs of sixteen are passed over at once."""
    count, whole = 0, len(grades) // 16 * 16
    for start in range(0, len(grades), 16):
        some = np.int32(start == whole)
        if start < whole:
            for i in range(16):
                some = np.int32(some | grades[np.uint64(start + i)])
        for i in range(start, min(start + 16, len(grades)) if some else 0):
            positions[np.uint64(count)] = i
            count += grades[np.uint64(i)] > 0
    return count


@kernel
def _count_close(
    shapes: np.ndarray, wide: int, block: np.ndarray, sketches: np.ndarray, hits: np.ndarray
) -> None:
    work, grades = np.empty(block.shape[1], np.int32), np.empty(block.shape[1], np.int32)
    for row in range(len(sketches)):
        _grade(shapes[:wide], wide, block, sketches[row], work, grades)
        for i in range(len(grades)):
            hits[row] += grades[i] >= CLOSE_LEVEL


@kernel
def _sweep(
    shapes: np.ndarray,
    wide: int,
    anchors: np.ndarray,
    block: np.ndarray,
    anchor_ranks: np.ndarray,
    crowds: np.ndarray,
    documents: np.ndarray,
    sketches: np.ndarray,
    ranks: np.ndarray,
    earlier: np.ndarray,
    counts: np.ndarray,
    highest_lots: np.ndarray,
    context: np.ndarray,
    buffer: np.ndarray,
    start: int,
    filled: int,
    seed: int,
) -> tuple[int, int]:
    work, grades = np.empty(len(anchors), np.int32), np.empty(len(anchors), np.int32)
    caught = np.empty(len(anchors), np.int64)
    for row in range(start, len(documents)):
        if filled >= _BUFFER:
            return row, filled
        if earlier[row] <= 0 and not len(context):
            continue
        _grade(shapes, wide, block, sketches[row], work, grades)
        count = _nonzero(grades, caught)
        salt = mix(np.uint64(documents[row]) + np.uint64(seed << 32))
        for i in caught[:count]:
            level = grades[i] % (LEVELS + 1)
            if len(context) and level >= CLOSE_LEVEL and ranks[row] < anchor_ranks[i]:
                rank = ranks[row]
                for place in range(CONTEXT):
                    held = context[i, level - CLOSE_LEVEL, place]
                    context[i, level - CLOSE_LEVEL, place], rank = min(held, rank), max(held, rank)
            if i < earlier[row]:
                stratum = grades[i] + crowds[i] * (LEVELS + 1)
                counts[stratum] += 1
                lot = np.int64(mix(salt + np.uint64(anchors[i])) >> np.uint64(1))
                if lot <= highest_lots[stratum]:
                    buffer[filled] = (np.int64(stratum), lot, anchors[i], documents[row])
                    filled += 1
    return len(documents), filled
