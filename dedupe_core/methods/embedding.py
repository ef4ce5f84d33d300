"""The cosine of embeddings, from a model or ready made. SemDeDup (Abbas et al. 2023) is a setting of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from dedupe_core.corpus.shards import Corpus
from dedupe_core.corpus.vectors import Vectors, as_rows, vector_column, vector_digests
from dedupe_core.embeddings.encoder import DEFAULT_MODEL, load_encoder
from dedupe_core.embeddings.ivf import Cells, Trainer, sample_size, usual_cell_count
from dedupe_core.embeddings.neighbours import near_buckets
from dedupe_core.embeddings.quantised import encode, least_product, near, products
from dedupe_core.embeddings.tasks import embed, has_ready_vectors, survey
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.kernels.bits import mix
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.base import Bands, Matcher, Qualifier, Verifier
from dedupe_core.methods.sketches import Sketch
from dedupe_core.text.documents import Documents

EXACT_DOCUMENTS = 20_000
"""Up to this many, every pair is compared."""
EXACT_ITEMS = 100_000
"""Up to this many reference items, every document is compared with each."""
_NET_BITS = 512
_NO_PAIRS = Ragged(np.empty(0, np.int64), np.zeros(1, np.int64))


@dataclass(frozen=True, eq=False)
class _Search:
    """What a stage has learnt about one corpus. With neither cells nor items, all documents share a cell."""

    dimensions: int = 0
    cells: Cells | None = None
    items: np.ndarray | None = None
    """The codes of the reference items."""


_NOTHING_LEARNT = _Search()
"""Shared, not copied, so that two stages with equal keys are equal."""


class Embedding(Matcher):
    method: Literal["embedding"] = "embedding"
    model: str | None = Field(None, min_length=1)
    """Without one, the input's ready vectors if it has any, and otherwise the default model."""
    threshold: float = Field(0.95, gt=0, le=1)
    recall: float = Field(0.99, ge=0.5, le=1)
    """The share of the pairs right at the threshold that a large search is laid out to find."""
    probes: int | None = Field(None, ge=1, le=64)
    """Fixes the search, in place of `recall`: with 1, only documents of one k-means cell are compared."""
    cells: int | None = Field(None, ge=1, le=100_000)
    keep_atypical: bool = False
    """Of two copies, the one less like its cell's centroid stays, whatever the keep rule."""
    seed: int = Field(1, ge=0, lt=2**32)

    _search: _Search = PrivateAttr(default_factory=lambda: _NOTHING_LEARNT)

    @model_validator(mode="after")
    def _cells_are_fixed(self) -> Self:
        if (self.cells or self.keep_atypical) and not self.probes:
            key = "cells" if self.cells else "keep_atypical"
            raise ValueError(f"`{key}` goes with `probes`; probes = 1 compares within each cell")
        return self

    @property
    def name(self) -> str:
        other = [] if self.model in (None, DEFAULT_MODEL) else [quote(Path(str(self.model)).name, safe="")]
        return self._qualified_name(*other, f"{self.threshold:g}")

    def describe(self) -> str:
        source = f" by {self.model}" if self.model else ""
        return self._qualified_description(f"Embeddings{source}", f"cosine at least {self.threshold:g}")

    def qualifiers(self) -> list[Qualifier]:
        own = self._unusual(
            recall=("recall{}", "searched to a recall of {}"),
            cells=("cells{}", "{} cells"),
            probes=("probes{}", "within the nearest {} of the k-means cells"),
            keep_atypical=("atypical", "keeping the copy least like its centroid"),
            seed=("seed{}", "seed {}"),
        )
        return own + super().qualifiers()

    @property
    def cutoff(self) -> float:
        return self.threshold

    def columns(self) -> list[str]:
        return [*super().columns(), vector_column(self.model)]

    @property
    def extra_bytes(self) -> int:
        return 4 * self._search.dimensions

    def prepared(
        self, runner: TaskRunner, corpus: Corpus, alive: np.ndarray
    ) -> tuple[Matcher, Corpus, dict[str, Any]]:
        model = self.model or (None if has_ready_vectors(corpus) else DEFAULT_MODEL)
        corpus = embed(runner, corpus, alive, model) if model else corpus
        column = vector_column(model)
        found = survey(runner, corpus, alive, column)

        def codes(documents: np.ndarray) -> np.ndarray:
            return encode(
                Vectors.of(corpus.fetch(runner, "sampling-vectors", documents, [column])[column]).matrix
            )

        items = found.documents[found.documents >= corpus.input_size]
        if self.against == "reference" and not self.probes and 0 < len(items) <= EXACT_ITEMS:
            search = _Search(found.dimensions, items=codes(items).astype(np.float32))
        else:
            cells = self._cells(found.digests, lambda rows: Trainer(codes(found.documents[rows])))
            search = _Search(found.dimensions, cells)
        counts: dict[str, Any] = {"without_vector": int(alive.sum()) - len(found.documents)}
        if model:
            counts |= {"model": model, "model_folder": str(load_encoder(model).folder)}
        if search.cells:
            counts |= {"cells": len(search.cells.centroids), "probes": search.cells.probes}
        return self._searching(search, model), corpus, counts

    def fitted(self, documents: Documents) -> Matcher:
        matrix, present = self._vectors(documents)
        own, column = np.flatnonzero(present), vector_column(self.model)
        digests = documents.view(
            ("digests", column), lambda: vector_digests(as_rows(documents.table[column]))
        )

        def trainer(rows: np.ndarray) -> Trainer:
            key = ("trainer", column, self.seed, len(rows))
            return documents.view(key, lambda: Trainer(encode(matrix[own[rows]])))

        return self._searching(_Search(matrix.shape[1], self._cells(digests[own], trainer)), self.model)

    def band_count(self, corpus_size: int) -> int:
        return self._search.cells.probes if self._search.cells else 1

    def band_keys(self, documents: Documents, corpus_size: int) -> Bands:
        """A key names a near item, or else a cell, with a hint: whether it is home, and then the code."""
        matrix, present = self._vectors(documents)
        rows, search = np.flatnonzero(present), self._search
        codes = encode(matrix[rows]).reshape(len(rows), search.dimensions or matrix.shape[1])
        if search.items is not None:
            tiles = near(codes, search.items, least_product(self.threshold, search.dimensions))
            owners, items = np.concatenate([np.empty((2, 0), np.int64), *map(np.stack, tiles)], axis=1)
            return Bands(_keys(items), owners=rows[owners])
        cells = search.cells.of(codes) if search.cells else np.zeros((len(rows), 1), np.int64)
        hints = np.zeros((*cells.shape, codes.shape[1] + 1), np.int16)
        hints[:, :, 1:], hints[:, 0, 0] = codes[:, None], 1
        return Bands(_keys(cells), hints.reshape(cells.size, hints.shape[2]), rows.repeat(cells.shape[1]))

    def split_buckets(self, buckets: Ragged, hints: np.ndarray) -> Ragged:
        least, parts = least_product(self.threshold, hints.shape[1] - 1), [_NO_PAIRS]
        for members in map(buckets.row, range(buckets.rows)):
            at_home = hints[members, 0] == 1
            members = np.concatenate([members[at_home], members[~at_home]])
            found = near_buckets(hints[members, 1:], int(at_home.sum()), least, self.bucket_cap)
            parts.append(Ragged(members[found.values], found.offsets))
        return Ragged.join(parts)

    def judge(self, documents: Documents) -> Verifier:
        return Verifier(self._vectors(documents).cosines, lambda scores: scores >= self.threshold)

    def own_priority(self, documents: Documents) -> np.ndarray | None:
        if not (self.keep_atypical and self._search.cells):
            return None
        return self._search.cells.typicality(encode(self._vectors(documents).matrix))

    def net(self) -> Sketch:
        """Signs of random projections (Charikar 2002), to well past the threshold's mean distance."""
        distance = _NET_BITS * math.acos(self.threshold) / math.pi
        return Sketch("cosine", math.ceil(distance + max(distance / 3, 4 * math.sqrt(distance))), self._signs)

    def _signs(self, documents: Documents) -> np.ndarray:
        matrix, present = self._vectors(documents)
        words = np.packbits(products(encode(matrix), _planes(matrix.shape[1])) > 0, axis=1).view(np.uint64)
        # A document without a vector resembles no other.
        unique = mix(documents.digests[:, None] + np.arange(words.shape[1], dtype=np.uint64))
        return np.where(present[:, None], words, unique)[:, :, None]

    def _vectors(self, documents: Documents) -> Vectors:
        column = vector_column(self.model)
        return documents.view(column, lambda: Vectors.of(documents.table[column]))

    def _cells(self, digests: np.ndarray, trainer: Callable[[np.ndarray], Trainer]) -> Cells | None:
        """The vectors' digests draw the sample, so that the cells do not depend on the documents' order."""
        if not len(digests) or not (self.probes or (len(digests) > EXACT_DOCUMENTS and self.recall < 1)):
            return None
        count = self.cells or usual_cell_count(len(digests))
        trained = trainer(np.argsort(mix(digests + np.uint64(self.seed)))[: sample_size(count)])
        return (
            trained.fixed(count, self.probes)
            if self.probes
            else trained.reaching(count, self.threshold, self.recall)
        )

    def _searching(self, search: _Search, model: str | None) -> Self:
        stage = self.model_copy(update={"model": model})
        stage._search = search
        return stage


def _keys(numbers: np.ndarray) -> np.ndarray:
    return mix(numbers.astype(np.uint64).reshape(-1, 1) + np.uint64(1))


@cache
def _planes(dimensions: int) -> np.ndarray:
    return encode(np.random.default_rng(0).standard_normal((_NET_BITS, dimensions))).astype(np.float32)
