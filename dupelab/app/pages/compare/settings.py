"""Every setting in one table, and adding one's own."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dedupe_core.config import Keep, parse_stage
from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Progress
from dupelab.app.pages import choice, jobs, state, tool, ui
from labels.estimates.tables import costs, settings_table
from labels.intervals import format_range, round_percent
from labels.pool.settings import Setting
from labels.store.snapshot import Snapshot

_SHARES = {"removal_precision": "Removals right", "precision": "Precision", "recall": "Recall"}
_BY_SOURCE = {"within_source_precision": "Within a source", "cross_source_precision": "Across sources"}


def draw(now: Snapshot) -> None:
    comparison = tool.comparison(now)
    table = settings_table(comparison).join(costs(now.pool), on="name")
    ui.aside(
        "Best first; click a heading to sort. Each share has its 95% interval beside it. ★ is recommended, "
        "and ✓ clears the floor."
    )
    table["seeds"] = table["name"].map(tool.seed_ranges(now))
    _table(table[table["need"].isna()], len(now.pool.facts.sources) > 1, now.floor)
    if tool.target() != tool.OURS:
        return
    if jobs.watch(jobs.SCAN):
        return
    form, others = st.columns([3, 2], gap="large")
    with form:
        _type_one()
    if table["need"].notna().any():
        with others:
            _unjudged(now)


def add(setting: Setting) -> None:
    """Judge a setting from the study's own texts if they cover it, and otherwise list it as unjudged."""
    study = state.study()

    def work(progress: Progress) -> None:
        study.judge([setting], progress)

    choice.choose(setting.name)
    tool.choose(tool.OURS)
    jobs.start(jobs.SCAN, "Trying the setting", work).ended.wait(1)
    ui.go("Compare", view="All settings")


def _table(table: pd.DataFrame, has_sources: bool, floor: float) -> None:
    rows = table.assign(
        name=table["qualifies"].map({True: "✓ ", False: ""}).mask(table["recommended"], "★ ") + table["name"],
        text_share=table["text_share"] * 100,
        megabytes=table["index_bytes"] / 1e6,
    )
    columns: dict[str, Any] = {
        "name": st.column_config.TextColumn("Setting", width=240),
        "removals": ui.number("Removed", "%,.0f", "Documents, identical copies aside."),
        "text_share": ui.number("Of text", "%.1f%%"),
    }
    for name, title in _known(table, _SHARES):
        limit = floor if name == "removal_precision" else None
        bounds = zip(table[f"{name}_low"], table[f"{name}_high"], strict=True)
        rows[name] = table[name].map(partial(round_percent, floor=limit), na_action="ignore")
        rows[f"{name}_range"] = [
            format_range(low, high, limit) if pd.notna(low) else "" for low, high in bounds
        ]
        columns |= {
            name: ui.number(title, "%.1f%%"),
            f"{name}_range": st.column_config.TextColumn("", width=100),
        }
    if table["seeds"].notna().any():
        columns["seeds"] = "Right, by seed"
    columns["candidates"] = ui.number(
        "Cost: pairs", "%,.0f", "The pool's pairs that collide, and so are checked. A run meets some more."
    )
    columns["megabytes"] = ui.number("Cost: index", "%,.1f MB", "The band keys that a run writes and sorts.")
    for name, title in _known(table, _BY_SOURCE) if has_sources else ():
        rows[name], columns[name] = table[name] * 100, ui.number(title, "%.0f%%", "Pair precision.")
    columns["description"] = "In words"
    ui.table(rows, columns, max_rows=12)
    if choice.has_chosen() and (name := st.session_state["setting"]) in set(table["name"]):
        ui.aside(f"You last added or chose {name}:")
        ui.table(rows[table["name"] == name], columns)


def _known(table: pd.DataFrame, titles: dict[str, str]) -> list[tuple[str, str]]:
    return [(name, title) for name, title in titles.items() if table[name].notna().any()]


def _type_one() -> None:
    ui.section("Add a setting", "It is judged on the same labels.")
    method = st.segmented_control(
        "Method", ["MinHash", "SimHash"], default="MinHash", required=True, label_visibility="collapsed"
    )
    with st.form("typed", border=False):
        with st.container(horizontal=True):
            keys: dict[str, Any] = {"method": method.lower()}
            keys["shingle"] = st.selectbox("Shingles", ["word", "char"], width=110)
            keys["shingle_size"] = st.number_input("Size", 1, 1000, 5, width=90)
            if method == "MinHash":
                keys["threshold"] = st.number_input("Threshold", 0.01, 1.0, 0.75, 0.01, width=110)
                keys["bands"] = st.number_input("Bands", 1, value=None, placeholder="Auto", width=100)
                keys["rows"] = st.number_input("Rows", 1, value=None, placeholder="Auto", width=100)
            else:
                keys["bits"] = st.number_input("Bits", 64, 1024, 64, 64, width=100)
                keys["distance"] = st.number_input("Distance", 0, value=4, width=100)
                keys["weights"] = st.selectbox("Weights", ["set", "count"], width=110)
        with st.container(horizontal=True, vertical_alignment="center"):
            if method == "MinHash":
                keys["verify"] = st.checkbox("Verify pairs", True)
            keys["same_numbers"] = st.checkbox(
                "Same numbers", help="Spares pairs in which a number was replaced."
            )
            keep = Keep(clusters="connected" if st.checkbox("Connected clusters") else "direct")
            submitted = st.form_submit_button("Add", type="primary")
    if submitted:
        if (keys.get("bands") is None) != (keys.get("rows") is None):
            raise DupelabError("Give both bands and rows, or neither.")
        add(Setting.of(parse_stage({key: value for key, value in keys.items() if value is not None}), keep))


def _unjudged(now: Snapshot) -> None:
    unjudged, study = now.pool.unjudged, state.study()
    ui.section("Without figures", "The scan cannot judge these as it stands.")
    names = [name for name, (setting, _) in unjudged.items() if setting.listed]
    latest = st.session_state.get("setting")
    setting, need = unjudged[
        st.selectbox(
            "Setting", names, names.index(latest) if latest in names else 0, label_visibility="collapsed"
        )
    ]
    ui.aside(f"{setting.describe()}: {need}.")
    if st.button(
        "Extend the scan to cover it",
        disabled=bool(setting.keep.field),
        help="Reads the corpus again. Labels stay.",
    ):

        def work(progress: Progress) -> None:
            study.extend([setting], progress=progress)

        choice.choose(setting.name)
        jobs.start(jobs.SCAN, "Extending the scan", work)
        st.rerun()
