"""Picking fields and rows from Arrow batches of any schema."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_core.formats.base import Input, InputFile
from dedupe_core.formats.columnar.times import with_spelled_nanoseconds
from dedupe_core.formats.selection import Record, Selection, is_binary, is_list, is_string, uncuttable
from dedupe_core.formats.values import BadRecord


def _paths(fields: Any, prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        kind = field.type
        yield prefix + field.name, kind
        while is_list(kind):
            kind = kind.value_type
        if pa.types.is_struct(kind):
            yield from _paths(kind, f"{prefix}{field.name}.")


def outer_columns(schema: pa.Schema, selection: Selection) -> list[str]:
    """The outer columns that hold the selected fields."""
    present = dict(_paths(schema))
    for name in selection.required:
        in_map = isinstance(present.get(name.partition(".")[0]), pa.MapType)
        if name not in present and not in_map:
            raise selection.absent(
                name, (path for path, kind in present.items() if not pa.types.is_struct(kind))
            )
    outer = [name if name in schema.names else name.partition(".")[0] for name in selection.names]
    for name in outer:
        if schema.names.count(name) > 1:
            raise selection.file.error(f"more than one column is named `{name}`.")
    return [name for name in dict.fromkeys(outer) if name in schema.names]


def select_at_once(batch: pa.RecordBatch, selection: Selection) -> pa.Table | None:
    columns = {}
    try:
        batch.validate(full=True)
        batch = with_spelled_nanoseconds(batch)
        for name in selection.names:
            outer, *steps = _steps(batch, name)
            if outer in batch.schema.names:
                column = pc.struct_field(batch[outer], steps) if steps else batch[outer]
                columns[name] = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        return selection.from_columns(columns, len(batch))
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        return None


def _steps(batch: pa.RecordBatch, name: str) -> list[str]:
    return [name] if name in batch.schema.names else name.split(".")


def as_records(batch: pa.RecordBatch) -> list[Record]:
    try:
        return with_spelled_nanoseconds(batch).to_pylist(maps_as_pydicts="lossy")
    except (ValueError, OverflowError, pa.ArrowException) as error:
        if len(batch) == 1:
            invalid = isinstance(error, UnicodeDecodeError)
            return [
                BadRecord("a string is not valid UTF-8" if invalid else f"a value cannot be read ({error})")
            ]
        return as_records(batch.slice(0, len(batch) // 2)) + as_records(batch.slice(len(batch) // 2))


def filtered(batch: pa.RecordBatch, flags: np.ndarray) -> pa.RecordBatch:
    if flags.all():
        return batch
    mask = pa.Array.from_buffers(
        pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))]
    )
    try:
        return batch.filter(mask)
    except pa.ArrowNotImplementedError:  # view types can be sliced, though not filtered
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
        return pa.concat_batches([batch.slice(0, 0), *(batch.slice(a, b - a) for a, b in edges)])


def with_texts(
    file: InputFile, options: Input, batch: pa.RecordBatch, texts: list[str | None]
) -> pa.RecordBatch:
    def replaced(column: pa.Array, steps: list[str]) -> pa.Array:
        kind = column.type
        if steps and pa.types.is_struct(kind):
            children = [
                replaced(child, steps[1:]) if field.name == steps[0] else child
                for field, child in zip(kind, map(column.field, range(kind.num_fields)), strict=True)
            ]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=column.is_null())
        plain = kind.value_type if pa.types.is_dictionary(kind) else kind
        if steps or not (is_string(plain) or is_binary(plain)):
            raise uncuttable(file, options)
        merged = pc.coalesce(pa.array(texts, pa.large_binary()), column.cast(plain).cast(pa.large_binary()))
        return merged.cast(options=pc.CastOptions(plain, allow_invalid_utf8=True)).cast(kind)

    outer, *steps = _steps(batch, options.cut_field())
    index = batch.schema.get_field_index(outer)
    return batch.set_column(index, batch.schema.field(index), replaced(batch[index], steps))
