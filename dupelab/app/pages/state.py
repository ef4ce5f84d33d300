"""What pages share: the study, and who is looking at it."""

import getpass
from functools import cache
from pathlib import Path

import streamlit as st

from dupelab.app.pages import ui
from dupelab.app.server import launch
from labels.store.snapshot import Snapshot
from labels.study import Study
from labels.verdicts import reviewer_key

MAX_NAME_LENGTH = 80


def study() -> Study:
    return _open(launch().study)


def snapshot() -> Snapshot | None:
    return study().snapshot() if study().path.exists() else None


def scanned() -> Snapshot | None:
    """Return a snapshot if the study holds a scan. Otherwise say so on the page, and return None."""
    if (now := snapshot()) and now.scan:
        return now
    ui.note("There is nothing here until a corpus has been scanned.")
    ui.next_step("Corpus", "Choose a corpus")
    return None


def reviewer() -> str:
    """Return the visitor's name. On a shared app it is empty until they give one."""
    started = launch()
    return started.user or st.session_state.get("reviewer") or ("" if started.shared else getpass.getuser())


def carry_reviewer() -> None:
    """Keep the name in the address on every page, so that a reload finds the same unsaved labels."""
    if "reviewer" not in st.session_state:
        st.session_state["reviewer"] = st.query_params.get("reviewer", "").strip()[:MAX_NAME_LENGTH]
    if (name := st.session_state["reviewer"]) and st.query_params.get("reviewer") != name:
        st.query_params["reviewer"] = name


def ask_reviewer(collapsed: bool = False) -> str:
    def rename() -> None:
        if (name := st.session_state["reviewer-typed"].strip()) and name != reviewer():
            if reviewer_key(reviewer()) not in ("", reviewer_key(name)):
                study().labelling.release(reviewer())
            st.session_state["reviewer"] = name

    st.session_state["reviewer-typed"] = reviewer()
    st.text_input(
        "Reviewer",
        key="reviewer-typed",
        on_change=rename,
        max_chars=MAX_NAME_LENGTH,
        placeholder="Your name",
        icon=":material/person:",
        disabled=bool(launch().user),
        label_visibility="collapsed" if collapsed else "visible",
        width=190,
    )
    return reviewer()


def require_reviewer() -> str:
    """Return the visitor's name, and ask for it if there is none."""
    if not reviewer():
        ui.note("Give your name to label.")
        ask_reviewer()
    return reviewer()


@cache
def _open(path: Path) -> Study:
    return Study(path)
