"""What a visitor has selected. It is kept in the page's address, so that a reload finds it again."""

import hashlib
from collections.abc import Callable
from typing import Any

import altair as alt
import streamlit as st

from dupelab.app.pages import ui
from dupelab.charts.style import PICK
from labels.store.snapshot import Snapshot

RIVAL = "rival"
_SETTINGS = ("setting", RIVAL)


def restore_settings() -> None:
    """Take the chosen settings from the address if it changed, as by a reload or the browser's Back."""
    for key in _SETTINGS:
        if (name := st.query_params.get(key)) and name != st.session_state.get(f"{key}-in-address"):
            st.session_state[key] = name


def store_settings() -> None:
    for key in _SETTINGS:
        st.session_state[f"{key}-in-address"] = name = st.session_state.get(key)
        if name and name != st.query_params.get(key):
            st.query_params[key] = name


class Selection:
    """A value that lasts only as long as the scan, and the `names` of the other things that it refers to."""

    def __init__(self, key: str, now: Snapshot, *names: str) -> None:
        self._key = key
        self.scope = hashlib.sha256(repr((now.state.revision, names)).encode()).hexdigest()[:8]
        scope, _, self.value = st.query_params.get(key, "").partition("-")
        if scope != self.scope:
            self.clear()

    def set(self, value: str) -> None:
        st.query_params[self._key] = f"{self.scope}-{value}"

    def clear(self) -> None:
        self.value = ""
        st.query_params.pop(self._key, None)


def chart(
    drawn: alt.TopLevelMixin, key: str, on_pick: Callable[[dict[str, Any]], None], selected: dict[str, Any]
) -> None:
    """Draw a chart that can be clicked. `selected` holds the fields of its selected mark, if it has one."""
    # The browser remembers the last click and ignores a second one on that mark. A new key makes it forget.
    resets = st.session_state.get(f"{key}-resets", 0)
    clicked = st.session_state.get(f"{key}-{resets}", {}).get("selection", {}).get(PICK)
    if clicked and clicked[0] != selected:
        st.session_state[f"{key}-resets"] = resets = resets + 1
    ui.chart(drawn, f"{key}-{resets}", on_pick)
