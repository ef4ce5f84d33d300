"""Texts that share passages, and short ways to read what a run cut."""

import json
import random

from dedupe_core.pipeline.record import CUTS

_WORDS = ["ash", "elm", "oak", "yew", "дуб", "вяз", "frêne", "𐐨𐐩"]
_GAPS = [" "] * 12 + [". ", "! ", ", ", "\n", "\n", ".\n", "\r\n", "\n\n", " \n \n", "\n  "]


def patchwork(seed, count=25):
    """Texts stitched from new words and from stretches of earlier texts."""
    rng = random.Random(seed)
    vocabulary = _WORDS[: rng.choice([2, 8, 8])]
    texts = []
    for _ in range(count):
        parts = []
        for _ in range(rng.randrange(5)):
            earlier = rng.choice([*texts, parts])
            if rng.random() < 0.6:
                start = rng.choice([0, rng.randrange(len(earlier) + 1)])
                parts += earlier[start : start + rng.randrange(40)]
            else:
                parts += [rng.choice(vocabulary) + rng.choice(_GAPS) for _ in range(rng.randrange(20))]
        texts.append(parts)
    return [rng.choice([str, str.strip])("".join(parts)) for parts in texts]


def less(text, positions):
    return "".join(character for at, character in enumerate(text) if at not in positions)


def cut_rows(record):
    return record.table(CUTS).to_pylist() if record.counts["cuts"] else []


def kept_texts(record):
    files = sorted((record.folder / "kept").rglob("*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return {row["id"]: row["text"] for row in rows}
