"""Changing a graph without moving its weights.

Offsets in a FlatBuffer point forwards, so new tables go in front of the file, and refer to
whatever in it stays the same.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import flatbuffers
import numpy as np

from pytensor.errors import FormatError
from pytensor.services.tflite import IDENTIFIER, schema
from pytensor.services.tflite.model import Model, Value
from pytensor.services.tflite.tables import Table

_ALIGNMENT_BYTES = 64
_LAST_DEPRECATED_CODE = 127


class Edit:
    """Changes to one graph. `graph` follows them, but for the operations that `copy_outputs` adds.

    A builder counts back from its end, so what is at byte n of the file has the offset -n.
    """

    def __init__(self, model: Model, place: int) -> None:
        if model.has_external_weights:
            raise FormatError(
                f"{model.name!r} keeps weights in other files: convert it to a single file"
            )
        self._model, self._place = model, place
        graph = model.graphs[place]
        self.graph = graph._replace(values=list(graph.values), operations=list(graph.operations))
        self._builder = flatbuffers.Builder()
        self._builder.Prep(_ALIGNMENT_BYTES, 0)
        self._codes = _references_to_tables(model.table, schema.Model.OPERATOR_CODES)
        self._graphs = _references_to_tables(model.table, schema.Model.SUBGRAPHS)
        # Buffer 0 stands for none.
        self._buffers = _references_to_tables(model.table, schema.Model.BUFFERS) or [
            self._table({})
        ]
        self._values = _references_to_tables(graph.table, schema.SubGraph.TENSORS)
        self._operations = _references_to_tables(graph.table, schema.SubGraph.OPERATORS)
        self._signatures = -model.table.target(schema.Model.SIGNATURE_DEFS)

    def keep_ports(self, inputs: Collection[int], outputs: Collection[int]) -> None:
        """Drop every other port, by position, and the operations that served only those.

        The outputs that are kept must not depend on an input that is dropped.
        """
        graph = self.graph
        if (len(inputs), len(outputs)) == (len(graph.inputs), len(graph.outputs)):
            return
        lost = graph.downstream_of({v for n, v in enumerate(graph.inputs) if n not in inputs})
        graph = self.graph = graph._replace(
            inputs=tuple(graph.inputs[n] for n in inputs),
            outputs=tuple(graph.outputs[n] for n in outputs),
        )
        used = {*graph.inputs, *graph.outputs}
        for place, operation in reversed(list(enumerate(graph.operations))):
            is_wanted = graph.has_effect(operation) or not used.isdisjoint(operation.outputs)
            if is_wanted and lost.isdisjoint(operation.inputs):
                used.update(operation.inputs, operation.outputs)
            else:
                del graph.operations[place], self._operations[place]
        for place, value in enumerate(graph.values):
            if place not in used and value.type not in schema.DTYPES:  # a loader may refuse it
                empty = {schema.Tensor.SHAPE: self._integers([1])}
                self._values[place] = self._table(
                    empty | _references_to_fields(value.table, [schema.Tensor.NAME])
                )
        self._signatures = self._vector([])

    def pin_reshapes(self) -> None:
        """Give a constant shape to each reshape that computes one with a single open dimension.

        Converters write Flatten on an open batch that way, and it would hide the shape of every
        later tensor until the run.
        """
        values, operations = self.graph.values, self.graph.operations
        joined = {
            place
            for operation in operations
            if operation.kind in ("PACK", "CONCATENATION")
            for place in operation.outputs
        }
        for place, operation in enumerate(operations):
            if operation.kind != "RESHAPE" or not joined.intersection(operation.inputs[1:2]):
                continue
            for result in (values[output] for output in operation.outputs[:1]):
                if result.dims.count(-1) == 1 and 0 not in result.dims:
                    inputs = (operation.inputs[0], self._add_shape(result))
                    code = operation.table.number(schema.Operator.OPCODE_INDEX, "I")
                    self._operations[place] = self._operation(code, inputs, operation.outputs)
                    operations[place] = operation._replace(inputs=inputs)

    def _add_shape(self, like: Value) -> int:
        field, builder = schema.Tensor, self._builder
        data = builder.CreateByteVector(np.array(like.dims, "<i4").tobytes())
        self._buffers.append(self._table({schema.Buffer.DATA: data}))
        table = self._table(
            {field.SHAPE: self._integers([len(like.dims)]), field.NAME: builder.CreateString("to")},
            {field.TYPE: schema.INT32, field.BUFFER: len(self._buffers) - 1},
        )
        return self._add_value(table, like._replace(dims=(len(like.dims),), is_constant=True))

    def _add_value(self, table: int, value: Value) -> int:
        self._values.append(table)
        self.graph.values.append(value)
        return len(self._values) - 1

    def copy_outputs(self, positions: Sequence[int]) -> None:
        """Let a last operation copy each of these outputs to a tensor of its own."""
        if not positions:
            return
        bitcast: dict[int, int] = {
            schema.OperatorCode.DEPRECATED_BUILTIN_CODE: _LAST_DEPRECATED_CODE,
            schema.OperatorCode.VERSION: 1,
            schema.OperatorCode.BUILTIN_CODE: schema.OPERATOR_CODES["BITCAST"],
        }
        self._codes.append(self._table({}, bitcast))
        field, outputs = schema.Tensor, list(self.graph.outputs)
        same = field.SHAPE, field.NAME, field.QUANTIZATION, field.SHAPE_SIGNATURE
        for position in positions:
            source = outputs[position]
            value = self.graph.values[source]
            table = self._table(_references_to_fields(value.table, same), {field.TYPE: value.type})
            result = outputs[position] = self._add_value(table, value._replace(is_constant=False))
            self._operations.append(self._operation(len(self._codes) - 1, [source], [result]))
        self.graph = self.graph._replace(outputs=tuple(outputs))

    def make_only_signature(self) -> None:
        """Name the ports by position, so that their order is the same however it is decided."""
        field, entry, text = schema.SignatureDef, schema.TensorMap, self._builder.CreateString

        def ports(places: Sequence[int]) -> int:
            named = enumerate(places)
            return self._vector(
                [
                    self._table({entry.NAME: text(f"{position:06}")}, {entry.TENSOR_INDEX: place})
                    for position, place in named
                ]
            )

        offsets: dict[int, int] = {
            field.INPUTS: ports(self.graph.inputs),
            field.OUTPUTS: ports(self.graph.outputs),
            field.SIGNATURE_KEY: text("main"),
        }
        self._signatures = self._vector([self._table(offsets, {field.SUBGRAPH_INDEX: self._place})])

    def prefix(self) -> bytes:
        """What goes in front of the file. Add its length to each of the model's `file_offsets`."""
        model, graph = self._model, self.graph
        self._graphs[self._place] = self._table(
            {
                **_references_to_fields(graph.table, [schema.SubGraph.NAME]),
                schema.SubGraph.TENSORS: self._vector(self._values),
                schema.SubGraph.INPUTS: self._integers(graph.inputs),
                schema.SubGraph.OUTPUTS: self._integers(graph.outputs),
                schema.SubGraph.OPERATORS: self._vector(self._operations),
            }
        )
        field = schema.Model
        offsets: dict[int, int] = {
            **_references_to_fields(
                model.table, (field.DESCRIPTION, field.METADATA_BUFFER, field.METADATA)
            ),
            field.OPERATOR_CODES: self._vector(self._codes),
            field.SUBGRAPHS: self._vector(self._graphs),
            field.BUFFERS: self._vector(self._buffers),
            field.SIGNATURE_DEFS: self._signatures,
        }
        self._builder.Finish(
            self._table(offsets, {field.VERSION: model.version}), model.data[IDENTIFIER]
        )
        return bytes(self._builder.Output())

    def _operation(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> int:
        field = schema.Operator
        return self._table(
            {field.INPUTS: self._integers(inputs), field.OUTPUTS: self._integers(outputs)},
            {field.OPCODE_INDEX: code},
        )

    def _table(self, offsets: Mapping[int, int], numbers: Mapping[int, int] | None = None) -> int:
        """Both are by slot. Every number takes 4 bytes: a narrower field is the first of them."""
        builder, numbers = self._builder, numbers or {}
        builder.StartObject(max([-1, *offsets, *numbers]) + 1)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in numbers.items():
            builder.PrependInt32Slot(slot, number, None)
        return int(builder.EndObject())

    def _vector(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def _integers(self, values: Sequence[int]) -> int:
        return int(self._builder.CreateNumpyVector(np.array(values, "<i4")))


def _references_to_tables(table: Table, slot: int) -> list[int]:
    return [-entry.at for entry in table.tables(slot)]


def _references_to_fields(table: Table, slots: Sequence[int]) -> dict[int, int]:
    return {slot: -table.target(slot) for slot in slots}
