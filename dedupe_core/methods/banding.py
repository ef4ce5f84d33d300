"""How a method proposes candidates: it gives each document keys, and documents with a key in common meet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text.documents import Documents


class Bands(NamedTuple):
    """The keys of a batch of documents."""

    keys: np.ndarray
    """Well-mixed uint64 values of shape (rows, bands). Keys of different bands must differ."""
    hints: np.ndarray | None = None
    """Numbers of shape (rows, any width) that travel with the keys to `Banding.split_buckets`."""
    owners: np.ndarray | None = None
    """For each row, its document's index in the batch. Without it, row `i` belongs to document `i`."""


@dataclass(frozen=True, eq=False)
class Banding:
    """A method's candidate search, fitted to one corpus. Only `keys` is required.

    It is sent to workers, so its functions must pickle: use methods and `functools.partial`, not lambdas.
    """

    keys: Callable[[Documents], Bands]
    """Computes the keys of a batch. A document's keys must not depend on the rest of its batch."""
    bands: int = 1
    """The number of keys that a document has. It only sizes the tasks, as the next two fields do."""
    extra_keys: int = 0
    """About how many more keys the whole corpus has, if their number grows with a text's length."""
    extra_bytes: int = 0
    """The most bytes that travel with each key as hints, or with each candidate in `columns`."""
    columns: tuple[str, ...] = ()
    """The columns that the verifier reads besides `Stage.columns`."""
    split_buckets: Callable[[Ragged, np.ndarray], Ragged] | None = None
    """Splits buckets by their hints before any text is read, without losing a match.

    It takes the buckets and the hints. The members of buckets, given and returned, are rows of the hints.
    """
    priority: Callable[[Documents], np.ndarray] | None = None
    """Gives each document a number that overrules the keep order. The lower number stays."""
    key_is_digest: bool = False
    """Whether the only key is the digest of the text, which a corpus has at hand."""
    candidates_match: bool = False
    """Whether the method accepts every candidate pair, so that identical texts need be read only once."""
    matches_are_equal: bool = False
    """Whether matching documents are equal in what is compared, so that they all match each other."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What the fitting found, as fields of the stage's `StageSummary`."""

    def key_count(self, documents: int) -> int:
        """Estimate the number of keys of a corpus with this many documents."""
        return documents * self.bands + self.extra_keys
