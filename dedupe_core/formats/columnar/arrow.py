"""Arrow files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from dedupe_core.formats.base import (
    BATCH_BYTES,
    InputFile,
    InputSplit,
    whole,
)
from dedupe_core.formats.columnar.base import Columnar, Copy, empty_batch
from dedupe_core.formats.columnar.batches import outer_columns
from dedupe_core.formats.selection import Selection

_END_MARK = b"\xff\xff\xff\xff\0\0\0\0"
_CODEC_MARKS = {b"\x04\x22\x4d\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}


class Arrow(Columnar):
    """The file format (Feather) and the stream format, in which Hugging Face saves datasets."""

    title = "an Arrow file"

    def batches(self, split: InputSplit, selection: Selection | None = None) -> Iterator[pa.RecordBatch]:
        with self.opened(split.file) as stream:
            if _is_stream(stream):
                reader = stored = pa.ipc.open_stream(stream)
            else:
                reader = pa.ipc.open_file(stream)
                stored = map(reader.get_batch, range(reader.num_record_batches))
            columns = outer_columns(reader.schema, selection) if selection else range(len(reader.schema))
            rows = 0
            for batch in stored:
                batch.validate()
                step = BATCH_BYTES * len(batch) // (batch.get_total_buffer_size() + 1) + 1
                yield from (batch.select(columns).slice(at, step) for at in range(0, len(batch), step))
                rows += len(batch)
            # A stream cut between two batches reads without complaint.
            if stored is reader and stream.read_at(8, stream.size() - 8) != _END_MARK:
                raise split.file.error(
                    "the Arrow stream lacks its end mark: it is truncated.", f"row {rows + 1}"
                )
            if not rows:
                yield empty_batch(reader.schema).select(columns)

    def schema(self, file: InputFile) -> pa.Schema:
        with self.opened(file) as stream:
            return (pa.ipc.open_stream if _is_stream(stream) else pa.ipc.open_file)(stream).schema

    def copy(self, file: InputFile, rows: int) -> Copy:
        with self.opened(file) as stream:
            is_stream = _is_stream(stream)
            stream.seek(0 if is_stream else 8)
            settings = pa.ipc.IpcWriteOptions(compression=_buffer_codec(stream))

        def batches(columns: list[int] | None) -> Iterator[pa.RecordBatch]:
            for batch in self.batches(whole(file)):
                # Copied, since a slice is written with some of the bytes that follow it.
                yield pa.concat_batches([batch]) if columns is None else batch.select(columns)

        @contextmanager
        def writer(sink: Any, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
            with (pa.ipc.new_stream if is_stream else pa.ipc.new_file)(sink, schema, options=settings) as new:
                yield new.write_table

        schema = self.schema(file)
        return Copy(schema, batches, writer, self.ids_in_index(file, schema, rows), not is_stream)


def _buffer_codec(stream: pa.NativeFile) -> str | None:
    """Return the file's compression. Arrow does not tell it, but a buffer has its codec's mark at byte 8."""
    with suppress(pa.ArrowException, OSError):  # some writers put no stream inside a file
        for message in pa.ipc.MessageReader.open_stream(stream):
            if message.type != "schema":
                return _CODEC_MARKS.get(message.body[8:12].to_pybytes())
    return None


def _is_stream(stream: pa.NativeFile) -> bool:
    magic = stream.read(6)
    stream.seek(0)
    return magic != b"ARROW1"
