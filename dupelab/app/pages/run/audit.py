"""Auditing a run: drawing a fresh sample of its removals, and labelling it."""

import streamlit as st

from dedupe_core.execution.runner import Progress
from dedupe_core.pipeline.record import Record
from dupelab.app.card import CardPair
from dupelab.app.pages import cards, jobs, state, ui
from dupelab.app.pages.run.removals import RISKIEST, listed
from labels.decisions.audit import DEFAULT_SIZE, MAX_FULL_REVIEW, MAX_SIZE, Audit, audit_result, next_config
from labels.store.snapshot import Snapshot

_JOB = "audit"


def draw(now: Snapshot, record: Record) -> None:
    if jobs.watch(_JOB):
        return
    if not (audit := state.study().audits.of(record)):
        _offer(record)
        return
    if not (reviewer := state.require_reviewer()):
        return

    def supply(count: int, held: frozenset[str]) -> list[CardPair]:
        assigned = state.study().labelling.next_audit_pairs(count, reviewer, held, audit.name)
        return [cards.card_pair(now, pair) for pair in assigned]

    cards.labelling(now, audit.name, supply, lambda latest: _progress(latest, audit, record))
    with st.expander("Draw again", width=900):
        _offer(record)


def tile(now: Snapshot, record: Record) -> ui.Tile:
    audit = state.study().audits.of(record)
    return ui.share_tile(
        "Removals right, by audit",
        audit_result(audit, now.labels).precision if audit else None,
        now.floor,
        "in progress" if audit else "not audited yet",
    )


def _offer(record: Record) -> None:
    if not (population := len(listed(record, RISKIEST))):
        ui.note("This run removed only identical copies, or nothing, so there is nothing to audit.", "good")
        return
    ui.aside(
        "The labels that chose a setting flatter it. An audit draws fresh removals from the real run, and "
        f"its exact interval goes into the run's record. This run has {ui.counted(population, 'removal')} to "
        "judge."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        everything = population <= MAX_FULL_REVIEW and st.button(
            "Review them all, riskiest first", type="primary"
        )
        size, sample = population, False
        if population > 1:
            size = st.number_input(
                "Sample size", 1, min(population, MAX_SIZE), min(population, DEFAULT_SIZE), 10, width=150
            )
            sample = st.button(
                "Draw a random sample", type="secondary" if population <= MAX_FULL_REVIEW else "primary"
            )
    if everything or sample:
        study = state.study()

        def work(progress: Progress) -> None:
            study.audits.start(str(record.folder), size, everything, progress)

        jobs.start(_JOB, "Drawing the audit", work).ended.wait(0.5)
        st.rerun()


def _progress(now: Snapshot, audit: Audit, record: Record) -> None:
    result = audit_result(audit, now.labels)
    figures = [(f"{result.labelled:,} of {result.queued:,}", "audited")]
    if precision := result.precision:
        figures.append(ui.share_figure("right", precision, now.floor))
    remark = "Was A rightly removed in favour of B?"
    if rejected := result.rejected:
        remark = f"To spare the {rejected:,} rejected, approve again or run with {next_config(record)}"
    ui.progress_line(figures, remark)
