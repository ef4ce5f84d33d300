"""Removal by source. This module needs no pandas, so that a run can print its summary without loading it."""

from collections.abc import Iterable
from typing import NamedTuple

from dedupe_core.pipeline.record import Record


class SourceRate(NamedTuple):
    source: str
    """Documents without a source count under the empty name."""
    documents: float
    removed: float
    rate: float


def rank_sources(counts: Iterable[tuple[str, float, float]], weight: float = 1) -> list[SourceRate]:
    """Turn (source, documents, removed) counts into rates, the highest rate first and then the most removed.

    If the counts are of a sample, `weight` is how many documents each sampled one stands for.
    """
    rates = [
        SourceRate(source, documents * weight, removed * weight, removed / documents)
        for source, documents, removed in counts
    ]
    return sorted(rates, key=lambda each: (-each.rate, -each.removed))


def run_source_rates(record: Record) -> list[SourceRate]:
    """Return what each source lost in a run, identical copies included, the hardest hit first."""
    return rank_sources((each.source, each.input, each.removed) for each in record.summary.sources)
