"""Named splits. Where the input holds training and evaluation rows, the evaluation rows all stay."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_core.corpus.shards import Corpus
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.formats import format_of
from dedupe_core.formats.base import Input, InputFile
from dedupe_core.formats.names import kind_of
from dedupe_core.kernels.ragged import inverse
from dedupe_core.text.documents import field_column

SPLIT_FIELD = "split"
TRAINING = frozenset({"train", "training"})
EVALUATION = frozenset({"test", "testing", "eval", "evaluation", "validation", "valid", "val", "dev"})
SUFFIX = "[ _-]?(data|set|dataset|split)$"
"""What may follow a split's name, as in `Test Data` and `trainset`."""


def split_fields(files: Sequence[InputFile], options: Input) -> tuple[str, ...]:
    """Return the field that names each row's split if every file has it, and otherwise nothing."""
    spellings = set()
    for record in (record for file in files for record in format_of(file, options).head(1)):
        name = next((name for name in record if name.strip().lower() == SPLIT_FIELD), SPLIT_FIELD)
        if not isinstance(record.get(name), str):
            return ()
        spellings.add(name)
    return (SPLIT_FIELD,) if len(spellings) > 1 else tuple(spellings)


def evaluation_rows(runner: TaskRunner, corpus: Corpus, options: Input, fields: Sequence[str]) -> np.ndarray:
    """For each document, whether it is in an evaluation split. Without a training split, none is.

    `fields` is the result of `split_fields`.
    """
    parts = [
        part
        for file, start, stop in zip(corpus.files, corpus.file_starts, corpus.file_starts[1:], strict=False)
        for part in _parts(file, stop - start, options if start < corpus.input_size else None)
    ]
    rows = np.array([count for _, count in parts], np.int64)
    training, evaluation = (
        np.repeat(np.array([name in own for name, _ in parts], np.bool_), rows)
        for own in (TRAINING, EVALUATION)
    )
    for column in map(field_column, fields if corpus.input_size else ()):
        values = corpus.fetch(runner, "reading-splits", np.arange(corpus.input_size), [column])[column]
        values = pc.utf8_lower(pc.utf8_trim_whitespace(values.cast(pa.large_string())))
        for flags, own in ((training, TRAINING), (evaluation, EVALUATION)):
            flags[: corpus.input_size] |= pc.is_in(values, pa.array(own, values.type)).to_numpy()
    evaluation[corpus.input_size :] = False
    return evaluation & (training & ~evaluation)[: corpus.input_size].any()


def evaluation_first(priority: np.ndarray, evaluation: np.ndarray) -> np.ndarray:
    """Return a keep priority under which evaluation rows come before all others."""
    return inverse(np.lexsort((priority, ~evaluation))) if evaluation.any() else priority


def _parts(file: InputFile, rows: int, options: Input | None) -> list[tuple[str | None, int]]:
    """Return the split and the number of rows of each part of a file. Most files are one part.

    Without `options`, as for a reference, the file is not opened.
    """
    *folders, name = file.name.split("/")
    # The name of a file that is one document, such as `test_io.py`, names no split.
    words = [folder.lower().removeprefix(f"{SPLIT_FIELD}=") for folder in reversed(folders)]
    of_file = _split_among([*words, *(_words(name) if file.role == "records" else ())])
    may_have_parts = rows > 1 and kind_of(name) in ("json", "xlsx")  # spares opening every file
    parts = format_of(file, options).parts() if options and may_have_parts else []
    return [(_split_among(_words(title)) or of_file, count) for title, count in parts] or [(of_file, rows)]


def _words(name: str) -> list[str]:
    """Return a name's words, with any for training last: `train-test` is taken for evaluation data."""
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return sorted(words, key=TRAINING.__contains__)


def _split_among(names: list[str]) -> str | None:
    bare = (re.sub(SUFFIX, "", name) for name in names)
    return next((name for name in bare if name in TRAINING | EVALUATION), None)
