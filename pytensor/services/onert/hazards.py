"""What onert would run, and get wrong or crash on."""

from __future__ import annotations

from collections.abc import Collection

from pytensor.errors import ServiceError
from pytensor.services._flat.model import Graph, Model

_CONCATENATION, _SHAPE, _IF = 2, 77, 118  # BuiltinOperator


def check_branches(model: Model) -> None:
    """onert sizes an IF's result for one branch, and lets the other write past its end."""
    for graph in model.graphs:
        results = (place for each in graph.operations if each.code == _IF for place in each.outputs)
        if any(-1 in graph.values[place].dims for place in results):
            raise ServiceError(
                f"{model.name!r} has an IF whose result has an open dimension, which onert does "
                "not run safely: convert it with fixed shapes"
            )


def computes_on_nothing(graph: Graph, empty_inputs: Collection[int]) -> bool:
    """Whether these inputs, by position, are put to any use but that of a cache.

    Kernels broadcast a dimension of 0 as if it were 1, and reductions crash.
    """
    empty = {graph.inputs[position] for position in empty_inputs}
    return not empty.isdisjoint(graph.outputs) or not all(
        empty.isdisjoint(each.inputs)
        or each.code == _SHAPE
        or (each.code == _CONCATENATION and not empty.issuperset(each.inputs))
        for each in graph.operations
    )
