"""Kernels that find where JSON records start and stop in raw bytes. Parsing them is left to a library."""

from typing import Any

import numba
import numpy as np

from dedupe_core.formats.base import MAX_NESTING_DEPTH
from dedupe_core.kernels.jit import kernel

NEWLINE, QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, CLOSE_BRACKET = b'\n"\\,{}]'
_ANY_BRACKET = 0x20
"""With this bit set, square brackets become braces."""

_memchr: Any = numba.types.ExternalFunction("memchr", numba.intp(numba.intp, numba.intc, numba.intp))
_memmove: Any = numba.types.ExternalFunction("memmove", numba.intp(numba.intp, numba.intp, numba.intp))


@kernel
def _is_space(byte: int) -> bool:
    return byte == 32 or byte == 10 or byte == 13 or byte == 9


@kernel
def _trim(block: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    while start < stop and _is_space(block[start]):
        start += 1
    while start < stop and _is_space(block[stop - 1]):
        stop -= 1
    return start, stop


@kernel
def line_spans(block: np.ndarray, last: bool) -> tuple[np.ndarray, int, int]:
    """The start and stop of each line that is not blank, the bytes that whole lines take, and their number.

    Only in the `last` block is a line whole without its newline.
    """
    spans = np.empty((1024, 2), np.int64)
    address = np.intp(block.ctypes.data)
    count = start = lines = 0
    while start < len(block):
        found = _memchr(address + start, NEWLINE, len(block) - start)
        if not (found or last):
            break
        stop = found - address + 1 if found else len(block)
        first, end = _trim(block, start, stop)
        if first < end:
            if count == len(spans):
                spans = np.concatenate((spans, spans))
            spans[count, 0], spans[count, 1] = start, stop
            count += 1
        start = stop
        lines += 1
    return spans[:count], start, lines


@kernel
def _closing_quote(block: np.ndarray, at: int, stop: int) -> int:
    address = np.intp(block.ctypes.data)
    while at + 1 < stop:
        found = _memchr(address + at + 1, QUOTE, stop - at - 1)
        if found == 0:
            break
        at = escapes = found - address
        while block[escapes - 1] == BACKSLASH:
            escapes -= 1
        if (at - escapes) % 2 == 0:
            return at
    return stop


@kernel
def _value_end(block: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """The first comma or closing bracket that is not part of the value at `start`, and the value's depth."""
    depth = deepest = 0
    at = start
    while at < stop:
        byte = block[at]
        if byte == QUOTE:
            at = _closing_quote(block, at, stop)
        elif byte | _ANY_BRACKET == OPEN_BRACE:
            depth += 1
            deepest = max(deepest, depth)
        elif depth == 0 and (byte == COMMA or byte | _ANY_BRACKET == CLOSE_BRACE):
            return at, deepest
        elif byte | _ANY_BRACKET == CLOSE_BRACE:
            depth -= 1
        at += 1
    return stop, deepest


@kernel
def element_spans(block: np.ndarray) -> tuple[np.ndarray, int, bool]:
    """Return the span of each whole element of an array, the bytes that they take, and whether it ended.

    An element's span begins with the white space before it. The commas between spans become spaces.
    """
    spans = np.empty((1024, 2), np.int64)
    count = start = 0
    while True:
        stop, _ = _value_end(block, start, len(block))
        while stop < len(block) and block[stop] == CLOSE_BRACE:  # a stray one spoils its element only
            stop, _ = _value_end(block, stop + 1, len(block))
        if stop == len(block):
            return spans[:count], start, False
        first, end = _trim(block, start, stop)
        if first < end:
            if count == len(spans):
                spans = np.concatenate((spans, spans))
            spans[count, 0], spans[count, 1] = start, end
            count += 1
        if block[stop] == CLOSE_BRACKET:
            return spans[:count], stop + 1, True
        block[stop] = 32
        start = stop + 1


@kernel
def too_deep(record: np.ndarray) -> bool:
    # Counting brackets is vectorised, and spares nearly every record the walk.
    brackets: Any = np.int32(0)
    for at in range(len(record)):
        brackets = np.int32(brackets + (np.uint8(record[at] | _ANY_BRACKET) == OPEN_BRACE))
    return brackets > MAX_NESTING_DEPTH and _value_end(record, 0, len(record))[1] > MAX_NESTING_DEPTH


@kernel
def all_objects(block: np.ndarray, spans: np.ndarray) -> bool:
    """Whether each span has braces at both ends, and is within the limit on nesting.

    No JSON value has `}` before `{`, so none then runs on into the next span: if a parser finds as many
    records as there are spans, it found one in each.
    """
    for index in range(len(spans)):
        start, stop = _trim(block, spans[index, 0], spans[index, 1])
        if start == stop or block[start] != OPEN_BRACE or block[stop - 1] != CLOSE_BRACE:
            return False
        if stop - start > MAX_NESTING_DEPTH and too_deep(block[start:stop]):
            return False
    return True


@kernel
def joined(block: np.ndarray, spans: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Concatenate the bytes of the spans whose flag is set."""
    out, filled = np.empty(len(block), np.uint8), 0
    source, target = np.intp(block.ctypes.data), np.intp(out.ctypes.data)
    for index in range(len(spans)):
        if flags[index]:
            start, stop = spans[index, 0], spans[index, 1]
            _memmove(target + filled, source + start, stop - start)
            filled += stop - start
    return out[:filled]
