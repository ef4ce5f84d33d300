"""The pairs behind the figures: one setting's by bucket, and two settings' against each other."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from dupelab import charts
from dupelab.app.pages import cards, choice, tool, ui
from labels.estimates.collisions import buckets, differences, in_bucket, points, tally
from labels.pool.measures import main_measures, measures, shingling_of
from labels.store.snapshot import Snapshot
from labels.verdicts import BUCKET, DISAGREE


def histograms(now: Snapshot) -> None:
    pool = now.pool
    judged = pool.judged[choice.select(pool, tool.comparison(now))]
    shown = main_measures(pool, shingling_of(pool, judged.setting.matcher))

    def pick(column: str, mark: dict[str, Any]) -> None:
        st.session_state["bucket"] = (column, mark["low"])

    for position, measure in enumerate(shown):
        if not position % (across := 3 if len(shown) == 3 else 2):
            columns = st.columns(across, gap="medium")
        with columns[position % across]:
            drawn = charts.histogram(
                buckets(pool, measure, judged, now.labels), measure, judged.setting.stage.method
            )
            ui.chart(drawn, f"histogram-{measure.column}", partial(pick, measure.column))
    column, low = st.session_state.get("bucket", ("", 0))
    if not (picked := measures(pool).get(column)):
        ui.aside(
            "Click a bar to read its pairs. Green dots are the share of each bucket that is duplicate, by "
            "the labels, with 95% intervals."
        )
        return
    rows = in_bucket(pool, picked, low)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.section(f"{picked.title}: {picked.span(low)}")
        if st.toggle("Only those that it flags"):
            rows = rows[np.isin(rows, judged.flagged)]
        ui.next_step("Label", "Label this bucket", False, queue=BUCKET, measure=column, low=f"{low:g}")
    cards.browse(now, rows, shown, "bucket")


def head_to_head(now: Snapshot) -> None:
    pool, comparison = now.pool, tool.comparison(now)
    names, first = choice.judged_names(comparison), choice.chosen(comparison)
    if (second := st.session_state.get("rival")) not in names:
        second = _natural_rival(now, names, first)
    for column, name, title, key in zip(
        st.columns(2, gap="large"), (first, second), ("First", "Second"), ("setting", "rival"), strict=True
    ):
        with column:
            figures = comparison[choice.selector(comparison, names, name, title, key)]
            ui.tiles(
                ui.count_tile("Removed", figures.removals),
                ui.share_tile("Removals right", figures.removal_precision, now.floor),
                ui.share_tile("Pair recall", figures.recall),
            )
    shown = main_measures(pool, shingling_of(pool, pool.setting(first).matcher))
    only_first, both, only_second = differences(pool.judged[first], pool.judged[second])
    groups = {"Only the first": only_first, "Both": both, "Only the second": only_second}
    picture, words = st.columns([3, 2], gap="large")
    with words:
        ui.section("Which pairs they flag", "The difference lies in the pairs that only one of them flags.")
        ui.tiles(
            *(
                (
                    row.group,
                    f"{row.pairs:,.0f}",
                    f"{row.duplicates} of {row.labels} duplicate" if row.labels else "no labels",
                )
                for row in tally(pool, now.labels, groups).itertuples()
            )
        )
        if len(only_first) + len(only_second):
            ui.next_step(
                "Label", "Label where they disagree", False, queue=DISAGREE, first=first, second=second
            )
        group = st.segmented_control(
            "Read the pairs",
            groups,
            default="Only the first",
            required=True,
            on_change=st.session_state.pop,
            args=["point", None],
        )
        ui.aside("Or click a mark in the chart.")
    with picture:
        up = (
            shown[-1]
            if "embedding" in (pool.setting(name).stage.method for name in (first, second))
            else shown[1]
        )
        drawn = charts.scatter(points(pool, now.labels, shown[0], up), shown[0], up)
        ui.chart(drawn, "scatter", lambda mark: st.session_state.update(point=mark["row"]))
    point = st.session_state.get("point", len(pool.pairs))
    cards.browse(now, np.array([point]) if point < len(pool.pairs) else groups[group], shown, "duel")


def _natural_rival(now: Snapshot, names: list[str], name: str) -> str:
    """Return the best SimHash setting, or the best MinHash setting if `name` is itself SimHash."""
    wanted = "minhash" if now.pool.setting(name).stage.method == "simhash" else "simhash"
    return next((other for other in names if now.pool.setting(other).stage.method == wanted), names[-1])
