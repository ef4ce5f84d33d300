"""Components, the groups of candidates that chains of buckets join. Each can be decided on its own."""

from typing import NamedTuple

import numpy as np

from dedupe_core.kernels.ragged import Ragged, batches, group, inverse, numbered
from dedupe_core.matching.union_find import components

_MIN_PART = 64
"""A part of a split component is at least this many times the size of the document that it repeats."""


class Candidates(NamedTuple):
    documents: np.ndarray
    """The candidates' corpus numbers, in rising order."""
    buckets: Ragged
    """The buckets, whose members are indices into `documents`."""
    component: np.ndarray
    """The number of each candidate's component."""

    @classmethod
    def of(cls, buckets: Ragged, corpus_size: int) -> "Candidates":
        documents, index = numbered(corpus_size, buckets.values)
        buckets = Ragged(index[buckets.values], buckets.offsets)
        lowest = components(buckets, len(documents))
        return cls(documents, buckets, numbered(len(documents), lowest)[1][lowest])

    def split_large(self, sizes: np.ndarray, priority: np.ndarray, target: int) -> "Candidates":
        """Split oversized components into parts of about `target` bytes, repeating the kept document in each.

        This is right only if every member of a component is removed in favour of its first in keep order.
        `sizes` and `priority` have one entry for each candidate.
        """
        is_large = np.bincount(self.component, sizes) > 2 * target
        if not is_large.any():
            return self
        members, parts = group(np.arange(len(sizes)), self.component, len(is_large)), []
        for component in map(members.row, np.flatnonzero(is_large).tolist()):
            first = component[np.argmin(priority[component])]
            others = component[component != first]
            cuts = batches(sizes[others], max(target, _MIN_PART * sizes[first]))
            parts += [np.append(first, others[cut]) for cut in cuts]
        cut = Ragged.of_sizes(np.concatenate(parts), np.array([len(part) for part in parts]))
        return self._without(is_large)._with_buckets(Ragged(self.documents[cut.values], cut.offsets))

    def _without(self, is_dropped: np.ndarray) -> "Candidates":
        stays = ~is_dropped[self.component]
        kept, index = numbered(len(stays), np.flatnonzero(stays))
        members, offsets = self.buckets.take(np.flatnonzero(stays[self.buckets.firsts]))
        return Candidates(self.documents[kept], Ragged(index[members], offsets), self.component[kept])

    def _with_buckets(self, more: Ragged) -> "Candidates":
        """Add buckets of corpus numbers, each as a new component, even if their members are in others."""
        documents = np.concatenate([self.documents, more.values])
        component = np.concatenate([self.component, more.row_of_value + self.component.max(initial=-1) + 1])
        added = Ragged(np.arange(len(self.documents), len(documents)), more.offsets)
        members, offsets = Ragged.join([self.buckets, added])
        order = np.argsort(documents, kind="stable")
        return Candidates(documents[order], Ragged(inverse(order)[members], offsets), component[order])
