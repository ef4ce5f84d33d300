"""Tokens to 64-bit shingle hashes, as sequences, sets and bags."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dedupe_core.kernels.bits import mix
from dedupe_core.kernels.hashing import xxh64
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text.normalise import Normalisation

Unit = Literal["word", "char"]

_STEP = np.uint64(0xD6E8FEB86659FD93)
_EMPTY = np.uint64(0)


@dataclass(frozen=True)
class Shingling:
    """How a text becomes shingles."""

    unit: Unit = "word"
    size: int = 5
    normalisation: Normalisation = field(default_factory=Normalisation)

    @property
    def code(self) -> str:
        """The unit and size in short, as in names and columns: `w3` is three words."""
        return f"{self.unit[0]}{self.size}"

    def __str__(self) -> str:
        return f"{self.size} {'word' if self.unit == 'word' else 'character'}{'s' * (self.size != 1)}"


def shingle(tokens: Ragged, texts: Ragged, size: int) -> Ragged:
    """Hash every run of `size` tokens of each text.

    A text with fewer tokens has one shingle. A text without tokens has one too, which is the hash of its
    bytes.
    """
    sizes = np.maximum(tokens.sizes - size + 1, 1)
    shingles = Ragged.of_sizes(np.empty(sizes.sum(), np.uint64), sizes)
    _hash_shingles(*tokens, *texts, size, *shingles)
    return shingles


def as_sets(rows: Ragged) -> Ragged:
    """Return each row without its repeats."""
    return Ragged(*_distinct(*rows, rows.sizes.max(initial=0), False))


def as_bags(rows: Ragged) -> Ragged:
    """Return each row with its repeats made distinct, so that two rows overlap as their bags do."""
    return Ragged(*_distinct(*rows, rows.sizes.max(initial=0), True))


@kernel
def table_size(items: int) -> int:
    """Return the number of slots that makes a hash table so sparse that a probe seldom takes two steps."""
    slots = 16
    while slots < items * (8 if items < 1 << 14 else 2):
        slots *= 2
    return slots


@kernel
def find_slot(table: np.ndarray, mask: np.uint64, value: np.uint64) -> np.uint64:
    """Return the slot where a well-mixed value is, or belongs. The `mask + 1` slots hold 0 if free."""
    slot = value & mask
    while min(table[slot], table[slot] ^ value) != _EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _hash_shingles(
    tokens: np.ndarray,
    token_offsets: np.ndarray,
    data: np.ndarray,
    text_offsets: np.ndarray,
    size: int,
    shingles: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """A shingle's hash is a polynomial in its tokens' hashes, mixed."""
    oldest_weight = np.uint64(1)
    for _ in range(size):
        oldest_weight *= _STEP
    for row in range(len(offsets) - 1):
        words = tokens[token_offsets[row] : token_offsets[row + 1]]
        out = shingles[offsets[row] : offsets[row + 1]]
        if not len(words):
            out[0] = xxh64(data, text_offsets[row], text_offsets[row + 1])
        elif size <= 8 and len(out) >= 64:
            _in_passes(words, size, out)
        else:
            _rolling(words, size, oldest_weight, out)
    for i in range(len(shingles)):
        shingles[i] = mix(shingles[i])


@kernel
def _rolling(words: np.ndarray, size: int, oldest_weight: np.uint64, out: np.ndarray) -> None:
    window = _EMPTY
    for i in range(min(size, len(words))):
        window = window * _STEP + words[i]
    out[0] = window
    for i in range(len(out) - 1):
        window = window * _STEP + (words[np.uint64(i + size)] - words[i] * oldest_weight)
        out[i + 1] = window


@kernel
def _in_passes(words: np.ndarray, size: int, out: np.ndarray) -> None:
    """A few passes of vector code beat rolling, where each hash waits for the last."""
    for i in range(len(out)):
        out[i] = words[i]
    for shift in range(1, size):
        for i in range(len(out)):
            out[i] = out[i] * _STEP + words[np.uint64(i + shift)]


@kernel
def _distinct(
    values: np.ndarray, offsets: np.ndarray, longest: int, number_repeats: bool
) -> tuple[np.ndarray, np.ndarray]:
    out, out_offsets = np.empty(len(values), np.uint64), np.zeros(len(offsets), np.int64)
    table = np.empty(table_size(longest) * 4, np.uint64)
    repeats = np.empty(len(table) if number_repeats else 0, np.uint64)
    count = np.uint64(0)
    for row in range(len(offsets) - 1):
        slots = table_size(offsets[row + 1] - offsets[row])
        table[:slots] = _EMPTY
        for value in values[offsets[row] : offsets[row + 1]]:
            slot = find_slot(table, np.uint64(slots - 1), value)
            new = table[slot] == _EMPTY
            table[slot] = value
            if number_repeats:
                repeats[slot] = _EMPTY if new else repeats[slot] + np.uint64(1)
                out[count] = mix(value + repeats[slot])
            else:
                out[count] = value
            count += np.uint64(new or number_repeats)
        out_offsets[row + 1] = count
    return out[: out_offsets[-1]], out_offsets
