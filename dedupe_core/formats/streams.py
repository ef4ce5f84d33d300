"""A file's bytes, through its compression and its encoding."""

import codecs
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from typing import Any, TypeVar

import pyarrow as pa
from isal import igzip, isal_zlib
from upath import UPath

from dedupe_core import storage
from dedupe_core.formats.base import BATCH_BYTES, InputFile
from dedupe_core.formats.names import compression_of
from dedupe_core.threads import ahead

BOM = codecs.BOM_UTF8
_DAMAGE: Any = (OSError, EOFError, isal_zlib.error)
_CHUNK = 1 << 16
Part = TypeVar("Part")


class Unreadable(Exception):
    """The bytes cannot be had from here on, so not even `skip_bad` can go on."""


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def undecodable(encoding: str) -> str:
    return f"the bytes are not valid {encoding.upper()}. Name the file's encoding with --encoding"


@contextmanager
def open_bytes(file: InputFile, encoding: str = "utf-8") -> Iterator[Any]:
    """The unpacked contents in UTF-8. Bytes that are not valid in `encoding` come out as invalid UTF-8."""
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(storage.open_input(file.path))
        except OSError as error:
            raise file.error(f"cannot be read: {error}") from error
        if compression := compression_of(file.name):
            if not file.size:
                raise file.error(f"the {compression} archive is truncated: it has no bytes.")
            stream = _Chunks(stack.enter_context(read_ahead(_unpacked(stream, compression), file)))
        try:
            yield stream if is_utf8(encoding) else _Chunks(_decoded(stream, encoding))
        except Unreadable as error:
            raise file.error(error) from error


@contextmanager
def open_seekable(file: InputFile) -> Iterator[pa.NativeFile]:
    """For formats that are not read from front to back. A packed file is unpacked to a temporary one."""
    with open_bytes(file) as stream:
        if not compression_of(file.name):
            yield stream
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked, _CHUNK)
            unpacked.seek(0)
            yield pa.PythonFile(unpacked, "r")


@contextmanager
def create_bytes(file: InputFile, out: UPath, encoding: str = "utf-8") -> Iterator[Any]:
    """The reverse of `open_bytes`: takes UTF-8, and stores it as `file` is stored."""
    with storage.create(out) as sink, ExitStack() as stack:
        if compression_of(file.name) == "gzip":
            sink = stack.enter_context(igzip.IGzipFile("", "wb", 1, sink, mtime=0))
        elif compression_of(file.name) == "zstd":
            sink = stack.enter_context(pa.CompressedOutputStream(sink, "zstd"))
        yield sink if is_utf8(encoding) else _Encoded(sink, encoding)


def read_ahead(parts: Iterator[Part], file: InputFile) -> AbstractContextManager[Iterator[Part]]:
    """For a small file, a thread would cost more than it saves."""
    return closing(ahead(parts)) if file.size > BATCH_BYTES else nullcontext(parts)


def _unpacked(packed: pa.NativeFile, compression: str) -> Iterator[bytearray]:
    stream = (
        igzip.IGzipFile(fileobj=packed) if compression == "gzip" else pa.CompressedInputStream(packed, "zstd")
    )
    size, ended = _CHUNK, False
    while not ended:
        chunk = bytearray()
        try:
            # A little at a time, so that damage is met close to the line that it spoils.
            while len(chunk) < size and (piece := stream.read(_CHUNK)):
                chunk += piece
        except _DAMAGE as error:
            yield chunk
            raise Unreadable(f"the {compression} archive is truncated or damaged ({error}).") from error
        size, ended = BATCH_BYTES, not piece
        yield chunk


def _decoded(stream: Any, encoding: str) -> Iterator[bytes]:
    chunks = codecs.iterdecode(iter(lambda: stream.read(_CHUNK), b""), encoding, "surrogateescape")
    try:
        yield from (text.encode("utf-8", "surrogatepass") for text in chunks)
    except UnicodeError as error:
        raise Unreadable(f"{undecodable(encoding)}.") from error


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[Any]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(filter(None, self._chunks), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


class _Encoded:
    def __init__(self, sink: Any, encoding: str) -> None:
        self._sink = sink
        self._encoder = codecs.getincrementalencoder(encoding)("surrogateescape")

    def write(self, characters: Any) -> None:
        self._sink.write(self._encoder.encode(str(characters, "utf-8", "surrogatepass")))
