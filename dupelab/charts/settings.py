"""Charts of many settings at once, from `labels.estimates.tables.settings_table`."""

import math

import altair as alt
import pandas as pd

from dupelab.charts.style import GREY, HEIGHT, LEGEND, PICK, layered, look, marked_by, share_axis, tips
from labels.estimates.tables import NO_SHINGLES, frontier
from labels.intervals import Interval, format_floor, format_interval

_MEASURES = {"precision": "Pair precision", "recall": "Pair recall", "removal_precision": "Removals right"}
_BRIEF = {"precision": "Precision", "recall": "Recall", "removal_precision": "Removals right"}
_DASHES = ([1, 0], [7, 4], [2, 3], [9, 3, 2, 3], [12, 3], [4, 8])
_CUTOFFS = {"minhash": "Jaccard threshold", "simhash": "Most bits that may differ"}


def precision_recall(table: pd.DataFrame, selected: str | None = None) -> alt.LayerChart:
    """Plot each setting's pair precision against its recall, with intervals and the Pareto frontier.

    A ring marks the setting named `selected`, or else the recommended one.
    """
    if selected:
        table = table.assign(recommended=table["name"] == selected)
    x = alt.X(
        "recall:Q", title="Pair recall", scale={"domain": [0, 1]}, axis={"format": ".0%", "tickCount": 5}
    )
    return _trade_off(table, "recall", "precision", x, "Recall|.1%")


def removal_precision(table: pd.DataFrame, floor: float) -> alt.LayerChart:
    """Plot each setting's removal precision against its removals, with a line at the floor."""
    x = alt.X("removals:Q", title="Documents removed, identical copies aside", axis={"tickCount": 6})
    line = alt.Chart(
        pd.DataFrame({"floor": [floor], "text": [f"At least {format_floor(floor)} right"]})
    ).encode(y=alt.Y("floor:Q"))
    rule = line.mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=1.5)
    caption = line.mark_text(color=GREY, align="right", dy=11, x="width").encode(text=alt.Text("text:N"))
    return _trade_off(table, "removals", "removal_precision", x, "Removed|,.0f", rule, caption, floor=floor)


def against_cutoff(
    table: pd.DataFrame, method: str, shingles: str, floor: float | None = None
) -> alt.LayerChart:
    """Plot precision and recall as one method's threshold or distance loosens."""
    series = _series(table, method)
    series = series[series["shingles"].isin([shingles, NO_SHINGLES])]
    rows = pd.concat(
        pd.DataFrame(
            {"cutoff": series["cutoff"], "measure": title}
            | {"description": series["description"], "name": series["name"]}
            | {"value": series[name], "low": series[f"{name}_low"], "high": series[f"{name}_high"]}
            | {"interval": _intervals(series, name, floor if name == "removal_precision" else None)}
        )
        for name, title in _BRIEF.items()
    ).dropna()
    colour, x = look(method).colour, _cutoff_axis(method, series)
    band = (
        alt.Chart()
        .mark_area(color=colour, opacity=0.1)
        .encode(x, y=alt.Y("low:Q"), y2=alt.Y2("high:Q"), detail=alt.Detail("measure:N"))
    )
    tooltip = tips(description="Setting", name="Code name", measure="Figure", interval="Estimate")
    lines = _lines(colour, x, share_axis("value", ""), "measure", list(_BRIEF.values()), tooltip)
    return layered(band, *lines, data=rows, height=HEIGHT - 40, title=look(method).name)


def removals_by_cutoff(table: pd.DataFrame, method: str) -> alt.LayerChart:
    """Plot the removals as one method loosens, with a line for each kind of shingle."""
    rows = _series(table, method)[["name", "description", "cutoff", "shingles", "removals"]].dropna()
    highest = table.loc[table["plain"], "removals"].fillna(0).to_numpy().max(initial=1)
    y = alt.Y("removals:Q", title="Documents removed", scale={"domain": [0, highest], "nice": True})
    tooltip = tips(description="Setting", name="Code name", removals="Removed|,.0f")
    kinds = sorted(set(rows["shingles"]))
    lines = _lines(look(method).colour, _cutoff_axis(method, rows), y, "shingles", kinds, tooltip)
    return layered(*lines, data=rows, height=HEIGHT - 40, title=look(method).name)


