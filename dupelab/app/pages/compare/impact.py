"""Where a setting's removals fall: by source, length and family."""

import streamlit as st

from dupelab import charts
from dupelab.app.pages import choice, state, tool, ui
from dupelab.app.pages.compare.other_data import on_other_data
from labels.estimates.impact import by_family, by_length, by_source, dominant_family, heavily_reduced_sources
from labels.store.snapshot import Snapshot

_MAX_FAMILIES = 8


def draw(now: Snapshot) -> None:
    pool, comparison = state.study().comparing.approved_pool(now), tool.comparison(now)
    name = choice.select(comparison)
    trial, figures = pool.trials[name], comparison[name]
    method = trial.setting.stage.method
    count = ui.counted(round(figures.removals.estimate) if figures.removals else 0, "document")
    other = on_other_data(figures, now.floor)
    ui.aside(
        f"Once approved, it removes {'about ' * pool.facts.projected}{count} besides identical copies."
        + f" That leaves out what you told apart or protected. {other}" * bool(other)
        + " The other stages of its configuration are not counted." * bool(trial.setting.companions())
    )
    if not len(trial.removed):
        return
    for warning in filter(
        None, (dominant_family(pool, trial), " ".join(heavily_reduced_sources(pool, trial)[:5]))
    ):
        ui.note(warning, "warning")
    groupings = {
        "By length": ("In characters. Short texts match on little evidence.", by_length(pool, trial))
    }
    if len(sources := by_source(pool, trial)) > 1:
        groupings = {"By source": ("The hardest hit first.", sources)} | groupings
    for column, (title, (purpose, rates)) in zip(st.columns(2, gap="large"), groupings.items(), strict=False):
        with column:
            ui.section(title, purpose)
            ui.chart(charts.removal_rates(rates, method), title)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.section("By family", "The groups of similar texts that lose the most documents.")
        ui.next_step("Corpus", "Read and protect families", False, view="Families")
    families = by_family(pool, trial).head(_MAX_FAMILIES)
    rows = families.assign(id=pool.documents["id"], share=families["share"] * 100)
    columns = {
        "id": "Longest member",
        "documents": ui.number("Texts", "%,.0f"),
        "removed": ui.number("Removed", "%,.0f"),
    }
    ui.table(rows, columns | {"share": ui.number("Of all removals", "%.1f%%")})
