"""An audit and its result.

It samples a run's removals afresh, apart from the labels that chose the setting.
"""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import pandas as pd
from upath import UPath

from dedupe_core.config_model import ConfigModel
from dedupe_core.execution import ownership
from dedupe_core.pipeline.record import Record
from dedupe_core.pipeline.summary import AuditSummary
from labels.intervals import Interval
from labels.pool.pool import pair_key
from labels.verdicts import AUDIT, with_verdicts

DEFAULT_SIZE = 100
MAX_FULL_REVIEW = 300
"""If a run has at most this many removals to judge, the user is offered a review of them all."""
MAX_SIZE = 10_000
NEXT_CONFIG = "dedupe-audited.toml"


class Removal(NamedTuple):
    """The digests of a removed text and of the copy that was kept."""

    removed: int
    kept: int

    @property
    def key(self) -> str:
        return pair_key(self.removed, self.kept)


class Audit(ConfigModel):
    name: str
    folder: str
    run: str
    """When the run was made. This tells it from a later run in the same folder."""
    created: str
    population: int
    """How many of the run's removals are not identical copies."""
    complete: bool
    """Whether `removals` is the whole population, the riskiest first, rather than a random sample."""
    removals: tuple[Removal, ...]


@dataclass(frozen=True)
class AuditResult:
    """What reviewers found among the `queued` removals, which were drawn from `population` removals."""

    population: int
    queued: int
    right: int
    wrong: int
    unsure: int
    wrong_copy: int
    model_labelled: int
    precision: Interval | None

    @property
    def labelled(self) -> int:
        return self.right + self.wrong + self.unsure

    @property
    def rejected(self) -> int:
        """How many removals reviewers objected to. The configuration `NEXT_CONFIG` spares them."""
        return self.wrong + self.wrong_copy


def audit_result(audit: Audit, labels: pd.DataFrame) -> AuditResult:
    """Count the verdicts on an audit's removals. `labels` is `Study.labels()`."""
    keys = [removal.key for removal in audit.removals]
    # Labels from before the audit are no random part of it: they count once the queue reaches them.
    reached = next((position for position, key in enumerate(keys) if key not in labels.index), len(keys))
    asked = set(labels.index[labels["drawn"] == AUDIT + audit.name])
    counted = labels.loc[keys[:reached] + [key for key in keys[reached:] if key in asked]]
    right, wrong = int((counted["duplicate"] == 1).sum()), int((counted["duplicate"] == 0).sum())
    if not audit.complete:
        precision = binomial_interval(counted["duplicate"])
    elif right + wrong and reached == len(keys):
        precision = Interval(right / (right + wrong), right / len(keys), 1 - wrong / len(keys))
    else:
        precision = None  # the riskiest come first, so a part says nothing of the whole
    return AuditResult(
        population=audit.population,
        queued=len(keys),
        right=right,
        wrong=wrong,
        unsure=len(counted) - right - wrong,
        wrong_copy=int(counted["wrong_copy"].sum()),
        model_labelled=int(counted["model"].sum()),
        precision=precision,
    )


def next_config(record: Record) -> UPath:
    """Where the configuration that spares rejected removals goes. It takes no edited file's place."""
    return ownership.free_name(record.folder / NEXT_CONFIG, "configuration")


def binomial_interval(outcomes: pd.Series) -> Interval | None:
    """Return the share of ones among the outcomes, with Clopper and Pearson's exact interval.

    Unsure outcomes (NaN) count as zeros for the low end and as ones for the high end.
    """
    from scipy.special import betaincinv  # slow to import

    right, wrong, total = int((outcomes == 1).sum()), int((outcomes == 0).sum()), len(outcomes)
    if not right + wrong:
        return None
    low = float(betaincinv(right, total - right + 1, 0.025)) if right else 0.0
    high = float(betaincinv(total - wrong + 1, wrong, 0.975)) if wrong else 1.0
    return Interval(right / (right + wrong), low, high)


def write_result(record: Record, audit: Audit, labels: pd.DataFrame) -> None:
    """Write the result into the run's `run.json`, and `NEXT_CONFIG` if any removal was rejected."""
    result = audit_result(audit, labels)
    entry = asdict(result) | {
        "precision": result.precision and result.precision._asdict(),
        "sample": "all removals" if audit.complete else "random",
        "drawn_at": audit.created,
    }
    if record.summary.audit == (summary := AuditSummary.model_validate(entry)):
        return
    record.save_audit(summary)
    if result.rejected:
        keep = with_verdicts(record.config.keep, labels, {})
        record.config.model_copy(update={"keep": keep}).save(next_config(record))
