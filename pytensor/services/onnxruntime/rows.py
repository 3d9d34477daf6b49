"""The operators of an ONNX model that matter when its rows belong to different callers."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from pytensor.programs.batching import Hazards
from pytensor.services.onnxruntime.protobuf import Bytes, Field, fields, read_varint

# The numbers of the fields that are read, as in onnx.proto.
_MODEL_GRAPH, _MODEL_FUNCTIONS, _GRAPH_NODE, _FUNCTION_NODE = 7, 25, 1, 7
_NODE_INPUT, _NODE_OP_TYPE, _NODE_ATTRIBUTE = 1, 4, 5
_ATTRIBUTE_NAME, _ATTRIBUTE_INT, _ATTRIBUTE_GRAPHS = 1, 3, (6, 11)

_ONE_SCALE = "quantizes the whole batch by one scale"
_STATISTICS = "takes its mean and variance over the whole batch"
_SPELLED_OUT = "QuantizeLinear after a whole tensor's ReduceMax"
_MIXING = {
    "DynamicQuantizeLinear": _ONE_SCALE,
    "DynamicQuantizeMatMul": _ONE_SCALE,
    "DynamicQuantizeLSTM": _ONE_SCALE,
    _SPELLED_OUT: _ONE_SCALE,
    "BatchNormalization in training mode": _STATISTICS,
    "MeanVarianceNormalization by its default axes": _STATISTICS,
}
_SIZES_FROM_VALUES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}


def find_hazards(name: str, model: Bytes) -> Hazards:
    """Subgraphs and functions count too. The weights are not read."""
    if model[4:8] == b"ORTM":
        used = {kind for kind in (*_MIXING, *_SIZES_FROM_VALUES) if _has_string(model, kind)}
    else:
        used = set(_list_operators(model))
    if {"QuantizeLinear", "ReduceMax of a whole tensor"} <= used:
        used.add(_SPELLED_OUT)
    reasons = (f"its {kind} {effect}" for kind, effect in _MIXING.items() if kind in used)
    return Hazards(next(reasons, None), not used.isdisjoint(_SIZES_FROM_VALUES))


def _has_string(model: Bytes, text: str) -> bool:
    """As FlatBuffers stores one: its length, its bytes and a NUL."""
    return model.find(struct.pack("<I", len(text)) + text.encode() + b"\0") >= 0


def _within(model: Bytes, messages: list[Field], *numbers: int) -> list[Field]:
    inner = (field for each in messages for field in fields(model, each.start, each.end))
    return [field for field in inner if field.number in numbers]


def _list_operators(model: Bytes) -> Iterator[str]:
    """Each node's operator, and its form where that decides whether it spans the batch."""

    def text(message: Field, number: int) -> str:
        found = _within(model, [message], number)
        return model[found[-1].start : found[-1].end].decode(errors="replace") if found else ""

    top = list(fields(model, 0, len(model)))
    nodes = _within(model, [each for each in top if each.number == _MODEL_GRAPH], _GRAPH_NODE)
    functions = [each for each in top if each.number == _MODEL_FUNCTIONS]
    nodes += _within(model, functions, _FUNCTION_NODE)
    for node in nodes:  # which grows by the subgraphs' nodes
        kind, attributes = text(node, _NODE_OP_TYPE), _within(model, [node], _NODE_ATTRIBUTE)
        nodes += _within(model, _within(model, attributes, *_ATTRIBUTE_GRAPHS), _GRAPH_NODE)
        yield kind
        if kind not in ("BatchNormalization", "MeanVarianceNormalization", "ReduceMax"):
            continue
        named = {text(each, _ATTRIBUTE_NAME): each for each in attributes}
        if "training_mode" in named:
            modes = _within(model, [named["training_mode"]], _ATTRIBUTE_INT)
            if any(read_varint(model, mode.start)[0] for mode in modes):
                yield f"{kind} in training mode"
        elif "axes" not in named and len(_within(model, [node], _NODE_INPUT)) == 1:
            yield f"{kind} {'of a whole tensor' if kind == 'ReduceMax' else 'by its default axes'}"
