"""A graph's wiring, and what a run of it needs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from pytensor.services.tensorflow.messages import Message

CONTROL = -1
_MAY_CALL = re.compile("Call|If|Case|While|For|Dataset|Defun|Function|Gradient")


class Edge(NamedTuple):
    """One output of a node, or CONTROL for only its having run."""

    node: str
    slot: int

    def __str__(self) -> str:
        return f"{self.node}:{self.slot}"


def edge_of(text: str) -> Edge:
    """From "op", "op:1" or "^op"; in a function, from "op:output:1"."""
    if text.startswith("^"):
        return Edge(text[1:], CONTROL)
    node, *rest = text.split(":")
    if not rest:
        return Edge(node, 0)
    return Edge(node, int(rest[-1])) if rest[-1].isdecimal() else Edge(text, 0)


def functions_called_by(node: Message) -> list[str]:
    """The functions that its attributes name."""
    return [f.name for a in node.attr for f in (a.value.func, *a.value.list.func) if f.name]


class Wiring:
    """The nodes outside functions, without their weights."""

    def __init__(self, graph: Message) -> None:
        self.kinds: dict[str, str] = {node.name: node.op for node in graph.node}
        self._sources = {node.name: tuple(map(edge_of, node.input)) for node in graph.node}
        functions = {function.signature.name: function for function in graph.library.function}

        def calls(node: Message) -> list[str]:
            if node.op in functions:
                return [node.op]
            return functions_called_by(node) if _MAY_CALL.search(node.op) else []

        self._calls = {node.name: called for node in graph.node if (called := calls(node))}
        # For each function, the kinds of its operations and the functions that they call.
        self._functions = {
            name: (
                {node.op for node in function.node_def},
                {called for node in function.node_def for called in calls(node)},
            )
            for name, function in functions.items()
        }

    def ends(self) -> list[str]:
        """The nodes that no other reads or waits for."""
        used = {edge.node for sources in self._sources.values() for edge in sources}
        return [node for node in self.kinds if node not in used]

    def upstream(self, wanted: Iterable[Edge], fed: Collection[Edge] = ()) -> set[str]:
        """The nodes that a run for `wanted` needs. It goes no further than the edges `fed`."""
        seen, pending = set(), list(wanted)
        while pending:
            edge = pending.pop()
            if edge not in seen:
                seen.add(edge)
                if edge not in fed:
                    pending += self._sources.get(edge.node, ())
        return {edge.node for edge in seen if edge.node in self.kinds}

    def kinds_run_by(self, nodes: Collection[str]) -> set[str]:
        """The kinds of these nodes, and of all in the functions that they call."""
        kinds, seen = {self.kinds[node] for node in nodes}, set()
        pending = [name for node in nodes for name in self._calls.get(node, ())]
        while pending:
            name = pending.pop()
            if name not in seen and name in self._functions:
                seen.add(name)
                inner, called = self._functions[name]
                kinds |= inner
                pending += called
        return kinds - self._functions.keys()
