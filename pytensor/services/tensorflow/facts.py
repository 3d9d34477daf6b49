"""The facts of a SavedModel or a GraphDef. The variables' values are not read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import prod
from pathlib import Path
from typing import Any

from pytensor._core import dtypes
from pytensor.errors import FormatError
from pytensor.services.facts import DeclaredPort, Facts
from pytensor.services.tensorflow import api, messages
from pytensor.services.tensorflow.flow import Wiring, edge_of, functions_called_by
from pytensor.services.tensorflow.messages import Message, as_dict
from pytensor.services.tensorflow.ports import choose_signature, signatures_of
from pytensor.services.tensorflow.saver import variables_of

_SAVED_MODEL = "saved_model.pb"


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    if not path.is_dir() and path.name != _SAVED_MODEL:
        graph = messages.parse("GraphDef", path.read_bytes(), path.name)
        if not graph.node:
            raise FormatError(f"{path.name!r} is not a TensorFlow GraphDef: it has no operations")
        return _add_nodes(Facts("TensorFlow GraphDef"), graph, list(graph.node))

    folder = path if path.is_dir() else path.parent
    saved = messages.parse("SavedModel", (folder / _SAVED_MODEL).read_bytes(), folder.name)
    if not saved.meta_graphs:
        raise FormatError(f"{folder.name!r} is damaged: its {_SAVED_MODEL!r} has no graph")
    served = [meta for meta in saved.meta_graphs if "serve" in meta.meta_info_def.tags]
    meta = (served or saved.meta_graphs)[0]
    facts, graph = Facts("TensorFlow SavedModel"), meta.graph_def
    if variables_of(graph):
        shards = sorted(each.name for each in folder.glob("variables/variables.data-*"))
        for name in ("variables.index", *shards):
            facts.add_external_file(folder, f"variables/{name}")
    nodes = list(graph.node)
    if chosen := signatures_of(meta) and choose_signature(meta, options, folder.name):
        signature = signatures_of(meta)[chosen]
        facts.inputs, facts.outputs = _declared(signature.inputs), _declared(signature.outputs)
        nodes = nodes_for(graph, [signature])
    return _add_nodes(facts, graph, nodes)


def nodes_for(graph: Message, signatures: Iterable[Message]) -> list[Message]:
    """Those that they run, or all if there is none. The rest of a graph saves and restores it."""
    results = [edge_of(port.value.name) for each in signatures for port in each.outputs]
    needed = Wiring(graph).upstream(results)
    return [node for node in graph.node if node.name in needed or not results]


def with_called_nodes(graph: Message, nodes: Iterable[Message]) -> list[Message]:
    """These nodes, and those of the functions that they call."""
    found, uncalled = list(nodes), {each.signature.name: each for each in graph.library.function}
    for node in found:  # which grows by the functions' nodes
        for name in (node.op, *functions_called_by(node)):
            if name in uncalled:
                found += uncalled.pop(name).node_def
    return found


def _add_nodes(facts: Facts, graph: Message, nodes: list[Message]) -> Facts:
    """Count these nodes, and those of the functions that they call."""
    nodes = with_called_nodes(graph, nodes)
    for node in nodes:
        facts.operators[node.op] += 1
        if node.op == "Const" and (value := as_dict(node.attr).get("value")):
            _add_weight(facts, value.tensor.dtype, value.tensor.tensor_shape)
    counted = {node.name for node in nodes}
    for node in variables_of(graph):
        attributes = as_dict(node.attr)
        if node.name in counted and {"dtype", "shape"} <= attributes.keys():
            _add_weight(facts, attributes["dtype"].type, attributes["shape"].shape)
    return facts


def _add_weight(facts: Facts, kind: int, shape: Message) -> None:
    dims = [dim.size for dim in shape.dim]
    if kind in api.DTYPES and not shape.unknown_rank and min(dims, default=0) >= 0:
        name, count = api.DTYPES[kind], prod(dims)
        facts.add_parameter(name, count, count * dtypes.normalise(name).itemsize)


def _declared(entries: Message) -> list[DeclaredPort]:
    ports = []
    for name, port in as_dict(entries).items():
        kind = api.DTYPES.get(port.dtype) or api.OTHER_TYPES.get(port.dtype, f"type {port.dtype}")
        dims = tuple(None if dim.size < 0 else dim.size for dim in port.tensor_shape.dim)
        ports.append(DeclaredPort(name, kind, None if port.tensor_shape.unknown_rank else dims))
    return ports
