"""A classifier's probabilities as a tensor.

Exports from scikit-learn end in a ZipMap, which turns each row of probabilities into a map from
class to value. The model is loaded without that step, and the classes are reported once instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from pytensor.services.onnxruntime import graph
from pytensor.services.onnxruntime.graph import (
    AttributeField,
    GraphField,
    ModelField,
    Node,
    NodeField,
    OpsetField,
    ValueField,
    subfields,
    texts,
)
from pytensor.services.onnxruntime.protobuf import (
    DELIMITED,
    Bytes,
    Field,
    encode_field,
    encode_varint,
    fields,
    read_varint,
)

Labels: TypeAlias = dict[str, list[str] | list[int]]

_ZIPMAP = ("ai.onnx.ml", "ZipMap")
_FLOAT, _INT_ATTRIBUTE = 1, 2
_OPSET_WITH_NEGATIVE_AXES = 11


class _TypeField:
    """Of TypeProto and the messages inside it."""

    TENSOR_TYPE = 1
    ELEMENT_TYPE = 1
    SHAPE = 2
    DIMENSION = 1
    DIMENSION_SIZE = 1


class Unzipped(NamedTuple):
    model: bytes
    labels: Labels  # by output


def unzip_outputs(model: Bytes) -> Unzipped | None:
    """The model with a tensor for each ZipMap output, or None if it has none."""
    if graph.opset_version(model, _ZIPMAP[0]) is None:
        return None
    if max(field.end for field in fields(model, 0, len(model))) < len(model):
        return None  # it is damaged, which the runtime explains best
    opset = graph.opset_version(model, "") or graph.opset_version(model, "ai.onnx")
    labels: Labels = {}
    pieces = [
        encode_field(field.number, _unzip_graph(model, field, opset or 0, labels))
        if (field.number, field.wire_type) == (ModelField.GRAPH, DELIMITED)
        else model[field.tag_start : field.end]
        for field in fields(model, 0, len(model))
    ]
    if not labels:
        return None
    if opset is None:
        standard = _number(OpsetField.VERSION, _OPSET_WITH_NEGATIVE_AXES)
        pieces.append(encode_field(ModelField.OPSET_IMPORT, standard))
    return Unzipped(b"".join(pieces), labels)


def _unzip_graph(model: Bytes, body: Field, opset: int, labels: Labels) -> bytes:
    nodes = {field: Node.read(model, field) for field in subfields(model, body, GraphField.NODE)}
    read = {name for node in nodes.values() for name in node.inputs}
    outputs = set(graph.output_names(model, body)) - read
    replaced: dict[Field, list[bytes]] = {}
    for field, node in nodes.items():
        if node.kind == _ZIPMAP and len(node.inputs) == 1 and outputs & {*node.outputs[:1]}:
            labels[node.outputs[0]] = _classes(model, node)
            replaced[field] = _rows_nodes(node, opset)
    for field in subfields(model, body, GraphField.OUTPUT, GraphField.VALUE_INFO):
        for name in labels.keys() & texts(model, field, ValueField.NAME):
            replaced[field] = [_rows_value(name, len(labels[name]))]
    pieces, at = [], body.start
    for field in sorted(replaced, key=lambda field: field.start):
        pieces.append(model[at : field.tag_start])
        pieces += [encode_field(field.number, each) for each in replaced[field]]
        at = field.end
    return b"".join([*pieces, model[at : body.end]])


def _classes(model: Bytes, node: Node) -> list[str] | list[int]:
    names = [
        name for each in node.attributes for name in texts(model, each, AttributeField.STRINGS)
    ]
    return names or [number for each in node.attributes for number in _integers(model, each)]


def _integers(model: Bytes, attribute: Field) -> Iterator[int]:
    """They may be packed into one field, or have a field each."""
    for field in fields(model, attribute.start, attribute.end):
        at = field.start
        while field.number == AttributeField.INTS and at < field.end:
            if min(model[at : min(at + 10, field.end)]) >= 0x80:
                return  # it is damaged
            value, at = read_varint(model, at)
            yield value - (value >> 63 << 64)


def _rows_nodes(zipmap: Node, opset: int) -> list[bytes]:
    """Cast, because an export for float64 zips doubles. Flatten, because ZipMap also takes one row
    with no batch axis."""
    source, rows = zipmap.inputs[0], zipmap.outputs[0]
    if 0 < opset < _OPSET_WITH_NEGATIVE_AXES:
        return [_node("Identity", source, rows)]
    floats = f"{rows}/pytensor/floats"
    return [_node("Cast", source, floats, to=_FLOAT), _node("Flatten", floats, rows, axis=-1)]


def _node(operator: str, input_: str, output: str, **attributes: int) -> bytes:
    node = _text(NodeField.INPUT, input_) + _text(NodeField.OUTPUT, output)
    for name, value in attributes.items():
        attribute = (
            _text(AttributeField.NAME, name)
            + _number(AttributeField.INT, value)
            + _number(AttributeField.TYPE, _INT_ATTRIBUTE)
        )
        node += encode_field(NodeField.ATTRIBUTE, attribute)
    return node + _text(NodeField.OP_TYPE, operator)


def _rows_value(name: str, class_count: int) -> bytes:
    """The ValueInfoProto of a float32 [?, class_count]."""
    sizes = b"", _number(_TypeField.DIMENSION_SIZE, class_count)
    shape = b"".join(encode_field(_TypeField.DIMENSION, size) for size in sizes)
    tensor = _number(_TypeField.ELEMENT_TYPE, _FLOAT) + encode_field(_TypeField.SHAPE, shape)
    kind = encode_field(_TypeField.TENSOR_TYPE, tensor)
    return _text(ValueField.NAME, name) + encode_field(ValueField.TYPE, kind)


def _text(number: int, text: str) -> bytes:
    return encode_field(number, text.encode(errors="surrogateescape"))


def _number(number: int, value: int) -> bytes:
    return encode_varint(number << 3) + encode_varint(value % 2**64)
