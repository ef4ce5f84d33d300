"""Stepping through UTF-8 bytes in a kernel."""

import numpy as np

from dedupe_core.kernels.jit import lean_kernel

_REPLACEMENT = 0xFFFD


@lean_kernel
def decode(data: np.ndarray, at: np.uint64, end: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The code point at `at`, and where the next begins. A byte that starts no valid one is U+FFFD."""
    lead, after = np.int64(data[at]), at + np.uint64(1)
    if lead < 0x80:
        return np.uint64(lead), after
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + np.uint64(width) > end:
        return np.uint64(_REPLACEMENT), after
    point = lead & (0x7F >> width)
    for step in range(1, width):
        byte = data[at + np.uint64(step)]
        if byte & 0xC0 != 0x80:
            return np.uint64(_REPLACEMENT), after
        point = point << 6 | byte & 0x3F
    if point > 0x10FFFF or (width > 2 and point < 1 << 5 * width - 4):
        return np.uint64(_REPLACEMENT), after
    return np.uint64(point), at + np.uint64(width)


@lean_kernel
def decode_backward(data: np.ndarray, start: np.uint64, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The code point that ends just before `at`, and where it begins, which is `start` at the earliest."""
    first = at - np.uint64(1)
    while first > start and at - first < 4 and data[first] & 0xC0 == 0x80:
        first -= np.uint64(1)
    point, after = decode(data, first, at)
    return (point, first) if after == at else (np.uint64(_REPLACEMENT), at - np.uint64(1))