def _trade_off(
    table: pd.DataFrame,
    across: str,
    up: str,
    x: alt.X,
    across_tip: str,
    *behind: alt.Chart,
    floor: float | None = None,
) -> alt.LayerChart:
    figures = [name + end for name in (across, up) for end in ("", "_low", "_high")]
    rows = table.dropna(subset=[across, up])[["name", "description", "method", "recommended", *figures]]
    looks = [look(method) for method in rows["method"]]
    rows = rows.assign(
        method=[each.name for each in looks],
        best=rows.index.isin(frontier(rows, across, up).index),
        interval=_intervals(rows, up, floor),
    )
    marks, y = marked_by("method", looks), share_axis(up, _MEASURES[up], _axis_start(rows[up], floor))
    pick = alt.selection_point(name=PICK, fields=["name"], toggle=False)
    best, chosen = (alt.Chart().transform_filter(f"datum.{flag}") for flag in ("best", "recommended"))
    # Intervals are faint but for the frontier's, or a hundred of them would hide the points.
    whisker = alt.Chart().mark_rule(opacity={"expr": "datum.best ? 0.55 : 0.1"}).encode(color=marks["color"])
    tooltip = tips(
        description="Setting",
        name="Code name",
        **{across: across_tip},
        interval=_MEASURES[up],
    )
    return layered(
        *behind,
        whisker.encode(x=alt.X(f"{across}:Q"), y=alt.Y(f"{up}_low:Q"), y2=alt.Y2(f"{up}_high:Q")),
        whisker.encode(x=alt.X(f"{across}_low:Q"), x2=alt.X2(f"{across}_high:Q"), y=alt.Y(f"{up}:Q")),
        best.mark_line(color=GREY, strokeWidth=1.5).encode(x=alt.X(f"{across}:Q"), y=alt.Y(f"{up}:Q")),
        chosen.mark_point(size=330, color=GREY, strokeWidth=2, opacity=1).encode(
            x=alt.X(f"{across}:Q"), y=alt.Y(f"{up}:Q")
        ),
        alt.Chart()
        .mark_point(filled=True, size=70, cursor="pointer", opacity={"expr": "datum.best ? 1 : 0.65"})
        .encode(x, y, tooltip=tooltip, **marks)
        .add_params(pick),
        data=rows,
        height=HEIGHT + 20,
    )


def _axis_start(shares: pd.Series, floor: float | None) -> float:
    """Return a multiple of 5% that lies a little below every share and the floor."""
    lowest = shares.to_numpy(float).min(initial=1 if floor is None else floor)
    return max(math.floor((lowest - 0.01) * 20) / 20, 0)


def _intervals(table: pd.DataFrame, name: str, floor: float | None) -> list[str]:
    """Write each row's interval for a tooltip, since Vega's own rounding could cross the floor."""
    values = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    return [format_interval(Interval(*row), floor) if pd.notna(row[0]) else "" for row in values]


def _series(table: pd.DataFrame, method: str) -> pd.DataFrame:
    series = table[table["plain"] & (table["method"] == method)].dropna(subset="cutoff")
    return series.drop_duplicates(["shingles", "cutoff"])


def _cutoff_axis(method: str, rows: pd.DataFrame) -> alt.X:
    """Return an axis on which the stricter values are on the left, whatever the method."""
    return alt.X(
        "cutoff:Q",
        title=f"{_CUTOFFS.get(method, 'Threshold')} (looser →)",
        scale={"zero": False, "nice": False, "reverse": method != "simhash", "padding": 12},
        axis={"values": sorted(set(rows["cutoff"])), "format": ".2~f"},
    )


def _lines(colour: str, x: alt.X, y: alt.Y, field: str, kinds: list[str], tooltip: list) -> list[alt.Chart]:
    legend = LEGEND | {"symbolStrokeColor": colour, "symbolSize": 350, "symbolStrokeWidth": 2}
    dash = alt.StrokeDash(f"{field}:N", scale={"domain": kinds, "range": list(_DASHES)}, legend=legend)
    return [
        alt.Chart().mark_line(color=colour).encode(x, y, dash),
        alt.Chart().mark_circle(color=colour, size=45, opacity=1).encode(x, y, tooltip=tooltip),
    ]
