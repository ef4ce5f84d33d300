"""What the labels say: precision by similarity, the audit, and how far reviewers agree."""

from typing import Any

import numpy as np
import pandas as pd

from dedupe_core.wording import counted
from dupelab import charts
from dupelab.report.blocks import (
    NOT_MEASURED,
    Block,
    Grid,
    Picture,
    Section,
    estimate,
    model_share,
    percent,
)
from dupelab.report.evidence import Evidence
from dupelab.report.summary import label_basis
from labels.agreement import agreement, by_reviewer
from labels.estimates import bucket_shares
from labels.figures import Figures, Interval
from labels.measures import Measure, shingling_of
from labels.pool import Pool
from labels.tables import settings_table

_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_MOST_REVIEWERS = 50


def precision(evidence: Evidence) -> Section:
    title, pool, comparison = "Precision on labelled pairs", evidence.pool, evidence.comparison
    if not (pool and comparison and comparison.labels):
        return Section(title, ["No pair of a scan is labelled, so precision was not measured."], NOT_MEASURED)
    blocks: list[Block] = [
        f"The study holds {label_basis(evidence)}. {policy(evidence)} Estimates allow for how the pairs were "
        "drawn, and come with 95% intervals. Identical copies are left out."
    ]
    for figures in evidence.scored:
        blocks.append(Grid([figures.setting.describe(), "Estimate"], _figures(figures, pool)))
    if len(evidence.scored) < len(evidence.inexact_stages):
        blocks.append(
            "The study has not judged every stage of this configuration; the others have no estimates."
        )
    if evidence.scored and len(evidence.inexact_stages) > 1:
        blocks.append("Each stage is scored as if it ran alone, after exact matching.")

    shingling = shingling_of(pool, evidence.scored[0].setting.matcher) if evidence.scored else "w3"
    blocks += [
        "The share of the pool's pairs that are duplicates, at each level of similarity, whether or not the "
        "setting flags them. A level without labels gets no estimate.",
        _levels(pool, evidence.labels, Measure.of(f"jaccard_{shingling}")),
    ]
    table = settings_table(comparison)
    if table["removal_precision"].notna().any():
        table["recommended"] = table["name"].isin([figures.setting.name for figures in evidence.scored])
        ring = " The ring marks the setting of this report." * bool(table["recommended"].any())
        caption = (
            f"Every setting that the study compared.{ring} Choosing the best of many on the same labels "
            "flatters it, which an audit does not."
        )
        blocks.append(Picture(charts.removal_precision(table, comparison.floor), caption))
    return Section(title, blocks)


def policy(evidence: Evidence) -> str:
    rules = evidence.study.policy
    kinds = {
        "revised versions": rules.version,
        "excerpts": rules.excerpt,
        "texts from one template": rules.template,
    }
    yes, no = ([kind for kind, counts in kinds.items() if counts == side] for side in (True, False))
    counted_in = f"Counted as duplicates: {', '.join(['copies', *yes])}."
    return f"{counted_in} Not counted: {', '.join(no)}." if no else counted_in


def audit(evidence: Evidence) -> Section:
    if not evidence.audit:
        why = "The study holds no audit of this run." if evidence.record else "An audit needs a run."
        return Section("Audit", [why], "not done")
    drawn, result = evidence.audit
    how = "every one, the riskiest first" if drawn.complete else f"{result.queued:,} drawn at random"
    blocks: list[Block] = [
        f"The run made {counted(result.population, 'removal')} that can be judged pair by pair. The audit of "
        f"{drawn.created[:10]} holds {how}; judged so far: "
        f"{result.labelled:,}{model_share(result.model_labelled, result.labelled)}."
    ]
    if not result.precision:
        return Section("Audit", [*blocks, "That gives no figure yet."], "not finished")
    counts = (result.right, result.wrong, result.unsure, result.wrong_copy)
    row = [estimate(result.precision), *(f"{count:,}" for count in counts)]
    interval = (
        "The range is no confidence interval: it lets every unsure or unjudged removal go either way."
        if drawn.complete
        else "The 95% interval is Clopper and Pearson's, with unsure labels counted against each end in turn."
    )
    blocks += [Grid(["Removals right", "Right", "Wrong", "Unsure", "Wrong copy kept"], [row]), interval]
    return Section("Audit", blocks)


def reviewers(evidence: Evidence) -> Section:
    title, study = "Reviewer agreement", evidence.study
    if not study.path.exists() or (table := by_reviewer(log := study.log(), study.policy)).empty:
        return Section(title, ["Nobody has labelled a pair."], NOT_MEASURED)
    rows = [
        [
            each.reviewer,
            "Model" if each.model else "Not marked as a model",
            f"{each.labels:,}",
            percent(each.unsure),
            "–" if pd.isna(each.agree) else percent(each.agree),
        ]
        for each in table.head(_MOST_REVIEWERS).itertuples()
    ]
    blocks: list[Block] = [Grid(["Reviewer", "Kind", "Labels", "Unsure", "Others agree"], rows, words=2)]
    if not study.policy.model_labels and table["model"].any():
        blocks.append("Labels from models are left out of every figure.")
    found = agreement(log, study.policy)
    if not found.shared_pairs:
        return Section(title, ["No pair was judged by two reviewers.", *blocks], NOT_MEASURED)
    alpha = "undefined, since they all got one answer" if found.alpha is None else f"{found.alpha:.2f}"
    sentence = (
        f"At least two reviewers judged {counted(found.shared_pairs, 'pair')}. Krippendorff's alpha on "
        f"whether a pair is a duplicate is {alpha}. Unsettled conflicts, which count as unsure: "
        f"{found.conflicts:,}."
    )
    return Section(title, [sentence, *blocks])


def _figures(figures: Figures, pool: Pool) -> list[list[str]]:
    rows = {
        "Removals that duplicate the copy kept": figures.removal_precision,
        "Flagged pairs that are duplicates (precision)": figures.precision,
    }
    if len(pool.facts.sources) > 1:
        rows["… within one source"] = figures.within_source_precision
        rows["… across sources"] = figures.cross_source_precision
    rows["Duplicate pairs of the core pool that are flagged (recall)"] = figures.recall
    return [[name, estimate(interval)] for name, interval in rows.items()]


def _levels(pool: Pool, labels: pd.DataFrame, measure: Measure) -> Grid:
    same = pool.pairs["same_source"].to_numpy(bool)
    views: dict[str, np.ndarray | None] = {"All pairs": None}
    if len(pool.facts.sources) > 1:
        views |= {"Within one source": np.flatnonzero(same), "Across sources": np.flatnonzero(~same)}
    # The margin keeps 0.7, which floats hold as a shade less, out of the level below.
    edges = [edge - 1e-6 for edge in _EDGES[:-1]] + [1]
    tables = [bucket_shares(pool, labels, measure.column, edges, rows) for rows in views.values()]
    rows = [
        [f"{low:g} to {high:g}", f"{levels[0].pairs:,.0f}", *map(_level, levels)]
        for low, high, *levels in zip(
            _EDGES, _EDGES[1:], *(each.itertuples() for each in tables), strict=False
        )
    ]
    return Grid([measure.title, "Pairs", *views], rows[::-1])


def _level(level: Any) -> str:
    if not level.labels:
        return NOT_MEASURED if level.pairs else "no pairs"
    share = None if pd.isna(level.share) else Interval(level.share, level.low, level.high)
    return f"{estimate(share)}\n{level.duplicates:,} of {counted(level.labels, 'label')}"
