"""The description of a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NoReturn

import numpy as np

from pytensor.display import printable
from pytensor.errors import DTypeError, ShapeError, UnknownNameError
from pytensor.tensors.info import (
    Dimension,
    TensorInfo,
    fixed_shape,
    format_dimensions,
    read_dimensions,
)


class _NoNumbers(TensorInfo):
    def __init__(self, shape: int | Iterable[Dimension] | None, **fields: Any) -> None:
        """Of the fields that `dataclasses.replace` passes, only the name applies."""
        vars(self).update(
            shape=None if shape is None else read_dimensions(shape),
            dtype=np.dtype(object),
            layout=None,
            quantization=None,
            name=fields.get("name"),
            minor_to_major=None,
            constant=False,
        )
        if prod(fixed_shape(self) or ()) >= 2**63:
            raise ShapeError(f"{self} is too large: its number of elements overflows 64 bits")

    def _require_fixed_shape(self, wanted: str) -> NoReturn:
        raise DTypeError(f"{self} holds no numbers, so it has no {wanted}")


class TextInfo(_NoNumbers):
    """The description of a port that holds strings. Its `dtype` is `object`.

    A run takes a list or a NumPy array for it, and returns a NumPy array.

    >>> print(TextInfo(("N", 1), name="review"))
    str[N,1]
    """

    def _format(self, shape: Sequence[Dimension] | None) -> str:
        return f"str[{format_dimensions(shape)}]"

    def __repr__(self) -> str:
        return f"TextInfo({self.shape}, name={self.name!r})"


@dataclass(frozen=True, init=False, repr=False)
class OpaqueInfo(_NoNumbers):
    """The description of a port that cannot be used, such as a sequence or a map.

    Runs leave such an output out. Asking for it, or giving it a value, raises DTypeError.

    Attributes:
        type_name: what the port holds, such as "seq(f32[2])".
    """

    type_name: str

    def __init__(self, type_name: str, **fields: Any) -> None:
        super().__init__(None, name=fields.get("name"))
        vars(self)["type_name"] = type_name

    def __str__(self) -> str:
        return printable(self.type_name)

    def __repr__(self) -> str:
        return f"OpaqueInfo({self.type_name!r}, name={self.name!r})"


@dataclass(frozen=True)
class ProgramShape:
    """A model's inputs and outputs, in the model's order.

    Attributes:
        parameters: a TensorInfo with a name for each input.
        results: the same for each output.
        optional: the names of the inputs that a run may leave out.
    """

    parameters: tuple[TensorInfo, ...]
    results: tuple[TensorInfo, ...]
    optional: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return " -> ".join(
            f"({', '.join(map(_format_port, ports))})" for ports in (self.parameters, self.results)
        )


def _format_port(port: TensorInfo) -> str:
    return f"{printable(str(port.name))}: {port}"


def format_briefly(shape: ProgramShape) -> str:
    sides = shape.parameters, shape.results
    return " -> ".join(f"({abridged(map(_format_port, ports), 8)})" for ports in sides)


def abridged(items: Iterable[str], most: int = 24) -> str:
    """A list for a message, which stays short however many items there are."""
    every = list(items)
    rest = len(every) - most
    return ", ".join(every[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def by_name(ports: Iterable[TensorInfo]) -> dict[str, TensorInfo]:
    return {str(port.name): port for port in ports}


def unknown_name(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    names = abridged(map(repr, dict.fromkeys(known))) or "none"
    return UnknownNameError(f"the model has no {kind} {name!r}; it has {names}")


def with_layouts(shape: ProgramShape, layouts: Mapping[str, str]) -> ProgramShape:
    names = by_name(shape.parameters + shape.results)
    for name in layouts:
        if name not in names:
            raise unknown_name("port", name, names)

    def label(port: TensorInfo) -> TensorInfo:
        if port.name not in layouts:
            return port
        if isinstance(port, _NoNumbers):
            raise DTypeError(f"cannot label port {port.name!r}, {port}: it holds no numbers")
        try:
            return replace(port, layout=layouts[str(port.name)])
        except ShapeError as error:
            raise ShapeError(f"cannot label port {port.name!r}, {port}: {error}") from None

    parameters, results = tuple(map(label, shape.parameters)), tuple(map(label, shape.results))
    return replace(shape, parameters=parameters, results=results)
