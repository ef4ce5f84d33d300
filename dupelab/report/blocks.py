"""What a report is made of. Every string in these is plain text, which the renderers escape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from dupelab.diff import Diff
from labels.figures import Interval

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    """So many columns hold words, and the rest numbers."""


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
    """What the contents say of it if its subject is missing, such as "not measured"."""


def percent(share: float) -> str:
    """Never rounded to all or to nothing."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}".replace(".0%", "%")


def share_of(part: float, whole: float) -> str:
    return percent(part / whole if whole else 0)


def span(interval: Interval) -> str:
    """Rounded outward."""
    return f"{math.floor(interval.low * 100 + 1e-9)}% to {math.ceil(interval.high * 100 - 1e-9)}%"


def estimate(interval: Interval | None) -> str:
    return f"{percent(interval.estimate)} ({span(interval)})" if interval else NOT_MEASURED


def model_share(model_labelled: int, labels: int) -> str:
    """A clause to follow a count of labels."""
    if not model_labelled:
        return ""
    return f", {'all' if model_labelled >= labels else f'{model_labelled:,} of them'} model-labelled"
