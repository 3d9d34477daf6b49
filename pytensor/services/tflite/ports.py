"""A graph's inputs and outputs, as pytensor describes them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pytensor.errors import ArgumentError, DTypeError, FormatError, ShapeError
from pytensor.programs.shape import OpaqueInfo, ProgramShape, TextInfo
from pytensor.services.tflite import schema
from pytensor.services.tflite.model import Graph, Model, Signature, Value
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.quantization import Quantization


class Runtime(NamedTuple):
    """What a runtime's C API can describe."""

    name: str
    types: Collection[str]  # dtypes, and perhaps "string"
    most_axes: int


Named = tuple[str, Value]
Resize = bool | Literal["batch"]


def resize_option(options: Mapping[str, Any]) -> Resize:
    resize: Resize = options.get("resize", False)
    if not isinstance(resize, bool) and resize != "batch":
        raise ArgumentError(f"the option 'resize' must be True, False or 'batch', got {resize!r}")
    return resize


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


def with_open_dimensions(ports: Sequence[Named], resize: Resize) -> list[Named]:
    """The ports with every dimension open, or only the first, or as they are."""

    def dims_of(value: Value) -> tuple[int, ...]:
        count = min(1, len(value.dims)) if resize == "batch" else resize * len(value.dims)
        return (-1,) * count + value.dims[count:]

    return [(name, value._replace(dims=dims_of(value))) for name, value in ports]


def may_hide_a_batch(inputs: Sequence[Value], output: Value) -> bool:
    """Whether its first dimension may be only that of the batch that it was traced with."""
    return output.dims[:1] == (1,) and any(value.dims[:1] == (-1,) for value in inputs)


def describe(runtime: Runtime, inputs: Sequence[Named], outputs: Sequence[Named]) -> ProgramShape:
    return ProgramShape(_infos(runtime, "input", inputs), _infos(runtime, "output", outputs))


def usable_ports(shape: ProgramShape, graph: Graph) -> UsablePorts:
    def needing(position: int) -> list[int]:
        reached = graph.downstream_of([graph.inputs[position]])
        return [n for n, place in enumerate(graph.outputs) if place in reached]

    return UsablePorts(shape, needing)


def _infos(runtime: Runtime, kind: str, ports: Sequence[Named]) -> tuple[TensorInfo, ...]:
    names = [name for name, _ in ports]
    if "" in names or len(set(names)) < len(names):
        names = [f"{kind}{place}" for place in range(len(ports))]
    return tuple(
        _info(runtime, kind, name, value) for name, (_, value) in zip(names, ports, strict=True)
    )


def _info(runtime: Runtime, kind: str, name: str, value: Value) -> TensorInfo:
    port, dtype = f"{kind} {name!r}", schema.type_name(value.type)
    if dtype not in runtime.types:
        if value.type not in schema.DTYPES:
            return OpaqueInfo(name=name, type_name=dtype)
        raise DTypeError(
            f"{port} is {dtype}, and a port in {runtime.name} must be {', '.join(runtime.types)}"
        )
    if len(value.dims) > runtime.most_axes:
        raise FormatError(
            f"{port} has {len(value.dims)} axes, and a port in {runtime.name} has at most "
            f"{runtime.most_axes}"
        )
    # A scalar and an unknown rank are stored alike, but no converter leaves an input's unknown.
    shape = value.dims if value.dims or value.is_shape_reliable or kind == "input" else None
    if value.type == schema.STRING:
        return TextInfo(shape, name=name)
    try:
        quantization = _quantization(value) if "int" in dtype else None
        return TensorInfo(shape, dtype, quantization=quantization, name=name)
    except (DTypeError, ShapeError) as error:
        raise FormatError(f"the model's {port} is not valid: {error}") from None


def _quantization(value: Value) -> Quantization | None:
    if not any(value.scales):  # a scale of 0 stands for none
        return None
    axis = value.axis if len(value.scales) > 1 else None
    return Quantization(value.scales, value.zero_points or 0, axis)
