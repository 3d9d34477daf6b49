"""What a session does not say of its model's graph, read from the model itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING

from pytensor.errors import ArgumentError, ServiceError
from pytensor.services.onnxruntime import in_place
from pytensor.services.onnxruntime.external_data import without_weights
from pytensor.services.onnxruntime.protobuf import Bytes, has_operator

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto


def onnx_package(purpose: str) -> ModuleType:
    """It is slow to import and large, so an ordinary load does without it."""
    try:
        import onnx
    except ImportError:
        raise ServiceError(f"{purpose} needs the package 'onnx': run `pip install onnx`") from None
    return onnx


def as_text(name: str | bytes) -> str:
    """A name as the session gives it. protobuf gives bytes for one that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="surrogateescape")


def may_update_in_place(model: Bytes) -> bool:
    return has_operator(model, in_place.OPERATORS)


def values_read(node: NodeProto) -> Iterator[str]:
    """Its inputs, and the names that its subgraphs use, at any depth."""
    yield from map(as_text, node.input)
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            yield from (as_text(output.name) for output in graph.output)
            for inner in graph.node:
                yield from values_read(inner)


class Readers:
    """Which operators read each value of a sound model's main graph.

    It keeps the model without its weights, and parses that when it is first asked.
    """

    def __init__(self, model: Bytes) -> None:
        self.outline = without_weights(model)

    @cached_property
    def _graph(self) -> GraphProto:
        onnx = onnx_package("checking a model's graph")
        graph: GraphProto = onnx.ModelProto.FromString(self.outline).graph
        return graph

    @cached_property
    def _readers(self) -> dict[str, list[NodeProto]]:
        readers = defaultdict(list)
        for node in self._graph.node:
            for name in values_read(node):
                readers[name].append(node)
        return dict(readers)

    @cached_property
    def pasts(self) -> set[str]:
        """The values that an operator which is made for it could update in place."""
        return {
            as_text(node.input[past])
            for node in self._graph.node
            if (sharing := in_place.sharing_of(node))
            for past, _ in sharing.pairs
            if past < len(node.input)
        }

    def downstream_of(self, name: str) -> set[str]:
        """This value, and every one that is computed from it."""
        reached, waiting = {name}, [name]
        while waiting:
            for node in self._readers.get(waiting.pop(), ()):
                new = set(map(as_text, node.output)) - reached - {""}
                reached |= new
                waiting += new
        return reached

    def check_in_place(self, outputs_to_inputs: Mapping[str, str]) -> None:
        for output, input_ in outputs_to_inputs.items():
            if problem := self._obstacle_to_in_place(output, input_, outputs_to_inputs):
                raise ArgumentError(
                    f"input {input_!r} cannot be updated in place by output {output!r}: {problem}. "
                    "Carry it without in_place."
                )

    def _obstacle_to_in_place(
        self, output: str, input_: str, carried: Mapping[str, str]
    ) -> str | None:
        readers = self._readers.get(input_, [])
        for node in readers:
            if not in_place.sharing_of(node):
                return f"{node.op_type!r} reads it, and is not made to share its past and present"
        if any(as_text(each.name) == input_ for each in self._graph.output):
            return "it is also an output of the model"
        if not readers:
            return f"nothing reads the input, and {self._describe_maker(output)}"
        node, operator = readers[0], readers[0].op_type
        if len(readers) > 1:
            return f"{operator!r} reads it {len(readers)} times"
        if output not in map(as_text, node.output):
            return (
                f"the {operator!r} that reads the input does not make the output: "
                f"{self._describe_maker(output)}"
            )
        sharing = in_place.sharing_of(node)
        assert sharing
        pairs = {
            as_text(node.output[present]): as_text(node.input[past])
            for past, present in sharing.pairs
            if past < len(node.input) and present < len(node.output)
        }
        if pairs.get(output) != input_:
            return f"they are not a past of {operator!r} and its present"
        for present, past in pairs.items():
            if carried.get(present) != past:
                return f"{operator!r} would also have to update {past!r} with {present!r}"
        if sharing.changes_shape and output in self._readers:
            reader = self._readers[output][0].op_type
            return f"{reader!r} reads the output, and would see the whole capacity"
        return sharing.obstacle_in(node)

    def _describe_maker(self, output: str) -> str:
        for node in self._graph.node:
            if output in map(as_text, node.output):
                return f"{node.op_type!r} makes the output"
        return "no operator makes the output"
