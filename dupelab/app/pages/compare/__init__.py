"""Compare: what the labels say of each setting, from the advice down to single pairs."""

from functools import partial

import streamlit as st

from dupelab.app.pages import state, tool, ui
from dupelab.app.pages.compare import advice, collisions, curves, impact, rules, settings


def draw() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.heading("Compare", "What each setting removes, how rightly, and what it misses.")
        tools = st.container(horizontal=True, width="content")
    if not (now := state.scanned()):
        return
    with tools:
        tool.offer()
        rules.offer(now)
    if not tool.explain(now):
        return
    views = {
        "Advice": advice.draw,
        "Precision and recall": advice.trade_offs,
        "All settings": settings.draw,
        "S-curves": curves.draw,
        "Histograms": collisions.histograms,
        "Head to head": collisions.head_to_head,
        "Who pays": impact.draw,
    }
    ui.views({name: partial(view, now) for name, view in views.items()})
