"""The 64-bit digest that names a text in labels and configurations: XXH64 of its UTF-8 bytes, seed 0."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import xxhash

from dedupe_core.kernels.bits import load
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged

_P1, _P2, _P3, _P4, _P5 = np.array(
    [0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5],
    np.uint64,
)
_ZERO = np.uint64(0)


def digests(texts: pa.LargeStringArray) -> np.ndarray:
    return digest_rows(*Ragged.of_texts(texts))


def digest_of(text: str) -> int:
    return xxhash.xxh64_intdigest(text.encode())


def to_hex(digest: int) -> str:
    return f"{digest:016x}"


def from_hex(digests: Iterable[str]) -> np.ndarray:
    return np.array([int(digest, 16) for digest in digests], np.uint64)


@kernel
def digest_rows(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    result = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(result)):
        result[row] = xxh64(data, offsets[row], offsets[row + 1])
    return result


@kernel
def xxh64(data: np.ndarray, start: int, end: int) -> np.uint64:
    """Hash `data[start:end]`. The xxhash library would cost a Python call for each text."""
    at, state = start, _P5
    if end - start >= 32:
        a, b, c, d = _P1 + _P2, _P2, _ZERO, _ZERO - _P1
        while at + 32 <= end:
            a, b = _round(a, load(data, at, 8)), _round(b, load(data, at + 8, 8))
            c, d = _round(c, load(data, at + 16, 8)), _round(d, load(data, at + 24, 8))
            at += 32
        state = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
        for lane in (a, b, c, d):
            state = (state ^ _round(_ZERO, lane)) * _P1 + _P4
    state += np.uint64(end - start)
    while at + 8 <= end:
        state = _rotate(state ^ _round(_ZERO, load(data, at, 8)), 27) * _P1 + _P4
        at += 8
    if at + 4 <= end:
        state = _rotate(state ^ load(data, at, 4) * _P1, 23) * _P2 + _P3
        at += 4
    for i in range(at, end):
        state = _rotate(state ^ np.uint64(data[i]) * _P5, 11) * _P1
    state = (state ^ state >> np.uint64(33)) * _P2
    state = (state ^ state >> np.uint64(29)) * _P3
    return state ^ state >> np.uint64(32)


@kernel
def _round(lane: np.uint64, word: np.uint64) -> np.uint64:
    return _rotate(lane + word * _P2, 31) * _P1


@kernel
def _rotate(value: np.uint64, bits: int) -> np.uint64:
    return value << np.uint64(bits) | value >> np.uint64(64 - bits)
