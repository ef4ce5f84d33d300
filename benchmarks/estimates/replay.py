"""A simulated reviewer, and how far the figures that follow are from the truth."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.estimates.truth import Truth
from labels.decisions.families import largest_families, with_protection
from labels.estimates.comparison import compare
from labels.estimates.figures import Comparison
from labels.estimates.sparing import spare
from labels.pool.pool import Pool
from labels.review.sampling import choose
from labels.review.strategy import Strategy
from labels.verdicts import Policy, resolve

KINDS = ("precision", "recall", "removal_precision")
_ROUNDING = 1e-6


def labels_of(pool: Pool, drawn: Sequence[tuple[int, str]], answers: np.ndarray) -> pd.DataFrame:
    """What `Study.labels()` gives once these pairs are labelled. An answer is 1, 0, or NaN for unsure."""
    rows = np.array([row for row, _ in drawn], int)
    verdicts = np.select([answers[rows] == 1, answers[rows] == 0], ["duplicate", "distinct"], "unsure")
    log = pd.DataFrame(
        {"pair": pool.keys[rows], "verdict": verdicts, "drawn": [how for _, how in drawn]}, dtype=str
    )
    log = log.assign(number=np.arange(len(rows)) + 1, reviewer="simulated", model=False, wrong_copy=False)
    return resolve(log, Policy())


def session(
    pool: Pool, answers: np.ndarray, total: int, batch: int, strategy: Strategy | None = None
) -> Iterator[pd.DataFrame]:
    """The labels after each batch."""
    drawn: list[tuple[int, str]] = []
    labels = labels_of(pool, drawn, answers)
    while more := choose(pool, labels, min(batch, total - len(drawn)), strategy or Strategy()):
        drawn += more
        yield (labels := labels_of(pool, drawn, answers))


def score(truth: Truth, comparison: Comparison) -> dict[str, float]:
    """Means over the scored settings. A missing figure counts as 0.5, with an interval that holds nothing.

    `truth` must spare what the comparison does: see `Truth.approved`.
    """
    by_name = {each.setting.name: each for each in comparison.figures}
    scores = {}
    for kind in (*KINDS, "removals", "duplicates_left"):
        true = truth.scored[kind].to_numpy()
        figures = [getattr(by_name[name], kind) or (0.5, np.nan, np.nan) for name in truth.scored.index]
        estimate, low, high = np.transpose(figures)
        scores[f"{kind} error"] = np.abs(estimate - true).mean()
        scores[f"{kind} held"] = ((low - _ROUNDING <= true) & (true <= high + _ROUNDING)).mean()
        scores[f"{kind} width"] = np.nan_to_num(high - low, nan=1).mean()
    settings, name = truth.settings, comparison.recommended
    qualifies = settings["removal_precision"] >= comparison.floor
    yields = (settings["removals"] * settings["removal_precision"]).where(qualifies, 0)
    attainable = ((settings["removals"] >= 100) & (settings["removal_precision"] >= 0.98)).any()
    scores["under floor"] = bool(name and not qualifies[name])
    scores["good yield"] = bool(name and yields[name] >= 0.8 * yields.max()) if attainable else np.nan
    scores["F1 of first"] = settings["f1"][comparison.figures[0].setting.name]
    scores["F1 of best-rated"] = settings["f1"][max(by_name, key=lambda own: by_name[own].f1 or 0)]
    return scores


def score_approved(
    truth: Truth, pool: Pool, labels: pd.DataFrame, protected: dict[str, list[str]], real_runs: int
) -> dict[str, float]:
    """Score a comparison against the approved files.

    The recommended setting and so many others, drawn at random, are really run.
    """
    comparison = compare(pool, labels, approved=spare(pool, labels, protected))
    run = np.random.default_rng(pool.plan.seed).permutation(truth.scored.index)[:real_runs].tolist()
    run += [comparison.recommended] if comparison.recommended else []
    approved = truth.approved(labels, protected, run)
    scores = score(approved, comparison)
    if run and not pool.facts.projected:
        counts = [(comparison[name].removals or (np.nan,))[0] for name in run]
        scores["counts equal"] = (approved.settings["removals"][run] == counts).mean()
    return scores


def largest_family(pool: Pool) -> dict[str, list[str]]:
    """`State.protected` once the largest family is protected."""
    return with_protection({}, pool, largest_families(pool).index[0], True)


def mean_error(scores: dict[str, float]) -> float:
    return float(np.mean([scores[f"{kind} error"] for kind in KINDS]))
