"""Approve: settle on a setting, and take its configuration away."""

from functools import partial

import pandas as pd
import streamlit as st

from dupelab.app.pages import choice, downloads, state, tool, ui
from labels.decisions.approval import EXACT, MAX_CONCERNS, Approval, run_command
from labels.intervals import format_floor
from labels.store.snapshot import Snapshot


def draw() -> None:
    ui.heading("Approve", "Record your decision, and get the configuration that runs it.")
    if not (now := state.scanned()):
        return
    if earlier := state.study().approvals.history():
        ui.views({"Approved": partial(_show_approved, earlier), choice.NEW_APPROVAL: partial(_propose, now)})
    else:
        _propose(now)


def _propose(now: Snapshot) -> None:
    if tool.target() != tool.OURS:
        tool.offer()
        tool.explain(now)
    approvals, comparison = state.study().approvals, tool.comparison(now)
    names = [EXACT, *choice.judged_names(comparison)]
    name = st.session_state.get("setting")
    name = name if name in names else comparison.recommended or EXACT
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        choice.selector(comparison, names, name)
        reviewer = state.ask_reviewer()
        ui.aside("Identical copies only" if name == EXACT else now.pool.setting(name).describe())
    if name == EXACT:
        ui.note(
            f"Exact matching removes {ui.counted(comparison.identical, 'document')} "
            f"({comparison.identical_text_share:.1%} of the text), each identical to one that stays. It "
            "needs no labels."
        )
    else:
        choice.summary(now, comparison[name])
        if not comparison[name].qualifies:
            ui.note(
                f"The labels do not show that {format_floor(now.floor)} of its removals are right.", "warning"
            )
    confirmed = False
    if concerns := approvals.concerns(name, now):
        ui.note("\n".join(concerns[:MAX_CONCERNS]), "warning", "This needs an explicit yes")
        confirmed = st.checkbox("Yes, remove that much", key=f"confirm-{hash((name, *concerns))}")
    # With the name in its key, a press is void if the recommendation has moved since it was drawn.
    if st.button(
        "Approve",
        key=f"approve-{name}",
        type="primary",
        icon=":material/check:",
        disabled=not reviewer or bool(concerns) != confirmed,
    ):
        with ui.explained():
            approvals.approve(approvals.propose(name, now.floor, reviewer), confirmed)
            ui.go("Approve")
    if not reviewer:
        ui.aside("Give your name first. It goes into the configuration with the evidence.")


def _show_approved(earlier: list[Approval]) -> None:
    current, history = st.columns([1, 1], gap="large")
    with history:
        ui.section("History", "Choose an earlier approval to get its files again.")
        rows = pd.DataFrame(
            [
                each.config.evidence
                | {
                    "when": ui.moment(each.config.evidence["approved_at"]),
                    "changed": " and ".join(each.outdated),
                }
                for each in earlier
            ],
            [each.number for each in earlier],
        )
        columns = {
            "setting": "Setting",
            "approved_by": "By",
            "when": "When",
            "labels": "Labels",
            "changed": "Changed since",
        }
        approval = earlier[ui.pick_row(rows, columns, f"approvals-{len(earlier)}")]
    with current:
        ui.section(
            f"Approval {approval.number}: {approval.config.evidence['setting']}",
            "The file holds every value and the evidence, and spares the pairs that reviewers told apart.",
        )
        if approval.outdated:
            ui.note(
                f"The {' and the '.join(approval.outdated)} changed after this approval. Approve again to "
                "take that in.",
                "warning",
            )
        with st.container(horizontal=True):
            ui.next_step("Run", "Run it here", view="New run", approval=str(approval.number))
            ui.download("dedupe.toml", approval.config.to_toml(), "dedupe.toml")
        st.code(run_command(approval.config, "dedupe.toml"), None, wrap_lines=True)
    export, evidence = st.columns(2, gap="large")
    with export:
        downloads.script(approval.config)
    with evidence:
        downloads.report()
