"""What a field's value means as a text, an id or a vector. Every format follows these rules."""

import datetime
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

EXACT_FLOATS = 2**53
"""Below this, a float holds a whole number exactly."""
FIELD_SEPARATOR = "\n\n"
ABSENT: Any = object()


class BadRecord(Exception):
    """Why one record cannot be read. The others still can."""


def lookup(record: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return a field by its exact name or its dotted path. A path through a list picks from each item."""
    value = record.get(name, ABSENT)
    if "." in name and (value is None or value is ABSENT):
        nested = _descend(record, name.split("."))
        value = value if nested is ABSENT else nested
    return default if value is ABSENT else value


def alternatives(name: str) -> list[str]:
    """The names that `a|b` stands for, in order of preference. A field may also have that very name."""
    return [name, *filter(None, map(str.strip, name.split("|")))] if "|" in name else [name]


def has_field(record: Mapping[str, Any], name: str) -> bool:
    return lookup(record, name, ABSENT) is not ABSENT


def _descend(value: Any, steps: list[str]) -> Any:
    for depth, step in enumerate(steps):
        if isinstance(value, list):
            picked = (_descend(item, steps[depth:]) for item in value)
            return [item for item in picked if item is not ABSENT] or ABSENT
        if not isinstance(value, Mapping) or step not in value:
            return ABSENT
        value = value[step]
    return value


def flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field under its dotted name."""
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def well_formed(text: str) -> str:
    """Replace each half of a surrogate pair, which JSON can spell and UTF-8 cannot, with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_string(value: Any) -> str | None:
    """One spelling for a value, whichever format held it: 7 and 7.0 are "7", and NaN is null."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        if value.is_integer() and abs(value) < EXACT_FLOATS:
            return str(int(value))
        return None if math.isnan(value) else repr(value)
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=as_string)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def as_extra(value: Any) -> str | bytes | list[float] | None:
    """Convert the value of a field other than the text to a vector, the bytes of a picture, or a string."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return value["bytes"] if isinstance(value["bytes"], bytes) else as_string(value["bytes"])
    if isinstance(value, list) and all(type(item) in (int, float) or item is None for item in value):
        try:
            return [math.nan if item is None else float(item) for item in value] or None
        except OverflowError:
            raise BadRecord("a vector holds a number that is too large") from None
    return value if isinstance(value, bytes) else as_string(value)
