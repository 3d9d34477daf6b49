"""A program's ports."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from pytensor.errors import ShapeError, UnknownNameError
from pytensor.tensors.info import TensorInfo


@dataclass(frozen=True)
class ProgramShape:
    """The inputs and outputs, each a TensorInfo with a name, in the model's order.

    `optional` names the inputs that have a default value in the model, and so may be left out.
    """

    parameters: tuple[TensorInfo, ...]
    results: tuple[TensorInfo, ...]
    optional: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"({_listed(self.parameters)}) -> ({_listed(self.results)})"


def _listed(ports: tuple[TensorInfo, ...]) -> str:
    return ", ".join(f"{port.name}: {port}" for port in ports)


def by_name(ports: Iterable[TensorInfo]) -> dict[str, TensorInfo]:
    return {str(port.name): port for port in ports}


def unknown_name(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    names = ", ".join(map(repr, dict.fromkeys(known))) or "none"
    return UnknownNameError(f"the model has no {kind} {name!r}; it has {names}")


def with_layouts(shape: ProgramShape, layouts: Mapping[str, str]) -> ProgramShape:
    names = by_name(shape.parameters + shape.results)
    for name in layouts:
        if name not in names:
            raise unknown_name("port", name, names)

    def label(port: TensorInfo) -> TensorInfo:
        try:
            return replace(port, layout=layouts.get(str(port.name), port.layout))
        except ShapeError as error:
            raise ShapeError(f"cannot label port {port.name!r}, {port}: {error}") from None

    parameters, results = tuple(map(label, shape.parameters)), tuple(map(label, shape.results))
    return replace(shape, parameters=parameters, results=results)
