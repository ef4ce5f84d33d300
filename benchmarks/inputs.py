"""Small seeded corpora and ways to save them, for the benchmarks and the tests."""

import csv
import gzip
import io
import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def words(rng: random.Random, count: int, vocabulary: int = 3000) -> list[str]:
    def word(number: int) -> str:
        return "".join(SYLLABLES[number // 70**digit % 70] for digit in range(2))

    return [word(rng.randrange(vocabulary)) for _ in range(count)]


def edited(rng: random.Random, original: Sequence[str], edits: int) -> list[str]:
    copy = list(original)
    for _ in range(edits):
        at = rng.randrange(len(copy))
        copy[at : at + rng.randrange(2)] = words(rng, rng.randrange(2) if len(copy) > 1 else 1)
    return copy


def families(seed: int, count: int = 120, length: int = 40) -> list[str]:
    """Texts of which most are edits of an earlier one, so that pairs occur at every similarity."""
    rng = random.Random(seed)
    texts: list[list[str]] = []
    for _ in range(count):
        if texts and rng.random() < 0.7:
            texts.append(edited(rng, rng.choice(texts), rng.choice([0, 1, 1, 2, 3, 6, 12])))
        else:
            texts.append(words(rng, rng.randint(2, 2 * length)))
    rng.shuffle(texts)
    return [" ".join(text) for text in texts]


def write_jsonl(path: Path, rows: Iterable[Any]) -> Path:
    """Strings become rows whose id is their position."""
    rows = [row if isinstance(row, dict) else {"id": str(i), "text": row} for i, row in enumerate(rows)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def put(path: Path, content: str | bytes) -> Path:
    """Write bytes or text, compressed as the suffix says."""
    data: bytes = content.encode() if isinstance(content, str) else content
    if path.suffix == ".gz":
        data = gzip.compress(data, 1)
    elif path.suffix == ".zst":
        data = pa.compress(data, "zstd", asbytes=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def save(path: Path, rows: list[dict[str, Any]]) -> Path:
    """Write rows in the format that the suffix names, with writers that are not dupelab's."""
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


def _grid(rows: list[dict[str, Any]]) -> list[list[Any]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)]
