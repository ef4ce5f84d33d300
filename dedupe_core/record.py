"""The removal record: `removed.parquet` and `run.json`."""

import json
import platform
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, NonNegativeInt, field_validator, model_validator
from pydantic_core import to_json
from upath import UPath

from dedupe_core import ownership, remote, storage
from dedupe_core.config import Config, parse
from dedupe_core.errors import DupelabError
from dedupe_core.formats.base import Role
from dedupe_core.threads import ahead

FORMAT_VERSION = 2
SUMMARY, REMOVED, KEPT = "run.json", "removed.parquet", "kept"
CUTS, OVERLAPS = "cuts.parquet", "overlaps.parquet"
SET_ASIDE_ROWS, SET_ASIDE = "set_aside.parquet", "set_aside"


class _File(BaseModel, defer_build=True):
    path: str
    name: str
    rows: NonNegativeInt
    role: Role
    fingerprint: str

    @field_validator("name")
    @classmethod
    def _stays_inside_the_folder(cls, name: str) -> str:
        own = PurePath(name)
        if own.anchor or ".." in own.parts or not own.parts or "\0" in name or "://" in name:
            raise ValueError(f"{name!r:.200} is no place inside the output folder")
        return name


class _Summary(BaseModel, defer_build=True):
    """The parts of `run.json` that decide what is read and written. A record may come from anybody."""

    created: str
    counts: dict[str, NonNegativeInt]
    config: dict[str, Any]
    stages: list[dict[str, Any]]
    inputs: list[_File]
    references: list[_File]
    places: list[str] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({PurePath(file.name) for file in self.inputs}) < len(self.inputs):
            raise ValueError("two input files have one name")
        documents = [self.counts.get(name, -1) for name in ("kept", "removed", "set_aside")]
        if min(documents) < 0 or sum(documents) != sum(file.rows for file in self.inputs):
            raise ValueError("its counts do not add up")
        return self


@dataclass(frozen=True)
class Record:
    """What a run found. `summary` is `run.json`."""

    folder: UPath
    summary: dict[str, Any]
    openings: dict[str, str] = field(default_factory=dict)
    """How the most copied texts begin, by digest. Only the run itself has them: a record stores no text."""
    left_out: tuple[str, ...] = ()
    """The files that have joined the input since `find`, as `apply` saw them. They are not in `kept/`."""

    @classmethod
    def open(cls, folder: str | Path | UPath) -> "Record":
        path = storage.locate(folder) / SUMMARY
        try:
            summary = json.loads(_read_summary(path))
            found = int(summary["format_version"])
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise DupelabError(f"{path} is damaged, or is not a dupelab record.") from error
        if found > FORMAT_VERSION:
            raise DupelabError(
                f"{path} has format {found}; this dupelab reads up to {FORMAT_VERSION}. Upgrade it."
            )
        parse(_Summary, summary, f"{path} is damaged")
        return cls(path.parent, summary)

    @property
    def config(self) -> Config:
        return parse(Config, self.summary["config"], str(self.folder / SUMMARY))

    @property
    def counts(self) -> dict[str, int]:
        return dict(self.summary["counts"])

    def table(self, name: str = REMOVED, columns: list[str] | None = None) -> pa.Table:
        try:
            with storage.open_input(self.folder / name) as stream:
                return pq.ParquetFile(stream).read(columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise DupelabError(f"{self.folder / name} is missing or damaged: {error}") from error

    def write_table(self, name: str, table: pa.Table) -> None:
        self.write_tables(name, iter([table]))

    def write_tables(self, name: str, tables: Iterator[pa.Table]) -> None:
        """One file from one table or more. Columns of Arrow's dictionary type are read back as strings."""
        first = next(tables)
        coded = [column.name for column in first.schema if pa.types.is_dictionary(column.type)]
        repetitive = [name for name in first.column_names if name.endswith(("file", "source", "method"))]
        options = {"use_dictionary": coded + repetitive, "write_statistics": False, "store_schema": not coded}
        with (
            storage.create(self.folder / name) as sink,
            pq.ParquetWriter(sink, first.schema, **options) as out,
        ):
            for table in chain([first], ahead(tables)):
                out.write_table(table)

    def to_json(self) -> bytes:
        return to_json(self.summary, indent=2, ensure_ascii=True) + b"\n"

    def require_current(self) -> None:
        if Record.open(self.folder).summary["created"] != self.summary["created"]:
            raise DupelabError(f"Another run has just replaced the record in {self.folder}.")

    def save(self) -> None:
        """Store what was added to the summary since it was opened, such as an audit's result."""
        self.require_current()
        ownership.amend(self.folder / SUMMARY, self.to_json(), "run")


def _read_summary(path: UPath) -> bytes:
    with remote.reaching(path):
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError) as error:
            raise DupelabError(f"{path.parent} holds no finished run: it has no {SUMMARY}.") from error


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("dupelab", "numba", "numpy", "pyarrow")}
    return libraries | {"python": platform.python_version(), "unicode": unicodedata.unidata_version}
