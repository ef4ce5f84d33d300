"""Passages that repeat byte for byte: lines, paragraphs, runs of sentences and runs of tokens."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dedupe_core.kernels.hashing import xxh64
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.cutter import Cutter, Spans
from dedupe_core.text import segments
from dedupe_core.text.documents import Documents


class Lines(Cutter):
    method: Literal["line", "paragraph"] = "line"

    characters_per_span: ClassVar[int] = 24
    spans_overlap: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self._qualified_name()

    def describe(self) -> str:
        return self._qualified_description(f"Repeated {self.method}s")

    def spans(self, documents: Documents) -> Spans:
        lines, offsets = segments.lines(documents.texts, self.method == "paragraph")
        # The break is cut with its line, but is no part of the key: the last line may have none.
        return Spans(_digest_ranges(documents.texts.values, lines), Ragged(lines[:, ::2], offsets))


class Sentences(Cutter):
    method: Literal["sentences"] = "sentences"
    sentences: int = Field(3, ge=1, le=100)

    characters_per_span: ClassVar[int] = 24

    @property
    def name(self) -> str:
        return self._qualified_name(str(self.sentences))

    def describe(self) -> str:
        runs = f"runs of {self.sentences} " if self.sentences > 1 else ""
        return self._qualified_description(f"Repeated {runs}sentences")

    def spans(self, documents: Documents) -> Spans:
        return _runs(documents.texts, segments.sentences(documents.texts), self.sentences)


class Substring(Cutter):
    """Cuts repeated substrings (Lee et al. 2022). A long repeat is the union of its windows of `tokens`."""

    method: Literal["substring"] = "substring"
    tokens: int = Field(50, ge=1, le=1000)

    characters_per_span: ClassVar[int] = 4

    @property
    def name(self) -> str:
        return self._qualified_name(str(self.tokens))

    def describe(self) -> str:
        return self._qualified_description(f"Repeated substrings of at least {self.tokens} tokens")

    def spans(self, documents: Documents) -> Spans:
        return _runs(documents.texts, segments.words_and_marks(documents.texts), self.tokens)


def _runs(texts: Ragged, parts: Ragged, width: int) -> Spans:
    ranges = segments.windows(parts, width)
    return Spans(_digest_ranges(texts.values, ranges.values), ranges)


@kernel
def _digest_ranges(data: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    keys = np.empty(len(ranges), np.uint64)
    for row in range(len(ranges)):
        keys[row] = xxh64(data, ranges[row, 0], ranges[row, 1])
    return keys
