"""Run exports with the real tools, each in its own environment, and compare with dupelab's own removals."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.inputs import families, write_jsonl
from benchmarks.speed.tools import OFFLINE, PEER_PYTHON, environment
from dedupe_core.config import Config, Keep
from dedupe_core.methods.exact import Exact
from dedupe_core.methods.minhash import MinHash
from dedupe_core.pipeline.runs import find
from dupelab.exports import TOOLS, export
from dupelab.exports.fit import minhash_of, nearest, obstacles
from dupelab.exports.scoring import SEEDS
from dupelab.exports.script.files import read_records
from dupelab.exports.tools import Tool

RUNNABLE = [name for name in TOOLS if name != "nemo-curator"]  # which needs a GPU
TOLERANCE = 0.05
# data-juicer installs what it misses, unless the installers are kept from it.
NO_INSTALLS = {"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "PIP_NO_INDEX": "1"}
UNVERIFIED = Config(stage=(Exact(), MinHash(bands=14, rows=8, verify=False)), keep=Keep(clusters="connected"))

SENTENCE = "the quick brown fox jumps over the lazy dog"
TRAPS = {
    # Each text, and whether it stays.
    "empty": ("", True),
    "empty again": ("", True),
    "null": (None, True),
    "blank": (" \n", True),
    "short": ("Yes", False),
    "short, longer copy": ("yes!", True),
    "short, unlike": ("No", True),
    "emoji": ("🙂", True),
    "emoji, copy": ("🙂", False),
    "emoji, unlike": ("🙁", True),
    "numbers": ("1 2 3 4 5 6 7", True),
    "other numbers": ("11 12 13 14 15 16 17", True),
    "underscores": (SENTENCE.replace(" ", "_"), True),
    "lines": (SENTENCE.upper().replace(" ", "\n"), False),
    "composed": ("caf\u00e9 cr\u00e8me", False),
    "decomposed": ("cafe\u0301 cre\u0300me", True),
    "unaccented": ("cafe creme", True),
}

Location = tuple[str, int]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exports", description=__doc__)
    add = parser.add_argument
    add("work", type=Path, help="folder for the tools' environments and logs; filled as needed")
    add(
        "corpus",
        type=Path,
        nargs="?",
        help="JSON Lines or Parquet (default: seeded families of edited texts)",
    )
    add("--tools", nargs="+", choices=RUNNABLE, default=RUNNABLE)
    add("--config", type=Path, help="export this, or the nearest that each tool can run")
    return parser.parse_args()


def run_export(
    tool: Tool, config: Config, corpus: Path, work: Path, scratch: Path
) -> tuple[set[Location], Path]:
    """What the export removes, and its folder of kept files. Only what the script asks for is installed."""
    python = environment(f"export-{tool.name}", tool.packages, work, PEER_PYTHON.get(tool.name))
    exported, folder = export(config, tool.name), Path(tempfile.mkdtemp(dir=scratch))
    (folder / exported.file_name).write_text(exported.script, encoding="utf-8")
    with (work / f"export-{tool.name}.log").open("wb") as log:
        command = [str(python), exported.file_name, str(corpus), "--out", "out"]
        variables = os.environ | OFFLINE | NO_INSTALLS
        if subprocess.run(command, cwd=folder, env=variables, stdout=log, stderr=log).returncode:
            sys.exit(f"The export to {tool.name} failed:\n{Path(log.name).read_text()[-3000:]}")
    removed = {(row["file"], row["row"]) for row in read_records(folder / "out" / "removed.jsonl")}
    return removed, folder / "out" / "kept"


def passes_traps(tool: Tool, work: Path, scratch: Path) -> bool:
    """Whether just the right rows stay, of texts that the tools' own readers and tokens mishandle."""
    lines = {json.dumps({"id": name, "text": text}) + "\n": stays for name, (text, stays) in TRAPS.items()}
    corpus = scratch / "traps.jsonl"
    corpus.write_text("".join(lines))
    _, kept = run_export(tool, UNVERIFIED, corpus, work, scratch)
    return (kept / corpus.name).read_text() == "".join(line for line, stays in lines.items() if stays)


def predictions(config: Config, corpus: Path, scratch: Path) -> tuple[list[set[Location]], int]:
    """What dupelab removes at each of several seeds, and how many of those are identical copies."""
    stage, found = minhash_of(config), []
    assert stage
    for seed in range(1, SEEDS + 1):
        stages = (Exact(scope=stage.scope), stage.model_copy(update={"seed": seed}))
        record = find(
            [str(corpus)], config.model_copy(update={"stage": stages}), scratch / "run", overwrite=True
        )
        found.append({(row["file"], row["row"]) for row in record.table().to_pylist()})
    return found, record.summary.stages[0].removed


def count_rows(path: Path) -> int:
    return sum(1 for _ in read_records(path))


def check(tool: Tool, config: Config, corpus: Path, work: Path, scratch: Path) -> bool:
    """Prints a row. Identical copies are left out of it: every tool finds those, so they would flatter it."""
    removed, kept = run_export(tool, config, corpus, work, scratch)
    predicted, identical = predictions(config, corpus, scratch)
    counts = [len(each) - identical for each in predicted]
    near = count_rows(corpus) - count_rows(kept / corpus.name) - identical
    difference = (near - fmean(counts)) / max(fmean(counts), 1)
    traps = passes_traps(tool, work, scratch)
    cells = [
        tool.packages[0],
        f"`{config.stage[-1].name}`, {config.keep.clusters}",
        f"{identical:,}",
        f"{fmean(counts):,.0f} ({min(counts):,} to {max(counts):,})",
        f"{near:,}",
        f"{difference:+.1%}",
        f"{len(removed & set().union(*predicted)) / max(len(removed), 1):.1%}",
        "pass" if traps else "FAIL",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return abs(difference) <= TOLERANCE and traps


def main() -> None:
    options = arguments()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    print("| Tool | Setting | Identical | Predicted | Removed | Difference | Also ours | Traps |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch, passed = Path(folder), []
        corpus = (options.corpus or write_jsonl(scratch / "families.jsonl", families(1, 8000))).resolve()
        for tool in (TOOLS[name] for name in options.tools):
            config = Config() if tool.verifies else UNVERIFIED
            config = Config.load(options.config) if options.config else config
            passed.append(
                check(
                    tool, nearest(config, tool) if obstacles(config, tool) else config, corpus, work, scratch
                )
            )
    if not all(passed):
        sys.exit(f"An export failed the traps, or is more than {TOLERANCE:.0%} from the prediction.")


if __name__ == "__main__":
    main()
