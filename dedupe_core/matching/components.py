"""Components: candidates that chains of buckets join. Each can be decided without the others."""

from typing import NamedTuple

import numpy as np

from dedupe_core.kernels.ragged import Ragged, batches, group, inverse, numbered
from dedupe_core.matching.union_find import components

_MIN_SHARE = 64
"""In sizes of a component's first document, which is repeated for each share."""


class Candidates(NamedTuple):
    documents: np.ndarray
    """Corpus numbers, rising."""
    buckets: Ragged
    """Of indices into `documents`."""
    component: np.ndarray

    @classmethod
    def of(cls, buckets: Ragged, corpus_size: int) -> "Candidates":
        documents, place = numbered(corpus_size, buckets.values)
        buckets = Ragged(place[buckets.values], buckets.offsets)
        lowest = components(buckets, len(documents))
        return cls(documents, buckets, numbered(len(documents), lowest)[1][lowest])

    def shared_out(self, sizes: np.ndarray, priority: np.ndarray, target: int) -> "Candidates":
        """Where all of a component go for its first, a large one is cut into shares that each hold the first.

        `sizes` and `priority` are the candidates'.
        """
        is_large = np.bincount(self.component, sizes) > 2 * target
        if not is_large.any():
            return self
        members, shares = group(np.arange(len(sizes)), self.component, len(is_large)), []
        for own in map(members.row, np.flatnonzero(is_large).tolist()):
            first = own[np.argmin(priority[own])]
            others = own[own != first]
            cuts = batches(sizes[others], max(target, _MIN_SHARE * sizes[first]))
            shares += [np.append(first, others[cut]) for cut in cuts]
        cut = Ragged.of_sizes(np.concatenate(shares), np.array([len(share) for share in shares]))
        return self._without(is_large)._with_buckets(Ragged(self.documents[cut.values], cut.offsets))

    def _without(self, is_dropped: np.ndarray) -> "Candidates":
        stays = ~is_dropped[self.component]
        kept, place = numbered(len(stays), np.flatnonzero(stays))
        members, offsets = self.buckets.take(np.flatnonzero(stays[self.buckets.firsts]))
        return Candidates(self.documents[kept], Ragged(place[members], offsets), self.component[kept])

    def _with_buckets(self, more: Ragged) -> "Candidates":
        """Each of these buckets of corpus numbers is a component of its own, whoever else has its members."""
        documents = np.concatenate([self.documents, more.values])
        component = np.concatenate([self.component, more.row_of_value + self.component.max(initial=-1) + 1])
        added = Ragged(np.arange(len(self.documents), len(documents)), more.offsets)
        members, offsets = Ragged.join([self.buckets, added])
        order = np.argsort(documents, kind="stable")
        return Candidates(documents[order], Ragged(inverse(order)[members], offsets), component[order])
