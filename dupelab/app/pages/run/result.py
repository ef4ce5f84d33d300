"""What a run did, in figures, and its files to download."""

import pandas as pd
import streamlit as st

from dedupe_core.pipeline.record import Record
from dupelab import charts
from dupelab.app.pages import downloads, ui
from dupelab.app.pages.run import audit, files, identical
from dupelab.report.outcome import some_of
from dupelab.report.remarks import run_cautions, run_remarks
from labels.estimates.impact import run_by_source
from labels.store.snapshot import Snapshot


def draw(now: Snapshot, record: Record) -> None:
    summary = record.summary
    ui.tiles(*_counts(record), audit.tile(now, record))
    with st.container(horizontal=True, vertical_alignment="center"):
        files.offer(record)
        ui.next_step("Run", "Audit the removals", view="Audit")
    for caution in run_cautions(record):
        ui.note(caution, "warning")
    read = f"It read {some_of([file.path for file in summary.inputs])}."
    ui.aside(f"{read} {files.whereabouts(record)}")
    if remarks := run_remarks(record) + summary.notes:
        ui.note("\n".join(remarks))
    left, right = st.columns(2, gap="large")
    with left:
        _stages(record)
        downloads.report(run=str(record.folder))
    with right:
        identical.draw(now, record)
        if len(summary.sources) > 1:
            ui.section("By source", "Identical copies included.")
            rates = charts.removal_rates(run_by_source(record), record.config.stage[-1].method)
            ui.chart(rates, "run-sources")


def _counts(record: Record) -> list[ui.Tile]:
    counts = record.summary.counts
    characters = max(counts.input_characters, 1)
    tiles = [
        ("Documents read", f"{counts.input:,}", ui.moment(record.summary.created)),
        ("Kept", f"{counts.kept:,}", f"{counts.kept / max(counts.input, 1):.1%}"),
        ("Removed", f"{counts.removed:,}", f"{counts.removed_characters / characters:.1%} of the text"),
    ]
    if counts.set_aside:
        tiles.append(("Set aside", f"{counts.set_aside:,}", "could not be read"))
    if counts.cuts:
        tiles.append(
            ("Cut short", f"{counts.cut:,}", f"{counts.cut_characters / characters:.1%} of the text")
        )
    return tiles


def _stages(record: Record) -> None:
    ui.section("By stage")
    stages = pd.DataFrame(map(dict, record.summary.stages))
    columns = {
        "words": "Stage",
        "removed": ui.number("Removed"),
        "spared": ui.number("Spared", help="Told apart by a reviewer, or in a protected family."),
        "largest_cluster": ui.number("Largest cluster"),
    }
    ui.table(stages.assign(words=[stage.describe() for stage in record.config.stage]), columns)
    for stage in record.summary.stages:
        if stage.skipped:
            ui.note(f"Stage {stage.stage} was skipped: {stage.skipped}.", "warning")
