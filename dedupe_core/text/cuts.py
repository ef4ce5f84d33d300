"""Cuts: ranges of texts, each with the place where its copy stays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


def place(documents: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """One number for a point in a text, which sorts by document and then by offset."""
    return documents.astype(np.int64, copy=False) << 32 | offsets


def document_of(places: np.ndarray) -> np.ndarray:
    return places >> 32


def offset_of(places: np.ndarray) -> np.ndarray:
    return places & 0xFFFFFFFF


class Cuts(NamedTuple):
    """Three arrays of places, in the order of `starts`. No two cuts overlap."""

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
        """Those of a range of documents."""
        return self.select(slice(*np.searchsorted(self.starts, (first << 32, stop << 32))))

    def before(self, earlier: "Cuts") -> "Cuts":
        """Where cuts from texts that had lost `earlier` stand in the whole texts."""
        if not len(earlier.starts):
            return self
        gone = np.concatenate([[0], np.cumsum(earlier.sizes)])

        def gone_in_other_documents(places: np.ndarray) -> np.ndarray:
            return gone[np.searchsorted(earlier.starts, places - offset_of(places))]

        seams = earlier.starts - (gone[:-1] - gone_in_other_documents(earlier.starts))

        def restored(places: np.ndarray) -> np.ndarray:
            return places + gone[np.searchsorted(seams, places, "right")] - gone_in_other_documents(places)

        # A cut that crosses a seam, in its own text or in its copy, is two cuts.
        cuts = self._split(self.starts, seams)
        cuts = cuts._split(cuts.copies, seams)
        starts = restored(cuts.starts)
        return Cuts(starts, starts + cuts.sizes, restored(cuts.copies))

    def _split(self, origins: np.ndarray, points: np.ndarray) -> "Cuts":
        """Split at the sorted `points`, were each cut to start at its origin."""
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
