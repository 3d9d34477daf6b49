"""Just enough of the protocol buffer encoding to walk a model without reading its weights."""

from __future__ import annotations

import mmap
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

Bytes: TypeAlias = bytes | mmap.mmap

_VARINT, DELIMITED = 0, 2  # wire types
_FIXED_BYTES = {1: 8, 5: 4}
_SEARCHED_BYTES = 16 << 10  # up to here, searching a message is quicker than walking it
MODEL_GRAPH, _GRAPH_NODE, _NODE_OP_TYPE = 7, 1, 4  # the numbers of fields in onnx.proto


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
                    if wire_type == _VARINT
                    else at + _FIXED_BYTES[wire_type]
                )
        except LookupError:
            return
        if after > end:
            return
        yield Field(tag >> 3, wire_type, start, at, after)
        start = after


def subfields(data: Bytes, message: Field | None, number: int) -> Iterator[Field]:
    """The strings or messages that have this number. None is the whole of `data`."""
    start, end = (message.start, message.end) if message else (0, len(data))
    return (f for f in fields(data, start, end) if (f.number, f.wire_type) == (number, DELIMITED))


def may_contain(data: Bytes, message: Field, word: bytes) -> bool:
    """False only if it does not. A large message is mostly weights, so it is not searched."""
    is_large = message.end - message.start > _SEARCHED_BYTES
    return is_large or data.find(word, message.start, message.end) >= 0


def has_operator(model: Bytes, operators: Collection[str]) -> bool:
    """Whether a node of the main graph is one of these, in any domain."""
    words = [operator.encode() for operator in operators]
    return any(
        model[operator.start : operator.end] == word
        for graph in subfields(model, None, MODEL_GRAPH)
        for node in subfields(model, graph, _GRAPH_NODE)
        for word in words
        if may_contain(model, node, word)
        for operator in subfields(model, node, _NODE_OP_TYPE)
    )


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def encode_field(number: int, value: bytes) -> bytes:
    """A field that is a string or a message."""
    return _encode_varint(number << 3 | DELIMITED) + _encode_varint(len(value)) + value
