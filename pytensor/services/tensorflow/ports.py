"""Choosing a model's inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pytensor.errors import ArgumentError, FormatError, UnknownNameError
from pytensor.programs.shape import OpaqueInfo, TextInfo, unknown_name
from pytensor.services.tensorflow import api
from pytensor.services.tensorflow.flow import CONTROL, Edge, Wiring, edge_of
from pytensor.services.tensorflow.messages import Message, as_dict
from pytensor.services.tensorflow.session import Session
from pytensor.tensors.info import TensorInfo

WITH_DEFAULT = "PlaceholderWithDefault"
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2", WITH_DEFAULT)
# Building a graph leaves some of these unread.
_NOT_RESULTS = ("Const", "ReadVariableOp", "VarIsInitializedOp", *_PLACEHOLDERS)
_SAVER = re.compile(r"save(_\d+|_pytensor)?/")  # the scope of a saver's operations
_MOST_LISTED = 20


class Port(NamedTuple):
    info: TensorInfo
    edges: tuple[Edge, ...]  # one, but for a sparse or ragged tensor
    type: int = 0  # a TF_DataType; 0 if pytensor cannot use the port

    @property
    def is_usable(self) -> bool:
        return bool(self.type)


def is_of_saver(node: str) -> bool:
    return _SAVER.match(node) is not None


def names_in(options: Mapping[str, Any], key: str) -> list[str] | None:
    """An option that is one name or several."""
    given = options.get(key)
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"the option {key!r} must be a name or a list of names, got {given!r}")
    return names


def unknown_among(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """A graph has thousands of names, so list those that look most like it."""
    from difflib import get_close_matches

    names = list(known)
    if len(names) <= _MOST_LISTED:
        return unknown_name(kind, name, names)
    nearest = ", ".join(map(repr, get_close_matches(str(name), names, cutoff=0)))
    return UnknownNameError(f"the model has no {kind} {name!r}; the nearest are {nearest}")


def signatures_of(meta: Message) -> dict[str, Message]:
    return {k: v for k, v in as_dict(meta.signature_def).items() if not k.startswith("__saved_")}


def choose_signature(meta: Message, options: Mapping[str, Any], model: str) -> str | None:
    signatures, name = signatures_of(meta), options.get("signature")
    if name is None and not signatures:
        if meta.object_graph_def:
            raise FormatError(
                f"{model!r} has no signature, and only Python can call its functions: save it "
                "again with signatures="
            )
        return None
    if name is None:
        name = next(iter(signatures)) if len(signatures) == 1 else "serving_default"
    if not isinstance(name, str) or name not in signatures:
        raise unknown_name("signature", name, signatures)
    return name


def choose_ports(
    session: Session, wiring: Wiring, signature: Message | None, options: Mapping[str, Any]
) -> tuple[dict[str, Port], dict[str, Port]]:
    """The inputs and the outputs: those that the options name, else the signature's or graph's."""
    sides = []
    for side, find in (("inputs", _placeholders), ("outputs", _unread_values)):
        declared = {} if signature is None else as_dict(getattr(signature, side))
        names = names_in(options, side)
        if names is None:
            names = list(map(str, find(session, wiring)) if signature is None else declared)
        sides.append({n: _port(session, wiring, side, n, declared.get(n)) for n in names})
    return sides[0], sides[1]


def _placeholders(session: Session, wiring: Wiring) -> list[Edge]:
    return [
        Edge(node, 0)
        for node, kind in wiring.kinds.items()
        if kind in _PLACEHOLDERS and not is_of_saver(node)
    ]


def _unread_values(session: Session, wiring: Wiring) -> list[Edge]:
    """The values that nothing reads. Variables and their updates are not values."""
    edges = [
        Edge(node, slot)
        for node in wiring.ends()
        if wiring.kinds[node] not in _NOT_RESULTS and not is_of_saver(node)
        for slot in range(session.count_outputs(node))
    ]
    types = {edge: session.type_of(edge) for edge in edges}
    return [edge for edge, kind in types.items() if kind != api.RESOURCE and kind < api.REFERENCE]


def _port(session: Session, wiring: Wiring, side: str, name: str, declared: Message) -> Port:
    label = f"{side[:-1]} {name!r}"
    if declared is not None and not declared.name:
        if values := declared.coo_sparse.values_tensor_name:
            return Port(OpaqueInfo(name=name, type_name="sparse tensor"), (edge_of(values),))
        parts = tuple(edge_of(part.name) for part in declared.composite_tensor.components)
        return Port(OpaqueInfo(name=name, type_name="composite tensor"), parts)
    edge = edge_of(name if declared is None else declared.name)
    known = edge.node in wiring.kinds and edge.slot != CONTROL
    if not known or edge.slot >= session.count_outputs(edge.node):
        if declared is not None:
            raise FormatError(
                f"{label} of {session.name!r} is {str(edge)!r}, which the graph lacks"
            )
        edges = (f"{n}:{slot}" for n in wiring.kinds for slot in range(session.count_outputs(n)))
        raise unknown_among("tensor", name, edges)

    kind = session.type_of(edge) % api.REFERENCE
    if kind not in api.DTYPES and kind != api.STRING:
        return Port(
            OpaqueInfo(name=name, type_name=api.OTHER_TYPES.get(kind, f"TensorFlow type {kind}")),
            (edge,),
        )
    if declared is None or not declared.HasField("tensor_shape"):
        shape = session.shape_of(edge)
    else:
        said = declared.tensor_shape
        shape = None if said.unknown_rank else [dim.size for dim in said.dim]
    if kind == api.STRING:
        return Port(TextInfo(shape, name=name), (edge,), kind)
    return Port(TensorInfo(shape, api.DTYPES[kind], name=name), (edge,), kind)
