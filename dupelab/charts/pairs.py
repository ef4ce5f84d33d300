"""Charts of the pool's pairs, from the tables of `labels.estimates.collisions`."""

from typing import Any

import altair as alt
import pandas as pd

from dupelab.charts.style import (
    COUNTS,
    GOOD,
    GREY,
    HEIGHT,
    LEGEND,
    OUTCOMES,
    PICK,
    TWO_AXES,
    Look,
    layered,
    look,
    marked_by,
    share_axis,
    tips,
)
from labels.pool.measures import Measure

_SHARE = "Labelled duplicate"


def histogram(
    buckets: pd.DataFrame, measure: Measure, method: str | None = None, selected: float | None = None
) -> alt.LayerChart:
    """Draw the pool's pairs by bucket, and over them any that a setting of `method` collides and flags.

    The bucket that starts at `selected` is outlined.
    """
    colour = look(method or measure.method).colour
    fills = {"pairs": ("Found", colour)}
    if "flagged" in buckets:
        fills = {"pairs": ("Found", f"{GREY}55"), "collide": ("Collide", f"{colour}77")}
        fills["flagged"] = ("Flagged", colour)
    names, colours = map(list, zip(*fills.values(), strict=True))
    # A bar for a whole distance stands over its number.
    shift = 0.5 if measure.is_distance else 0
    rows = buckets.assign(left=buckets["low"] - shift, right=buckets["high"] - shift)
    rows = rows.assign(middle=(rows["left"] + rows["right"]) / 2, range=list(map(measure.span, rows["low"])))
    rows["selected"] = rows["low"] == selected
    x = alt.X(
        "left:Q",
        title=measure.title,
        scale={"nice": False, "zero": False},
        axis={"grid": False, "tickCount": 6},
    )
    count = alt.Y(
        "count:Q",
        title="Pairs",
        scale={"type": "sqrt"},
        axis=COUNTS,
    )
    legend = LEGEND if len(fills) > 1 else None
    bars = (
        alt.Chart()
        .transform_fold(list(fills), as_=["kind", "count"])
        .transform_calculate(name=f"{names}[indexof({list(fills)}, datum.kind)]")
        .mark_rect(xOffset=0.5, x2Offset=-0.5)
        .encode(
            x,
            count,
            alt.Fill("name:N", scale={"domain": names, "range": colours}, legend=legend),
            x2=alt.X2("right:Q"),
            y2=alt.Y2Datum(0),
        )
    )
    titles = {"range": "Bucket"} | {field: f"{name}|,.0f" for field, (name, _) in fills.items()}
    layers = [bars]
    if "share" in rows and rows["share"].notna().any():
        rows["share_text"] = [f"{share:.0%}" if pd.notna(share) else "not known" for share in rows["share"]]
        titles |= {"labels": "Labels|,", "share_text": _SHARE}
        layers.append(_shares())
    # The whole column takes the click, since a bar can be too low to hit.
    columns = (
        alt.Chart()
        .mark_rect(fill="transparent", stroke=GREY, strokeWidth=1.5, cursor="pointer")
        .add_params(alt.selection_point(name=PICK, fields=["low"], toggle=False))
    )
    outline = alt.when("datum.selected").then(alt.value(1)).otherwise(alt.value(0))
    layers.append(columns.encode(x, x2=alt.X2("right:Q"), strokeOpacity=outline, tooltip=tips(**titles)))
    return layered(*layers, data=rows, height=HEIGHT - 110, resolve=TWO_AXES)


def scatter(points: pd.DataFrame, across: Measure, up: Measure) -> alt.LayerChart:
    """Plot pairs by two measures. `points` is the result of `collisions.points`."""
    outcome = points["duplicate"].map({1: OUTCOMES[0].name, 0: OUTCOMES[1].name}).fillna(OUTCOMES[2].name)
    unlabelled = Look("Not labelled", f"{GREY}55", "circle")
    rows = points[["row", "x", "y", "labelled"]].assign(
        outcome=outcome.where(points["labelled"], unlabelled.name)
    )
    pick = alt.selection_point(name=PICK, fields=["row"], toggle=False, empty=False)
    size = alt.when(pick).then(alt.value(260)).when("datum.labelled").then(alt.value(60))
    dots = (
        alt.Chart()
        # A spoken label for each of a thousand marks would be slow to write and of no use to hear.
        .mark_point(filled=True, opacity=0.9, cursor="pointer", aria=False)
        .encode(
            alt.X("x:Q", title=across.title, axis={"tickCount": 10}),
            alt.Y("y:Q", title=up.title, scale={"reverse": up.is_distance}),
            size=size.otherwise(alt.value(18)),
            tooltip=tips(outcome="Label", x=f"{across.title}|.2f", y=f"{up.title}|.2~f"),
            **marked_by("outcome", [*OUTCOMES, unlabelled]),
        )
        .add_params(pick)
    )
    return layered(dots, data=rows.sort_values("labelled", kind="stable"), height=HEIGHT)


def _shares() -> alt.LayerChart:
    axis: dict[str, Any] = {
        "orient": "right",
        "format": ".0%",
        "grid": False,
        "tickCount": 2,
        "titleColor": GOOD,
        "labelColor": GOOD,
    }
    known = alt.Chart().transform_filter("isValid(datum.share)").encode(x=alt.X("middle:Q"))
    return layered(
        known.mark_rule(color=GOOD, opacity=0.5).encode(y=alt.Y("share_low:Q"), y2=alt.Y2("share_high:Q")),
        known.mark_circle(color=GOOD, size=45, opacity=1).encode(share_axis("share", _SHARE, **axis)),
    )
