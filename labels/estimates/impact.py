"""Where a setting's removals fall: by source, length and family. These figures need no labels."""

from itertools import pairwise

import numpy as np
import pandas as pd

from dedupe_core.pipeline.record import Record
from labels.estimates.sparing import removed_anchors
from labels.pool.pool import Pool, Trial
from labels.source_rates import SourceRate, rank_sources, run_source_rates

# A projected rate from fewer anchors than this says too little to act on.
_MIN_ANCHORS = 10
# One family is worth a warning when it bears this share of the removals, and at least so many of them.
_DOMINANT_SHARE, _DOMINANT_COUNT = 0.2, 10
_LENGTH_EDGES = (0, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)


def removal_rates(pool: Pool, trial: Trial, groups: pd.Series) -> pd.DataFrame:
    """Return each group's number of distinct `documents`, the number `removed`, and their ratio `rate`.

    `groups` gives the group of each row of `pool.documents`.
    """
    sums = _anchor_counts(pool, trial, groups)
    weight = pool.facts.anchor_weight
    return sums.assign(
        documents=sums["anchors"] * weight,
        removed=sums["removed"] * weight,
        rate=sums["removed"] / sums["anchors"],
    )


def by_source(pool: Pool, trial: Trial) -> pd.DataFrame:
    """Return each source's distinct `documents`, `removed` and `rate`, the hardest hit first."""
    counts = _anchor_counts(pool, trial, pool.documents["source"])
    if pool.facts.projected:
        counts = counts[counts["anchors"] >= _MIN_ANCHORS]
    return _source_table(rank_sources(counts.itertuples(), pool.facts.anchor_weight))


def run_by_source(record: Record) -> pd.DataFrame:
    """Return the same table as `by_source`, but counted in a run and with identical copies included."""
    return _source_table(run_source_rates(record))


def heavily_reduced_sources(pool: Pool, trial: Trial) -> list[str]:
    """Return a sentence for each source that loses over half of its distinct texts."""
    rates = by_source(pool, trial)
    return [
        f"It removes {row.rate:.0%} of "
        f"{f'the source {source!r}' if source else 'the documents without a source'} ({row.removed:,.0f} of "
        f"{row.documents:,.0f} distinct texts)."
        for source, row in rates[rates["rate"] > 0.5].iterrows()
    ]


def by_length(pool: Pool, trial: Trial) -> pd.DataFrame:
    """Return `removal_rates` for ranges of length in characters, the shortest first."""
    names = [f"{low:,} to {high - 1:,}" for low, high in pairwise(_LENGTH_EDGES)]
    names.append(f"{_LENGTH_EDGES[-1]:,} or more")
    ranges = pd.cut(pool.documents["length"], [*_LENGTH_EDGES, np.inf], right=False, labels=names)
    return removal_rates(pool, trial, ranges)


def by_family(pool: Pool, trial: Trial) -> pd.DataFrame:
    """Return `removal_rates` for the families that lose documents, with their `share` of all removals."""
    rates = removal_rates(pool, trial, pool.documents["family"])
    rates = rates[rates["removed"] > 0].sort_values("removed", ascending=False, kind="stable")
    return rates.assign(share=rates["removed"] / rates["removed"].sum())


def dominant_family(pool: Pool, trial: Trial) -> str | None:
    """Return a warning if one family, such as a template, accounts for much of what is removed."""
    for family, row in by_family(pool, trial).head(1).iterrows():
        if row.share >= _DOMINANT_SHARE and row.anchors * row.rate >= _DOMINANT_COUNT:
            return (
                f"One family of similar texts, that of {pool.documents['id'].iloc[family]!r}, accounts for "
                f"{row.share:.0%} of what goes ({row.removed:,.0f} documents). If it is a template whose "
                "facts differ, or a chain of small changes, these may not be duplicates."
            )
    return None


def _anchor_counts(pool: Pool, trial: Trial, groups: pd.Series) -> pd.DataFrame:
    goes = np.zeros(len(pool.documents))
    removed, shares = removed_anchors(pool, trial)
    goes[removed] = shares
    anchors = pd.DataFrame({"anchors": 1, "removed": goes, "group": groups})[pool.documents["anchor"]]
    return anchors.groupby("group", observed=True).sum()


def _source_table(rates: list[SourceRate]) -> pd.DataFrame:
    return pd.DataFrame(rates, columns=SourceRate._fields).set_index("source")
