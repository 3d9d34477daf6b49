"""A .tflite or .circle file's graphs, checked for all that a runtime would follow blindly."""

from __future__ import annotations

import mmap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import NamedTuple

from pytensor.errors import FormatError
from pytensor.programs.service import ModelSource
from pytensor.services.tflite import IDENTIFIER, schema
from pytensor.services.tflite.schema import DTYPES
from pytensor.services.tflite.tables import Bytes, Damage, Table, require

FORMATS = {b"TFL3": "tflite", b"CIR0": "circle"}

# The operators that run other graphs: where their options are, and the slots that name those.
_CALLERS = {
    "IF": (schema.Operator.BUILTIN_OPTIONS, tuple(schema.IfOptions)),
    "WHILE": (schema.Operator.BUILTIN_OPTIONS, tuple(schema.WhileOptions)),
    "STABLEHLO_WHILE": (schema.Operator.BUILTIN_OPTIONS_2, tuple(schema.WhileOptions)),
    "STABLEHLO_COMPOSITE": (
        schema.Operator.BUILTIN_OPTIONS_2,
        tuple(schema.StableHLOCompositeOptions),
    ),
}
_WRITERS = ("ASSIGN_VARIABLE", "HASHTABLE_IMPORT")
_RANDOM = ("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "MULTINOMIAL")


class Value(NamedTuple):
    """A tensor of a graph."""

    table: Table
    name: str
    type: int  # a TensorType
    dims: tuple[int, ...]  # -1 where open
    # Older converters wrote any shape at all where they did not know it.
    is_shape_reliable: bool
    buffer: int
    is_constant: bool
    is_variable: bool  # it keeps its values between runs
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


class Operation(NamedTuple):
    table: Table
    kind: str  # a BuiltinOperator's name
    custom_name: str
    inputs: tuple[int, ...]  # places in `values`; -1 for one left out
    outputs: tuple[int, ...]
    calls: tuple[int, ...]  # the graphs that it may run at each run


class Graph(NamedTuple):
    table: Table
    values: list[Value]
    operations: list[Operation]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def has_effect(self, operation: Operation) -> bool:
        """Whether it may do more than make its outputs."""
        operands = (self.values[place] for place in operation.inputs if place != -1)
        return not operation.outputs or any(
            value.is_variable or value.type == schema.RESOURCE for value in operands
        )

    def downstream_of(self, places: Collection[int]) -> set[int]:
        """These tensors, and all whose values depend on them."""
        found = set(places)
        for operation in self.operations:
            if not found.isdisjoint(operation.inputs):
                found.update(set(operation.outputs) - {-1})
                if operation.kind in _WRITERS or (operation.calls and self.has_effect(operation)):
                    return set(range(len(self.values)))  # through a variable, any may
        return found


class Signature(NamedTuple):
    key: str
    graph: int
    inputs: list[tuple[str, int]]  # a name, and a place in the graph's `values`
    outputs: list[tuple[str, int]]


class Model:
    """It reads `data` in place, which must stay open while the tables are used."""

    def __init__(
        self, name: str, data: Bytes, formats: Sequence[str], path: Path | None = None
    ) -> None:
        self.name, self.data, self.path = name, data, path
        self.format = FORMATS.get(data[IDENTIFIER], "")
        if self.format not in formats:
            found = f"it is a .{self.format} model" if self.format else f"it starts {data[:12]!r}"
            raise FormatError(f"{name!r} is not a .{' or .'.join(formats)} model: {found}")
        # Where 64-bit fields count from the file's start, to data that lies after the tables.
        self.file_offsets: set[int] = set()
        try:
            self._read(Table.root(data))
        except Damage as damage:
            raise FormatError(f"{name!r} is damaged or truncated: {damage}") from None

    def _read(self, root: Table) -> None:
        field = schema.Model
        self.table = root
        self.version = root.number(field.VERSION, "i")
        self.description = root.text(field.DESCRIPTION)
        self.buffer_bytes = [self._buffer(table) for table in root.tables(field.BUFFERS)] or [0]
        self._kinds = [_operator_kind(table) for table in root.tables(field.OPERATOR_CODES)]
        self._graph_tables = root.tables(field.SUBGRAPHS)
        self.graphs = [self._graph(table) for table in self._graph_tables]
        if not self.graphs:
            raise Damage("it has no graph")
        root.vector(field.METADATA_BUFFER, 4)
        for entry in root.tables(field.METADATA):
            _check_places("buffer", [entry.number(schema.Metadata.BUFFER, "I")], self.buffer_bytes)
            entry.text(schema.Metadata.NAME)
        self.signatures = [self._signature(table) for table in root.tables(field.SIGNATURE_DEFS)]
        self.has_external_weights = (
            self.format == "tflite" and root.vector(field.EXTERNAL_BUFFERS, 4)[1] > 0
        )

    def graphs_run_by(self, graph: Graph) -> list[Graph]:
        """That one, and all that it may call. Those that run only once, to set up, are not."""
        found, seen = [graph], set[int]()
        for each in found:
            called = {place for operation in each.operations for place in operation.calls} - seen
            seen |= called
            found.extend(self.graphs[place] for place in sorted(called))
        return found

    def has_state(self, graph: Graph) -> bool:
        """Whether one run of this graph can change what a later one gives."""
        is_random = not self._kinds_run_by(graph).isdisjoint(_RANDOM)
        return is_random or self.writes_resources(graph) or self.has_fused_state(graph)

    def writes_resources(self, graph: Graph) -> bool:
        """Whether it writes a variable or a table."""
        return not self._kinds_run_by(graph).isdisjoint(_WRITERS)

    def has_fused_state(self, graph: Graph) -> bool:
        """Whether one of its operations, such as an LSTM, keeps a tensor between runs."""
        return any(
            each.values[place].is_variable
            for each in self.graphs_run_by(graph)
            for operation in each.operations
            for place in operation.inputs
            if place != -1
        )

    def has_loop(self, graph: Graph) -> bool:
        return any(kind.endswith("WHILE") for kind in self._kinds_run_by(graph))

    def _kinds_run_by(self, graph: Graph) -> set[str]:
        graphs = self.graphs_run_by(graph)
        return {operation.kind for each in graphs for operation in each.operations}

    def _appended_bytes(self, table: Table, offset_slot: int, size_slot: int) -> int:
        offset, nbytes = table.number(offset_slot, "Q"), table.number(size_slot, "Q")
        if offset <= 1:  # 1 is a writer's placeholder
            return 0
        require(self.data, offset, nbytes)
        self.file_offsets.add(table.position(offset_slot))
        return nbytes

    def _buffer(self, table: Table) -> int:
        field = schema.Buffer
        appended = self._appended_bytes(table, field.OFFSET, field.SIZE)
        return appended or table.vector(field.DATA, 1)[1]

    def _graph(self, table: Table) -> Graph:
        field = schema.SubGraph
        table.text(field.NAME)
        values = [self._value(entry) for entry in table.tables(field.TENSORS)]
        operations = [self._operation(entry, values) for entry in table.tables(field.OPERATORS)]
        inputs, outputs = table.numbers(field.INPUTS, "i"), table.numbers(field.OUTPUTS, "i")
        _check_places("tensor", inputs + outputs, values)
        if len(set(inputs)) < len(inputs):
            raise Damage("two inputs are one tensor")
        return Graph(table, values, operations, inputs, outputs)

    def _value(self, table: Table) -> Value:
        field = schema.Tensor
        name, kind = table.text(field.NAME), table.number(field.TYPE, "b")
        shape = table.numbers(field.SHAPE, "i")
        signature = table.numbers(field.SHAPE_SIGNATURE, "i")
        buffer = table.number(field.BUFFER, "I")
        _check_places("buffer", [buffer], self.buffer_bytes)
        nbytes = self.buffer_bytes[buffer]
        if sparsity := table.table(field.SPARSITY):
            _check_sparsity(sparsity)
        elif nbytes and kind in DTYPES and not 0 <= prod(shape) * DTYPES[kind][1] <= nbytes:
            raise Damage(f"the weight {name!r} has {nbytes} bytes for the shape {list(shape)}")
        if min(shape + signature, default=0) < -1:
            raise Damage(f"the tensor {name!r} has a negative dimension")
        scales, zero_points, axis = _quantization(table.table(field.QUANTIZATION))
        return Value(
            table,
            name,
            kind,
            dims=signature or shape,
            is_shape_reliable=bool(signature or table.number(field.HAS_RANK, "B")),
            buffer=buffer,
            is_constant=nbytes > 0,
            is_variable=bool(table.number(field.IS_VARIABLE, "B")),
            scales=scales,
            zero_points=zero_points,
            axis=axis,
        )

    def _operation(self, table: Table, values: Sequence[Value]) -> Operation:
        field = schema.Operator
        code = table.number(field.OPCODE_INDEX, "I")
        _check_places("operator", [code], self._kinds)
        inputs, outputs = table.numbers(field.INPUTS, "i"), table.numbers(field.OUTPUTS, "i")
        named = inputs + outputs + table.numbers(field.INTERMEDIATES, "i")
        _check_places("tensor", [place for place in named if place != -1], values)
        options = table.table(field.BUILTIN_OPTIONS)
        vector = schema.VECTOR_IN_OPTIONS.get(table.number(field.BUILTIN_OPTIONS_TYPE, "B"))
        if options and vector is not None:
            options.vector(vector, 4)
        table.vector(field.CUSTOM_OPTIONS, 1)
        table.vector(field.MUTATING_VARIABLE_INPUTS, 1)
        table.table(field.BUILTIN_OPTIONS_2)
        self._appended_bytes(
            table, field.LARGE_CUSTOM_OPTIONS_OFFSET, field.LARGE_CUSTOM_OPTIONS_SIZE
        )
        kind, custom_name = self._kinds[code]
        return Operation(table, kind, custom_name, inputs, outputs, self._calls(table, kind))

    def _calls(self, operation: Table, kind: str) -> tuple[int, ...]:
        if kind not in _CALLERS or not (options := operation.table(_CALLERS[kind][0])):
            return ()
        calls = tuple(options.number(slot, "i") for slot in _CALLERS[kind][1])
        _check_places("graph", calls, self._graph_tables)
        return calls

    def _signature(self, table: Table) -> Signature:
        field, entry = schema.SignatureDef, schema.TensorMap
        graph = table.number(field.SUBGRAPH_INDEX, "I")
        _check_places("graph", [graph], self.graphs)
        inputs, outputs = (
            [(port.text(entry.NAME), port.number(entry.TENSOR_INDEX, "I")) for port in ports]
            for ports in (table.tables(field.INPUTS), table.tables(field.OUTPUTS))
        )
        _check_places("tensor", [place for _, place in inputs + outputs], self.graphs[graph].values)
        return Signature(table.text(field.SIGNATURE_KEY), graph, inputs, outputs)


def _operator_kind(table: Table) -> tuple[str, str]:
    field = schema.OperatorCode
    # The deprecated field ran out at 127. Older files have only that one.
    code = table.number(field.BUILTIN_CODE, "i") or table.number(field.DEPRECATED_BUILTIN_CODE, "b")
    return schema.OPERATOR_NAMES.get(code, f"operator {code}"), table.text(field.CUSTOM_CODE)


def _quantization(table: Table | None) -> tuple[tuple[float, ...], tuple[int, ...], int]:
    """The scales, the zero points and their axis."""
    if table is None:
        return (), (), 0
    field = schema.QuantizationParameters
    table.vector(field.MIN, 4)
    table.vector(field.MAX, 4)
    scales, zero_points = table.numbers(field.SCALE, "f"), table.numbers(field.ZERO_POINT, "q")
    return scales, zero_points, table.number(field.QUANTIZED_DIMENSION, "i")


def _check_sparsity(table: Table) -> None:
    table.vector(schema.SparsityParameters.TRAVERSAL_ORDER, 4)
    table.vector(schema.SparsityParameters.BLOCK_MAP, 4)
    field = schema.DimensionMetadata
    for dimension in table.tables(schema.SparsityParameters.DIM_METADATA):
        for type_slot, slot in (
            (field.ARRAY_SEGMENTS_TYPE, field.ARRAY_SEGMENTS),
            (field.ARRAY_INDICES_TYPE, field.ARRAY_INDICES),
        ):
            if indices := dimension.table(slot):
                item_bytes = schema.SPARSE_INDEX_BYTES.get(dimension.number(type_slot, "B"), 1)
                indices.vector(schema.Int32Vector.VALUES, item_bytes)


def _check_places(kind: str, places: Sequence[int], things: Sequence[object]) -> None:
    for place in places:
        if not 0 <= place < len(things):
            raise Damage(f"it refers to {kind} {place}, and has {len(things)}")


@contextmanager
def read_model(source: ModelSource, formats: Sequence[str]) -> Iterator[Model]:
    path = source.path
    if path is None:
        yield Model(source.name, source.data or b"", formats)
        return
    if path.is_dir() or not path.stat().st_size:
        what = "a folder" if path.is_dir() else "empty"
        raise FormatError(f"{source.name!r} is {what}, and not a .{' or .'.join(formats)} file")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield Model(source.name, data, formats, path)
