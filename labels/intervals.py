"""Estimates with their intervals, and the one way in which a share is written for people.

Rounding never moves a share across the floor: 94.97% is not written as 95% when 95% is required.
"""

import math
from typing import NamedTuple

DEFAULT_FLOOR = 0.95
"""The floor is the share of a setting's removals that must be right for it to be recommended."""


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


def format_interval(interval: Interval | None, floor: float | None = None, missing: str = "-") -> str:
    """Write a share with its interval, as in "99.6% (94% to 100%)", or `missing` if there is none."""
    if interval is None:
        return missing
    if interval.low == interval.high:
        return format_share(interval.estimate, floor)
    return f"{format_share(interval.estimate, floor)} ({format_range(interval.low, interval.high, floor)})"


def format_share(share: float, floor: float | None = None) -> str:
    """Write a share as a percentage with at most one decimal. Only all is 100%, and only none is 0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{round_percent(share, floor):g}%"


def format_range(low: float, high: float, floor: float | None = None) -> str:
    """Write two shares rounded outward to whole percents, with a decimal where that would cross the floor."""
    ends = ((low, math.floor(low * 100 + 1e-9)), (high, math.ceil(high * 100 - 1e-9)))
    return " to ".join(
        f"{round_percent(share, floor) if _crosses(share, percent / 100, floor) else percent:g}%"
        for share, percent in ends
    )


def format_floor(floor: float) -> str:
    """Write the floor as it was given, without rounding."""
    return f"{floor * 100:.10g}%"


def round_percent(share: float, floor: float | None = None) -> float:
    """Return the share as a percentage with one decimal, on the same side of the floor as the share."""
    thousandths = round(share * 1000)
    if _crosses(share, thousandths / 1000, floor):
        thousandths += 1 if thousandths / 1000 < share else -1
    return thousandths / 10


def _crosses(share: float, rounded: float, floor: float | None) -> bool:
    return floor is not None and (share >= floor) != (rounded >= floor)
