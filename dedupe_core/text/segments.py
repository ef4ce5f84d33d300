"""Lines, paragraphs, sentences and tokens, as rows of (start, end) in the bytes of a batch of texts."""

from typing import Any

import numpy as np

from dedupe_core.kernels.bits import bit_length, bytes_between, popcount
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.tokens import locate_words

_NEWLINE, _RETURN, _SPACE = b"\n\r "


def _codes(characters: str) -> np.ndarray:
    return np.array([int.from_bytes(character.encode()) for character in characters])


_STOPS = _codes(".!?…")
"""These end a sentence before a space."""
_FULL_STOPS = _codes("。！？।॥؟۔։።။")
"""These end a sentence even if no space follows."""
_ASCII_ENDS = (_NEWLINE, *_STOPS[_STOPS < 128].tolist())
_CLOSERS = _codes("\"')]»’”」』）")


def lines(texts: Ragged, paragraphs: bool) -> Ragged:
    """Return the lines or paragraphs that are not blank, as (start, end, end of the break that follows)."""
    return Ragged(*_lines(*texts, paragraphs))


def sentences(texts: Ragged) -> Ragged:
    """Return each text's sentences. A line break ends one too, and the spaces between belong to none."""
    return Ragged(*_sentences(*texts, _STOPS, _FULL_STOPS, _CLOSERS))


def words_and_marks(texts: Ragged) -> Ragged:
    """Return each text's words and the runs of punctuation between them, which leaves only spaces out."""
    boundaries = np.zeros(len(texts.values) + 1, np.bool_)
    boundaries[locate_words(texts, Normalisation())[1].ravel()] = True
    return Ragged(*_between(*texts, boundaries))


def windows(units: Ragged, width: int) -> Ragged:
    """Return (start, end) for every run of `width` units in each text. A text with fewer has no run."""
    sizes = np.maximum(units.sizes - width + 1, 0)
    runs = Ragged.of_sizes(np.empty((sizes.sum(), 2), np.int64), sizes)
    _windows(*units, width, *runs)
    return runs


@kernel
def _windows(
    units: np.ndarray, unit_offsets: np.ndarray, width: int, runs: np.ndarray, offsets: np.ndarray
) -> None:
    for row in range(len(offsets) - 1):
        for run in range(offsets[row], offsets[row + 1]):
            first = unit_offsets[row] + run - offsets[row]
            runs[run, 0], runs[run, 1] = units[first, 0], units[first + width - 1, 1]


@kernel
def _lines(data: np.ndarray, text_offsets: np.ndarray, paragraphs: bool) -> tuple[np.ndarray, np.ndarray]:
    breaks, found = np.empty(len(data) + 1, np.int32), np.uint64(0)
    for at in range(len(data)):  # without a branch, which would be mispredicted at every line
        breaks[found] = at
        found += np.uint64(data[at] == _NEWLINE)
    breaks[found] = len(data)
    units = np.empty((np.int64(found) + len(text_offsets), 3), np.int64)
    offsets, count, following = np.zeros(len(text_offsets), np.int64), 0, 0
    for row in range(len(text_offsets) - 1):
        start, last, goes_on = text_offsets[row], text_offsets[row + 1], False
        while start < last:
            end = min(breaks[following], last)
            following += end < last
            after = min(end + 1, last)
            end -= end > start and data[end - 1] == _RETURN
            filled = end
            while filled > start and data[filled - 1] <= _SPACE:
                filled -= 1
            if filled > start:
                if not goes_on:
                    units[count, 0] = start
                    count += 1
                units[count - 1, 1], units[count - 1, 2] = end, after
            elif paragraphs and count > offsets[row]:
                units[count - 1, 2] = after
            start, goes_on = after, paragraphs and filled > start
        offsets[row + 1] = count
    return units[:count], offsets


@kernel
def _sentences(
    data: np.ndarray, text_offsets: np.ndarray, stops: np.ndarray, full_stops: np.ndarray, closers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    units = np.empty((len(data) // 2 + len(text_offsets), 2), np.int64)
    offsets, count = np.zeros(len(text_offsets), np.int64), 0
    for row in range(len(text_offsets) - 1):
        at, last = text_offsets[row], text_offsets[row + 1]
        is_open = stopped = fully_stopped = False
        while at < last:
            if is_open and not (stopped or fully_stopped) and at + 64 <= last:
                skipped, filled = _plain_run(data, at)
                units[count - 1, 1] = at + filled if filled else units[count - 1, 1]
                at += skipped
                if skipped == 64:
                    continue
            start, code = at, np.int64(data[at])
            at += 1
            if code <= _SPACE:
                is_open &= not (stopped or fully_stopped or code == _NEWLINE)
                continue
            while code >= 0xC0 and at < min(last, start + 4) and data[at] & 0xC0 == 0x80:
                code, at = code << 8 | data[at], at + 1
            plain = ord("a") <= code <= ord("z")
            stop, full_stop = not plain and code in stops, code >= 0xC0 and code in full_stops
            trails = (stopped or fully_stopped) and (stop or full_stop or code in closers)
            if not is_open or (fully_stopped and not trails):
                units[count, 0], is_open, trails = start, True, False
                count += 1
            units[count - 1, 1] = at
            stopped, fully_stopped = stop or (stopped and trails), full_stop or (fully_stopped and trails)
        offsets[row + 1] = count
    return units[:count], offsets


@kernel
def _plain_run(data: np.ndarray, at: int) -> tuple[int, int]:
    """Count the next bytes, up to 64, that cannot end a sentence: with and without trailing spaces."""
    telling = bytes_between(data, at, 128, 255)
    for byte in _ASCII_ENDS:
        telling |= bytes_between(data, at, byte, byte)
    before = ~telling & (telling - np.uint64(1))
    filled: Any = np.int64(bit_length(before & bytes_between(data, at, _SPACE + 1, 127)))
    return popcount(before), filled


@kernel
def _between(
    data: np.ndarray, text_offsets: np.ndarray, boundaries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    units, offsets = np.empty((len(data) + 1, 2), np.int64), np.zeros(len(text_offsets), np.int64)
    count = np.uint64(0)
    for row in range(len(text_offsets) - 1):
        is_open = False
        for at in range(np.uint64(text_offsets[row]), np.uint64(text_offsets[row + 1])):
            filled = data[at] > _SPACE
            goes_on = is_open & filled & ~boundaries[at]
            units[count, 1] = at
            count += np.uint64(is_open & ~goes_on)
            units[count, 0] = units[count, 0] if goes_on else np.int64(at)
            is_open = filled
        units[count, 1] = text_offsets[row + 1]
        count += np.uint64(is_open)
        offsets[row + 1] = count
    return units[:count], offsets
