"""A graph's inputs and outputs as TensorInfo."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pytensor.errors import DTypeError, FormatError, ShapeError
from pytensor.programs.shape import ProgramShape
from pytensor.services._tflite.model import Model, Signature, Value
from pytensor.services._tflite.schema import DTYPES
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.quantization import Quantization

_OTHER_TYPES = {5: "strings", 13: "a resource", 14: "a list of tensors", 17: "4-bit integers"}


class Runtime(NamedTuple):
    """What a runtime's C API can describe."""

    name: str
    dtypes: Collection[str]
    most_axes: int


Named = tuple[str, Value]


def named_ports(model: Model, signature: Signature | None) -> tuple[list[Named], list[Named]]:
    """Inputs and outputs in the graph's order, named by the signature or else by their tensors."""
    graph = model.graphs[signature.graph if signature else 0]

    def name(places: Sequence[int], entries: Sequence[tuple[str, int]]) -> list[Named]:
        unused, found = list(entries), []
        for place in places:
            entry = next((entry for entry in unused if entry[1] == place), None)
            if entry:  # a tensor that is two outputs has two entries
                unused.remove(entry)
            found.append((entry[0] if entry else graph.values[place].name, graph.values[place]))
        return found

    inputs, outputs = (signature.inputs, signature.outputs) if signature else ((), ())
    return name(graph.inputs, inputs), name(graph.outputs, outputs)


def describe(runtime: Runtime, inputs: Sequence[Named], outputs: Sequence[Named]) -> ProgramShape:
    return ProgramShape(_infos(runtime, "input", inputs), _infos(runtime, "output", outputs))


def _infos(runtime: Runtime, kind: str, ports: Sequence[Named]) -> tuple[TensorInfo, ...]:
    names = [name for name, _ in ports]
    if "" in names or len(set(names)) < len(names):
        names = [f"{kind}{place}" for place in range(len(ports))]
    return tuple(
        _info(runtime, kind, name, value) for name, (_, value) in zip(names, ports, strict=True)
    )


def _info(runtime: Runtime, kind: str, name: str, value: Value) -> TensorInfo:
    who = f"{kind} {name!r}"
    if value.type not in DTYPES:
        what = _OTHER_TYPES.get(value.type, f"tensor type {value.type}")
        raise DTypeError(f"{who} holds {what}, which pytensor has no dtype for")
    dtype = DTYPES[value.type][0]
    if dtype not in runtime.dtypes:
        raise DTypeError(
            f"{who} is {dtype}, and a port in {runtime.name} must be {', '.join(runtime.dtypes)}"
        )
    if len(value.dims) > runtime.most_axes:
        raise FormatError(
            f"{who} has {len(value.dims)} axes, and a port in {runtime.name} has at most "
            f"{runtime.most_axes}"
        )
    # A scalar and an unknown rank are stored alike, but no converter leaves an input's unknown.
    has_rank = bool(value.dims) or value.is_shape_reliable or kind == "input"
    try:
        quantization = _quantization(value) if "int" in dtype else None
        return TensorInfo(
            value.dims if has_rank else None, dtype, quantization=quantization, name=name
        )
    except (DTypeError, ShapeError) as error:
        raise FormatError(f"the model's {who} is not valid: {error}") from None


def _quantization(value: Value) -> Quantization | None:
    if not any(value.scales):  # a scale of 0 stands for none
        return None
    axis = value.axis if len(value.scales) > 1 else None
    return Quantization(value.scales, value.zero_points or 0, axis)
