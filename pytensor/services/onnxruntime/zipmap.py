"""A classifier's probabilities as a tensor.

Exports from scikit-learn end in a ZipMap, which turns each row of probabilities into a map from
class to value. The model is loaded without that step, and the classes are reported once instead.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pytensor.services.onnxruntime.graph import as_text, onnx_package, values_read
from pytensor.services.onnxruntime.protobuf import Bytes, has_operator

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

Labels: TypeAlias = dict[str, list[str] | list[int]]

_PURPOSE = "loading a model that has a ZipMap"
_OPSET_WITH_NEGATIVE_AXES = 11


class Unzipped(NamedTuple):
    model: bytes
    labels: Labels  # by output


def unzip_outputs(model: Bytes) -> Unzipped | None:
    """The model with a tensor for each ZipMap output, or None if it has none."""
    if not has_operator(model, ["ZipMap"]):
        return None
    onnx = onnx_package(_PURPOSE)
    from google.protobuf.message import DecodeError

    try:
        parsed = onnx.ModelProto.FromString(model[:])
    except DecodeError:
        return None  # the runtime explains damage best
    graph, opset = parsed.graph, _import_standard_operators(parsed)
    read = {name for node in graph.node for name in values_read(node)}
    unread = {as_text(output.name) for output in graph.output} - read
    labels: Labels = {}
    for node in list(graph.node):
        is_zipmap = (node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap") and len(node.input) == 1
        if is_zipmap and len(node.output) == 1 and (name := as_text(node.output[0])) in unread:
            labels[name] = _classes(node)
            _give_rows(parsed, node, opset)
    for value in (*graph.output, *graph.value_info):
        if (name := as_text(value.name)) in labels:
            shape = [None, len(labels[name])]
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
    return Unzipped(parsed.SerializeToString(), labels) if labels else None


def _import_standard_operators(model: ModelProto) -> int:
    """Their version. A classifier may have had no use for them."""
    for opset in model.opset_import:
        if opset.domain in ("", "ai.onnx"):
            return int(opset.version)
    model.opset_import.add(domain="", version=_OPSET_WITH_NEGATIVE_AXES)
    return _OPSET_WITH_NEGATIVE_AXES


def _classes(zipmap: NodeProto) -> list[str] | list[int]:
    names = [as_text(name) for attribute in zipmap.attribute for name in attribute.strings]
    return names or [number for attribute in zipmap.attribute for number in attribute.ints]


def _give_rows(model: ModelProto, zipmap: NodeProto, opset: int) -> None:
    """Make the node a Cast, because an export for float64 zips doubles. Add a Flatten, because
    ZipMap also takes one row with no batch axis."""
    onnx = onnx_package(_PURPOSE)
    zipmap.domain = ""
    zipmap.ClearField("attribute")
    if opset < _OPSET_WITH_NEGATIVE_AXES:
        zipmap.op_type = "Identity"
        return
    flatten = model.graph.node.add()
    flatten.CopyFrom(zipmap)
    flatten.ClearField("name")
    zipmap.op_type, flatten.op_type = "Cast", "Flatten"
    zipmap.output[0] = flatten.input[0] = f"pytensor/floats/{len(model.graph.node)}"
    zipmap.attribute.append(onnx.helper.make_attribute("to", onnx.TensorProto.FLOAT))
    flatten.attribute.append(onnx.helper.make_attribute("axis", -1))
