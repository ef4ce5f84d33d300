"""Reading JSON Lines and Parquet, and copying them without the removed rows."""

import io
import json
import sys
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

LINE_FORMATS = tuple(kind + packing for kind in (".jsonl", ".ndjson") for packing in ("", ".gz", ".zst"))
FORMATS = (*LINE_FORMATS, ".json.gz", ".json.zst", ".parquet")
BATCH_ROWS = 1000


def list_files(inputs: list[Path]) -> list[Path]:
    files = []
    for given in inputs:
        if not given.exists():
            raise ValueError(f"{given} does not exist.")
        inside = [path for path in sorted(given.rglob("*")) if path.is_file()] if given.is_dir() else [given]
        shown = [path for path in inside if not any(p.startswith(".") for p in path.relative_to(given).parts)]
        if not (readable := [path for path in shown if path.name.endswith(FORMATS)]):
            raise ValueError(f"{given}: this script reads only files that end in {', '.join(FORMATS)}.")
        for path in sorted(set(shown) - set(readable)):
            print(f"Left out, being neither JSON Lines nor Parquet: {path}", file=sys.stderr)
        files += readable
    # A file that is named twice would otherwise be a duplicate of itself.
    return list({path.resolve(): path.parent.resolve() / path.name for path in files}.values())


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    try:
        if path.suffix == ".parquet":
            for batch in pq.ParquetFile(path).iter_batches(BATCH_ROWS):
                yield from batch.to_pylist()
        else:
            yield from map(parse_line, read_lines(path))
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


def read_lines(path: Path) -> Iterator[bytes]:
    with io.BufferedReader(pa.input_stream(path)) as lines:
        yield from (line for line in lines if line.strip())


def parse_line(line: bytes) -> dict[str, Any]:
    try:
        return {**json.loads(line)}
    except (TypeError, ValueError):
        raise ValueError(f"the line that begins {line[:60]!r} is not a JSON object.") from None


def copy_without(removed: Container[int], path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        source, start = pq.ParquetFile(path), 0
        with pq.ParquetWriter(target, source.schema_arrow) as writer:
            for batch in source.iter_batches(BATCH_ROWS):
                writer.write(batch.filter([start + row not in removed for row in range(len(batch))]))
                start += len(batch)
    else:
        with pa.output_stream(target) as kept:
            kept.writelines(line for row, line in enumerate(read_lines(path)) if row not in removed)


def field_of(record: dict[str, Any], name: str) -> Any:
    """A field by its own name, or else by a dotted path. Raises KeyError if there is none."""
    if name in record:
        return record[name]
    value: Any = record
    for step in name.split("."):
        if isinstance(value, list):
            return value
        value = (value if isinstance(value, dict) else {})[step]
    return value
