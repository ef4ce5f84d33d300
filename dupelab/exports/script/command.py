"""The command line."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dupelab.exports.script.files import copy_without, list_files
from dupelab.exports.script.job import Job, Setting
from dupelab.exports.script.keeping import Removals

Options = dict[str, Any]
"""The setting under the tool's own names."""


def main(find: Callable[[Job, Options], Removals], options: Options, setting: Setting) -> None:
    parser = argparse.ArgumentParser(
        description=f"Remove duplicates with the setting {setting.name}.".replace("%", "%%")
    )
    parser.add_argument(
        "inputs", nargs="+", type=Path, help="JSON Lines or Parquet files, or folders of them"
    )
    parser.add_argument("--out", type=Path, required=True, help="a new folder for kept/ and removed.jsonl")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    try:
        files, out = list_files(arguments.inputs), arguments.out.resolve()
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise ValueError(f"{out} is not empty. Choose another --out.")
        with tempfile.TemporaryDirectory(prefix=".work", dir=out) as work:
            job = Job(files, Path(work), arguments.workers, setting)
            job.refuse_splits()
            has_text = any(next(job.documents(file), None) for file in range(len(files)))
            removals = find(job, options) if has_text else {}
            write_results(job, removals, out)
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    print(f"Removed {len(removals):,} documents. The rest are in {out / 'kept'}.")


def write_results(job: Job, removals: Removals, out: Path) -> None:
    base = os.path.commonpath([path.parent for path in job.files])
    names = [path.relative_to(base).as_posix() for path in job.files]
    rows: list[set[int]] = [set() for _ in names]
    with (job.work / "removed.jsonl").open("w") as record:
        for (file, row), kept in sorted(removals.items()):
            rows[file].add(row)
            stand_in = {"kept_file": names[kept[0]], "kept_row": kept[1]} if kept else {}
            print(json.dumps({"file": names[file], "row": row} | stand_in), file=record)
    for path, name, removed in zip(job.files, names, rows, strict=True):
        copy_without(removed, path, job.work / "kept" / name)
    for name in ("removed.jsonl", "kept"):
        (job.work / name).rename(out / name)
