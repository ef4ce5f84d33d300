"""A run's largest groups of identical texts, to read and to protect."""

from functools import partial
from html import escape

import pandas as pd
import streamlit as st

from dedupe_core.pipeline.record import Record
from dupelab.app.pages import jobs, state, ui
from labels.decisions.removals import identical_texts
from labels.store.snapshot import Snapshot

_MAX_LENGTH = 2000


def draw(now: Snapshot, record: Record) -> None:
    if not (groups := record.summary.identical_groups):
        return
    ui.section("Most copied texts", "An error page or a stock phrase can stand for many different records.")
    rows = pd.DataFrame(map(dict, groups), [group.digest for group in groups])
    rows["protected"] = ["yes" * (group.digest in now.state.exempt) for group in groups]
    columns = {
        "id": "First copy",
        "copies": ui.number("Copies"),
        "characters": ui.number("Characters"),
        "protected": "Protected",
    }
    position = ui.pick_row(rows, columns, "identical")
    digest = groups[position].digest
    key = f"exempt-{digest}"
    st.session_state[key] = digest in now.state.exempt
    with st.container(horizontal=True):
        reading = st.toggle("Read the text", persist_state="page", key="read-identical")
        st.toggle(
            "Keep every copy in later runs",
            key=key,
            on_change=lambda: state.study().approvals.exempt(digest, st.session_state[key]),
        )
    job = f"identical-{record.summary.created}-{record.folder}"
    if reading and (texts := jobs.result(job, "Reading the texts", partial(identical_texts, record))):
        text = texts[position]
        shown = text[:_MAX_LENGTH] + " […]" * (len(text) > _MAX_LENGTH)
        st.html(f'<div class="excerpt" dir="auto">{escape(shown)}</div>')
