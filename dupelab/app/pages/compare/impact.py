"""Where a setting's removals fall: by source, length and family."""

import streamlit as st

from dupelab import charts
from dupelab.app.pages import choice, tool, ui
from labels.estimates.impact import by_family, by_length, by_source, dominant_family, heavily_reduced_sources
from labels.store.snapshot import Snapshot

_MAX_FAMILIES = 8


def draw(now: Snapshot) -> None:
    pool = now.pool
    judged = pool.judged[choice.select(pool, tool.comparison(now))]
    method = judged.setting.stage.method
    if not len(judged.removed):
        ui.note("This setting removes nothing but identical copies.")
        return
    for warning in filter(
        None, (dominant_family(pool, judged), " ".join(heavily_reduced_sources(pool, judged)[:5]))
    ):
        ui.note(warning, "warning")
    left, right = st.columns(2, gap="large")
    with left:
        sources = by_source(pool, judged)
        ui.section("By source", "The share of each source's distinct texts that goes, the hardest hit first.")
        ui.chart(charts.removal_rates(sources, method), "by-source")
    with right:
        ui.section("By length", "In characters. Short texts match on little evidence.")
        ui.chart(charts.removal_rates(by_length(pool, judged), method), "by-length")
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.section("By family", "The groups of similar texts that lose the most documents.")
        ui.next_step("Corpus", "Read and protect families", False, view="Families")
    families = by_family(pool, judged).head(_MAX_FAMILIES)
    rows = families.assign(id=pool.documents["id"], share=families["share"] * 100)
    columns = {
        "id": "Longest member",
        "documents": ui.number("Texts", "%,.0f"),
        "removed": ui.number("Removed", "%,.0f"),
    }
    ui.table(rows, columns | {"share": ui.number("Of all removals", "%.1f%%")})
