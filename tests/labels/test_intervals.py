import random
import re
from fractions import Fraction

import pytest

from labels.intervals import Interval, format_floor, format_interval, format_range, format_share


@pytest.mark.parametrize(
    ("interval", "floor", "written"),
    [
        ((0.996, 0.9452, 0.9999), None, "99.6% (94% to 100%)"),
        ((0.9497, 0.9, 0.9499), 0.95, "94.9% (90% to 94.9%)"),
        ((0.95, 0.95, 0.95), 0.95, "95%"),
        ((0.98, 0.957, 1), 0.955, "98% (95.7% to 100%)"),
        ((0.9999, 0.57, 1), 0.95, ">99.9% (57% to 100%)"),
        ((0.0001, 0, 0.07), 0.95, "<0.1% (0% to 7%)"),
    ],
)
def test_how_an_interval_is_written(interval, floor, written):
    assert format_interval(Interval(*interval), floor) == written


def test_no_written_share_crosses_the_floor():
    rng = random.Random(1)
    for _ in range(5000):
        floor = round(rng.uniform(0.5, 0.98), rng.choice([2, 3, 4]))
        share = floor + rng.uniform(-1, 1) * rng.choice([0, 1e-13, 1e-4, 1e-3, 1e-2])
        written = f"{format_share(share, floor)} {format_range(share, share, floor)}"
        for figure in map(Fraction, re.findall(r"[\d.]+", written)):
            assert (figure >= Fraction(format_floor(floor)[:-1])) == (share >= floor), (share, floor)
            assert abs(figure - share * 100) <= 1
