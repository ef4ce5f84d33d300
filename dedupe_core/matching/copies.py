"""A shortcut for stages that accept every candidate: identical texts share one fate, so only one is read."""

import numpy as np

from dedupe_core.corpus.shards import Corpus
from dedupe_core.kernels.jit import kernel
from dedupe_core.matching.buckets import same_key
from dedupe_core.matching.clusters import Removals


def later_copies(corpus: Corpus, alive: np.ndarray, priority: np.ndarray) -> Removals:
    """Pair each later copy of a text with the first in keep order, both as corpus numbers.

    Texts count as copies if digest and length agree. That is safe only for a stage that trusts band keys
    without verifying, since those have no more bits.
    """
    documents = np.flatnonzero(alive)
    alike = same_key(corpus.digests[documents] + corpus.lengths[documents].astype(np.uint64))
    members = documents[alike.values]
    firsts = np.repeat(_firsts(members, alike.offsets, priority), alike.sizes)
    return Removals(members, firsts, np.ones(len(members))).select(members != firsts)


def with_copies(found: Removals, copies: Removals, size: int) -> Removals:
    """Add the skipped copies to the removals. If a copy's representative goes, it takes the same match."""
    if not len(copies.removed):
        return found
    matched, scores = np.arange(size), np.ones(size)
    matched[found.removed], scores[found.removed] = found.matched, found.scores
    return Removals.join([found, Removals(copies.removed, matched[copies.matched], scores[copies.matched])])


@kernel
def _firsts(members: np.ndarray, offsets: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Return the member of each row that comes first in keep order."""
    firsts = members[offsets[:-1]]
    for row in range(len(firsts)):
        for member in members[offsets[row] : offsets[row + 1]]:
            if (priority[member], member) < (priority[firsts[row]], firsts[row]):
                firsts[row] = member
    return firsts
