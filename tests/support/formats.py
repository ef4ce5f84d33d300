"""Writers and readers of each format that owe nothing to ours, and short ways to call ours."""

import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from dedupe_core.formats import format_of, list_files
from dedupe_core.formats.base import Input

SUFFIXES = [
    *("jsonl", "jsonl.gz", "jsonl.zst", "json", "json.gz", "parquet", "parquet.gz"),
    *("arrow", "feather", "csv", "csv.zst", "tsv", "xlsx"),
]


def put(path, content):
    """Write bytes or text, packed as the name says."""
    content = content.encode() if isinstance(content, str) else content
    if path.suffix == ".gz":
        content = gzip.compress(content, 1)
    elif path.suffix == ".zst":
        content = pa.compress(content, "zstd", asbytes=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def unpacked(path):
    return pa.input_stream(str(path)).read()


def save(path, rows):
    kind, sink = path.suffixes[0], io.BytesIO()
    if kind == ".jsonl":
        return put(path, "".join(json.dumps(row) + "\n" for row in rows))
    if kind == ".json":
        return put(path, json.dumps(rows, indent=1, ensure_ascii=False))
    if kind in (".csv", ".tsv"):
        text = io.StringIO()
        csv.writer(text, "excel" if kind == ".csv" else "excel-tab").writerows(_grid(rows))
        return put(path, text.getvalue())
    if kind == ".xlsx":
        book = openpyxl.Workbook()
        for cells in _grid(rows):
            book.active.append(cells)
        book.save(sink)
    elif kind == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), sink, row_group_size=3)
    else:
        table = pa.Table.from_pylist(rows)
        with (pa.ipc.new_stream if kind == ".arrow" else pa.ipc.new_file)(sink, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)
    return put(path, sink.getvalue())


def load(path):
    kind, content = path.suffixes[0], unpacked(path)
    if kind == ".jsonl":
        return [json.loads(line) for line in content.splitlines()]
    if kind == ".json":
        return json.loads(content)
    if kind in (".csv", ".tsv"):
        text = io.StringIO(content.decode(), newline="")
        return list(csv.DictReader(text, dialect="excel" if kind == ".csv" else "excel-tab"))
    if kind == ".xlsx":
        header, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    if kind == ".parquet":
        return pq.read_table(pa.BufferReader(content)).to_pylist()
    return (pa.ipc.open_stream if kind == ".arrow" else pa.ipc.open_file)(content).read_all().to_pylist()


def _grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def read(path, fields=(), size=1 << 25, **keys):
    """Each column as a list."""
    options, columns = Input(**keys), {}
    for file in list_files([str(path)]):
        for extent in format_of(file, options).split(file, options, size):
            for table in format_of(file, options).read(extent, options, fields):
                table.validate(full=True)
                for name, values in table.to_pydict().items():
                    columns.setdefault(name, []).extend(values)
    return columns


def write(path, flags, new_texts=None, **keys):
    (file,) = list_files([str(path)])
    options, out = Input(**keys), path.parent / "written" / path.name
    format_of(file, options).write(file, options, np.array(flags, np.bool_), new_texts or {}, UPath(out))
    return out
