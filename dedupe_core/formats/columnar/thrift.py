"""Thrift's compact protocol, in which Parquet stores its footer.

A struct is a dict from each field's number to its type and value, so unknown fields are carried unchanged.
A list is its items' type and the items.
"""

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID = range(1, 14)
Struct = dict[int, tuple[int, Any]]

_WIDTHS = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8, UUID: 16}


def decode(content: bytes, last_field: int | None = None) -> Struct:
    """Decode a struct. The fields after `last_field` are not read."""
    return _read_struct(io.BytesIO(content), last_field)


def encode(struct: Struct) -> bytes:
    return _written(STRUCT, struct)


def items(struct: Struct, number: int) -> list[Any]:
    """The list in a field, which may be edited in place."""
    return struct[number][1][1]


def _read(stream: io.BytesIO, kind: int) -> Any:
    if kind in (I16, I32, I64):
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == BINARY:
        return stream.read(_read_varint(stream))
    if kind in (LIST, SET):
        count, inner = divmod(stream.read(1)[0], 16)
        return inner, [_read(stream, inner) for _ in range(_read_varint(stream) if count == 15 else count)]
    return _read_struct(stream) if kind == STRUCT else stream.read(_WIDTHS[kind])


def _read_struct(stream: io.BytesIO, last_field: int | None = None) -> Struct:
    struct: Struct = {}
    number = 0
    while number != last_field and (head := stream.read(1)[0]):
        step, inner = divmod(head, 16)
        number = number + step if step else _read(stream, I16)
        struct[number] = inner, None if inner in (TRUE, FALSE) else _read(stream, inner)
    return struct


def _read_varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def _written(kind: int, value: Any) -> bytes:
    if kind in (I16, I32, I64):
        return _varint((value << 1) ^ (value >> 63))
    if kind == BINARY:
        return _varint(len(value)) + value
    if kind in (LIST, SET):
        inner, values = value
        head = bytes([min(len(values), 15) << 4 | inner]) + (
            _varint(len(values)) if len(values) >= 15 else b""
        )
        return head + b"".join(_written(inner, item) for item in values)
    if kind != STRUCT:
        return value or b""
    parts, previous = [], 0
    for number, (inner, item) in sorted(value.items()):
        step, previous = number - previous, number
        parts.append(bytes([step << 4 | inner]) if 0 < step < 16 else bytes([inner]) + _written(I16, number))
        parts.append(_written(inner, item))
    return b"".join(parts) + b"\0"


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    return bytes([*digits, value])
