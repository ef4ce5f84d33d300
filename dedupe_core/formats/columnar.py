"""Parquet and Arrow."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from dedupe_core.formats.arrow_batches import as_records, filtered, outer_columns, select_at_once, with_texts
from dedupe_core.formats.base import (
    BATCH_BYTES,
    LARGEST_RECORD,
    TOO_LARGE,
    Extent,
    Flags,
    Format,
    Input,
    InputFile,
    whole,
)
from dedupe_core.formats.names import compression_of
from dedupe_core.formats.selection import Selection
from dedupe_core.formats.streams import create_bytes, open_seekable, read_ahead

_ROW_GROUP_BYTES = 32 << 20
_MOST_ROWS = 1 << 15
_END_MARK = b"\xff\xff\xff\xff\0\0\0\0"
_CODEC_MARKS = {b"\x04\x22\x4d\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}


class _Columnar(Format):
    title: str

    @abstractmethod
    def batches(self, extent: Extent, selection: Selection | None = None) -> Iterator[pa.RecordBatch]:
        """At least the selected columns. A file without rows gives one empty batch, for its schema."""

    @abstractmethod
    def writer(self, file: InputFile, sink: Any, schema: pa.Schema) -> AbstractContextManager[Any]: ...

    def rows_before(self, extent: Extent) -> int:
        return 0

    @contextmanager
    def opened(self, file: InputFile) -> Iterator[pa.NativeFile]:
        with open_seekable(file) as stream:
            try:
                yield stream
            except MemoryError:
                raise
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                raise file.error(f"truncated, damaged or not {self.title} ({error}).") from error

    def head(self, file: InputFile, options: Input, count: int) -> list[dict[str, Any]]:
        records = as_records(next(self.batches(whole(file))).slice(0, count))
        return [record for record in records if isinstance(record, dict)]

    def read(self, extent: Extent, options: Input, fields: tuple[str, ...]) -> Iterator[pa.Table]:
        selection, first = Selection(extent.file, options, fields), 0

        def place(index: int) -> str:
            return f"row {self.rows_before(extent) + first + index + 1}"

        for batch in self.batches(extent, selection):
            table = select_at_once(batch, selection)
            if table is None:
                table = selection.from_records(as_records(batch), place)
            if table["text"].nbytes > LARGEST_RECORD:
                sizes = pc.binary_length(table["text"]).fill_null(0).to_numpy()
                if sizes.max() > LARGEST_RECORD:
                    raise extent.file.error(f"{TOO_LARGE}.", place(int(sizes.argmax())))
            yield table
            first += len(batch)

    def write(
        self, file: InputFile, options: Input, rows: np.ndarray, new_texts: Mapping[int, str], out: UPath
    ) -> None:
        tables = self._kept(file, options, Flags(file, rows), new_texts)
        with read_ahead(tables, file) as stream:
            first = next(stream)
            with create_bytes(file, out) as sink, self.writer(file, sink, first.schema) as writer:
                writer.write_table(first)
                for table in stream:
                    writer.write_table(table)

    def _kept(
        self, file: InputFile, options: Input, flags: Flags, new_texts: Mapping[int, str]
    ) -> Iterator[pa.Table]:
        """The flagged rows, a row group at a time."""
        waiting: list[pa.RecordBatch] = []
        size = 0
        for batch in self.batches(whole(file)):
            if size >= _ROW_GROUP_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
            if new_texts:
                texts = [new_texts.get(flags.position + index) for index in range(len(batch))]
                batch = with_texts(file, options, batch, texts)
            waiting.append(filtered(batch, flags.take(len(batch))))
            size += waiting[-1].nbytes
        flags.finish()
        yield pa.Table.from_batches(waiting)


class Parquet(_Columnar):
    """Extents count row groups."""

    title = "a Parquet file"

    def split(self, file: InputFile, options: Input, size: int) -> list[Extent]:
        if file.size <= size // 8 or compression_of(file.name):
            return [whole(file)]
        extents, start, held = [], 0, 0
        metadata = self._metadata(file)
        for group in range(metadata.num_row_groups):
            held += metadata.row_group(group).total_byte_size
            if held >= size or group == metadata.num_row_groups - 1:
                extents.append(Extent(file, start, group + 1, held))
                start, held = group + 1, 0
        return extents or [whole(file)]

    def rows_before(self, extent: Extent) -> int:
        metadata = self._metadata(extent.file)
        return sum(metadata.row_group(group).num_rows for group in range(extent.start))

    def batches(self, extent: Extent, selection: Selection | None = None) -> Iterator[pa.RecordBatch]:
        with self.opened(extent.file) as stream:
            reader = pq.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            schema = reader.schema_arrow
            columns = outer_columns(schema, selection) if selection else None
            if not reader.metadata.num_rows:
                yield _empty(schema)
            rows = 8
            for group in range(extent.start, min(extent.stop, reader.num_row_groups)):
                about = reader.metadata.row_group(group)
                most = min(BATCH_BYTES * about.num_rows // (about.total_byte_size + 1) + 1, _MOST_ROWS)
                for batch in reader.iter_batches(min(rows, most), [group], columns, use_threads=False):
                    # A dictionary hides how large the rows are, so each batch sizes the next.
                    rows = min(BATCH_BYTES * len(batch) // (batch.nbytes + 1) + 1, 16 * rows, most)
                    reader.reader.set_batch_size(rows)
                    yield batch

    def writer(self, file: InputFile, sink: Any, schema: pa.Schema) -> AbstractContextManager[Any]:
        metadata = self._metadata(file)
        codec = "SNAPPY"
        if metadata.num_row_groups and metadata.num_columns:
            codec = metadata.row_group(0).column(0).compression
        legacy_times = any(
            metadata.schema.column(i).physical_type == "INT96" for i in range(metadata.num_columns)
        )
        return pq.ParquetWriter(
            sink,
            schema,
            compression={"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec),
            use_deprecated_int96_timestamps=legacy_times,
        )

    def _metadata(self, file: InputFile) -> pq.FileMetaData:
        with self.opened(file) as stream:
            return pq.read_metadata(stream)


class Arrow(_Columnar):
    """The file format (Feather) and the stream format, in which Hugging Face saves datasets."""

    title = "an Arrow file"

    def batches(self, extent: Extent, selection: Selection | None = None) -> Iterator[pa.RecordBatch]:
        with self.opened(extent.file) as stream:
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
                raise extent.file.error(
                    "the Arrow stream lacks its end mark: it is truncated.", f"row {rows + 1}"
                )
            if not rows:
                yield _empty(reader.schema).select(columns)

    def writer(self, file: InputFile, sink: Any, schema: pa.Schema) -> AbstractContextManager[Any]:
        with self.opened(file) as stream:
            new = pa.ipc.new_stream if _is_stream(stream) else pa.ipc.new_file
            stream.seek(0 if _is_stream(stream) else 8)
            codec = _buffer_codec(stream)
        return new(sink, schema, options=pa.ipc.IpcWriteOptions(compression=codec))


def _buffer_codec(stream: pa.NativeFile) -> str | None:
    """The reader does not tell it, but a compressed buffer has its codec's mark after an 8-byte length."""
    with suppress(pa.ArrowException, OSError):  # some writers put no stream inside a file
        for message in pa.ipc.MessageReader.open_stream(stream):
            if message.type != "schema":
                return _CODEC_MARKS.get(message.body[8:12].to_pybytes())
    return None


def _is_stream(stream: pa.NativeFile) -> bool:
    magic = stream.read(6)
    stream.seek(0)
    return magic != b"ARROW1"


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], schema)
