"""What onert would run, and get wrong or crash on."""

from __future__ import annotations

from collections.abc import Collection

from pytensor.errors import ServiceError
from pytensor.services.tflite.model import Graph, Model, Operation
from pytensor.services.tflite.schema import type_name


def check_operations(model: Model, *, is_resizable: bool) -> None:
    """Refuse what is not safe to run, or may give wrong answers.

    `is_resizable`: whether runs may give its inputs other shapes than the file has.
    """
    other = 'load it with service="litert"'
    if model.format != "tflite":
        other = 'give the service "litert" the .tflite that it was made from'
    for graph in model.graphs:
        for operation in graph.operations:
            if danger := _reason_to_refuse(operation, graph, is_resizable):
                raise ServiceError(f"{model.name!r} has {danger}: {other}")


def _reason_to_refuse(operation: Operation, graph: Graph, is_resizable: bool) -> str | None:
    operands = [graph.values[place] for place in operation.inputs if place != -1]
    results = [graph.values[place] for place in operation.outputs if place != -1]
    if any(value.is_variable for value in operands):
        return f"a {operation.kind} with state, which onert forgets between runs or crashes on"
    # onert sizes the result for one branch, and lets the other write past its end.
    if operation.kind == "IF" and any(-1 in value.dims for value in results):
        return "an IF whose result has an open dimension, which onert does not run safely"
    # onert makes room to quantize one picture, and writes them all there.
    types = [type_name(value.type) for value in operands[:2]]
    is_hybrid = operation.kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and types == ["float32", "int8"]
    if is_hybrid and (is_resizable or operands[0].dims[:1] != (1,)):
        return (
            f"a {operation.kind} of floats by int8 weights, which onert runs only for a batch of 1"
        )
    if operation.kind == "QUANTIZE" and any(type_name(value.type) == "int8" for value in results):
        return "a QUANTIZE to int8, in which onert can turn negative results into 0"
    if operation.kind == "ONE_HOT":
        return "a ONE_HOT, in which onert can set the wrong entries"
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
