"""What onert would run, and get wrong or crash on."""

from __future__ import annotations

from collections.abc import Collection

from pytensor.errors import ServiceError
from pytensor.services._tflite.model import Graph, Model, Operation
from pytensor.services._tflite.schema import type_name
from pytensor.services._warning import warn_caller


def check_operations(model: Model) -> None:
    """Refuse what is not safe to run, and warn of what may give wrong answers."""
    other = 'load it with service="litert"'
    if model.format != "tflite":
        other = 'give the service "litert" the .tflite that it was made from'
    doubts: dict[str, None] = {}  # in order, and each once
    for graph in model.graphs:
        for operation in graph.operations:
            if danger := _reason_to_refuse(operation, graph):
                raise ServiceError(f"{model.name!r} has {danger}: {other}")
            if doubt := _reason_to_warn(operation, graph):
                doubts[doubt] = None
    if doubts:
        warn_caller(
            f"onert may give wrong answers for {model.name!r}: {'; '.join(doubts)}. To be sure, "
            f"{other}."
        )


def _reason_to_refuse(operation: Operation, graph: Graph) -> str | None:
    operands = [graph.values[place] for place in operation.inputs if place != -1]
    results = [graph.values[place] for place in operation.outputs if place != -1]
    if any(value.is_variable for value in operands):
        return f"a {operation.kind} with state, which onert forgets between runs or crashes on"
    # onert sizes the result for one branch, and lets the other write past its end.
    if operation.kind == "IF" and any(-1 in value.dims for value in results):
        return "an IF whose result has an open dimension, which onert does not run safely"
    return None


def _reason_to_warn(operation: Operation, graph: Graph) -> str | None:
    types = [type_name(graph.values[place].type) for place in operation.outputs if place != -1]
    if operation.kind == "QUANTIZE" and "int8" in types:
        return "its QUANTIZE to int8 can turn negative results into 0"
    if operation.kind == "ONE_HOT":
        return "its ONE_HOT can set the wrong entries"
    return None


def computes_on_nothing(graph: Graph, empty_inputs: Collection[int]) -> bool:
    """Whether these inputs, by position, are put to any use but that of a cache.

    Kernels broadcast a dimension of 0 as if it were 1, and reductions crash.
    """
    empty = {graph.inputs[position] for position in empty_inputs}
    return not empty.isdisjoint(graph.outputs) or not all(
        empty.isdisjoint(each.inputs)
        or each.kind == "SHAPE"
        or (each.kind == "CONCATENATION" and not empty.issuperset(each.inputs))
        for each in graph.operations
    )
