"""The facts of an .onnx or .ort file. External data is not read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum
from math import prod
from pathlib import Path
from typing import Any

from pytensor.errors import FormatError, ServiceError
from pytensor.services.facts import DeclaredPort, Facts
from pytensor.services.tflite.tables import Damage, Table

try:
    import onnx
    from google.protobuf.message import DecodeError
except ImportError:
    raise ServiceError("reading a model's graph needs the package 'onnx'") from None

_STANDARD = "ai.onnx"  # the domain that files leave empty
_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4}


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    data = path.read_bytes()
    try:
        if data[4:8] == b"ORTM":
            return _read_ort(Table.root(data))
        return _read_onnx(onnx.ModelProto.FromString(data), path.parent)
    except (DecodeError, Damage, RecursionError) as error:
        raise FormatError(f"{path.name!r} is damaged, or not an ONNX model: {error}") from None


def _operator_name(domain: str, kind: str) -> str:
    return kind if domain in ("", _STANDARD) else f"{domain}.{kind}"


def _type_name(element_type: int) -> str:
    if element_type == onnx.TensorProto.STRING:
        return "string"
    if element_type not in onnx.helper.get_all_tensor_dtypes():
        return f"element type {element_type}"
    return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)


def _add_weight(facts: Facts, element_type: int, dims: Iterable[int]) -> None:
    name, count = _type_name(element_type), prod(dims)
    if name != "string" and element_type in onnx.helper.get_all_tensor_dtypes():
        whole_bits = 8 * onnx.helper.tensor_dtype_to_np_dtype(element_type).itemsize
        facts.add_parameter(name, count, -(-count * _PACKED_BITS.get(name, whole_bits) // 8))


def _read_onnx(model: onnx.ModelProto, folder: Path) -> Facts:
    if not model.HasField("graph"):
        raise Damage("it has no graph")
    facts, graph = Facts(f"ONNX, IR version {model.ir_version}"), model.graph
    facts.opsets = {each.domain or _STANDARD: each.version for each in model.opset_import}
    weights = {tensor.name for tensor in graph.initializer}
    facts.inputs = [_declared(port) for port in graph.input if port.name not in weights]
    facts.outputs = [_declared(port) for port in graph.output]

    nodes = [node for function in model.functions for node in function.node]
    tensors: list[onnx.TensorProto] = []

    def add_graph(graph: onnx.GraphProto) -> None:
        nodes.extend(graph.node)
        tensors.extend([*graph.initializer, *(each.values for each in graph.sparse_initializer)])

    add_graph(graph)
    for node in nodes:  # which grows by the subgraphs' nodes
        facts.operators[_operator_name(node.domain, node.op_type)] += 1
        for attribute in node.attribute:
            if attribute.HasField("g"):
                add_graph(attribute.g)
            elif attribute.HasField("t") and node.op_type == "Constant":
                tensors.append(attribute.t)
    for tensor in tensors:
        _add_weight(facts, tensor.data_type, tensor.dims)
        for entry in tensor.external_data:
            if entry.key == "location":
                facts.add_external_file(folder, str(entry.value))
    return facts


def _declared(port: onnx.ValueInfoProto) -> DeclaredPort:
    kind, tensor = port.type.WhichOneof("value") or "unknown", port.type.tensor_type
    if kind != "tensor_type":
        return DeclaredPort(str(port.name), kind.removesuffix("_type"), None)
    dims = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    )
    shape = dims if tensor.HasField("shape") else None
    return DeclaredPort(str(port.name), _type_name(tensor.elem_type), shape)


class _Ort(IntEnum):
    """The slots that we read in the FlatBuffers tables of an .ort file, as TABLE_FIELD."""

    SESSION_MODEL = 1
    MODEL_OPSET_IMPORT = 1
    MODEL_GRAPH = 7
    OPSET_DOMAIN = 0
    OPSET_VERSION = 1
    GRAPH_INITIALIZERS = 0
    GRAPH_NODES = 2
    NODE_DOMAIN = 2
    NODE_OP_TYPE = 5
    NODE_ATTRIBUTES = 10
    ATTRIBUTE_GRAPH = 7
    TENSOR_DIMS = 2
    TENSOR_DATA_TYPE = 3


def _read_ort(session: Table) -> Facts:
    model = session.table(_Ort.SESSION_MODEL)
    if model is None or (main := model.table(_Ort.MODEL_GRAPH)) is None:
        raise Damage("it has no graph")
    facts, graphs = Facts("ORT"), [main]
    for opset in model.tables(_Ort.MODEL_OPSET_IMPORT):
        domain = opset.text(_Ort.OPSET_DOMAIN) or _STANDARD
        facts.opsets[domain] = opset.number(_Ort.OPSET_VERSION, "q")
    used = {_STANDARD}
    for graph in graphs:  # which grows by the subgraphs
        for tensor in graph.tables(_Ort.GRAPH_INITIALIZERS):
            dims = tensor.numbers(_Ort.TENSOR_DIMS, "q")
            _add_weight(facts, tensor.number(_Ort.TENSOR_DATA_TYPE, "i"), dims)
        for node in graph.tables(_Ort.GRAPH_NODES):
            used.add(domain := node.text(_Ort.NODE_DOMAIN))
            facts.operators[_operator_name(domain, node.text(_Ort.NODE_OP_TYPE))] += 1
            attributes = node.tables(_Ort.NODE_ATTRIBUTES)
            graphs += filter(None, (each.table(_Ort.ATTRIBUTE_GRAPH) for each in attributes))
    # The runtime writes down every domain that it knows.
    facts.opsets = {domain: version for domain, version in facts.opsets.items() if domain in used}
    return facts
