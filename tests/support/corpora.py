"""Small seeded corpora, and short ways to run the engine on them."""

import json
import random

from dedupe_core.config import Config, parse
from dedupe_core.pipeline.runs import find

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def words(rng, count, vocabulary=3000):
    def word(number):
        return "".join(SYLLABLES[number // 70**place % 70] for place in range(2))

    return [word(rng.randrange(vocabulary)) for _ in range(count)]


def edited(rng, original, edits):
    copy = list(original)
    for _ in range(edits):
        at = rng.randrange(len(copy))
        copy[at : at + rng.randrange(2)] = words(rng, rng.randrange(2) if len(copy) > 1 else 1)
    return copy


def families(seed, count=120, length=40):
    """Texts of which most are edits of an earlier one, so that pairs occur at every similarity."""
    rng = random.Random(seed)
    texts = []
    for _ in range(count):
        if texts and rng.random() < 0.7:
            texts.append(edited(rng, rng.choice(texts), rng.choice([0, 1, 1, 2, 3, 6, 12])))
        else:
            texts.append(words(rng, rng.randint(2, 2 * length)))
    rng.shuffle(texts)
    return [" ".join(text) for text in texts]


def write_jsonl(path, rows):
    """Strings become rows whose id is their position."""
    rows = [row if isinstance(row, dict) else {"id": str(i), "text": row} for i, row in enumerate(rows)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def configure(*stages, **tables):
    return parse(Config, {**({"stage": stages} if stages else {}), **tables}, "test")


def run_on(folder, rows, config=None, **options):
    corpus = write_jsonl(folder / "corpus.jsonl", rows)
    return find([str(corpus)], config or Config(), folder / "out", and_apply=True, overwrite=True, **options)


def removals(record):
    """Each removed id, with the id that it matched."""
    return {row["id"]: row["matched_id"] for row in record.table().to_pylist()}
