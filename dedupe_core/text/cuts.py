"""Cuts are ranges of texts, each with the location of a copy that stays.

A location is one int64 for a point in a text: the document's number in the high 32 bits, and the offset in
the low 32. So locations sort by document and then by offset.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


def location(documents: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Pack document numbers and offsets into locations."""
    return documents.astype(np.int64, copy=False) << 32 | offsets


def document_of(locations: np.ndarray) -> np.ndarray:
    return locations >> 32


def offset_of(locations: np.ndarray) -> np.ndarray:
    return locations & 0xFFFFFFFF


class Cuts(NamedTuple):
    """Three arrays of locations, with an entry for each cut, sorted by start. No two cuts overlap."""

    starts: np.ndarray
    ends: np.ndarray
    copies: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Cuts"]) -> "Cuts":
        joined = cls(*map(np.concatenate, zip(NO_CUTS, *parts, strict=True)))
        return joined.select(np.argsort(joined.starts, kind="stable"))

    @property
    def documents(self) -> np.ndarray:
        return document_of(self.starts)

    @property
    def sizes(self) -> np.ndarray:
        return self.ends - self.starts

    def select(self, chosen: np.ndarray | slice) -> "Cuts":
        return Cuts(*(column[chosen] for column in self))

    def between(self, first: int, stop: int) -> "Cuts":
        """Return the cuts of the documents from `first` up to `stop`."""
        return self.select(slice(*np.searchsorted(self.starts, (first << 32, stop << 32))))

    def before(self, earlier: "Cuts") -> "Cuts":
        """Translate cuts of texts that had already lost the `earlier` cuts into the original texts."""
        if not len(earlier.starts):
            return self
        gone = np.concatenate([[0], np.cumsum(earlier.sizes)])

        def gone_in_other_documents(locations: np.ndarray) -> np.ndarray:
            return gone[np.searchsorted(earlier.starts, locations - offset_of(locations))]

        seams = earlier.starts - (gone[:-1] - gone_in_other_documents(earlier.starts))

        def restored(locations: np.ndarray) -> np.ndarray:
            return (
                locations
                + gone[np.searchsorted(seams, locations, "right")]
                - gone_in_other_documents(locations)
            )

        # A cut that crosses a seam, in its own text or in its copy, is two cuts.
        cuts = self._split(self.starts, seams)
        cuts = cuts._split(cuts.copies, seams)
        starts = restored(cuts.starts)
        return Cuts(starts, starts + cuts.sizes, restored(cuts.copies))

    def _split(self, origins: np.ndarray, points: np.ndarray) -> "Cuts":
        """Split each cut wherever a range of its size, laid at its entry in `origins`, crosses a sorted
        point.
        """
        points = points[np.diff(points, prepend=-1) > 0]
        low = np.searchsorted(points, origins, "right")
        parts = np.searchsorted(points, origins + self.sizes) - low + 1
        cut = np.repeat(np.arange(len(parts)), parts)
        part = np.arange(len(cut)) - (np.cumsum(parts) - parts)[cut]
        shifts = np.where(part > 0, points[low[cut] + part - 1] - origins[cut], 0)
        starts = self.starts[cut] + shifts
        ends = np.where(part == parts[cut] - 1, self.ends[cut], np.roll(starts, -1))
        return Cuts(starts, ends, self.copies[cut] + shifts)


NO_CUTS = Cuts(*np.empty((3, 0), np.int64))
