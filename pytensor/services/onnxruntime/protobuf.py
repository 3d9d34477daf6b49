"""Just enough of the protocol buffer encoding to walk a model without reading its weights."""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

Bytes: TypeAlias = bytes | mmap.mmap

VARINT, DELIMITED = 0, 2  # wire types
_FIXED_BYTES = {1: 8, 5: 4}


class Field(NamedTuple):
    """Where one field of a message lies."""

    number: int
    wire_type: int
    tag_start: int
    start: int  # of its value
    end: int


def read_varint(data: Bytes, at: int) -> tuple[int, int]:
    """The number, and the position after it. Raises IndexError if it does not end."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise IndexError("the number is too long")


def fields(data: Bytes, start: int, end: int) -> Iterator[Field]:
    """Those of the message in that range, up to any damage, which the runtime reports better."""
    while start < end:
        try:
            tag, at = read_varint(data, start)
            wire_type = tag & 7
            if wire_type == DELIMITED:
                length, at = read_varint(data, at)
                after = at + length
            else:
                after = (
                    read_varint(data, at)[1]
                    if wire_type == VARINT
                    else at + _FIXED_BYTES[wire_type]
                )
        except LookupError:
            return
        if after > end:
            return
        yield Field(tag >> 3, wire_type, start, at, after)
        start = after


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def encode_field(number: int, value: bytes) -> bytes:
    """A field that is a string or a message."""
    return encode_varint(number << 3 | DELIMITED) + encode_varint(len(value)) + value
