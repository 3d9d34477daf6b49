"""All that a binding holds: its ports, what it carries, and what its last run left."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pytensor._core import Handle
from pytensor.programs.graph_tensor import INITIAL, NOW, Cell, Port, read_cells, set_cells
from pytensor.programs.loaded import Loaded, Plans
from pytensor.programs.plan import Carried, Plan, Wish
from pytensor.programs.service import Copy, Program
from pytensor.programs.shape import unknown_name
from pytensor.tensors.info import TensorInfo, fixed_shape
from pytensor.tensors.iotensor import Pointee

_MOST_PLANS = 256


class Carrying(NamedTuple):
    carried: Carried
    plans: Plans
    inputs: dict[str, Port]
    outputs: frozenset[str]


class Ports:
    """Without `keeps_results` they never change, and serve every thread's `Computation.run`."""

    __slots__ = (
        "__weakref__", "carrying", "cells", "copies", "copy", "input_list", "input_tensors",
        "inputs", "last_run", "loaded", "output_tensors", "outputs", "placed_outputs",
    )  # fmt: skip

    def __init__(self, loaded: Loaded, copy: bool | None, *, keeps_results: bool = True) -> None:
        self.loaded, self.copy = loaded, copy
        shape, program, owner = loaded.shape, loaded.require(), weakref.ref(self)
        hint, is_traced = program.shape_hint, program.may_declare_traced_shapes
        opened = {
            axis
            for port in shape.parameters
            for axis, size in enumerate(port.shape or ())
            if not isinstance(size, int)
        }
        self.input_list = [Port(info, True, owner, shape_hint=hint) for info in shape.parameters]
        outputs = [
            Port(info, False, owner, doubted_axes=_doubted_axes(info, opened, is_traced))
            for info in shape.results
        ]
        self.inputs = {port.name: port for port in self.input_list}
        self.outputs = {port.name: port for port in outputs}
        self.input_tensors = {port.name: port.tensor for port in self.input_list}
        self.output_tensors = {port.name: port.tensor for port in outputs}
        self.cells: tuple[Cell, ...] | None = None
        if keeps_results:
            self.cells = tuple(port.cell for port in self.input_list + outputs)
        # A list, so that `carry` can replace it in the same step as the initial state.
        self.carrying = [self._carrying(Carried())]
        self.copies: Mapping[str, Copy] = {}
        # A run that can be repeated. Forgetting it swaps the list for a new one, so a run that
        # another thread is still setting up from the old state lands where nobody looks.
        self.last_run: list[Any] = [None]
        self.placed_outputs: list[Any] = [None]  # likewise, a run with its inputs left out
        loaded.add_dependent(self)

    @property
    def carried(self) -> Carried:
        return self.carrying[0].carried

    def carry(self, carried: Carried) -> None:
        """Start carrying these, with what each input holds now as its initial state."""
        cells = [port.cell for port in self.input_list]
        self.forget_runs(outputs_too=True)
        set_cells(
            [self.carrying, *cells],
            [0, *[INITIAL] * len(cells)],
            [self._carrying(carried), *read_cells(cells, NOW)],
        )

    def _carrying(self, carried: Carried) -> Carrying:
        inputs = {name: self.inputs[name] for _, name in carried.pairs}
        outputs = frozenset(name for name, _ in carried.pairs)
        return Carrying(carried, self.loaded.plans_for(carried), inputs, outputs)

    def carried_inputs(self) -> list[Port]:
        return [*self.carrying[0].inputs.values()]

    def make_plan(self, program: Program, wish: Wish) -> Plan:
        carried, plans, _, _ = self.carrying[0]
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        plan = plans[wish] = Plan(program, self.loaded.account, self.loaded.shape, wish, carried)
        return plan

    def find(self, name: str, kind: str = "port") -> Port:
        """An "input", an "output", or a "port", which is either; a name in both means the input."""
        inputs = {} if kind == "output" else self.inputs
        outputs = {} if kind == "input" else self.outputs
        port = inputs.get(name) or outputs.get(name)
        if port is None or self.loaded.gate.program is None:
            self.loaded.require()
            raise unknown_name(kind, name, [*inputs, *outputs])
        return port

    def is_carried(self, output: str) -> bool:
        return output in self.carrying[0].outputs

    def forget_runs(self, *, outputs_too: bool) -> None:
        self.last_run = [None]
        if outputs_too:
            self.placed_outputs = [None]

    def held_memory(self) -> Iterator[tuple[str, Handle]]:
        for port in (*self.input_list, *self.outputs.values()):
            for content in {id(each): each for each in port.cell}.values():
                memory = content.source if isinstance(content, Pointee) else content
                if isinstance(memory, Handle):
                    yield port.label, memory

    def let_go(self) -> None:
        self.forget_runs(outputs_too=True)
        self.carrying = [Carrying(Carried(), {}, {}, frozenset())]
        self.input_list, self.inputs, self.outputs, self.cells = [], {}, {}, None
        self.input_tensors, self.output_tensors = {}, {}


def _doubted_axes(output: TensorInfo, opened: set[int], may_be_traced: bool) -> set[int]:
    """Exporters often open axes of the inputs, and leave the outputs as the example had them."""
    dims = output.shape or ()
    if may_be_traced and len(dims) > 1 and fixed_shape(output) is not None:
        return opened
    return opened & {0} if dims[:1] == (1,) else set()
