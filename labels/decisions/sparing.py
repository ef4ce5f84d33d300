"""What a configuration spares because of a study: pairs told apart, families and identical texts."""

import pandas as pd

from dedupe_core.config import Config, Keep
from dedupe_core.wording import counted
from labels.store.state import State
from labels.verdicts import with_verdicts

SPARED = ("apart", "protect", "exempt")
"""The keys of `[keep]` that list digests."""


def spared_keep(keep: Keep, labels: pd.DataFrame, state: State) -> Keep:
    """Return the keep rule, extended by the verdicts in `labels` and by all that the study protects."""
    keep = with_verdicts(keep, labels, state.protected)
    return keep.model_copy(update={"exempt": tuple(sorted({*keep.exempt, *state.exempt}))})


def spared_in_words(keep: Keep) -> str:
    """Return a sentence on what the keep rule spares. It is empty if it lists no digest."""
    parts = [f"keeps {counted(len(keep.apart), 'pair')} apart"] * bool(keep.apart)
    parts += [f"protects {counted(len(keep.protect), 'text')}"] * bool(keep.protect)
    parts += [f"keeps every copy of {counted(len(keep.exempt), 'text')}"] * bool(keep.exempt)
    return f"The file {', and '.join(parts)}." if parts else ""


def bare(keep: Keep) -> Keep:
    """Return the keep rule without its lists of digests."""
    return keep.model_copy(update=dict.fromkeys(SPARED, ()))


def spares_as_much(keep: Keep, other: Keep) -> bool:
    return all(set(getattr(keep, key)) >= set(getattr(other, key)) for key in SPARED)


def runs_alike(first: Config, second: Config) -> bool:
    """Whether two configurations have the same stages and keep rule, whatever each of them spares."""
    return (first.stage, bare(first.keep)) == (second.stage, bare(second.keep))
