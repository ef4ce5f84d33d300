"""The policy and the floor. They are the study's, so every reviewer sees the same figures."""

import streamlit as st

from dupelab.app.pages import state
from labels.intervals import format_floor
from labels.store.snapshot import Snapshot

_POLICY = {
    "version": "Versions are duplicates",
    "excerpt": "Excerpts are duplicates",
    "template": "Templates are duplicates",
    "model_labels": "Use labels from models",
}


def offer(now: Snapshot) -> None:
    def change_policy(name: str) -> None:
        study = state.study()
        study.policy = study.policy.model_copy(update={name: st.session_state[f"policy-{name}"]})

    def change_floor() -> None:
        state.study().floor = st.session_state["floor"] / 100

    with st.popover("Policy", icon=":material/rule:"):
        st.caption("Every figure follows at once. Nothing needs labelling again.")
        for name, title in _POLICY.items():
            st.session_state[f"policy-{name}"] = getattr(now.policy, name)
            st.toggle(title, key=f"policy-{name}", on_change=change_policy, args=[name])
    with st.popover(
        f"Floor: {format_floor(now.floor)} right",
        icon=":material/vertical_align_bottom:",
        key="floor-popover",
    ):
        st.session_state["floor"] = percent = round(now.floor * 100)
        st.slider(
            "At least this share of a setting's removals must be right",
            min(50, percent),  # a floor set from Python can lie outside the usual range
            max(99, percent),
            format="%d%%",
            key="floor",
            on_change=change_floor,
            width=380,
        )
