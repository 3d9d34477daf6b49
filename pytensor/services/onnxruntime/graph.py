"""What a session does not say of its model's graph, read from the model itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from pytensor.errors import ArgumentError
from pytensor.services.onnxruntime.protobuf import (
    DELIMITED,
    VARINT,
    Bytes,
    Field,
    fields,
    read_varint,
)


# The numbers of the fields that are read, as in onnx.proto.
class ModelField(IntEnum):
    GRAPH = 7
    OPSET_IMPORT = 8


class GraphField(IntEnum):
    NODE = 1
    INPUT = 11
    OUTPUT = 12
    VALUE_INFO = 13


class NodeField(IntEnum):
    INPUT = 1
    OUTPUT = 2
    OP_TYPE = 4
    ATTRIBUTE = 5
    DOMAIN = 7


class AttributeField(IntEnum):
    NAME = 1
    INT = 3
    GRAPH = 6
    INTS = 8
    STRINGS = 9
    GRAPHS = 11
    TYPE = 20


class OpsetField(IntEnum):
    DOMAIN = 1
    VERSION = 2


class ValueField(IntEnum):
    NAME = 1
    TYPE = 2


CONTRIBUTED = "com.microsoft"
# The operators that are made to share a past and a present, with the places of each such pair among
# their inputs and outputs. They look for the sharing only if all the pairs have it.
_SHARING = {(CONTRIBUTED, "GroupQueryAttention"): ((3, 1), (4, 2))}


def subfields(model: Bytes, message: Field | None, *numbers: int) -> Iterator[Field]:
    """The strings or messages that have one of these numbers. None is the model itself."""
    start, end = (message.start, message.end) if message else (0, len(model))
    return (
        f for f in fields(model, start, end) if f.number in numbers and f.wire_type == DELIMITED
    )


def text_of(model: Bytes, field: Field) -> str:
    return model[field.start : field.end].decode(errors="surrogateescape")


def texts(model: Bytes, message: Field, number: int) -> list[str]:
    return [text_of(model, field) for field in subfields(model, message, number)]


def opset_version(model: Bytes, domain: str) -> int | None:
    """Of the operators that the model imports from this domain, if any."""
    for opset in subfields(model, None, ModelField.OPSET_IMPORT):
        if "".join(texts(model, opset, OpsetField.DOMAIN)) == domain:
            for field in fields(model, opset.start, opset.end):
                if (field.number, field.wire_type) == (OpsetField.VERSION, VARINT):
                    return read_varint(model, field.start)[0]
    return None


class Node(NamedTuple):
    kind: tuple[str, str]  # its domain and operator
    inputs: list[str]
    outputs: list[str]
    attributes: list[Field]

    @classmethod
    def read(cls, model: Bytes, node: Field) -> Node:
        found: defaultdict[int, list[Field]] = defaultdict(list)
        for field in subfields(model, node, *NodeField):
            found[field.number].append(field)
        domain, operator, inputs, outputs = (
            [text_of(model, field) for field in found[number]]
            for number in (NodeField.DOMAIN, NodeField.OP_TYPE, NodeField.INPUT, NodeField.OUTPUT)
        )
        kind = "".join(domain[-1:]), "".join(operator[-1:])
        return cls(kind, inputs, outputs, found[NodeField.ATTRIBUTE])


def _read_inside(model: Bytes, node: Node) -> Iterator[str]:
    """The names that its subgraphs use, at any depth."""
    waiting = [node]
    while waiting:
        for attribute in waiting.pop().attributes:
            for graph in subfields(model, attribute, AttributeField.GRAPH, AttributeField.GRAPHS):
                yield from output_names(model, graph)
                for inner in subfields(model, graph, GraphField.NODE):
                    waiting.append(Node.read(model, inner))
                    yield from waiting[-1].inputs


def output_names(model: Bytes, graph: Field) -> Iterator[str]:
    for output in subfields(model, graph, GraphField.OUTPUT):
        yield from texts(model, output, ValueField.NAME)


class Readers:
    """Which operators read each value of a model's main graph."""

    def __init__(self, model: Bytes) -> None:
        self._nodes: defaultdict[str, list[Node]] = defaultdict(list)
        self._makers: dict[str, Node] = {}
        self._outputs: set[str] = set()
        for graph in subfields(model, None, ModelField.GRAPH):
            self._outputs.update(output_names(model, graph))
            for field in subfields(model, graph, GraphField.NODE):
                node = Node.read(model, field)
                self._makers.update(dict.fromkeys(node.outputs, node))
                for name in (*node.inputs, *_read_inside(model, node)):
                    self._nodes[name].append(node)

    def downstream_of(self, name: str) -> set[str]:
        """This value, and every one that is computed from it."""
        reached, waiting = {name}, [name]
        while waiting:
            for node in self._nodes.get(waiting.pop(), ()):
                new = set(node.outputs) - reached - {""}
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
        readers = self._nodes.get(input_, [])
        for node in readers:
            if node.kind not in _SHARING:
                return f"{node.kind[1]!r} reads it, and is not made to share its past and present"
        if input_ in self._outputs:
            return "it is also an output of the model"
        maker = self._makers.get(output)
        made_by = f"{maker.kind[1]!r} makes the output" if maker else "no operator makes the output"
        if not readers:
            return f"nothing reads the input, and {made_by}"
        node, operator = readers[0], readers[0].kind[1]
        if len(readers) > 1:
            return f"{operator!r} reads it {len(readers)} times"
        if maker is not node:
            return f"the {operator!r} that reads the input does not make the output: {made_by}"
        pairs = {
            node.outputs[present]: node.inputs[past]
            for past, present in _SHARING[node.kind]
            if past < len(node.inputs) and present < len(node.outputs)
        }
        if pairs.get(output) != input_:
            return f"they are not a past of {operator!r} and its present"
        for present, past in pairs.items():
            if carried.get(present) != past:
                return f"{operator!r} would also have to update {past!r} with {present!r}"
        return None
