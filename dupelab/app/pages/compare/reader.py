"""Stepping through some of the pool's pairs, one at a time."""

import numpy as np
import streamlit as st

from dupelab.app.pages import cards, state, ui
from dupelab.app.pages.compare.selection import Selection
from labels.estimates.collisions import pair_table
from labels.pool.measures import Measure
from labels.store.snapshot import Snapshot


def draw(now: Snapshot, rows: np.ndarray, measure: Measure, *names: str) -> None:
    """Show one of these rows of `Pool.pairs`. `names` say which list it is, so that another starts afresh."""
    selection = Selection("pair", now, *names)
    if not len(rows):
        ui.aside("The scan holds no such pair.")
        return
    pairs = pair_table(now.pool, now.labels, rows)
    keys = list(pairs["key"])
    position = keys.index(selection.value) if selection.value in keys else 0
    # The study's titles name the two documents in the order in which the card shows them.
    columns = zip(
        state.study().labelling.titles(keys, now), pairs[measure.column], pairs["verdict"], strict=True
    )
    options = {
        f"{number}. {title} ({measure.title}: {score:.2g}; {verdict or 'no label'})": key
        for number, (key, (title, score, verdict)) in enumerate(zip(keys, columns, strict=True), 1)
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        st.session_state["pair-box"] = list(options)[position]
        st.selectbox(
            "Pair",
            options,
            key="pair-box",
            on_change=lambda: selection.set(options.get(st.session_state["pair-box"], "")),
            label_visibility="collapsed",
        )
        st.button(
            "Next pair",
            on_click=selection.set,
            args=[keys[(position + 1) % len(keys)]],
            disabled=len(keys) == 1,
        )
    cards.read_pair(now, keys[position], "compared")
    if len(keys) < len(rows):
        ui.aside(f"The list holds {len(keys)} of {len(rows):,} pairs: labelled ones, then others at random.")
