"""What a label is, and how the log of labels resolves to one verdict for each pair."""

import uuid
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dedupe_core.config import Keep
from dedupe_core.config_model import ConfigModel

VERDICTS = ("duplicate", "version", "excerpt", "template", "distinct", "unsure")

# How a pair came to be labelled. The study's own strategies choose by measures and earlier labels alone.
LEARN, EQUAL, BUCKET, DISAGREE, OUTSIDE = "learn", "equal", "bucket", "disagree", "outside"
STRATEGIES = (LEARN, EQUAL, BUCKET, DISAGREE, OUTSIDE)
IMPORTED = "imported"
"""The pair came from a file, and the study does not know how it was chosen."""
SETTLED = "settled"
"""The label settles a conflict, and overrides the earlier labels of its pair."""
AUDIT = "audit:"
"""The pair was drawn for an audit, whose name follows this prefix."""
OVERLAP = "overlap"
"""Sampled from a run's overlaps with an evaluation set. Such pairs bear on no estimate of the pool."""


class Policy(ConfigModel):
    """Whether versions, excerpts and templates count as duplicates, and whether models' labels count."""

    version: bool = True
    excerpt: bool = True
    template: bool = False
    model_labels: bool = True

    def outcomes(self, verdicts: pd.Series) -> pd.Series:
        """Map each verdict to 1 for a duplicate, 0 for a non-duplicate, or NaN for unsure."""
        counted = {"duplicate": True, "distinct": False} | self.model_dump(exclude={"model_labels"})
        return verdicts.map({verdict: float(counts) for verdict, counts in counted.items()}).astype(float)


@dataclass(frozen=True)
class Label:
    pair: str
    verdict: str | None
    """None withdraws the reviewer's label."""
    drawn: str = IMPORTED
    note: str = ""
    wrong_copy: bool = False
    event: str = field(default_factory=lambda: uuid.uuid4().hex)
    """A unique identifier, so that a label that is sent twice is stored once."""


def standing(log: pd.DataFrame) -> pd.DataFrame:
    """Return each reviewer's latest label for each pair, the oldest first.

    `drawn` is how the pair was first drawn, even if the label was changed later, and `settles` is whether the
    label settles a conflict.
    """
    last = log.drop_duplicates(["reviewer", "pair"], keep="last").dropna(subset="verdict")
    drawn = log[log["drawn"] != SETTLED]
    first_drawn = drawn[drawn["drawn"] != ""].drop_duplicates("pair").set_index("pair")["drawn"]
    return last.assign(
        settles=last["drawn"] == SETTLED, drawn=first_drawn.reindex(last["pair"]).fillna(IMPORTED).array
    )


def resolve(log: pd.DataFrame, policy: Policy) -> pd.DataFrame:
    """Return one row for each labelled pair, indexed by its key.

    The columns are `verdict`, `duplicate` (1, 0, or NaN if unsure), `drawn`, `conflict`, `wrong_copy` and
    `model` (whether only models labelled it).

    Reviewers conflict when the policy counts one label as a duplicate and another not; `unsure` abstains. An
    unsettled conflict is unsure.
    """
    labels = standing(log if policy.model_labels else log[~log["model"]])
    settled_at = labels["number"].where(labels["settles"], 0).groupby(labels["pair"]).transform("max")
    labels = labels[labels["number"] >= settled_at]
    labels = labels.assign(duplicate=policy.outcomes(labels["verdict"]))
    by_pair = labels.sort_values("duplicate", na_position="first", kind="stable").groupby("pair", sort=False)
    pairs = by_pair[["verdict", "duplicate", "drawn"]].last()
    pairs["conflict"] = by_pair["duplicate"].min() < by_pair["duplicate"].max()
    pairs["wrong_copy"], pairs["model"] = by_pair["wrong_copy"].any(), by_pair["model"].all()
    pairs.loc[pairs["conflict"], ["verdict", "duplicate"]] = ("unsure", np.nan)
    return pairs.loc[by_pair["number"].min().sort_values().index]


def with_verdicts(keep: Keep, labels: pd.DataFrame, protected: dict[str, list[str]]) -> Keep:
    """Return the keep rule, extended to spare the pairs told apart and the protected families.

    `labels` is the result of `resolve`, and `protected` holds the digests of each protected family.
    """
    spared = labels.index[(labels["duplicate"] == 0) | labels["conflict"] | labels["wrong_copy"]]
    apart = {*keep.apart, *(tuple(key.split("-")) for key in spared)}
    protect = {*keep.protect, *(digest for members in protected.values() for digest in members)}
    return keep.model_copy(update={"apart": tuple(sorted(apart)), "protect": tuple(sorted(protect))})
