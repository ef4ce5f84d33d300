"""A comparison as one flat table, for charts, pages and notebooks."""

import numpy as np
import pandas as pd

from dedupe_core.methods.corpus_view import CorpusView
from labels.estimates.figures import Comparison, Figures
from labels.pool.pool import Pool

INTERVALS = (
    "precision",
    "recall",
    "within_source_precision",
    "cross_source_precision",
    "removals",
    "text_share",
    "removal_precision",
    "right_removals",
    "duplicates_left",
)
OF_REMOVALS = INTERVALS[4:]
"""The figures that an approval changes."""
NO_SHINGLES = "whole texts"
_KEY_BYTES = 8


def settings_table(comparison: Comparison) -> pd.DataFrame:
    """Return a row for each setting, best first.

    Each of `INTERVALS` has a `_low` and a `_high` column too. Each of `OF_REMOVALS` has the same three
    with the prefix `other_data_`, for the figure with nothing spared.
    """
    table = pd.DataFrame([_row(figures) for figures in comparison.figures])
    return table.assign(recommended=table["name"] == comparison.recommended)


def costs(pool: Pool) -> pd.DataFrame:
    """Return each setting's `index_bytes` of band keys and the number of `candidates` it checks, by name."""
    weights, facts = pool.pairs["weight"].to_numpy(), pool.facts
    corpus = CorpusView(facts.distinct, facts.characters - facts.identical_characters)
    rows = {
        name: (
            each.setting.matcher.banding(corpus).key_count(corpus.size) * _KEY_BYTES,
            weights[each.collides].sum(),
        )
        for name, each in pool.trials.items()
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["index_bytes", "candidates"])


def frontier(table: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Return the Pareto frontier: the rows that no other row beats on both columns."""
    ranked = table.dropna(subset=[first, second]).sort_values([first, second], ascending=False)
    return ranked[ranked[second] > ranked[second].cummax().shift(fill_value=-np.inf)]


def _row(figures: Figures) -> dict[str, object]:
    setting, stage = figures.setting, figures.setting.stage
    row: dict[str, object] = {
        "name": setting.name,
        "description": setting.describe(),
        "method": stage.method,
        "shingles": str(getattr(stage, "shingling", NO_SHINGLES)),
        "cutoff": np.nan if stage.cutoff is None else float(stage.cutoff),
        "plain": setting.is_plain,
        "qualifies": figures.qualifies,
        "need": figures.need,
        "same_as": figures.same_as,
    }
    intervals = {name: getattr(figures, name) for name in INTERVALS}
    intervals |= {
        f"other_data_{name}": getattr(figures.on_other_data or figures, name) for name in OF_REMOVALS
    }
    for name, interval in intervals.items():
        values = map(float, interval or (np.nan,) * 3)
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    return row
