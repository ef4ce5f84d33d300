"""How right the default's removals are, beside those of plain MinHash at 0.8.

    python -m benchmarks.defaults CORPUS...

A corpus is JSON Lines with `text` and a true `cluster`. Identical texts are left out of every figure.
The yield is the default's right removals over plain MinHash's. The last column counts only the rows that
both remove.
"""

import sys
from pathlib import Path

import pandas as pd

import dupelab


def removals(frame: pd.DataFrame, preset: str | None) -> tuple[int, set[int]]:
    """Return how many near duplicates go, and the rows of those that share a cluster with the copy kept."""
    found = dupelab.deduplicate(frame[["text"]], preset=preset).removals.query("method != 'exact'")
    clusters = frame["cluster"].to_numpy()
    return len(found), set(found["row"][clusters[found["row"]] == clusters[found["kept_row"]]])


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def main(paths: list[str]) -> None:
    print("| Corpus | Plain removes | Right | Default removes | Right | Yield against plain | Same rows |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in paths:
        frame = pd.read_json(path, lines=True, dtype=False)
        (plain, plain_right), (default, right) = (removals(frame, name) for name in ("plain-minhash", None))
        cells = [f"`{Path(path).name.partition('.')[0]}`", f"{plain:,}", share(len(plain_right), plain)]
        cells += [f"{default:,}", share(len(right), default)]
        cells += [share(len(rows), len(plain_right)) for rows in (right, right & plain_right)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
