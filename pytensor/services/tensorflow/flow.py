"""A graph's wiring, and what a run of it needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from pytensor.services.tensorflow.messages import Message

CONTROL = -1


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
    return [f.name for a in node.attr for f in (a.value.func, *a.value.list.func) if f.name]


class Wiring:
    """The nodes outside functions, without their weights."""

    def __init__(self, graph: Message) -> None:
        self.kinds: dict[str, str] = {node.name: node.op for node in graph.node}
        self._sources = {node.name: tuple(map(edge_of, node.input)) for node in graph.node}

    def ends(self) -> list[str]:
        """The nodes that no other reads or waits for."""
        used = {edge.node for sources in self._sources.values() for edge in sources}
        return [node for node in self.kinds if node not in used]

    def upstream(self, wanted: Iterable[Edge], fed: Collection[Edge]) -> set[Edge]:
        """The edges that a run for `wanted` reads. It goes no further than those `fed`."""
        seen, pending = set(), list(wanted)
        while pending:
            edge = pending.pop()
            if edge not in seen:
                seen.add(edge)
                if edge not in fed:
                    pending += self._sources.get(edge.node, ())
        return seen
