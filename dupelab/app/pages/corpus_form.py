"""Choosing a corpus and its fields, and starting the scan."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd
import streamlit as st
import xxhash
from rich.filesize import decimal
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dedupe_core.config import parse
from dedupe_core.embeddings.encoder import DEFAULT_MODEL
from dedupe_core.errors import DupelabError
from dedupe_core.execution import ownership, storage
from dedupe_core.formats import Preview, preview
from dedupe_core.formats.base import Input
from dedupe_core.formats.names import kind_of
from dupelab.api.runs import make_plan
from dupelab.app.pages import jobs, state, ui
from dupelab.app.server import launch, resolve_path
from dupelab.resources import data_folder
from labels.pool.plan import Plan

_PATH, _UPLOAD, _SAMPLE = "Files on this machine", "Upload", "Sample corpus"


def draw(earlier: Plan | None = None) -> None:
    if earlier:
        ui.aside(
            "A new scan takes the place of this one. Labels and approvals stay, and apply wherever the "
            "texts are the same."
        )
    ui.section(
        "1. Choose the documents",
        "JSON Lines, Parquet, CSV, Arrow, a workbook or a folder of text files; gzip and zstd are fine.",
    )
    inputs = _choose_inputs(earlier)
    if not inputs:
        return
    earlier = earlier if earlier and tuple(inputs) == earlier.inputs else None
    reading = earlier.input if earlier else Input()
    fields, sample = st.container(), st.container()
    with (
        st.expander("More options"),
        st.container(horizontal=True, vertical_alignment="bottom", gap="medium"),
    ):
        keys: dict[str, Any] = {
            "encoding": st.text_input("Encoding", reading.encoding or "", placeholder="Automatic", width=160)
        }
        sizes = list(earlier.characters) if earlier else []
        keys["characters"] = st.multiselect(
            "Character shingles, for very short texts",
            sorted({3, 4, 5, 7, 9, *sizes}),
            sizes,
            placeholder="None",
            width=300,
        )
        known = earlier.model if earlier else None
        meaning = st.checkbox(
            "Compare by meaning too",
            bool(known),
            help="Adds cosine as a third method. Needs the `semantic` extra, and fetches a model once.",
        )
        keys["model"] = known or DEFAULT_MODEL if meaning else None
        keys["skip_bad"] = st.checkbox("Leave out broken records", reading.skip_bad)
    with sample:
        reading = parse(
            Input, reading.model_dump() | {name: keys[name] for name in ("encoding", "skip_bad")}, "Options"
        )
        found = preview(inputs, reading)
        st.dataframe(pd.DataFrame(found.rows, columns=found.fields), hide_index=True)
    with fields:
        ui.section(
            "2. Check the fields",
            f"{ui.counted(found.files, 'file')}, {decimal(found.size)}. These are the first rows of "
            f"{found.file}.",
        )
        keys |= _choose_fields(found, reading, earlier.show if earlier else ())
    keys["text"] = keys["text"] or None
    if st.button(
        "Scan", type="primary", icon=":material/search:", disabled=not (keys["text"] or keys["vectors"])
    ):
        base = earlier and earlier.model_copy(update={"input": Input(quotes=reading.quotes), "model": None})
        plan, study = make_plan(inputs, earlier=base, **keys), state.study()
        jobs.start(jobs.SCAN, "Scanning", lambda progress: study.scan(plan, progress=progress))
        ui.go("Corpus")


def _choose_inputs(earlier: Plan | None) -> list[str]:
    started = launch()
    ways = [_PATH] * (not started.shared or bool(started.corpus_folder)) + [_UPLOAD, _SAMPLE]
    way = st.segmented_control(
        "Where they are", ways, default=ways[0], required=True, label_visibility="collapsed"
    )
    if way == _SAMPLE:
        return [str(data_folder() / "sample.jsonl")]
    if way == _UPLOAD:
        return _store(st.file_uploader("Files", accept_multiple_files=True, label_visibility="collapsed"))
    typed = st.multiselect(
        "A file or folder in the corpus folder" if started.shared else "A file, folder, glob or URL",
        list(
            dict.fromkeys(
                [*(earlier.inputs if earlier else ()), *_nearby(started.corpus_folder or Path.cwd())]
            )
        ),
        earlier.inputs if earlier else None,
        accept_new_options=True,
        select_all=False,
        placeholder="Pick one, or type a path and press Enter",
    )
    # What the study already holds was allowed by whoever scanned it.
    return [place if earlier and place in earlier.inputs else resolve_path(place) for place in typed]


def _nearby(folder: Path, limit: int = 200) -> list[str]:
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "_")))
    return sorted(
        entry.name + "/" * entry.is_dir() for entry in entries if entry.is_dir() or kind_of(entry.name)
    )[:limit]


def _store(uploads: Sequence[UploadedFile]) -> list[str]:
    """Save uploads beside the study, where a run can read them again, and return their paths."""
    names = [PureWindowsPath(upload.name).name for upload in uploads]
    if len(set(names)) < len(names) or {"", ".."} & set(names):
        raise DupelabError("Each uploaded file needs a name of its own.")
    digest = xxhash.xxh3_64_hexdigest(b"".join(xxhash.xxh3_128_digest(each.getbuffer()) for each in uploads))
    folder = state.study().path.with_suffix(".uploads") / digest
    for name, upload in zip(names, uploads, strict=True):
        if not (folder / name).exists():
            ownership.save(storage.locate(folder / name), upload.getvalue(), "corpus", overwrite=False)
    return [str(folder / name) for name in names]


def _choose_fields(found: Preview, reading: Input, shown: Sequence[str]) -> dict[str, Any]:
    names = found.fields

    def optional(title: str, usual: str, placeholder: str, help: str) -> str | None:
        name = getattr(reading, usual) or (usual != "vectors" and usual)
        return st.selectbox(
            title, names, names.index(name) if name in names else None, placeholder=placeholder, help=help
        )

    columns = st.columns(5)
    guess = [name for name in reading.text_fields if name in names] or found.text
    keys: dict[str, Any] = {
        "text": columns[0].multiselect(
            "Text", names, guess, help="Several fields are joined.", select_all=False
        )
    }
    with columns[1]:
        keys["id"] = optional("Id", "id", "File and row", "Names each document in the removal record.")
    with columns[2]:
        keys["source"] = optional("Source", "source", "None", "Lets you see which source loses most.")
    with columns[4]:
        keys["vectors"] = optional(
            "Ready vectors", "vectors", "None", "Embeddings that the rows hold already."
        )
    shown = [name for name in shown if name in names]
    keys["show"] = columns[3].multiselect(
        "Also show reviewers", names, shown, placeholder="Nothing", select_all=False
    )
    return keys
