"""Which encoding a file is in, when the user has named none."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from dedupe_core.formats.base import InputFile
from dedupe_core.formats.streams import Unreadable, open_bytes

UTF8 = "utf-8"
MAX_BYTES_SEARCHED = 64 << 20
"""How far into a file the first letters beyond ASCII are looked for."""
_SAMPLE_BYTES = 1 << 16
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_MARKS = {
    codecs.BOM_UTF8: UTF8,
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_WINDOWS = [*(f"cp{number}" for number in range(1250, 1258)), "cp874", "cp932", "gb18030", "cp949", "cp950"]
_LIKELIEST = ("cp1252", "cp932")
"""These win a tie. A few accents fit most code pages, and Japanese bytes also spell rare Korean syllables."""


def declared_encoding(opening: bytes, named: str | None) -> str | None:
    """The encoding that the user or a byte order mark names.

    It always has a byte order, so the mark is read and written as a character, and the order is kept.
    """
    marked = next((encoding for mark, encoding in _MARKS.items() if opening.startswith(mark)), None)
    if not named or (marked and marked.startswith(f"{codecs.lookup(named).name}-")):
        return marked
    return named


def unicode_encoding(opening: bytes, named: str | None) -> str | None:
    """Return the declared encoding, or UTF-16 or UTF-32 if the first bytes look like it, or None."""
    if declared := declared_encoding(opening, named):
        return declared
    return _best(opening[: min(len(opening) // 4 * 4, 4096)], _WIDE) if b"\0" in opening[:4] else None


def file_encoding(file: InputFile) -> str:
    """The encoding of a file that has no mark."""
    return _narrow_encoding(_chunks(file))


def document_encoding(content: bytes, named: str | None) -> str:
    if declared := declared_encoding(content, named):
        return declared
    with suppress(UnicodeDecodeError):
        content.decode()
        return UTF8
    return UTF8 if b"\0" in content else _narrow_encoding([content])


def _narrow_encoding(chunks: Iterable[bytes]) -> str:
    sample = bytearray()
    for chunk in chunks:
        if not chunk.isascii():
            sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        if len(sample) >= _SAMPLE_BYTES:
            break
    return UTF8 if _is_meant_as_utf8(sample) else _best(bytes(sample), _WINDOWS) or UTF8


def _is_meant_as_utf8(sample: bytearray) -> bool:
    """Whether the sample is mostly UTF-8. Damage in such a file must be reported, not read as a code page."""
    runs = [run[0] for run in islice(_BEYOND_ASCII.finditer(sample), _SAMPLE_BYTES)]
    letters = [run.decode(errors="ignore") for run in runs]
    broken = [len(run) - len(decoded.encode()) for run, decoded in zip(runs, letters, strict=True)]
    return sum(map(len, letters)) >= sum(broken) or 5 * broken.count(0) >= len(runs)


def _best(sample: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        return None
    ties = {
        name for it in matches if it.coherence >= best.coherence - 0.1 for name in it.could_be_from_charset
    }
    return next((name for name in _LIKELIEST if name in ties), codecs.lookup(best.encoding).name)


def _chunks(file: InputFile) -> Iterator[bytes]:
    """The start of a file, cut between words where it has any. Damage is left for the reader to report."""
    with open_bytes(file) as stream, suppress(Unreadable):
        rest, total = b"", 0
        while total < MAX_BYTES_SEARCHED and (chunk := stream.read(_SAMPLE_BYTES)):
            total += len(chunk)
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"), chunk.rfind(b" ")) + 1 or len(chunk)
            yield rest + chunk[:end]
            rest = chunk[end:]
        yield rest
