"""Which operations could keep or overwrite the memory of an input.

Many kernels may hand an operand on as their result, and the optimizer turns others, such as
`x * 1`, into ones that do. So an input's memory is followed through everything that is not known to
stop it. A false alarm costs one counted copy; a miss would change a user's array or the weights.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from pytensor.programs.service import Obstacle
from pytensor.services.tensorflow.flow import CONTROL, Edge, edge_of, functions_called_by
from pytensor.services.tensorflow.messages import Message, as_dict

_WAY_OUT = "Leave that operation out of the run, or allow the copy."
KEPT = Obstacle("the graph may keep the input's memory", _WAY_OUT)
OVERWRITTEN = Obstacle("the graph may overwrite the input", _WAY_OUT)

# These only read their operands, and their results are other memory.
_STOPS = re.compile(
    r"""(Batch)?MatMul(V\d)? | Conv[23]D\w* | DepthwiseConv\w+ | Relu6? | Sigmoid | Tanh | Exp | Log
    | R?[sS]qrt | Square(dDifference)? | (Log)?Softmax | ShapeN? | Size | Rank | (Zeros|Ones)Like
    | Arg(Max|Min) | (Not)?Equal | (Less|Greater)(Equal)? | OneHot | DeepCopy | Empty
    | ReadVariableOp | Assign(Add|Sub)VariableOp | Assign(Add|Sub)? | (Resource)?(Sparse)?Apply\w+
    | ResourceGather(Nd)? | (Resource)?Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)
    | (Resource)?StridedSliceAssign | LookupTable(Find|Insert|Remove)(V2)?
    | Random(Uniform(Int)?|StandardNormal) | TruncatedNormal | Multinomial
    | Assert | PrintV2 | SaveV2 | Write\w*Summary""",
    re.VERBOSE,
)
# No optimizer removes these if an operand is a variable, since it cannot know the value.
_ARITHMETIC = {"Add", "AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"}
_STATEFUL_BUT_KEEPS_NOTHING = {"CheckNumerics", "CheckNumericsV2", "Print", "XlaCallModule"}
_OVERWRITES_FIRST_OPERAND = {"InplaceAdd", "InplaceSub", "InplaceUpdate"}
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_BRANCHES = {"If", "StatelessIf", "Case", "StatelessCase"}  # the first operand chooses
_LOOPS = {"While", "StatelessWhile"}

_ANY = -2  # as a slot
_ALL = frozenset([_ANY])


class _Effect(NamedTuple):
    """What an operation or a function may do with one operand's memory."""

    hazard: Obstacle | None = None
    results: frozenset[int] = frozenset()  # the slots that may be that memory


class _Body:
    """The nodes of the graph, or of one function."""

    def __init__(self, nodes: Iterable[Message]) -> None:
        self.readers: dict[str, list[tuple[int, Message, int]]] = defaultdict(list)
        self.variables = set()
        for node in nodes:
            if node.op == "ReadVariableOp":
                self.variables.add(node.name)
            for position, edge in enumerate(map(edge_of, node.input)):
                if edge.slot != CONTROL:
                    self.readers[edge.node].append((edge.slot, node, position))


class Hazards:
    def __init__(self, graph: Message, has_state: Callable[[str], bool]) -> None:
        self._top = _Body(graph.node)
        self._functions = {f.signature.name: f for f in graph.library.function}
        self._has_state = cache(has_state)
        self._bodies: dict[str, _Body] = {}
        self._effects: dict[tuple[str, int], _Effect] = {}

    def dangers_to(self, edge: Edge) -> dict[str, Obstacle]:
        """By the name of each node, outside functions, that is a danger if it runs."""
        return self._follow(self._top, edge)[0]

    def _follow(self, body: _Body, start: Edge) -> tuple[dict[str, Obstacle], set[Edge]]:
        """The dangers, and the edges that may be `start`'s memory."""
        hazards, reached, pending = {}, {start}, [start]
        while pending:
            edge = pending.pop()
            for slot, node, position in body.readers.get(edge.node, ()):
                if edge.slot in (slot, _ANY):
                    hazard, results = self._effect(body, node, position)
                    if hazard:
                        hazards[node.name] = hazard
                    new = {Edge(node.name, result) for result in results} - reached
                    reached |= new
                    pending += new
        return hazards, reached

    def _effect(self, body: _Body, node: Message, position: int) -> _Effect:
        kind = node.op
        if kind in self._functions:
            return _Effect(self._effect_of_calls([kind], {position}).hazard, _ALL)
        if kind in _CALLS or kind in _BRANCHES:
            return self._effect_of_calls(
                functions_called_by(node), {position - (kind in _BRANCHES)}
            )
        if kind in _LOOPS:
            carried = {position}
            while (
                not (again := self._effect_of_calls(functions_called_by(node), carried)).results
                <= carried
            ):
                carried |= again.results
            return _Effect(again.hazard, frozenset(carried))
        if kind in _OVERWRITES_FIRST_OPERAND:
            return _Effect(OVERWRITTEN, _ALL) if position == 0 else _Effect()
        if _STOPS.fullmatch(kind):
            return _Effect()
        if kind in _ARITHMETIC and any(edge_of(e).node in body.variables for e in node.input[:2]):
            return _Effect()
        if kind in _STATEFUL_BUT_KEEPS_NOTHING:
            return _Effect(None, _ALL)
        return _Effect(KEPT if self._has_state(kind) or functions_called_by(node) else None, _ALL)

    def _effect_of_calls(self, functions: Iterable[str], positions: Iterable[int]) -> _Effect:
        effects = [self._in_function(name, at) for name in functions for at in positions]
        hazard = next((effect.hazard for effect in effects if effect.hazard), None)
        return _Effect(hazard, frozenset().union(*(effect.results for effect in effects)))

    def _in_function(self, name: str, position: int) -> _Effect:
        function = self._functions.get(name)
        if function is None or not 0 <= position < len(function.signature.input_arg):
            return _Effect()
        if (name, position) not in self._effects:
            self._effects[name, position] = _Effect(KEPT)  # if it calls itself
            if name not in self._bodies:
                self._bodies[name] = _Body(function.node_def)
            argument = Edge(function.signature.input_arg[position].name, 0)
            hazards, reached = self._follow(self._bodies[name], argument)
            returned = as_dict(function.ret)
            edges = [edge_of(returned.get(r.name, "")) for r in function.signature.output_arg]
            results = (at for at, e in enumerate(edges) if {e, Edge(e.node, _ANY)} & reached)
            hazard = next(iter(hazards.values()), None)
            self._effects[name, position] = _Effect(hazard, frozenset(results))
        return self._effects[name, position]
