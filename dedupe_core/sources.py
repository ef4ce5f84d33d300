"""Counting documents by their source. Those without one count under the empty name."""

from collections import Counter

import pyarrow as pa
from upath import UPath

from dedupe_core.corpus import Corpus, Piece
from dedupe_core.summary import SourceCounts
from dedupe_core.workshop import Workshop

MOST_SOURCES = 1000
"""A record or a study lists so many of the largest."""


def source_sizes(workshop: Workshop, corpus: Corpus) -> Counter[str]:
    jobs = [(piece,) for piece in corpus.pieces if piece.start < corpus.input_size]
    sizes: Counter[str] = Counter()
    for table in workshop.run("counting-sources", _count_sources, jobs):
        sizes.update(_tally(table))
    return sizes


def source_losses(workshop: Workshop, corpus: Corpus, removed_sources: pa.Array) -> list[SourceCounts]:
    largest = sorted(source_sizes(workshop, corpus).items(), key=lambda item: (-item[1], item[0]))
    losses = _tally(_value_counts(removed_sources))
    return [
        SourceCounts(source=source, input=size, removed=losses.get(source, 0))
        for source, size in largest[:MOST_SOURCES]
    ]


def _count_sources(folder: UPath, piece: Piece) -> pa.Table:
    return _value_counts(piece.read(["source"])[0])


def _value_counts(sources: pa.Array | pa.ChunkedArray) -> pa.Table:
    return pa.Table.from_struct_array(sources.fill_null("").value_counts())


def _tally(counts: pa.Table) -> dict[str, int]:
    return dict(zip(counts["values"].to_pylist(), counts["counts"].to_pylist(), strict=True))
