"""The study's own guide to what counts as a duplicate. Reviewers write it, so it is plain text."""

from html import escape

import streamlit as st

from dupelab.app.pages import state, ui
from dupelab.resources import data_folder
from labels.store.snapshot import Snapshot

_MAX_CHARACTERS = 20_000


def offer(now: Snapshot) -> None:
    with st.popover("Guide", icon=":material/menu_book:"):
        st.html(f'<div class="guide">{escape(_text(now))}</div>', width=560)
        ui.aside("Edit this under Review. J and K jump between differences, and F unfolds the texts.")


def edit(now: Snapshot) -> None:
    ui.aside("Every reviewer sees this beside the card. Add the cases that come up in your corpus.")
    with st.form("guide", border=False, width=900):
        text = st.text_area(
            "Guide", _text(now), height=500, max_chars=_MAX_CHARACTERS, label_visibility="collapsed"
        )
        if st.form_submit_button("Save the guide", type="primary"):
            state.study().guide = text
            ui.note("Saved." if text.strip() else "The default guide is back.", "good")


def _text(now: Snapshot) -> str:
    return now.state.guide or (data_folder() / "guide.md").read_text(encoding="utf-8")
