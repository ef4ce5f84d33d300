"""Overlap with an evaluation set, by runs of normalised words (Brown et al. 2020, appendix C)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.base import Qualifier
from dedupe_core.methods.cutter import Cutter, Spans
from dedupe_core.text import segments
from dedupe_core.text.cuts import Cuts, location, offset_of
from dedupe_core.text.documents import Documents
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.shingles import shingle
from dedupe_core.text.tokens import locate_words


class Overlap(Cutter):
    method: Literal["overlap"] = "overlap"
    against: Literal["reference"] = "reference"
    shingle_size: int = Field(13, ge=1, le=1000)
    padding: int = Field(0, ge=0, lt=2**30)
    min_piece: int = Field(0, ge=0, lt=2**30)
    max_pieces: int | None = Field(None, ge=1)
    max_documents: int | None = Field(None, ge=1)

    characters_per_span: ClassVar[int] = 5

    @property
    def name(self) -> str:
        return self._qualified_name(f"w{self.shingle_size}")

    def describe(self) -> str:
        return self._qualified_description(f"Runs of {self.shingle_size} words from the reference corpus")

    def qualifiers(self) -> list[Qualifier]:
        qualifiers = self._non_default(
            padding=("pad{}", "with {} characters on each side"),
            min_piece=("piece{}", "leaving pieces of at least {} characters"),
            max_pieces=("pieces{}", "at most {} pieces"),
            max_documents=("common{}", "unless over {} documents have them"),
        )
        return qualifiers + super().qualifiers()

    def spans(self, documents: Documents) -> Spans:
        words, located = locate_words(documents.texts, Normalisation())
        shingles = shingle(words, documents.texts, self.shingle_size)
        whole = shingles.take(np.flatnonzero(words.sizes >= self.shingle_size))
        return Spans(whole.values, segments.windows(Ragged(located, words.offsets), self.shingle_size))

    def ignores(self, documents: np.ndarray) -> np.ndarray:
        return documents > (self.max_documents or np.inf)

    def widen(self, cuts: Cuts, lengths: np.ndarray) -> tuple[Cuts, np.ndarray]:
        documents = cuts.documents
        starts = np.maximum(offset_of(cuts.starts) - self.padding, 0)
        ends = np.minimum(offset_of(cuts.ends) + self.padding, lengths[documents])
        first, last = np.diff(documents, prepend=-1) > 0, np.diff(documents, append=len(lengths)) > 0
        before = starts - np.where(first, 0, np.roll(ends, 1))
        after = np.where(last, lengths[documents] - ends, 0)
        pieces = np.bincount(documents, (before > 0).astype(np.int64) + (after > 0))

        starts[first & (before < self.min_piece)] = 0
        ends += after * (after < self.min_piece)
        opens = first | (before >= max(self.min_piece, 1))
        closes = np.roll(opens, -1)
        widened = Cuts(
            location(documents, starts)[opens], location(documents, ends)[closes], cuts.copies[opens]
        )
        return widened, np.flatnonzero(pieces > (self.max_pieces or np.inf))
