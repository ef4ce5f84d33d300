"""The figures in plain sentences: what to run, what a looser step costs, and whether to go on labelling."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dedupe_core.wording import counted
from labels.estimates.figures import Advice, Figures
from labels.estimates.impact import by_source
from labels.estimates.observations import MIN_LABELS, Observations
from labels.estimates.recommendation import Recommendation
from labels.intervals import Interval, format_floor, format_interval, format_share
from labels.pool.pool import Pool

_OPEN_CHANCE, _LAST_CHANCE = 0.25, 0.05
"""The least probability of reaching the floor that keeps a setting in play: with a winner, and without."""
_WORTHWHILE = 0.02
"""The least relative gain in right removals that is worth more labels."""
_FIRST_LOOK = 50
"""The advice is never to stop with fewer labels than this, unless no pairs are left."""
_MAX_FORECAST = 2000
_ABNORMAL_RATIO, _ABNORMAL_COUNT = 2, 10
"""A source is named if it loses this many times the others' share, and at least so many documents."""
_MAX_USEFUL_WIDTH = 0.3
"""A share whose interval is wider than this is not worth a sentence."""

_IMPORTS = (
    "Most labels were imported. Nobody knows how those pairs were picked, so each counts for its own pair "
    "only; pairs that the study draws speak for the rest."
)


def advise_unlabelled(approved: Pool, figures: list[Figures], observations: Observations) -> Advice:
    """Return the advice for a study with too few labels for any estimate."""
    if not any(each.removals and each.removals.estimate for each in figures):
        summary = "No setting removes anything beyond identical texts, so exact matching is enough."
        advice = Advice(
            summary, more_labels=0, stop=True, next_step="There is no choice for labels to settle."
        )
    else:
        summary = (
            f"Nothing shows yet whether any setting's removals are right. That takes at least {MIN_LABELS} "
            "sure labels on pairs that the study drew."
        )
        step = f"Label about {_FIRST_LOOK} pairs for a first answer."
        advice = Advice(summary, next_step=_join(step, _caveat(observations)))
    return _with_corpus_notes(advice, approved)


def _with_corpus_notes(advice: Advice, approved: Pool) -> Advice:
    """Add what holds for every setting. `approved` is `Comparing.approved_pool()`."""
    return replace(advice, identical=_identical(approved), rescan=approved.rescan_advice)


