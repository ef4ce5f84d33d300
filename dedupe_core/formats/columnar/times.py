"""Times in nanoseconds, which Python's types cannot hold, spelled as text for ids and ranks."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_core.formats.columnar.nesting import Route, leaf_types, with_leaves

_INT96 = np.dtype([("nanoseconds", "<i8"), ("julian_day", "<i4")])
_JULIAN_DAY_OF_1970 = 2_440_588
_SECONDS_PER_DAY = 86_400


def with_spelled_nanoseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    for index, kind in enumerate(batch.schema.types):
        if any(_in_nanoseconds(leaf) for _, leaf in leaf_types(kind)):
            column = with_leaves(batch[index], lambda array, _: _from_nanoseconds(array), ())
            batch = batch.set_column(index, batch.schema.names[index], column)
    return batch


def with_spelled_int96(batch: pa.RecordBatch, types: Mapping[Route, pa.DataType]) -> pa.RecordBatch:
    """Turn INT96 timestamps, read as 12 bytes each, into text. `types` has the type of each such leaf.

    Arrow would make 64-bit nanoseconds of these, which wrap around before 1677 and after 2262.
    """

    def convert(array: pa.Array, route: Route) -> pa.Array:
        return _from_int96(array, types[route].tz) if route in types else array

    for index, name in enumerate(batch.schema.names):
        if any(route[0] == name for route in types):
            batch = batch.set_column(index, name, with_leaves(batch[index], convert, (name,)))
    return batch


def _in_nanoseconds(kind: pa.DataType) -> bool:
    return getattr(kind.value_type if pa.types.is_dictionary(kind) else kind, "unit", None) == "ns"


def _from_nanoseconds(array: pa.Array) -> pa.Array:
    if not _in_nanoseconds(array.type):
        return array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    micros, rest = np.divmod(array.view(pa.int64()).fill_null(0).to_numpy(), 1000)
    if pa.types.is_timestamp(array.type):
        return _spelled(array, micros, rest, pa.timestamp("us", array.type.tz))
    return _spelled(
        array, micros, rest, pa.time64("us") if pa.types.is_time(array.type) else pa.duration("us")
    )


def _from_int96(array: pa.Array, zone: str | None) -> pa.Array:
    if not len(array):
        return pa.array([], pa.large_string())
    parts = np.frombuffer(array.buffers()[1], _INT96, len(array), array.offset * _INT96.itemsize)
    micros, rest = np.divmod(parts["nanoseconds"], 1000)
    micros += (parts["julian_day"].astype(np.int64) - _JULIAN_DAY_OF_1970) * _SECONDS_PER_DAY * 10**6
    return _spelled(array, micros, rest, pa.timestamp("us", zone))


def _spelled(original: pa.Array, micros: np.ndarray, rest: np.ndarray, kind: pa.DataType) -> pa.Array:
    """Spell times as their microseconds are spelled, with three more digits where there are nanoseconds."""
    times = pa.array(micros, mask=original.is_null().to_numpy(zero_copy_only=False)).view(kind)
    return pa.array(map(_spelling, times, rest.tolist()), pa.large_string(), size=len(times))


def _spelling(scalar: Any, nanoseconds: int) -> str | None:
    try:
        time = scalar.as_py()
    except OverflowError:  # its year is outside 1 to 9999
        return str(np.datetime64(scalar.value, "us"))
    if time is None:
        return None
    is_duration = isinstance(time, datetime.timedelta)
    if not nanoseconds:
        return str(time) if is_duration else time.isoformat()
    if is_duration:
        return f"{str(time).partition('.')[0]}.{time.microseconds:06}{nanoseconds:03}"
    seconds, _, rest = time.isoformat(timespec="microseconds").partition(".")
    return f"{seconds}.{rest[:6]}{nanoseconds:03}{rest[6:]}"
