"""The second kind of method: it names the spans of a text, and the engine cuts those that repeat."""

from abc import abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.base import Stage
from dedupe_core.text.cuts import Cuts
from dedupe_core.text.documents import Documents


class Spans(NamedTuple):
    """Spans with one key are copies of each other."""

    keys: np.ndarray
    ranges: Ragged
    """For each document, rows of (start, end) in `Documents.texts.values`. Both rise from row to row."""


class Cutter(Stage):
    """In keep order, a span is cut if a copy of it, earlier and itself uncut, stays."""

    action: Literal["cut", "remove", "report"] = "cut"

    characters_per_span: ClassVar[int]
    """About how far apart spans start. It sizes the tasks."""
    spans_overlap: ClassVar[bool] = True

    @abstractmethod
    def spans(self, documents: Documents) -> Spans: ...

    def ignores(self, documents: np.ndarray) -> np.ndarray:
        """Which spans of a reference corpus are too common to count, given how many documents have each."""
        return np.zeros(len(documents), np.bool_)

    def widen(self, cuts: Cuts, lengths: np.ndarray) -> tuple[Cuts, np.ndarray]:
        """The cuts to make, in characters, and the documents to remove instead."""
        return cuts, np.empty(0, np.int64)
