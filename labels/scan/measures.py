"""Everything that is measured about a pair of texts."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dedupe_core.methods.base import Matcher
from dedupe_core.text.documents import Documents
from dedupe_core.text.edits import edit_similarity
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.shingles import Shingling
from labels.pool.plan import Plan
from labels.pool.pool import Judged

_EDIT_TOKENS = 1024
"""Edit similarity costs the square of the length, so a pool measures it on the texts' openings."""


def measure(table: pa.Table, a: np.ndarray, b: np.ndarray, plan: Plan, threads: int = 1) -> pd.DataFrame:
    """The columns of `Pool.pairs`, but for the weight, for pairs of rows of a table of documents."""
    involved, local = np.unique(np.concatenate([a, b]), return_inverse=True)
    table, (first, second) = table.take(involved), local.reshape(2, -1)
    core = np.zeros(len(a), np.bool_)
    words = Shingling(normalisation=Normalisation(symbols=plan.symbols))

    def scores(stages: list[Matcher]) -> dict[str, np.ndarray]:
        documents, columns = Documents(table), {}
        for stage in stages:
            judge, name = stage.judge(documents), stage.net().name.removesuffix("_nosymbols")
            columns[name] = judge.score(first, second)
            if judge.accepts:
                core[judge.accepts(columns[name])] = True
        return columns

    def others() -> dict[str, np.ndarray]:
        documents = Documents(table)
        sizes, sources = documents.texts.sizes, table["source"].fill_null("").to_numpy()
        return {
            "containment": documents.dialogues.sets(replace(words, size=3)).containment(first, second),
            "length_ratio": np.minimum(sizes[first], sizes[second]) / np.maximum(sizes[first], sizes[second]),
            "numbers_differ": documents.numbers_replaced(first, second, plan.symbols),
            "same_source": sources[first] == sources[second],
        }

    def edits() -> dict[str, np.ndarray]:
        openings = Documents(table).dialogues.sequences(words).heads(_EDIT_TOKENS)
        return {"edit": edit_similarity(openings, first, second)}

    stages = plan.core()
    with ThreadPoolExecutor(threads) as executor:
        parts = [executor.submit(edits), executor.submit(others)]
        # Stages come in twos that read the same shingles.
        parts += [executor.submit(scores, stages[start : start + 2]) for start in range(0, len(stages), 2)]
        columns = {name: column for part in parts for name, column in part.result().items()}
    return pd.DataFrame({"a": a, "b": b, "core": core} | columns)


def sampled_removals(judged: Iterable[Judged], known: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The pairs in these settings' samples of removals that are not among the `known` ones."""
    codes = np.concatenate([np.empty(0, np.int64), *(each.sample_codes for each in judged)])
    codes = np.setdiff1d(codes, known)
    return codes >> 32, codes & 0xFFFFFFFF
