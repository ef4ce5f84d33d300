"""Writers and readers of each format that owe nothing to ours, and short ways to call ours."""

import csv
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from benchmarks.inputs import put, save
from dedupe_core.formats import format_of, list_files
from dedupe_core.formats.base import Input

__all__ = ["SUFFIXES", "load", "put", "read", "save", "unpacked", "write"]

SUFFIXES = [
    *("jsonl", "jsonl.gz", "jsonl.zst", "json", "json.gz", "parquet", "parquet.gz"),
    *("arrow", "feather", "csv", "csv.zst", "tsv", "xlsx"),
]


def unpacked(path):
    return pa.input_stream(str(path)).read()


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


def read(path, fields=(), size=1 << 25, **keys):
    """Each column as a list."""
    options, columns = Input(**keys), {}
    for file in list_files([str(path)]):
        for split in format_of(file, options).split(size):
            for table in format_of(file, options).read(split, fields):
                table.validate(full=True)
                for name, values in table.to_pydict().items():
                    columns.setdefault(name, []).extend(values)
    return columns


def write(path, flags, new_texts=None, **keys):
    (file,) = list_files([str(path)])
    options, out = Input(**keys), path.parent / "written" / path.name
    format_of(file, options).write(np.array(flags, np.bool_), new_texts or {}, UPath(out))
    return out
