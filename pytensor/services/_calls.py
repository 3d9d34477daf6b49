"""A Runner for services that prepare each run as a whole."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pytensor._core import Handle, Stop
from pytensor.programs import service
from pytensor.programs.service import InnerCopy, Inputs, Obstacle, Outputs, Results
from pytensor.tensors.tensor import Tensor, tensor_of_handle


class Request(NamedTuple):
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor | None]
    ops: tuple[str, ...]


class Call:
    copies: Sequence[InnerCopy] = ()

    def run(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def close(self) -> None: ...


class Program(service.Program):
    def needs_input(self, name: str, outputs: Collection[str], ops: Sequence[str]) -> bool:
        return True

    def input_obstacles(self, outputs: Collection[str], ops: Sequence[str]) -> dict[str, Obstacle]:
        return {}

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        return Obstacle("the runtime allocates its own results", "Give the output no memory.")

    def prepare(self, request: Request) -> Call:
        raise NotImplementedError

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> service.Runner:
        return _Runner(self, outputs, ops)


class _Runner(service.Runner):
    copies_inside = True

    def __init__(self, program: Program, outputs: tuple[str, ...], ops: tuple[str, ...]) -> None:
        self._program, self._outputs, self._ops = program, outputs, ops
        self._inputs = [str(port.name) for port in program.shape.parameters]
        self.unread = [name for name in self._inputs if not program.needs_input(name, outputs, ops)]
        self.input_obstacles = program.input_obstacles(outputs, ops)

    def _with_call(self, inputs: Inputs, outputs: Outputs, use: Callable[[Call], Any]) -> Any:
        call = self._program.prepare(
            Request(
                {
                    name: tensor_of_handle(x)
                    for name, x in zip(self._inputs, inputs, strict=True)
                    if x
                },
                {
                    name: x and tensor_of_handle(x)
                    for name, x in zip(self._outputs, outputs, strict=True)
                },
                self._ops,
            )
        )
        try:
            return use(call)
        finally:
            call.close()

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        made, copies = self._with_call(inputs, outputs, lambda call: (call.run(), call.copies))
        results = _Results(
            x._view() if type(x) is Tensor else x for x in map(made.get, self._outputs)
        )
        results.copies = copies
        return results

    def output_obstacle(self, name: str, memory: Handle) -> Obstacle | None:
        return self._program.output_obstacle(name, tensor_of_handle(memory))

    def inner_copies(self, inputs: Inputs, outputs: Outputs, results: Any) -> Any:
        if results is None:
            return self._with_call(inputs, outputs, lambda call: call.copies)
        return results.copies


class _Results(list[Any]):
    copies: Sequence[InnerCopy] = ()
