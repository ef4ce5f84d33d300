"""What a report is about, and all that was measured of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dedupe_core.config import Config
from dedupe_core.methods.base import Stage
from dedupe_core.methods.exact import Exact
from dedupe_core.pipeline.record import Record
from labels.decisions.approval import Approval
from labels.decisions.audit import Audit, AuditResult, audit_result
from labels.estimates.figures import Comparison, Figures
from labels.pool.pool import Pool
from labels.pool.settings import Setting
from labels.study import Study


class Audited(NamedTuple):
    drawn: Audit
    result: AuditResult


@dataclass(frozen=True)
class Subject:
    """A configuration, with its run, approval and figures where those exist."""

    study: Study
    config: Config
    record: Record | None
    approval: Approval | None
    """The latest approval of the same stages and keep rule."""
    pool: Pool | None
    comparison: Comparison | None
    scored: list[Figures]
    """The figures of each stage that the study has judged under the configuration's keep rule."""
    floor: float

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.study.labels()

    @cached_property
    def audit(self) -> Audited | None:
        audit = self.study.audits.of(self.record) if self.record else None
        return Audited(audit, audit_result(audit, self.labels)) if audit else None

    @property
    def inexact_stages(self) -> list[Stage]:
        """The stages that remove or cut more than identical texts."""
        return [stage for stage in self.config.stage if stage.action != "report" and not stage.only_identical]

    @property
    def whole(self) -> Figures | None:
        """The figures of the whole configuration, if it is one judged setting on the scanned corpus."""
        alone = len(self.scored) == len(self.inexact_stages) == 1 and not self.config.reference
        return self.scored[0] if alone and self.same_corpus else None

    @property
    def same_corpus(self) -> bool:
        """Whether the run, if there is one, read the texts that the study scanned."""
        if not (self.record and self.pool):
            return True
        read = sorted(entry.fingerprint for entry in self.record.summary.inputs)
        same_field = self.config.input.text == self.pool.plan.input.text
        return same_field and read == sorted(self.pool.facts.files.values())


def gather(study: Study, run: str | Path | None, floor: float | None) -> Subject:
    """Find the report's subject: the run, the last audited run, the last approval or the recommendation."""
    record = Record.open(run) if run else next((record for _, record in study.audits.with_records()), None)
    if record and not study.scanned:
        floor = study.floor if floor is None else floor
        return Subject(study, record.config, record, None, None, None, [], floor)
    pool, approved = study.pool(), study.approvals.history()
    config = record.config if record else approved[0].config if approved else None
    approval = next((each for each in approved if config and _runs_alike(each.config, config)), None)
    if floor is None:
        floor = study.state.floor_or(approval.config.evidence["min_precision"]) if approval else study.floor
    comparison = study.comparing.compare(floor)
    if not config:
        best, options = comparison.recommended, pool.plan.input
        config = pool.setting(best).config(options) if best else Config(input=options, stage=(Exact(),))

    names = [name for stage in config.stage if (name := _judged_as(pool, stage, config))]
    scored = comparison if set(names) <= set(pool.listed) else study.comparing.compare(floor, names=names)
    return Subject(study, config, record, approval, pool, comparison, [scored[name] for name in names], floor)


def _judged_as(pool: Pool, stage: Stage, config: Config) -> str | None:
    alike = (
        name
        for name, judged in pool.judged.items()
        if judged.setting.stage == stage and _keeping(judged.setting) == _keeping(config)
    )
    return next(alike, None)


def _runs_alike(first: Config, second: Config) -> bool:
    return (first.stage, _keeping(first)) == (second.stage, _keeping(second))


def _keeping(owner: Config | Setting) -> dict[str, object]:
    """Return the keep rule without the reviewers' verdicts, which grow with every audit."""
    return owner.keep.model_dump(exclude={"apart", "protect"})
