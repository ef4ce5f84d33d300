"""The passages that a run cut, with the text around them, for people to read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dedupe_core.pipeline.lookup import look_up
from dedupe_core.pipeline.record import CUTS, Record


@dataclass(frozen=True)
class Excerpt:
    """A cut, and the text around it as the input has it."""

    id: str
    stage: int
    method: str
    start: int
    end: int
    before: str
    cut: str
    after: str
    matched_id: str
    """The document or reference item in which the copy stayed."""


def excerpts(record: Record, rows: Sequence[int], context: int = 200) -> list[Excerpt]:
    """Return an `Excerpt` for each of these rows of `cuts.parquet`, with `context` characters on each side.

    The table has `record.counts["cuts"]` rows. The texts are read from the input, which must be unchanged.

        for excerpt in excerpts(record, range(min(record.counts["cuts"], 10))):
            print(excerpt.before, "[", excerpt.cut, "]", excerpt.after)
    """
    if not len(rows):
        return []
    cuts = record.table(CUTS).take(np.asarray(rows, np.int64))
    places = pa.table({"file": cuts["file"], "row": cuts["row"], "reference": np.zeros(len(cuts), np.bool_)})
    found = []
    for cut, text in zip(cuts.to_pylist(), look_up(record, places)["text"].to_pylist(), strict=True):
        start, end = cut["start"], cut["end"]
        around = text[max(start - context, 0) : start], text[start:end], text[end : end + context]
        found.append(Excerpt(cut["id"], cut["stage"], cut["method"], start, end, *around, cut["matched_id"]))
    return found
