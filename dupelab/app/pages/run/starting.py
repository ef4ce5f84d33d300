"""Starting a run, or opening one that was made elsewhere."""

from functools import partial
from itertools import count
from pathlib import Path

import streamlit as st

from dedupe_core.config import Config
from dedupe_core.pipeline.record import SUMMARY, Record
from dupelab.api.presets import load_preset, preset_names, preset_note
from dupelab.api.runs import make_config
from dupelab.app.pages import jobs, state, ui
from dupelab.app.server import launch, resolve_path
from labels.store.snapshot import Snapshot

JOB = "run"


def draw(now: Snapshot | None) -> None:
    if now and now.scan:
        with ui.explained():
            _new_run(now)
    else:
        ui.note("A run needs a scanned corpus and a setting.")
        ui.next_step("Corpus", "Choose a corpus")
    with st.expander("Open a run that was made elsewhere", width=900), st.form("open", border=False):
        typed = st.text_input("Its output folder")
        if st.form_submit_button("Open"):
            record = Record.open(resolve_path(typed))
            for file in (*record.summary.inputs, *record.summary.references):
                if not (now and now.scan and file.path in now.pool.facts.files):
                    resolve_path(file.path)  # its texts are shown, so they must be within reach too
            state.study().runs.add(record)
            ui.go("Run")


def _new_run(now: Snapshot) -> None:
    study, plan = state.study(), now.pool.plan
    approved = {
        f"Approval {each.number}: {each.config.evidence['setting']}": each
        for each in study.approvals.history()
    }
    if not approved:
        ui.note(
            "No setting is approved yet. You can run a published preset, but nothing shows that it suits "
            "this corpus."
        )
        ui.next_step("Approve", "Approve a setting")
    numbers = [str(each.number) for each in approved.values()]
    asked = numbers.index(number) if (number := st.query_params.get("approval")) in numbers else 0
    name = st.selectbox(
        "What to run",
        [*approved, *preset_names()],
        asked if approved else None,
        placeholder="A preset",
        width=600,
    )
    if not name:
        return
    if approval := approved.get(name):
        config, inputs = approval.config, approval.config.evidence["corpus"]["inputs"]
        if approval.outdated:
            ui.note(f"The {' and the '.join(approval.outdated)} changed after this approval.", "warning")
    else:
        config, inputs = study.approvals.adapt(load_preset(name)), plan.inputs
        st.text(preset_note(name), width=900)
    reference = _ask_reference(config)
    typed = st.text_input("Output folder", _free_name(), width=600)
    if st.button("Start the run", type="primary", icon=":material/play_arrow:"):
        out, config = resolve_path(typed), _with_reference(config, *reference) if reference else config
        jobs.start(JOB, "Running", partial(study.runs.start, inputs, config, out))
        ui.go("Run")


def _ask_reference(config: Config) -> tuple[str, str] | None:
    if config.reference or all(stage.against != "reference" for stage in config.stage):
        return None
    with st.container(horizontal=True, width=600):
        return st.text_input("Evaluation set: a file or folder"), st.text_input(
            "Its text field", "text", width=160
        )


def _with_reference(config: Config, typed: str, field: str) -> Config:
    return make_config(config.tables() | {"reference": {"text": field}}, {"reference": resolve_path(typed)})


def _free_name() -> str:
    folder = launch().corpus_folder or Path.cwd()
    names = (f"deduplicated{f'-{number}' * (number > 1)}" for number in count(1))
    return next(name for name in names if not (folder / name / SUMMARY).exists())
