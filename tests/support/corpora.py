"""Small seeded corpora, and short ways to run the engine on them."""

from benchmarks.inputs import SYLLABLES, edited, families, words, write_jsonl
from dedupe_core.config import Config, parse
from dedupe_core.pipeline.runs import find

__all__ = ["SYLLABLES", "configure", "edited", "families", "removals", "run_on", "words", "write_jsonl"]


def configure(*stages, **tables):
    return parse(Config, {**({"stage": stages} if stages else {}), **tables}, "test")


def run_on(folder, rows, config=None, **options):
    corpus = write_jsonl(folder / "corpus.jsonl", rows)
    return find([str(corpus)], config or Config(), folder / "out", and_apply=True, overwrite=True, **options)


def removals(record):
    """Each removed id, with the id that it matched."""
    return {row["id"]: row["matched_id"] for row in record.table().to_pylist()}
