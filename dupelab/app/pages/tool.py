"""The choice of the tool that will run the setting. Figures follow the way in which that tool runs it."""

from functools import lru_cache, partial

import streamlit as st

from dupelab.app.pages import jobs, state, ui
from dupelab.exports import TOOLS, ToolComparison, compare_for
from labels.estimates.figures import Comparison
from labels.intervals import format_range
from labels.store.snapshot import Snapshot

OURS = "dupelab"
_KEY = "tool"


def target() -> str:
    return st.session_state.get(_KEY, OURS)


def choose(name: str) -> None:
    st.session_state[_KEY] = name


def offer() -> None:
    st.session_state["tool-box"] = target()
    st.selectbox(
        "Tool",
        [OURS, *TOOLS],
        format_func="To run with {}".format,
        key="tool-box",
        on_change=lambda: choose(st.session_state["tool-box"]),
        label_visibility="collapsed",
        filter_mode=None,
        width=235,
    )


def comparison(now: Snapshot) -> Comparison:
    with st.spinner("Estimating…"):
        return state.study().comparing.at(now) if target() == OURS else _for_tool(now).comparison


def explain(now: Snapshot) -> bool:
    """Explain the choice of another tool, and return whether any of its settings has figures."""
    if target() == OURS:
        return True
    if jobs.watch(jobs.SCAN):
        return False
    with st.spinner("Trying the settings that it can run…"):
        found = _for_tool(now)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.note(
            f"These are the settings that {found.tool} can run, scored as it runs them. Where it does not "
            "verify pairs, intervals span several hash seeds."
            + f" Another {len(found.uncovered)} need a wider search."
            * bool(found.uncovered)
        )
        if found.uncovered and st.button("Extend the scan"):
            work = partial(compare_for, state.study(), found.tool, now.floor, True)
            jobs.start(jobs.SCAN, "Extending the scan", work)
            st.rerun()
    return len(found.uncovered) < len(found.comparison.figures)


def seed_ranges(now: Snapshot) -> dict[str, str]:
    """Return, by setting, the range of removal precision over the hash seeds."""
    spreads = {} if target() == OURS else _for_tool(now).spreads
    spans = {name: spread.removal_precision for name, spread in spreads.items() if spread.seeds > 1}
    return {name: format_range(*span, now.floor) for name, span in spans.items() if span}


def _for_tool(now: Snapshot) -> ToolComparison:
    found = _scored(target(), now)
    if not found.spreads.keys() <= now.pool.settings.keys():
        st.rerun()  # scoring has just added the tool's settings to the study
    return found


@lru_cache(maxsize=len(TOOLS))
def _scored(tool: str, now: Snapshot) -> ToolComparison:
    return compare_for(state.study(), tool, now.floor)
