"""Cutting off what depends on an input that cannot be given, such as a sequence.

The runtime computes the whole graph whichever outputs are wanted, so it would miss that input.
"""

from __future__ import annotations

from collections.abc import Collection

from pytensor.services.onnxruntime.graph import as_text, onnx_package
from pytensor.services.onnxruntime.protobuf import Bytes


def without_values(model: Bytes, names: Collection[str]) -> bytes:
    """The model without these values, the nodes that make them, and the outputs that they are."""
    parsed = onnx_package("leaving out part of a graph").ModelProto.FromString(model[:])
    graph = parsed.graph
    for at in reversed(range(len(graph.node))):
        if any(as_text(name) in names for name in graph.node[at].output):
            del graph.node[at]
    for values in (graph.output, graph.value_info):
        for at in reversed(range(len(values))):
            if as_text(values[at].name) in names:
                del values[at]
    return bytes(parsed.SerializeToString())
