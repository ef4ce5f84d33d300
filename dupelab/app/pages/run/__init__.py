"""Run: deduplicate the corpus, read what went, and audit it."""

from functools import partial

import pandas as pd
import streamlit as st

from dedupe_core.errors import DupelabError
from dedupe_core.pipeline.record import KEPT, Record
from dupelab import charts
from dupelab.app.pages import downloads, jobs, state, ui
from dupelab.app.pages.run import audit, overlap, removals, starting
from labels.estimates.impact import run_by_source
from labels.store.snapshot import Snapshot


def draw() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.heading("Run", "Write the deduplicated corpus, then check what went. Your input is never changed.")
        tools = st.container(width="content")
    if jobs.watch(starting.JOB):
        return
    now = state.snapshot()
    if not now or not (folders := state.study().runs.folders()):
        starting.draw(now)
        return
    folder = tools.selectbox("Run", folders, label_visibility="collapsed", width=380)

    try:
        record = Record.open(folder)
    except DupelabError as error:
        ui.note(str(error), "warning")
        starting.draw(now)
        return
    views = {"Result": _result, "Removals": removals.draw}
    if record.summary.counts.cuts:
        views["Cuts"] = removals.cuts
    if any(stage.overlap for stage in record.summary.stages):
        views["Overlap"] = overlap.draw
    views["Audit"] = audit.draw
    ui.views(
        {name: partial(view, now, record) for name, view in views.items()}
        | {"New run": partial(starting.draw, now)}
    )


def _result(now: Snapshot, record: Record) -> None:
    counts, summary = record.summary.counts, record.summary
    ui.tiles(
        ("Documents read", f"{counts.input:,}", ui.moment(summary.created)),
        ("Kept", f"{counts.kept:,}", f"{counts.kept / max(counts.input, 1):.1%}"),
        (
            "Removed",
            f"{counts.removed:,}",
            f"{counts.removed_characters / max(counts.input_characters, 1):.1%} of the text",
        ),
        *[
            (
                "Cut short",
                f"{counts.cut:,}",
                f"{counts.cut_characters / max(counts.input_characters, 1):.1%} of the text",
            )
        ]
        * bool(counts.cuts),
        audit.tile(now, record),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if (record.folder / KEPT).exists():
            ui.aside(
                f"The kept documents are in {record.folder / KEPT}, and the record of every removal is "
                "beside them."
            )
        else:
            ui.aside(
                "Only the record is written. `dupelab apply` writes the kept documents to "
                f"{record.folder / KEPT}."
            )
        ui.next_step("Run", "Audit the removals", view="Audit")
    if counts.capped:
        ui.note(
            f"{ui.counted(counts.capped, 'document')} met the cap on crowded buckets, so some duplicates "
            "may stay.",
            "warning",
        )
    stages, sources = st.columns(2, gap="large")
    with stages:
        ui.section("By stage")
        columns = {
            "name": "Stage",
            "removed": ui.number("Removed"),
            "largest_cluster": ui.number("Largest cluster"),
        }
        columns["spared"] = ui.number("Spared", help="Told apart by a reviewer, or in a protected family.")
        ui.table(pd.DataFrame(map(dict, summary.stages))[list(columns)], columns)
        for stage in summary.stages:
            if stage.skipped:
                ui.note(f"Stage {stage.stage} was skipped: {stage.skipped}.", "warning")
        if now.scan:
            downloads.report(str(record.folder))
    if len(summary.sources) > 1:
        with sources:
            ui.section("By source", "Identical copies included.")
            ui.chart(
                charts.removal_rates(run_by_source(record), record.config.stage[-1].method), "run-sources"
            )
