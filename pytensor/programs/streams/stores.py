"""Where streams keep their state between steps, and the kind that each step makes afresh."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from pytensor._core import Handle, fast
from pytensor.errors import StateError
from pytensor.programs.binding import Binding
from pytensor.programs.loaded import Loaded
from pytensor.programs.state import SavedState
from pytensor.programs.streams.axes import Axes
from pytensor.programs.streams.stacking import Unsplittable
from pytensor.programs.streams.steps import NOTHING, Held, Seat, Step, Stop
from pytensor.tensors.info import Shape, TensorInfo
from pytensor.tensors.tensor import handle_of, tensor_of_handle

Results: TypeAlias = dict[str, Any]
Feeder: TypeAlias = Callable[[Sequence[Step]], Mapping[str, object]]


def require_open(seat: Seat) -> None:
    if not seat.is_open:
        raise StateError("this stream has been closed")


def require_idle(seat: Seat) -> None:
    require_open(seat)
    if seat.call and seat.call.locked():
        raise StateError("this stream is in the middle of a step: wait for that to end")


class Store(ABC):
    """Any thread may call it, but only one at a time may run."""

    @abstractmethod
    def open(self, seat: Seat, saved: SavedState | None) -> None: ...

    @abstractmethod
    def fork(self, seat: Seat, parent: Seat) -> None: ...

    @abstractmethod
    def save(self, seat: Seat) -> SavedState: ...

    @abstractmethod
    def close(self, seat: Seat) -> None:
        """It never waits, and may be called at any point of any thread, as a finalizer is."""

    @abstractmethod
    def run(self, steps: list[Step], feed: Feeder, stop: Stop) -> Results:
        """One run for all the steps, which it may put in another order. It sets their `state`."""

    @abstractmethod
    def release(self) -> None:
        """Let go of all memory, once the model has been reset."""


class _Carried(NamedTuple):
    output: str
    port: TensorInfo  # the input
    contract: fast.Contract
    axis: int

    def kind_of(self, memory: Handle, count: int = 1) -> Shape | None:
        """Its shape, if it is `count` rows that can be stacked."""
        shape = memory.shape
        is_plain = memory.on_host and memory.is_contiguous and memory.layout == self.port.layout
        return shape if is_plain and shape[self.axis :][:1] == (count,) else None


class ReplacedState(Store):
    """Each stream has its own tensors, which a step replaces. Forks and checkpoints share them."""

    def __init__(
        self, loaded: Loaded, pairs: Mapping[str, str], shapes: Mapping[str, Shape], axes: Axes
    ) -> None:
        self._loaded, self._pairs, self._account = loaded, pairs, loaded.account.runs_address
        self._carried = {
            name: _Carried(
                output,
                axes.inputs[name],
                loaded.model.contract(loaded.input_places[name]),
                axes.of_inputs[name] or 0,
            )
            for output, name in pairs.items()
        }
        io = Binding(loaded, None)
        self._zeros = self._held([handle_of(io.allocate(x, shapes[x])) for x in self._carried])

    def _held(self, values: Sequence[Handle]) -> Held:
        kind = tuple(map(_Carried.kind_of, self._carried.values(), values))
        return None if None in kind else kind, tuple(values)

    def open(self, seat: Seat, saved: SavedState | None) -> None:
        seat.state = self._zeros
        if saved is not None:
            io = Binding(self._loaded, None)
            io.carry(self._pairs)
            io.state.restore(saved)
            seat.state = self._held([handle_of(io.state[name]) for name in self._carried])

    def fork(self, seat: Seat, parent: Seat) -> None:
        seat.state = parent.state
        require_idle(parent)

    def save(self, seat: Seat) -> SavedState:
        _, values = seat.state
        require_idle(seat)
        return SavedState(dict(zip(self._carried, values, strict=True)))

    def close(self, seat: Seat) -> None:
        seat.state = NOTHING

    def release(self) -> None:
        self._zeros = NOTHING

    def run(self, steps: list[Step], feed: Feeder, stop: Stop) -> Results:
        inputs, is_alone = dict(feed(steps)), len(steps) == 1
        states = [step.seat.state for step in steps]
        if self._carried and NOTHING in states:
            raise StateError("this stream has been closed")
        columns = zip(*[values for _, values in states], strict=True)
        for (name, carried), rows in zip(self._carried.items(), columns, strict=True):
            whole = rows[0].clone() if is_alone else fast.stack_rows(rows, carried.axis, name)
            inputs[name] = tensor_of_handle(whole)
        outputs = (*steps[0].outputs, *self._pairs)
        results = self._loaded.model.run(None, None, inputs, outputs, (), stop.timeout, stop.cancel)
        made = [_next_value(carried, results) for carried in self._carried.values()]
        if is_alone:
            steps[0].state = self._held(made)
        elif made:
            self._share_out(made, steps)
        return results

    def _share_out(self, batches: Sequence[Handle], steps: Sequence[Step]) -> None:
        """By copies, since a view would keep the whole batch for as long as its stream is idle."""
        columns = []
        for (name, carried), batch in zip(self._carried.items(), batches, strict=True):
            if not carried.kind_of(batch, len(steps)):
                raise Unsplittable(f"its output {carried.output!r} has no entry for each stream")
            columns.append(fast.split_rows(batch, carried.axis, name, self._account))
        kind = tuple([column[0].shape for column in columns])
        for step, values in zip(steps, zip(*columns, strict=True), strict=True):
            step.state = kind, values


def _next_value(carried: _Carried, results: Results) -> Handle:
    """Takes it out of the results."""
    if carried.output not in results:
        raise StateError(f"output {carried.output!r} is carried, but this run gave it no value")
    memory = handle_of(results.pop(carried.output))
    carried.contract.check_values(memory)
    carried.contract.check_shape(memory)
    return carried.contract.labelled(memory)
