"""A JSON file as blocks of whole records, read into one buffer that is used again and again."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dedupe_core.errors import DupelabError
from dedupe_core.formats.base import BATCH_BYTES, MAX_RECORD_BYTES, TOO_LARGE, Input, InputSplit
from dedupe_core.formats.json.spans import NEWLINE, element_spans, line_spans
from dedupe_core.formats.streams import BOM, Unreadable, compression, is_utf8, open_bytes


@dataclass(frozen=True)
class Block:
    """Whole records, in a buffer that the next block overwrites. `spans` has each one's start and stop."""

    split: InputSplit
    data: np.ndarray
    spans: np.ndarray
    lines_before: int
    """The number of lines of the split that come before the block."""

    def record(self, index: int) -> bytes:
        start, stop = self.spans[index]
        return self.data[start:stop].tobytes()

    def location(self, index: int) -> str:
        record = self.record(index)
        first = self.spans[index, 0] + len(record) - len(record.lstrip())
        return _line(self.split, self.lines_before + int(np.searchsorted(self._line_ends, first)))

    @cached_property
    def _line_ends(self) -> np.ndarray:
        return np.flatnonzero(self.data == NEWLINE)


def is_seekable(split: InputSplit, options: Input) -> bool:
    return is_utf8(options.encoding) and not compression(split.file)


def line_blocks(split: InputSplit, options: Input, size: int = BATCH_BYTES) -> Iterator[Block]:
    with open_bytes(split.file, options.encoding) as stream:
        window = _Window(split, options, stream, size)
        while not window.ended:
            data = window.fill()
            spans, used, lines = line_spans(data, window.ended)
            if len(spans):
                yield Block(split, data[:used], spans, window.lines)
            window.advance(used, lines)


def array_blocks(split: InputSplit, options: Input, size: int = BATCH_BYTES) -> Iterator[Block]:
    with open_bytes(split.file, options.encoding) as stream:
        window = _Window(split, options, stream, size)
        opening = window.fill()[:4096].tobytes().partition(b"[")[0]
        window.advance(len(opening) + 1, opening.count(b"\n"))
        closed = False
        while not closed:
            data = window.fill()
            spans, used, closed = element_spans(data)
            lines = _newlines(data[:used])
            if len(spans):
                yield Block(split, data[: spans[-1, 1]], spans, window.lines)
            window.advance(used, lines)
            if window.ended and not closed:
                raise window.error("the array never ends: it is truncated, or a quote or bracket is open.")
        while len(data := window.fill()):
            if data.tobytes().strip():
                raise window.error("more follows the array's end.")
            window.advance(len(data), _newlines(data))


def single_block(split: InputSplit, options: Input) -> Iterator[Block]:
    with open_bytes(split.file, options.encoding) as stream:
        window = _Window(split, options, stream, BATCH_BYTES)
        data = window.fill()
        while not window.ended:
            data = window.fill()
        yield Block(split, data, np.array([[0, len(data)]], np.int64), 0)


class _Window:
    """The bytes of an input split that have been read and not yet used."""

    def __init__(self, split: InputSplit, options: Input, stream: Any, size: int) -> None:
        self._split, self._stream, self._size = split, stream, size
        self._left = split.stop - split.start if is_seekable(split, options) else 1 << 62
        if split.start:
            stream.seek(split.start)
        self._buffer = np.empty(min(size, self._left + 1), np.uint8)
        self._held = self.lines = 0
        self._fresh = not split.start
        self.ended = False

    def fill(self) -> np.ndarray:
        if self._held > MAX_RECORD_BYTES:
            raise self.error(f"{TOO_LARGE}.")
        wanted = min(max(self._size, 2 * self._held), self._held + self._left + 1, MAX_RECORD_BYTES + 1)
        if wanted > len(self._buffer):
            held, self._buffer = self._buffer[: self._held], np.empty(wanted, np.uint8)
            self._buffer[: self._held] = held
        while self._held < wanted and not self.ended:
            room = memoryview(self._buffer.data)[self._held : min(wanted, self._held + self._left)]
            try:
                count = self._stream.readinto(room) if self._left else 0
            except Unreadable as error:
                raise self.error(error, at_end=True) from error
            self._held += count
            self._left -= count
            self.ended = not count
        if self._fresh and self._buffer[: self._held][: len(BOM)].tobytes() == BOM:
            self.advance(len(BOM), 0)
        self._fresh = False
        return self._buffer[: self._held]

    def advance(self, used: int, lines: int) -> None:
        self._buffer[: self._held - used] = self._buffer[used : self._held]
        self._held -= used
        self.lines += lines

    def error(self, cause: object, at_end: bool = False) -> DupelabError:
        """Return an error located at the first held byte that is not white space, or `at_end` at the last."""
        held = self._buffer[: self._held]
        before = held if at_end else held[: np.argmax(held > ord(" ")) if len(held) else 0]
        return self._split.file.error(cause, _line(self._split, self.lines + _newlines(before)))


def _newlines(data: np.ndarray) -> int:
    return int(np.count_nonzero(data == NEWLINE))


def _line(split: InputSplit, lines_before: int) -> str:
    """Return "line N" for a message. Only now are the lines of earlier splits counted."""
    if split.start:
        with open_bytes(split.file) as stream:
            for at in range(0, split.start, BATCH_BYTES):
                lines_before += stream.read(min(BATCH_BYTES, split.start - at)).count(b"\n")
    return f"line {lines_before + 1}"
