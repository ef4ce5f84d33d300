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
from dedupe_core.kernels.ragged import inverse
from dedupe_core.text.documents import field_column

SPLIT_FIELD = "split"
TRAINING = frozenset({"train", "training"})
EVALUATION = frozenset({"test", "testing", "eval", "evaluation", "validation", "valid", "val", "dev"})


def split_fields(files: Sequence[InputFile], options: Input) -> tuple[str, ...]:
    """Return the field that names each row's split if every file has it, and otherwise nothing."""
    firsts = (record for file in files for record in format_of(file, options).head(1))
    found = False
    for record in firsts:
        if not (found := isinstance(record.get(SPLIT_FIELD), str)):
            break
    return (SPLIT_FIELD,) * found


def evaluation_rows(runner: TaskRunner, corpus: Corpus, by_field: bool) -> np.ndarray:
    """For each document, whether it is in an evaluation split. Without a training split, none is."""
    names = [_split_in_name(file) for file in corpus.files]
    rows = np.diff(corpus.file_starts)
    training, evaluation = (
        np.repeat([name in own for name in names], rows) for own in (TRAINING, EVALUATION)
    )
    if by_field and corpus.input_size:
        column = field_column(SPLIT_FIELD)
        values = corpus.fetch(runner, "reading-splits", np.arange(corpus.input_size), [column])[column]
        values = pc.utf8_lower(pc.utf8_trim_whitespace(values.cast(pa.large_string())))
        for flags, own in ((training, TRAINING), (evaluation, EVALUATION)):
            flags[: corpus.input_size] |= pc.is_in(values, pa.array(own, values.type)).to_numpy()
    evaluation[corpus.input_size :] = False
    return evaluation & (training & ~evaluation)[: corpus.input_size].any()


def evaluation_first(priority: np.ndarray, evaluation: np.ndarray) -> np.ndarray:
    """Return a keep priority under which evaluation rows come before all others."""
    return inverse(np.lexsort((priority, ~evaluation))) if evaluation.any() else priority


def _split_in_name(file: InputFile) -> str | None:
    """Return the split that a path names, as `test/a.txt` and `data/test-00000.parquet` do.

    The name of a file that is one document, such as `test_io.py`, names none.
    """
    *folders, name = file.name.lower().split("/")
    words = [folder.removeprefix(f"{SPLIT_FIELD}=") for folder in reversed(folders)]
    if file.role == "records":
        words = [*words, *sorted(re.split("[^a-z]+", name), key=TRAINING.__contains__)]
    return next((word for word in words if word in TRAINING | EVALUATION), None)
