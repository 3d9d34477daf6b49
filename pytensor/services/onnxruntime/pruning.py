"""Cutting off what depends on an input that cannot be given, such as a sequence.

The runtime computes the whole graph whichever outputs are wanted, so it would miss that input.
"""

from __future__ import annotations

from collections.abc import Collection

from pytensor.services.onnxruntime.graph import GraphField, ModelField, NodeField, ValueField, texts
from pytensor.services.onnxruntime.protobuf import DELIMITED, Bytes, Field, encode_field, fields

# For each part of a graph that may go, its field that names the values which it makes or describes.
_NAMING: dict[int, int] = {
    GraphField.NODE: NodeField.OUTPUT,
    GraphField.OUTPUT: ValueField.NAME,
    GraphField.VALUE_INFO: ValueField.NAME,
}


def without_values(model: Bytes, names: Collection[str]) -> bytes:
    """The model without these values, the nodes that make them, and the outputs that they are."""

    def is_kept(part: Field) -> bool:
        if part.number not in _NAMING or part.wire_type != DELIMITED:
            return True
        return not any(name in names for name in texts(model, part, _NAMING[part.number]))

    def pruned(graph: Field) -> bytes:
        kept = filter(is_kept, fields(model, graph.start, graph.end))
        return b"".join(model[part.tag_start : part.end] for part in kept)

    return b"".join(
        encode_field(field.number, pruned(field))
        if (field.number, field.wire_type) == (ModelField.GRAPH, DELIMITED)
        else model[field.tag_start : field.end]
        for field in fields(model, 0, len(model))
    )
