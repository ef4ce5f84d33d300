"""The figures in plain sentences: what to run, what a looser step costs, and whether to go on labelling."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dedupe_core.wording import counted
from labels.estimates.contest import Contest
from labels.estimates.evidence import FEWEST_LABELS, Evidence
from labels.figures import Advice, Figures, Interval
from labels.impact import by_source
from labels.pool import Pool

_OPEN_CHANCE, _LAST_CHANCE = 0.25, 0.05
"""The chance of reaching the floor that keeps a setting in the running: against a winner, and with none."""
_WORTHWHILE = 0.02
"""The least gain in right removals that is worth more labels."""
_FIRST_LOOK = 50
"""Nobody is told to stop with fewer labels, unless no pairs are left."""
_MOST_FORESEEN = 2000

_IMPORTS = (
    "Most labels were imported. Nobody knows how those pairs were picked, so each counts for its own pair "
    "only; pairs that the study draws speak for the rest."
)


def advise_unlabelled(figures: list[Figures], evidence: Evidence) -> Advice:
    if not any(each.removals and each.removals.estimate for each in figures):
        summary = "No setting removes anything beyond identical texts, so exact matching is enough."
        return Advice(summary, more_labels=0, stop=True, next_step="There is no choice for labels to settle.")
    summary = (
        f"Precision and recall need at least {FEWEST_LABELS} sure labels on pairs that the study drew. "
        "Until then, only exact matching is known to be safe."
    )
    step = f"Label about {_FIRST_LOOK} pairs for a first answer."
    return Advice(summary, next_step=_join(step, _caveat(evidence)))


@dataclass(frozen=True)
class Adviser:
    pool: Pool
    evidence: Evidence
    contest: Contest
    figures: list[Figures]
    """In the contest's order."""
    winner: int | None

    def advise(self, pool_share: Interval | None) -> Advice:
        rivals = [*self._contenders, *np.flatnonzero(self.contest.tied)]
        more = self._more_labels()
        return Advice(
            summary=self._without_winner() if self.winner is None else self._recommend(self.winner),
            looser=self._looser(),
            rivals=tuple(self._name(row) for row in rivals if row != self.winner),
            more_labels=more,
            stop=more == 0,
            next_step=_join(self._next_step(more), _caveat(self.evidence)),
            shortfall=_shortfall(pool_share),
        )

    @cached_property
    def _contenders(self) -> list[int]:
        """Settings that would win if they proved to reach the floor, the most promising first."""
        contest = self.contest
        hopeful = contest.chance >= (_LAST_CHANCE if self.winner is None else _OPEN_CHANCE)
        rows = np.flatnonzero(hopeful & (contest.gains > _WORTHWHILE))
        return sorted(rows.tolist(), key=lambda row: -contest.prizes[row])

    def _name(self, row: int) -> str:
        return self.figures[row].setting.name

    def _recommend(self, row: int) -> str:
        figures, contest = self.figures[row], self.contest
        removals, precision = contest.removals[row], contest.precision
        wrong, most_wrong = removals * (1 - precision.estimate[row]), removals * (1 - precision.low[row])
        left = figures.duplicates_left
        return _join(
            f"Run {self._name(row)}: beyond identical texts it removes {self._removes(row)}, "
            f"about {wrong:,.0f} of them wrongly (at most {most_wrong:,.0f})"
            + (
                f", and leaves about {counted(left.estimate, 'duplicate')} that the pool can see."
                if left
                else "."
            ),
            self._hardest_hit(row),
        )

    def _removes(self, row: int) -> str:
        share = self.figures[row].text_share
        assert share
        documents = counted(self.contest.removals[row], "document")
        projected = "a projected " if self.pool.facts.projected else ""
        return f"{projected}{documents} ({_percent(share.estimate)} of the text)"

    def _hardest_hit(self, row: int) -> str:
        if len(self.pool.facts.sources) < 2:
            return ""
        rates = by_source(self.pool, self.pool.judged[self._name(row)])
        if rates.empty:
            return ""
        source = (
            f"The source {rates.index[0]!r} loses" if rates.index[0] else "Documents without a source lose"
        )
        return f"{source} most: {_percent(rates['rate'].iloc[0])} of its distinct texts."

    def _without_winner(self) -> str:
        contest, precision = self.contest, self.contest.precision
        said = self.evidence.duplicate[self.evidence.sure]
        verdict = (
            f"No setting's removals are credibly {contest.floor * 100:g}% right, "
            "so exact matching is all that the labels support."
        )
        if not said.any():
            return f"{verdict} None of the {counted(len(said), 'labelled pair')} counts as a duplicate."
        judged = contest.entered & precision.defined
        row = self._contenders[0] if self._contenders else int(np.argmax(np.where(judged, precision.low, -1)))
        return _join(
            verdict,
            "Every labelled pair is a duplicate, but they are too few to rule out mistakes."
            * bool(said.all()),
            f"The {'most promising' if self._contenders else 'safest'} is {self._name(row)}: it removes "
            f"{self._removes(row)}, {_percent(precision.estimate[row])} of them rightly "
            f"({_percent(precision.low[row])} to {_percent(precision.high[row])}).",
            self._hardest_hit(row),
        )

    def _looser(self) -> str | None:
        """The next step is the setting that adds the fewest wrong removals for a real gain in right ones."""
        if self.winner is None:
            return None
        contest = self.contest
        more, right = (values - values[self.winner] for values in (contest.removals, contest.yields))
        step = max(_WORTHWHILE * contest.yields[self.winner], 1)
        if not (looser := contest.entered & (more >= step)).any():
            return None
        gains = looser & (right >= step)
        row = int(np.argmin(np.where(gains if gains.any() else looser, more - right, np.inf)))
        wrong = np.clip(more[row] - right[row], 0, more[row])
        return (
            f"The next looser step, {self._name(row)}, removes {more[row]:,.0f} more, "
            f"about {wrong:,.0f} of them wrongly."
        )

    def _more_labels(self) -> int | None:
        """Intervals narrow as the square root of the labels, and no more are needed than there are pairs."""
        taught, unlabelled = int(self.evidence.teaches.sum()), len(self.pool.pairs) - len(self.evidence)
        least = min(max(_FIRST_LOOK - taught, 0), unlabelled)
        for row in self._contenders:
            sample = self.pool.removal_pairs(self.pool.judged[self._name(row)])
            if not (waiting := int(np.isin(sample, self.evidence.rows, invert=True).sum())):
                continue
            precision, floor = self.contest.precision, self.contest.floor
            estimate = precision.estimate[row]
            end = precision.low[row] if estimate >= floor else precision.high[row]
            narrowing = abs(estimate - end) / max(abs(estimate - floor), 1e-6)
            more = min(max(taught, FEWEST_LABELS) * (narrowing**2 - 1), waiting)
            return (
                min(max(math.ceil(more / 10) * 10, 10, least), unlabelled) if more <= _MOST_FORESEEN else None
            )
        return least

    def _next_step(self, more: int | None) -> str:
        if more == 0 and self.winner is not None:
            return (
                "You can stop: more labels are unlikely to change the choice. Approve it, then audit its run."
            )
        if more == 0:
            return (
                "You can stop: more labels are unlikely to lift a setting over the floor. "
                "Approve exact matching, lower the floor, or reconsider which labels the policy counts."
            )
        question = "that the first labels missed nothing"
        if self._contenders:
            question = f"whether {self._name(self._contenders[0])} reaches the floor"
        if more is None:
            return f"It is too close to tell {question}, and many more labels may not settle it."
        return f"About {counted(more, 'more label')} should show {question}."


def _caveat(evidence: Evidence) -> str:
    unsure = int((~evidence.sure).sum())
    return _join(
        _IMPORTS * bool(evidence.teaches.sum() < len(evidence) / 2),
        f"Settling the {counted(unsure, 'unsure pair')} would narrow the intervals."
        * (unsure > len(evidence) / 25),
    )


def _shortfall(pool_share: Interval | None) -> str:
    beyond = "Duplicates that are still less alike, such as paraphrases and translations, are not counted."
    if pool_share is None:
        return f"Recall is over the pool. Label pairs from just outside it to learn what it misses. {beyond}"
    estimate, low, high = (f"{value:.0%}" for value in pool_share)
    held = (
        f"Recall is over the pool, which holds about {estimate} ({low} to {high}) "
        "of the duplicate pairs in and just outside it."
    )
    if pool_share.high < 0.95:
        remedy = (
            "True recall is lower than shown: scan again with character shingles or embeddings to reach more."
        )
    elif pool_share.low < 0.8:
        remedy = "Label more pairs from just outside it to narrow that."
    else:
        remedy = ""
    return _join(held, remedy, beyond)


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
