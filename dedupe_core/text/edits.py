"""Token edit similarity (Lee et al. 2022): 1 − edits / tokens in the longer text."""

from array import array

import numpy as np

from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text.documents import Documents
from dedupe_core.text.shingles import shingle

MAX_TOKENS = 1 << 14
"""Longer texts are compared in parts, since the time grows with the square of the length."""
_ANCHOR_TOKENS = 8
_PAIRS_PER_CALL = 4096


def edit_similarity(tokens: Ragged, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the similarity of each pair of rows `a[i]` and `b[i]` of `Documents.sequences`.

    For texts of more than `MAX_TOKENS`, the result may be too low, but never too high.
    """
    sizes = tokens.sizes
    longer = np.maximum(sizes[a], sizes[b])
    edits = np.empty(len(a), np.int64)
    short = np.flatnonzero(longer <= MAX_TOKENS)
    for start in range(0, len(short), _PAIRS_PER_CALL):
        pairs = short[start : start + _PAIRS_PER_CALL]
        edits[pairs] = _distances(tokens, a[pairs], b[pairs])
    for pair in np.flatnonzero(longer > MAX_TOKENS):
        edits[pair] = _distance_in_parts(tokens.row(a[pair]), tokens.row(b[pair]))
    return (longer - edits) / longer


def _distances(tokens: Ragged, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    from rapidfuzz import process  # most runs never need it
    from rapidfuzz.distance import Levenshtein

    rows = {row: array("Q", tokens.row(row).tobytes()) for row in np.union1d(a, b).tolist()}
    firsts, seconds = ([rows[row] for row in side.tolist()] for side in (a, b))
    return process.cpdist(firsts, seconds, scorer=Levenshtein.distance, score_hint=32)


def _distance_in_parts(first: np.ndarray, second: np.ndarray) -> int:
    """Split near the middle, at a run of tokens that each text has once, so that the parts stay in step."""
    longer, shorter = sorted((first, second), key=lambda tokens: (len(tokens), tokens.tobytes()))[::-1]
    if not len(shorter):
        return len(longer)
    both = Ragged.of_sizes(np.concatenate([longer, shorter]), np.array([len(longer), len(shorter)]))
    if len(longer) <= MAX_TOKENS:
        return int(_distances(both, np.array([0]), np.array([1]))[0])
    # The texts' bytes would matter only for a text without tokens.
    runs = shingle(both, Documents.of(["", ""]).texts, _ANCHOR_TOKENS)
    (in_longer, longer_positions), (in_shorter, shorter_positions) = (
        _singles(runs.row(0)),
        _singles(runs.row(1)),
    )
    _, longer_shared, shorter_shared = np.intersect1d(
        in_longer, in_shorter, assume_unique=True, return_indices=True
    )
    here, there = len(longer) // 2, len(shorter) // 2
    off_centre = np.abs(longer_positions[longer_shared] - here)
    if off_centre.min(initial=here) < here // 2:
        anchor = off_centre.argmin()
        here, there = longer_positions[longer_shared[anchor]], shorter_positions[shorter_shared[anchor]]
    before = _distance_in_parts(longer[:here], shorter[:there])
    return before + _distance_in_parts(longer[here:], shorter[there:])


def _singles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values that occur once, and their positions."""
    order = np.argsort(values)
    ordered = values[order]
    differs = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    single = differs[1:] & differs[:-1]
    return ordered[single], order[single]
