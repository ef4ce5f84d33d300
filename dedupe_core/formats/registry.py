"""Which format reads a file. Each is imported when it is first needed, since start-up time counts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
from upath import UPath

from dedupe_core.formats.base import Format, Input, InputFile, InputSplit, whole
from dedupe_core.formats.layout import Layout, layout_of
from dedupe_core.formats.values import alternatives, has_field

_CLASSES = {
    "jsonl": "json.records.JsonLines",
    "array": "json.records.JsonArray",
    "json-object": "json.records.JsonObject",
    "nested": "json.nested.NestedJson",
    "parquet": "columnar.parquet.Parquet",
    "arrow": "columnar.arrow.Arrow",
    "csv": "delimited.Delimited",
    "tsv": "delimited.Delimited",
    "xlsx": "xlsx.workbook.Workbook",
    "lines": "lines.Lines",
    "document": "plain.Document",
    "companion": "plain.Companion",
}
_KINDS_WITH_KEYS = ("jsonl", "array", "json-object", "nested", "parquet", "arrow")
"""In the other formats a header chooses among a field's names, or there are no fields to choose from."""
_RECORDS_SEARCHED = 100


class FileFormat(Format):
    """The format of one file. It hands on the file and the options with every choice settled."""

    def __init__(self, file: InputFile, options: Input) -> None:
        self._file, self._asked = file, options

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self._file, self._asked)

    def split(self, file: InputFile, options: Input, size: int) -> list[InputSplit]:
        if file.size <= size // 8:  # no format would cut it, so it need not be opened
            return [whole(file)]
        return [replace(extent, file=file) for extent in self._format.split(*self._settled, size)]

    def head(self, file: InputFile, options: Input, count: int) -> list[dict[str, Any]]:
        return self._format.head(*self._settled, count)

    def records(self, file: InputFile, options: Input) -> Iterator[tuple[str, Any]]:
        return self._format.records(*self._settled)

    def read(self, extent: InputSplit, options: Input, fields: tuple[str, ...]) -> Iterator[pa.Table]:
        file, options = self._settled
        return self._format.read(replace(extent, file=file), options, fields)

    def write(
        self, file: InputFile, options: Input, rows: np.ndarray, new_texts: Mapping[int, str], out: UPath
    ) -> None:
        self._format.write(*self._settled, rows, new_texts, out)

    @property
    def _format(self) -> Format:
        return _format(self.layout.kind)

    @cached_property
    def _settled(self) -> tuple[InputFile, Input]:
        layout, options = self.layout, self._asked
        if layout.encoding:
            options = options.model_copy(update={"encoding": layout.encoding, "format": layout.kind})
        names = [*options.text_fields, options.id or "", options.source or ""]
        if layout.kind in _KINDS_WITH_KEYS and any("|" in name for name in names):
            records = self._format.head(layout.file, options, _RECORDS_SEARCHED)
            *texts, identity, source = (_present(name, records) for name in names)
            text = texts[0] if len(texts) == 1 else tuple(texts)
            options = options.model_copy(
                update={"text": text, "id": identity or None, "source": source or None}
            )
        return layout.file, options


def format_of(file: InputFile, options: Input) -> FileFormat:
    return FileFormat(file, options)


def _present(name: str, records: list[dict[str, Any]]) -> str:
    return next((own for own in alternatives(name) if any(has_field(it, own) for it in records)), name)


@cache
def _format(kind: str) -> Format:
    module, name = _CLASSES[kind].rsplit(".", 1)
    return getattr(import_module(f"{__package__}.{module}"), name)()
