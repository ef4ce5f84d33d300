"""Downloads that go with an approval: a script for another tool, and the evidence report."""

import shlex

import streamlit as st

from dedupe_core.config import Config
from dupelab.app.pages import state, tool, ui
from dupelab.exports import TOOLS, CannotExport, export
from dupelab.exports.script.files import FORMATS
from dupelab.report import dataset_card, report_html
from dupelab.report.outcome import some_of


def script(config: Config, files: list[str]) -> None:
    """Offer a script that runs the configuration on a corpus of these `files`."""
    unread = [path for path in files if not path.endswith(FORMATS)]
    if len(unread) == len(files) or config.input.format not in (None, "jsonl", "parquet"):
        ui.section("Run it with another tool", "Scripts for other tools read only JSON Lines and Parquet.")
        return
    ui.section("Run it with another tool", "A script, ready to run, if the tool can match the same pairs.")
    names = list(TOOLS)
    name = st.selectbox(
        "Export to",
        names,
        names.index(tool.target()) if tool.target() in names else None,
        placeholder="Choose a tool",
        label_visibility="collapsed",
        width=260,
    )
    if not name:
        return
    try:
        exported = export(config, name)
    except CannotExport as refusal:
        ui.note(str(refusal), "warning")
        if st.button("Compare the settings that it can run"):
            tool.choose(name)
            ui.go("Compare")
        return
    ui.download(exported.file_name, exported.script, exported.file_name)
    commands = [
        ["pip", "install", *TOOLS[name].packages],
        ["python", exported.file_name, "INPUT...", "--out", "DIR"],
    ]
    st.code("\n".join(map(shlex.join, commands)), None, wrap_lines=True)
    if unread:
        ui.note(f"The script reads only JSON Lines and Parquet, so not {some_of(unread)}.", "warning")
    for note in exported.notes:
        ui.aside(note)


def report(run: str | None = None, approval: int | None = None) -> None:
    """Offer the report on the run in the folder `run`, or on the approval with this number."""
    study = state.study()
    subject = "this run" if run else f"approval {approval}"
    ui.section("Keep the evidence", f"One page that opens offline, about {subject}.")
    with st.container(horizontal=True, vertical_alignment="center"):
        buttons = st.container(horizontal=True, width="content")
        texts = st.checkbox("Quote documents in the report")
    with buttons:
        ui.download(
            "Report", lambda: report_html(study, run, texts, approval=approval), "dupelab-report.html"
        )
        ui.download(
            "Dataset card section", lambda: dataset_card(study, run, approval=approval), "redundancies.md"
        )
