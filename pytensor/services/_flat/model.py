"""A .tflite or .circle file's graphs. Reading one checks all that a runtime would follow blindly.

The numbers passed to a Table are slots in the schema; a test compares what is read with what the
schema's own package reads.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from pytensor.errors import FormatError
from pytensor.programs.service import ModelSource
from pytensor.services._flat.tables import Bytes, Damage, Table, require

FORMATS = {b"TFL3": "tflite", b"CIR0": "circle"}

# TensorType: a dtype's name and size. The others hold no numbers, or pack several in a byte.
DTYPES = {
    0: ("float32", 4), 1: ("float16", 2), 2: ("int32", 4), 3: ("uint8", 1), 4: ("int64", 8),
    6: ("bool", 1), 7: ("int16", 2), 8: ("complex64", 8), 9: ("int8", 1), 10: ("float64", 8),
    11: ("complex128", 16), 12: ("uint64", 8), 15: ("uint32", 4), 16: ("uint16", 2),
    18: ("bfloat16", 2), 21: ("float8_e4m3fn", 1), 22: ("float8_e5m2", 1),
}  # fmt: skip
_OPTIONS_WITH_A_VECTOR = (17, 30)  # ReshapeOptions and SqueezeOptions


class Value(NamedTuple):
    """A tensor of a graph."""

    table: Table
    name: str
    type: int
    dims: tuple[int, ...]  # -1 where open
    # Older converters wrote any shape at all where they did not know it.
    is_shape_reliable: bool
    is_constant: bool
    state_flag: int  # the byte that says that it keeps its values between runs; else 0
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


class Operation(NamedTuple):
    table: Table
    code: int  # a BuiltinOperator
    custom_name: str
    inputs: tuple[int, ...]  # places in `values`; -1 for one left out
    outputs: tuple[int, ...]


class Graph(NamedTuple):
    table: Table
    values: list[Value]
    operations: list[Operation]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Signature(NamedTuple):
    key: str
    graph: int
    inputs: list[tuple[str, int]]  # a name, and a place in the graph's `values`
    outputs: list[tuple[str, int]]


class Model:
    """It reads `data` in place, which must stay open while the tables are used."""

    def __init__(self, name: str, data: Bytes, formats: Sequence[str]) -> None:
        self.name, self.data = name, data
        self.format = FORMATS.get(data[4:8], "")
        if self.format not in formats:
            found = f"it is a .{self.format} model" if self.format else f"it starts {data[:12]!r}"
            raise FormatError(f"{name!r} is not a .{' or .'.join(formats)} model: {found}")
        # Where 64-bit fields count from the file's start, to data that lies after the tables.
        self.file_offsets: set[int] = set()
        try:
            self.table = root = Table.root(data)
            self.description = root.text(3)
            self._buffer_bytes = [self._buffer(table) for table in root.tables(4)] or [0]
            self._codes = [_operator_code(table) for table in root.tables(1)]
            self.graphs = [self._graph(table) for table in root.tables(2)]
            if not self.graphs:
                raise Damage("it has no graph")
            root.vector(5, 4)
            for entry in root.tables(6):
                _check_places("buffer", [entry.number(1, "I")], self._buffer_bytes)
                entry.text(0)
            self.signatures = [self._signature(table) for table in root.tables(7)]
        except Damage as damage:
            raise FormatError(f"{name!r} is damaged or truncated: {damage}") from None
        if self.format == "tflite" and root.vector(9, 4)[1]:
            raise FormatError(f"{name!r} keeps weights in other files: convert it to a single file")

    def _outside(self, table: Table, slot: int) -> int:
        """The size of what an offset, and the size in the next slot, refer to."""
        offset, nbytes = table.number(slot, "Q"), table.number(slot + 1, "Q")
        if offset <= 1:  # 1 is a writer's placeholder
            return 0
        require(self.data, offset, nbytes)
        self.file_offsets.add(table.position(slot))
        return nbytes

    def _buffer(self, table: Table) -> int:
        return self._outside(table, 1) or table.vector(0, 1)[1]

    def _graph(self, table: Table) -> Graph:
        table.text(4)
        values = [self._value(entry) for entry in table.tables(0)]
        operations = [self._operation(entry, values) for entry in table.tables(3)]
        inputs, outputs = table.numbers(1, "i"), table.numbers(2, "i")
        _check_places("tensor", inputs + outputs, values)
        if len(set(inputs)) < len(inputs):
            raise Damage("two inputs are one tensor")
        return Graph(table, values, operations, inputs, outputs)

    def _value(self, table: Table) -> Value:
        name, kind, buffer = table.text(3), table.number(1, "b"), table.number(2, "I")
        shape, signature = table.numbers(0, "i"), table.numbers(7, "i")
        _check_places("buffer", [buffer], self._buffer_bytes)
        nbytes, sparsity = self._buffer_bytes[buffer], table.table(6)
        if sparsity:
            _check_sparsity(sparsity)
        elif nbytes and kind in DTYPES and not 0 <= prod(shape) * DTYPES[kind][1] <= nbytes:
            raise Damage(f"the weight {name!r} has {nbytes} bytes for the shape {list(shape)}")
        if min(shape + signature, default=0) < -1:
            raise Damage(f"the tensor {name!r} has a negative dimension")
        scales, points, axis = (), (), 0
        if quantization := table.table(4):
            quantization.vector(0, 4)
            quantization.vector(1, 4)
            scales, points = quantization.numbers(2, "f"), quantization.numbers(3, "q")
            axis = quantization.number(6, "i")
        is_reliable = bool(signature or table.number(8, "B"))
        dims = signature or shape
        flag = table.position(5) if table.number(5, "B") else 0
        return Value(table, name, kind, dims, is_reliable, nbytes > 0, flag, scales, points, axis)

    def _operation(self, table: Table, values: Sequence[Value]) -> Operation:
        code, inputs, outputs = table.number(0, "I"), table.numbers(1, "i"), table.numbers(2, "i")
        _check_places("operator", [code], self._codes)
        named = [place for place in inputs + outputs + table.numbers(8, "i") if place != -1]
        _check_places("tensor", named, values)
        options = table.table(4)
        if options and table.number(3, "B") in _OPTIONS_WITH_A_VECTOR:
            options.vector(0, 4)
        table.vector(5, 1)
        table.vector(7, 1)
        table.table(12)
        self._outside(table, 9)
        return Operation(table, *self._codes[code], inputs, outputs)

    def _signature(self, table: Table) -> Signature:
        graph = table.number(4, "I")
        _check_places("graph", [graph], self.graphs)
        inputs, outputs = (
            [(entry.text(0), entry.number(1, "I")) for entry in table.tables(slot)]
            for slot in (0, 1)
        )
        _check_places("tensor", [place for _, place in inputs + outputs], self.graphs[graph].values)
        return Signature(table.text(2), graph, inputs, outputs)


def _operator_code(table: Table) -> tuple[int, str]:
    # The first field ran out at 127. Older files have only that one.
    return table.number(3, "i") or table.number(0, "b"), table.text(1)


def _check_sparsity(table: Table) -> None:
    table.vector(0, 4)
    table.vector(1, 4)
    for dimension in table.tables(2):
        for slot in (3, 5):
            if indices := dimension.table(slot):
                indices.vector(0, {1: 4, 2: 2}.get(dimension.number(slot - 1, "B"), 1))


def _check_places(kind: str, places: Sequence[int], things: Sequence[object]) -> None:
    for place in places:
        if not 0 <= place < len(things):
            raise Damage(f"it refers to {kind} {place}, and has {len(things)}")


@contextmanager
def opened(source: ModelSource, formats: Sequence[str]) -> Iterator[Model]:
    path = source.path
    if path is None:
        yield Model(source.name, source.data or b"", formats)
        return
    if path.is_dir() or not path.stat().st_size:
        what = "a folder" if path.is_dir() else "empty"
        raise FormatError(f"{source.name!r} is {what}, and not a .{' or .'.join(formats)} file")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield Model(source.name, data, formats)
