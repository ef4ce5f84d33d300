"""What a report is made of. Every string in these is plain text, which the renderers escape."""

from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from dupelab.diff.marks import Diff
from labels.intervals import format_share

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    """How many of the first columns hold words. The others hold numbers."""


@dataclass(frozen=True)
class Picture:
    chart: alt.LayerChart
    caption: str


@dataclass(frozen=True)
class Quotation:
    """A removed document beside the copy that was kept."""

    removed_id: str
    kept_id: str
    diff: Diff


Block = str | Grid | Picture | Quotation


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    gap: str = ""
    """A note for the table of contents if the section has nothing to show, such as "not measured"."""


def share_of(part: float, whole: float) -> str:
    return format_share(part / whole if whole else 0)


def model_share(model_labelled: int, labels: int) -> str:
    """Return a clause, to follow a count of labels, that says how many of them a model gave."""
    if not model_labelled:
        return ""
    return f", {'all' if model_labelled >= labels else f'{model_labelled:,} of them'} model-labelled"