@dataclass(frozen=True)
class Adviser:
    """Writes the advice. A `row` is a setting's position in `Pool.trials`."""

    pool: Pool
    approved: Pool
    """The pool without the removals that an approval spares."""
    observations: Observations
    recommendation: Recommendation
    figures: list[Figures]
    """The figures of every tried setting, by row."""
    winner: int | None

    def advise(self, ranked: list[Figures], pool_share: Interval | None) -> Advice:
        result_of = {each.setting.name: each.same_as or each.setting.name for each in ranked}
        rows = [*self._challengers, *np.flatnonzero(self.recommendation.tied)]
        rivals = dict.fromkeys(result_of[self._name(row)] for row in rows)
        if self.winner is not None:
            rivals.pop(self._name(self.winner), None)
        more = self._more_labels()
        advice = Advice(
            summary=self._without_winner() if self.winner is None else self._recommend(self.winner),
            looser=self._looser(),
            rivals=tuple(rivals),
            more_labels=more,
            stop=more == 0,
            next_step=_join(self._next_step(more), _caveat(self.observations)),
            shortfall=_shortfall(pool_share),
            spared=None
            if self.winner is None
            else self.figures[self.winner].describe_other_data(self._floor),
        )
        return _with_corpus_notes(advice, self.approved)

    @property
    def _floor(self) -> float:
        return self.recommendation.floor

    @cached_property
    def _challengers(self) -> list[int]:
        """The rows that would win if they proved to reach the floor, the most promising first."""
        recommendation = self.recommendation
        hopeful = recommendation.chance >= (_LAST_CHANCE if self.winner is None else _OPEN_CHANCE)
        rows = np.flatnonzero(hopeful & (recommendation.gains > _WORTHWHILE))
        return sorted(rows.tolist(), key=lambda row: -recommendation.expected_gains[row])

    def _name(self, row: int) -> str:
        return self.figures[row].setting.name

    def _recommend(self, row: int) -> str:
        figures, recommendation = self.figures[row], self.recommendation
        removals, precision = recommendation.removals[row], recommendation.precision
        wrong, most_wrong = removals * (1 - precision.estimate[row]), removals * (1 - precision.low[row])
        errors = f"{_about(wrong)} of them wrongly (at most {most_wrong:,.0f})"
        errors = errors if round(most_wrong) else "none of them wrongly"
        left = figures.duplicates_left
        return _join(
            f"Run {figures.title}. Beyond identical texts it removes {self._removes(row)}, {errors}.",
            f"About {counted(left.estimate, 'duplicate')} would stay." if left else "",
            self._hardest_hit(row),
        )

    def _removes(self, row: int) -> str:
        share = self.figures[row].text_share
        assert share
        documents = counted(self.recommendation.removals[row], "document")
        projected = "a projected " if self.pool.facts.projected else ""
        return f"{projected}{documents} ({format_share(share.estimate)} of the text)"

    def _hardest_hit(self, row: int) -> str:
        """Name the source that loses most, if it loses far more than the rest."""
        rates = by_source(self.approved, self.approved.trials[self._name(row)])
        if len(rates) < 2:
            return ""
        worst, rest = rates.iloc[0], rates.iloc[1:].sum()
        usual = rest["removed"] / rest["documents"]
        if worst["removed"] < _ABNORMAL_COUNT or worst["rate"] < _ABNORMAL_RATIO * usual:
            return ""
        source = f"the source {rates.index[0]!r}" if rates.index[0] else "those without a source"
        return (
            f"It takes {format_share(worst['rate'])} of the distinct texts of {source}, "
            f"against {format_share(usual)} of the rest."
        )

    def _without_winner(self) -> str:
        recommendation, precision = self.recommendation, self.recommendation.precision
        said = self.observations.duplicate[self.observations.sure]
        verdict = (
            f"The labels do not show any setting's removals to be {format_floor(self._floor)} right, "
            "so only exact matching is left."
        )
        if not said.any():
            return f"{verdict} None of the {counted(len(said), 'labelled pair')} counts as a duplicate."
        judged = recommendation.eligible & precision.defined
        row = (
            self._challengers[0] if self._challengers else int(np.argmax(np.where(judged, precision.low, -1)))
        )
        right = precision.interval(row, True)
        return _join(
            verdict,
            "Every labelled pair is a duplicate, but they are too few to rule out mistakes."
            * bool(said.all()),
            f"The {'most promising' if self._challengers else 'safest'} is {self.figures[row].title}.",
            f"It removes {self._removes(row)}"
            + (f", {format_interval(right, self._floor)} of them rightly." if _is_useful(right) else "."),
            self._hardest_hit(row),
        )

    def _looser(self) -> str | None:
        """Describe the setting that adds the fewest wrong removals for a real gain in right ones."""
        if self.winner is None:
            return None
        recommendation = self.recommendation
        more, right = (
            values - values[self.winner]
            for values in (recommendation.removals, recommendation.right_removals)
        )
        step = max(_WORTHWHILE * recommendation.right_removals[self.winner], 1)
        if not (looser := recommendation.eligible & (more >= step)).any():
            return None
        gains = looser & (right >= step)
        row = int(np.argmin(np.where(gains if gains.any() else looser, more - right, np.inf)))
        wrong = np.clip(more[row] - right[row], 0, more[row])
        return (
            f"The next looser step is {self.figures[row].title}. It removes {more[row]:,.0f} more, "
            f"{_about(wrong)} of them wrongly."
        )

    def _more_labels(self) -> int | None:
        """Forecast the labels needed, taking intervals to narrow with the square root of their number."""
        taught, unlabelled = (
            int(self.observations.teaches.sum()),
            len(self.pool.pairs) - len(self.observations),
        )
        least = min(max(_FIRST_LOOK - taught, 0), unlabelled)
        for row in self._challengers:
            sample = self.pool.removal_pairs(self.approved.trials[self._name(row)])
            if not (waiting := int(np.isin(sample, self.observations.rows, invert=True).sum())):
                continue
            precision, floor = self.recommendation.precision, self.recommendation.floor
            estimate = precision.estimate[row]
            end = precision.low[row] if estimate >= floor else precision.high[row]
            narrowing = abs(estimate - end) / max(abs(estimate - floor), 1e-6)
            more = min(max(taught, MIN_LABELS) * (narrowing**2 - 1), waiting)
            return (
                min(max(math.ceil(more / 10) * 10, 10, least), unlabelled) if more <= _MAX_FORECAST else None
            )
        return least

    def _next_step(self, more: int | None) -> str:
        if more == 0 and self.winner is not None:
            return (
                "You can stop: more labels are unlikely to change the choice. Approve it, then audit its run."
            )
        if more == 0:
            return (
                "You can stop: more labels are unlikely to change that. Approve exact matching, accept a "
                "lower share of right removals, or reconsider which labels count as duplicates."
            )
        question = "that the first labels missed nothing"
        if self._challengers:
            title = self.figures[self._challengers[0]].setting.describe()
            question = f"whether {title} is at least {format_floor(self._floor)} right"
        if more is None:
            return f"It is too close to tell {question}, and many more labels may not settle it."
        return f"About {counted(more, 'more label')} should show {question}."


def _identical(approved: Pool) -> str | None:
    facts = approved.facts
    if not facts.identical:
        return None
    share = format_share(facts.identical_characters / facts.characters)
    largest = [
        f"The largest group is {group.copies:,} copies of {facts.openings[group.digest]!r}; "
        "check that it is no placeholder for texts that differ."
        for group in facts.identical_groups[:1]
        if group.copies > 2 and group.digest in facts.openings
    ]
    return _join(
        f"Every setting also removes {counted(facts.identical, 'identical text')} ({share} of the text), "
        "which no label checks.",
        *largest,
    )


def _caveat(observations: Observations) -> str:
    unsure = int((~observations.sure).sum())
    return _join(
        _IMPORTS * bool(observations.teaches.sum() < len(observations) / 2),
        f"Settling the {counted(unsure, 'unsure pair')} would narrow the intervals."
        * (unsure > len(observations) / 25),
    )


def _shortfall(pool_share: Interval | None) -> str:
    counts = "Recall counts only closely alike texts, and so not paraphrases or translations."
    if pool_share and pool_share.high < 0.95:
        return (
            f"{counts} Labels on less alike pairs show that at least {format_share(1 - pool_share.high)} of "
            "the duplicate pairs are not counted. A scan with character shingles or embeddings reaches more."
        )
    if _is_useful(pool_share):
        return f"{counts} It covers {format_interval(pool_share)} of the duplicate pairs that the scan found."
    return counts


def _about(count: float) -> str:
    return f"about {count:,.0f}" if round(count) else "probably none"


def _is_useful(share: Interval | None) -> bool:
    return share is not None and share.high - share.low <= _MAX_USEFUL_WIDTH


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
