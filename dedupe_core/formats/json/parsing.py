"""Parsing a block of JSON records: by Arrow where it can, or else one at a time, with the same result."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dedupe_core.formats.base import MAX_NESTING_DEPTH
from dedupe_core.formats.json.blocks import Block
from dedupe_core.formats.json.spans import all_objects, too_deep
from dedupe_core.formats.selection import STRING, Record, Selection
from dedupe_core.formats.streams import undecodable
from dedupe_core.formats.values import EXACT_FLOATS, BadRecord, lookup

_DECODER = json.JSONDecoder()
_SAMPLE = 8
_SMALL_BYTES = 1 << 16
"""A few records within this size are parsed before Arrow's reader would have started."""
_TYPES = {str: STRING, bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class BlockParser:
    """Parses the blocks of a file. The field types that Arrow needs are learnt from records it refused."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._types: dict[str, pa.DataType | None] = dict.fromkeys(selection.names, STRING)
        self._seen: set[str] = set()

    def unseen(self) -> list[str]:
        """The required fields that have had no value so far."""
        return [name for name in self._selection.required if name not in self._seen]

    def parse(self, block: Block) -> pa.Table:
        encoding = self._selection.options.encoding
        # With Python's parser alone, a run on 300 MB takes 1.23 times the CPU time (`benchmarks.tricks`).
        many = len(block.spans) > _SAMPLE or len(block.data) > _SMALL_BYTES
        if many and all_objects(block.data, block.spans) and _is_utf8(block.data):
            table = self._parse_with_arrow(block)
            if table is None and self._learn(parse_records(block, encoding, _SAMPLE)):
                table = self._parse_with_arrow(block)
            if table is not None:
                return table
        records = parse_records(block, encoding)
        self._learn(records)
        return self._selection.from_records(records, block.location)

    def _parse_with_arrow(self, block: Block) -> pa.Table | None:
        schema = _schema(self._types)
        if schema is None:
            return None
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
        parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        try:
            table = pyarrow.json.read_json(pa.BufferReader(pa.py_buffer(block.data)), reading, parsing)
        except pa.ArrowInvalid:
            return None
        if len(table) != len(block.spans):
            return None
        batch = table.combine_chunks().to_batches()[0]
        columns = {name: _column(batch, name) for name in self._types}
        if any(map(_may_be_rounded, columns.values())):
            return None
        self._seen.update(name for name, column in columns.items() if column.null_count < len(column))
        return self._selection.from_columns(columns, len(batch))

    def _learn(self, records: list[Record]) -> bool:
        """Take the fields' types from these records, and return whether any type changed."""
        before = dict(self._types)
        for name in self._types:
            values = [lookup(record, name) for record in records if isinstance(record, dict)]
            if present := [value for value in values if value is not None]:
                self._seen.add(name)
                self._types[name] = _arrow_type(present, vectors=name in self._selection.fields)
        return self._types != before


def parse_records(block: Block, encoding: str | None, limit: int | None = None) -> list[Record]:
    return [_parse(block.data[start:stop], encoding) for start, stop in block.spans[:limit].tolist()]


def _parse(raw: np.ndarray, encoding: str | None) -> Record:
    if too_deep(raw):
        return BadRecord(f"the record is nested deeper than the limit of {MAX_NESTING_DEPTH} levels")
    try:
        source = str(raw.data, "utf-8").removeprefix("\ufeff")
        record = _DECODER.decode(source)
    except UnicodeDecodeError:
        return BadRecord(undecodable(encoding))
    except json.JSONDecodeError as error:
        if "\0" in source[:4]:
            return BadRecord(undecodable(encoding))
        if source[: error.pos].endswith("}\r"):
            return BadRecord("lines end in a carriage return alone. Save the file with LF or CRLF line ends")
        if source.strip() in ("{", "["):
            return BadRecord("a record must stand on one line, or else pass --format json")
        cause = (
            "more follows the record's end" if error.msg == "Extra data" else error.msg.removesuffix(" at")
        )
        return BadRecord(f"not valid JSON: {cause[0].lower()}{cause[1:]} at character {error.pos + 1}")
    except (ValueError, RecursionError):
        return BadRecord("the record holds a number or a nesting that is too large to read")
    if isinstance(record, list):
        return BadRecord(
            "a record must be a JSON object, not an array (read a file of one array with --format json)"
        )
    return record if isinstance(record, dict) else BadRecord("a record must be a JSON object")


def _is_utf8(data: np.ndarray) -> bool:
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(STRING, 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _arrow_type(values: list[Any], vectors: bool) -> pa.DataType | None:
    kinds = set(map(type, values))
    if kinds == {int} and max(values) >= 2**63:
        return pa.uint64()
    if kinds == {list} and vectors:
        return pa.list_(pa.float64())
    if kinds == {int, float}:
        return pa.float64()
    return _TYPES.get(kinds.pop()) if len(kinds) == 1 else None


def _may_be_rounded(column: pa.Array) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_FLOATS


def _schema(types: dict[str, pa.DataType | None]) -> pa.Schema | None:
    """Return the schema to parse with, or None if there is none. A dotted name is both a key and a path."""
    tree: dict[str, Any] = dict(types)
    for name, kind in types.items():
        *parents, leaf = name.split(".")
        if kind is None or any(other.startswith(f"{name}.") for other in types):
            return None
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
            if not isinstance(branch, dict):
                return None
        branch[leaf] = kind

    def fields(branch: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
        return [(key, pa.struct(fields(it)) if isinstance(it, dict) else it) for key, it in branch.items()]

    return pa.schema(fields(tree))


def _column(batch: pa.RecordBatch, name: str) -> pa.Array:
    parent, *steps = name.split(".")
    return pc.coalesce(batch[name], pc.struct_field(batch[parent], steps)) if steps else batch[name]
