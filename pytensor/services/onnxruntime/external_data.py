"""The records by which a model's tensors point into other files, wherever in the model they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pytensor.services.onnxruntime.protobuf import (
    DELIMITED,
    Bytes,
    Field,
    encode_field,
    fields,
    may_contain,
)

Record = dict[bytes, bytes]  # such as location, offset and length

# For each message of onnx.proto that leads to a tensor, the fields that do, by number.
_CHILDREN = {
    "Model": {7: "Graph", 25: "Function"},
    "Function": {7: "Node", 11: "Attribute"},
    "Graph": {1: "Node", 5: "Tensor", 15: "SparseTensor"},
    "Node": {5: "Attribute"},
    "Attribute": {
        5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "SparseTensor", 23: "SparseTensor"
    },
    "SparseTensor": {1: "Tensor", 2: "Tensor"},
}  # fmt: skip
_EXTERNAL_DATA = 13  # of a Tensor: one entry of its record
_KEY, _VALUE = 1, 2  # of an entry
LOCATION = b"location"

_DEEPEST = 200  # past what the runtime accepts


def records(model: Bytes) -> Iterator[Record]:
    """The record of each tensor that has one."""
    waiting = [("Model", 0, len(model), 0)]
    while waiting:
        kind, start, end, depth = waiting.pop()
        if kind != "Tensor":
            found = _children(model, kind, start, end) if depth < _DEEPEST else ()
            waiting += [(child, field.start, field.end, depth + 1) for child, field in found]
        elif LOCATION in (record := _read_record(model, start, end)):
            yield record


def with_records(model: bytes, change: Callable[[Record], Record]) -> bytes:
    """A copy of a sound model, in which each record is replaced by what `change` makes of it."""
    return _with_tensors(model, lambda start, end: _rewrite_tensor(model, start, end, change))


def without_weights(model: Bytes) -> bytes:
    """A copy of a sound model in which the large tensors are empty. Their bytes are not read."""
    return _with_tensors(model, lambda start, end: b"")


def _with_tensors(model: Bytes, replace: Callable[[int, int], bytes]) -> bytes:
    """`replace` is told where each tensor lies that is large or may have a record."""

    def rewrite(kind: str, start: int, end: int) -> bytes:
        if kind == "Tensor":
            return replace(start, end)
        parts: list[bytes] = []
        for child, field in _children(model, kind, start, end):
            inside = rewrite(child, field.start, field.end)
            parts += model[start : field.tag_start], encode_field(field.number, inside)
            start = field.end
        return b"".join([*parts, model[start:end]])

    return rewrite("Model", 0, len(model))


def _children(model: Bytes, kind: str, start: int, end: int) -> Iterator[tuple[str, Field]]:
    """The messages inside one that may have a record, each with its kind."""
    kinds = _CHILDREN[kind]
    for field in fields(model, start, end):
        is_child = field.number in kinds and field.wire_type == DELIMITED
        if is_child and may_contain(model, field, LOCATION):
            yield kinds[field.number], field


def _read_record(model: Bytes, start: int, end: int) -> Record:
    record = {}
    for entry in fields(model, start, end):
        if entry.number == _EXTERNAL_DATA:
            parts = {
                f.number: model[f.start : f.end] for f in fields(model, entry.start, entry.end)
            }
            record[parts.get(_KEY, b"")] = parts.get(_VALUE, b"")
    return record


def _rewrite_tensor(
    model: bytes, start: int, end: int, change: Callable[[Record], Record]
) -> bytes:
    record = _read_record(model, start, end)
    if LOCATION not in record:
        return model[start:end]
    others = [
        model[field.tag_start : field.end]
        for field in fields(model, start, end)
        if field.number != _EXTERNAL_DATA
    ]
    entries = [
        encode_field(_EXTERNAL_DATA, encode_field(_KEY, key) + encode_field(_VALUE, value))
        for key, value in change(record).items()
    ]
    return b"".join(others + entries)
