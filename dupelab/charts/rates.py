"""Charts of removal rates, from the tables of `labels.estimates.impact`."""

import altair as alt
import pandas as pd

from dupelab.charts.style import GREY, layered, look, tips

_MAX_NAME_LENGTH = 200


def removal_rates(rates: pd.DataFrame, method: str, title: str = "", limit: int = 15) -> alt.LayerChart:
    """Draw a bar for each of the first `limit` groups, in the table's order."""
    rows = rates.head(limit)
    rows = rows[["rate", "removed", "documents"]].assign(
        group=[str(name)[:_MAX_NAME_LENGTH] or "(none)" for name in rows.index],
        count=[f"{row.removed:,.0f} of {row.documents:,.0f}" for row in rows.itertuples()],
    )
    bars = alt.Chart().encode(
        alt.X(
            "rate:Q", title="Share removed", scale={"domain": [0, 1]}, axis={"format": ".0%", "tickCount": 5}
        ),
        alt.Y("group:N", title=None, sort=None, axis={"labelLimit": 220, "labelOverlap": False}),
        tooltip=tips(group="Group", rate="Share removed|.1%", count="Documents"),
    )
    return layered(
        bars.mark_bar(color=look(method).colour, cornerRadiusEnd=3, height={"band": 0.7}),
        bars.mark_text(align="left", dx=5, color=GREY).encode(text=alt.Text("count:N")),
        data=rows.reset_index(drop=True),
        height=28 * max(len(rows), 1) + 80,
        title=title,
    )
