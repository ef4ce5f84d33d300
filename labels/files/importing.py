"""Importing labels into a study. A faulty row stops the import before anything is stored."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, TypeAlias

import pandas as pd
import pyarrow as pa

from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Progress
from dedupe_core.wording import counted
from labels.decisions.auditing import Audits
from labels.files.identifying import identify
from labels.files.rows import Row, Sheet, read_file, read_records
from labels.store import Connection
from labels.store.assignments import how_drawn
from labels.store.label_log import append_labels, read_log
from labels.store.stored import StoredStudy
from labels.store.texts import add_texts
from labels.texts import Text
from labels.verdicts import IMPORTED, SETTLED, Label

Source: TypeAlias = str | Path | BinaryIO | pd.DataFrame | Iterable[Mapping[str, Any]]
"""A file's path, an open file with a `name`, a table, or rows."""

_FROM_FILE = "file:"
_TEXTS = pa.schema({"digest": pa.uint64()} | dict.fromkeys(("id", "source", "text"), pa.large_string()))


@dataclass(frozen=True)
class Imported:
    """How many labels an import `added`, and how many rows it left out for each reason."""

    added: int
    known: int
    """Rows that repeat an earlier row, or what the study holds."""
    blank: int
    """Rows without a label."""
    not_pairs: int
    """Rows whose two texts are identical, or of which one is empty. They bear on no setting."""
    contradicted: int
    """Pairs stored as unsure, since rows about copies of their texts disagree."""

    def describe(self) -> str:
        remarks = {
            "known already": self.known,
            "without a label": self.blank,
            "passed over for identical or empty texts": self.not_pairs,
            "stored as unsure, since rows about the same two texts disagree": self.contradicted,
        }
        others = "; ".join(f"{count:,} {remark}" for remark, count in remarks.items() if count)
        return f"Imported {counted(self.added, 'label')}{f' ({others})' if others else ''}."


def import_labels(
    study: StoredStudy, source: Source, reviewer: str, model: bool, encoding: str | None, progress: Progress
) -> Imported:
    with study.store.reading() as connection:
        drawn = how_drawn(connection)
    sheet = _read(source, encoding)
    if not reviewer.strip() and not all(row.reviewer for row in sheet.rows):
        raise DupelabError("Say whose labels these are, with --reviewer NAME.")
    keys, texts = identify(study, sheet.rows, drawn.keys(), progress)
    rows = [
        replace(row, key=key, reviewer=row.reviewer or reviewer.strip(), model=row.model or model)
        for row, key in zip(sheet.rows, keys, strict=True)
        if key
    ]
    single, contradicted = _one_for_each_pair(rows)
    with study.store.writing() as connection:
        new = _new_rows(single, read_log(connection))
        _add_texts(connection, texts)
        for (name, by_model), group in groupby(new, lambda row: (row.reviewer, row.model)):
            append_labels(connection, [_label(row, drawn) for row in group], name, by_model)
    Audits(study).update_records()
    return Imported(len(new), len(rows) - len(new), sheet.blank, len(keys) - len(rows), contradicted)


def _read(source: Any, encoding: str | None) -> Sheet:
    if isinstance(source, str | Path):
        return read_file(source, encoding)
    if isinstance(source, pd.DataFrame):
        return read_records(source.astype(object).where(source.notna(), None).to_dict("records"))
    if hasattr(source, "read"):
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "labels")).write_bytes(source.read())
            return read_file(copy, encoding, str(source.name))
    return read_records(source)


def _one_for_each_pair(rows: list[Row]) -> tuple[list[Row], int]:
    """Keep one row for each reviewer and pair, and count the pairs made unsure by contradicting rows."""
    by_ids: dict[tuple[Any, ...], Row] = {}
    by_texts: dict[tuple[str, str], Row] = {}
    contradicted = set()
    for row in rows:
        pair = (row.reviewer, row.key)
        same = by_ids.setdefault((*pair, *sorted(side.id for side in row.sides)), row)
        if same.verdict != row.verdict:
            raise row.error(f"this pair is {row.verdict} here, and {same.verdict} in {same.place}")
        if by_texts.setdefault(pair, row).verdict != row.verdict:
            by_texts[pair] = replace(row, verdict="unsure")
            contradicted.add(pair)
    return list(by_texts.values()), len(contradicted)


def _new_rows(rows: list[Row], log: pd.DataFrame) -> list[Row]:
    """Return the rows that change something.

    Importing a file again adds nothing, and does not undo what was changed in the app since.
    """
    entries = log.astype(object).where(log.notna(), None).to_dict("records")
    last = {(entry["reviewer"], entry["pair"]): entry for entry in entries}
    filed = {(e["reviewer"], e["pair"], e["verdict"]) for e in entries if e["event"].startswith(_FROM_FILE)}

    def is_new(row: Row) -> bool:
        if not (entry := last.get((row.reviewer, row.key))):
            return True
        if not entry["event"].startswith(_FROM_FILE) and (row.reviewer, row.key, row.verdict) in filed:
            return False
        same = (row.verdict, row.model) == (entry["verdict"], entry["model"])
        return not same or row.note not in ("", entry["note"]) or row.wrong_copy > entry["wrong_copy"]

    return list(filter(is_new, rows))


def _label(row: Row, drawn: Mapping[str, str]) -> Label:
    how = SETTLED if row.settles else drawn.get(row.key, IMPORTED)
    return Label(row.key, row.verdict, how, row.note, row.wrong_copy, _FROM_FILE + uuid.uuid4().hex)


def _add_texts(connection: Connection, texts: Mapping[int, Text]) -> None:
    if texts:
        rows = [{"digest": digest, **vars(text)} for digest, text in texts.items()]
        add_texts(connection, pa.Table.from_pylist(rows, _TEXTS))
