"""Changing a graph without moving its weights.

Offsets in a FlatBuffer point forwards, so new tables go in front of the file, and refer to
whatever in it stays the same.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import flatbuffers
import numpy as np

from pytensor.services._flat.model import Model, Value
from pytensor.services._flat.tables import Table

_CONCATENATION, _RESHAPE, _PACK, _BITCAST = 2, 22, 83, 159  # BuiltinOperator
_INT32 = 2  # TensorType
_ALIGNMENT_BYTES = 64


class Edit:
    """Changes to one graph. `graph.operations` and `graph.values` follow them.

    A builder counts back from its end, so what is at byte n of the file has the offset -n.
    """

    def __init__(self, model: Model, place: int) -> None:
        self._model, self._place = model, place
        graph = model.graphs[place]
        self.graph = graph._replace(values=list(graph.values), operations=list(graph.operations))
        self._builder = flatbuffers.Builder()
        self._builder.Prep(_ALIGNMENT_BYTES, 0)
        self._codes, self._graphs, self._buffers = (_old(model.table, slot) for slot in (1, 2, 4))
        self._buffers = self._buffers or [self._table({})]  # buffer 0 stands for none
        self._values, self._operations = _old(graph.table, 0), _old(graph.table, 3)
        self._outputs = list(graph.outputs)
        self._signatures = -model.table.target(7)

    def pin_reshapes(self) -> None:
        """Give a constant shape to each reshape that computes one with a single open dimension.

        Converters write Flatten on an open batch that way, and it would hide the shape of every
        later tensor until the run.
        """
        values, operations = self.graph.values, self.graph.operations
        joined = {
            place
            for operation in operations
            if operation.code in (_PACK, _CONCATENATION)
            for place in operation.outputs
        }
        for place, operation in enumerate(operations):
            if operation.code != _RESHAPE or not joined.intersection(operation.inputs[1:2]):
                continue
            for result in (values[output] for output in operation.outputs[:1]):
                if result.dims.count(-1) == 1 and 0 not in result.dims:
                    inputs = (operation.inputs[0], self._add_shape(result))
                    code = operation.table.number(0, "I")
                    self._operations[place] = self._operation(code, inputs, operation.outputs)
                    operations[place] = operation._replace(inputs=inputs)

    def _add_shape(self, like: Value) -> int:
        data = self._builder.CreateByteVector(np.array(like.dims, "<i4").tobytes())
        self._buffers.append(self._table({0: data}))
        offsets = {0: self._integers([len(like.dims)]), 3: self._builder.CreateString("shape")}
        self._values.append(self._table(offsets, {1: _INT32, 2: len(self._buffers) - 1}))
        self.graph.values.append(like._replace(dims=(len(like.dims),), is_constant=True))
        return len(self._values) - 1

    def relay(self, outputs: Sequence[int]) -> None:
        """Let a last operation copy each of these outputs, by position, to a tensor of its own."""
        if outputs:
            self._codes.append(self._table({}, {0: 127, 2: 1, 3: _BITCAST}))
        for output in outputs:
            source = self._outputs[output]
            value = self.graph.values[source]
            self._values.append(self._table(_kept(value.table, (0, 3, 4, 7)), {1: value.type}))
            self.graph.values.append(value._replace(is_constant=False))
            result = self._outputs[output] = len(self._values) - 1
            self._operations.append(self._operation(len(self._codes) - 1, [source], [result]))

    def make_only_signature(self) -> None:
        """Name the ports by position, so that their order is the same however it is decided."""
        text = self._builder.CreateString
        inputs, outputs = (
            self._vector([self._table({0: text(f"{n:06}")}, {1: at}) for n, at in enumerate(ports)])
            for ports in (self.graph.inputs, self._outputs)
        )
        signature = self._table({0: inputs, 1: outputs, 2: text("main")}, {4: self._place})
        self._signatures = self._vector([signature])

    def prefix(self) -> bytes:
        """What goes in front of the file. Add its length to each of the model's `file_offsets`."""
        model, graph = self._model, self.graph.table
        values, operations = self._vector(self._values), self._vector(self._operations)
        self._graphs[self._place] = self._table(
            {**_kept(graph, (1, 4)), 0: values, 2: self._integers(self._outputs), 3: operations}
        )
        codes, graphs, buffers = map(self._vector, (self._codes, self._graphs, self._buffers))
        offsets = {1: codes, 2: graphs, 4: buffers, 7: self._signatures}
        version = model.table.number(0, "i")
        root = self._table({**_kept(model.table, (3, 5, 6)), **offsets}, {0: version})
        self._builder.Finish(root, model.data[4:8])
        return bytes(self._builder.Output())

    def _operation(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> int:
        return self._table({1: self._integers(inputs), 2: self._integers(outputs)}, {0: code})

    def _table(self, offsets: Mapping[int, int], numbers: Mapping[int, int] | None = None) -> int:
        """Every number takes 4 bytes: a narrower field is the first of them."""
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


def _old(table: Table, slot: int) -> list[int]:
    return [-entry.at for entry in table.tables(slot)]


def _kept(table: Table, slots: Sequence[int]) -> dict[int, int]:
    return {slot: -table.target(slot) for slot in slots}
