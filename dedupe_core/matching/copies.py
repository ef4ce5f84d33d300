"""Where every candidate joins a cluster unseen, identical texts share one fate, and one can stand for all."""

import numpy as np

from dedupe_core.corpus.shards import Corpus
from dedupe_core.kernels.jit import kernel
from dedupe_core.matching.buckets import same_key
from dedupe_core.matching.clusters import Removals


def later_copies(corpus: Corpus, alive: np.ndarray, priority: np.ndarray) -> Removals:
    """The documents that the stage need not read, each with the first in keep order of its digest.

    Digest and length are trusted only where band keys are, which have no more bits.
    """
    documents = np.flatnonzero(alive)
    alike = same_key(corpus.digests[documents] + corpus.lengths[documents].astype(np.uint64))
    members = documents[alike.values]
    firsts = np.repeat(_firsts(members, alike.offsets, priority), alike.sizes)
    return Removals(members, firsts, np.ones(len(members))).select(members != firsts)


def with_copies(found: Removals, copies: Removals, size: int) -> Removals:
    """A copy goes for the document that stood for it or, if that one goes, for the same match."""
    if not len(copies.removed):
        return found
    matched, scores = np.arange(size), np.ones(size)
    matched[found.removed], scores[found.removed] = found.matched, found.scores
    return Removals.join([found, Removals(copies.removed, matched[copies.matched], scores[copies.matched])])


@kernel
def _firsts(members: np.ndarray, offsets: np.ndarray, priority: np.ndarray) -> np.ndarray:
    firsts = members[offsets[:-1]]
    for row in range(len(firsts)):
        for member in members[offsets[row] : offsets[row + 1]]:
            if (priority[member], member) < (priority[firsts[row]], firsts[row]):
                firsts[row] = member
    return firsts
