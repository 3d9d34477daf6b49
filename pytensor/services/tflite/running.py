"""Runtimes that write each output to memory that they are handed before the run."""

from __future__ import annotations

import mmap
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from pytensor._core import Handle, fast
from pytensor.errors import OutOfMemoryError, ServiceError, ShapeError
from pytensor.programs import text
from pytensor.programs.service import (
    Forecast,
    Inputs,
    Obstacle,
    Outputs,
    Program,
    Results,
    Runner,
    Stop,
    Transient,
)
from pytensor.programs.shape import TextInfo
from pytensor.services.usable import UsablePorts
from pytensor.tensors import roots
from pytensor.tensors.info import Shape, fixed_shape

LATE = Obstacle(fast.SHAPE_UNKNOWN, "Leave it out of outputs=, or allow the copy.")
RELAYED = Obstacle("the runtime cannot compute the result in place", LATE.way_out)

_MOST_ELEMENTS = 2**31 - 1  # kernels count in int
_MOST_LATE_BYTES = 1 << 31
_REMEMBERED_SHAPES = 1024

Shapes = tuple[Shape, ...]  # one for each input, in order
Room = NDArray[np.uint8]
Execute = Callable[[Inputs, Outputs, Stop], Results]


def has_empty(inputs: Shapes) -> bool:
    return any(0 in shape for shape in inputs)


def _reserve_room() -> Room:
    """Address space for a result of any size. Only the pages that get written become memory.

    Both runtimes fail on memory that is too small, and a second run would repeat any side effect.
    """
    nbytes = _MOST_LATE_BYTES
    while nbytes >= mmap.PAGESIZE:
        with suppress(OSError):
            pages = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
            return np.frombuffer(pages, np.uint8, nbytes - 256)  # kernels read past an end
        nbytes //= 4
    raise OutOfMemoryError("there is no address space left for an output of unknown size")


class TfliteProgram(Program):
    """Inputs and outputs are named by their places in `ports`."""

    concurrent = False
    ports: UsablePorts

    def __init__(self, name: str) -> None:
        self.name = name
        self.late: set[int] = set()  # outputs whose shape only a run shows
        self.relayed: set[int] = set()  # outputs that the runtime copies to where they go
        self._known: dict[Shapes, Mapping[int, Shape]] = {}
        self._rooms: dict[int, Room] = {}

    @abstractmethod
    def infer_shapes(self, inputs: Shapes) -> Mapping[int, Shape]:
        """The shape of each output that is not late."""

    @abstractmethod
    def execute(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        """`Runner.run`, for all of `ports`."""

    def fixed_inputs(self) -> Shapes | None:
        """The inputs' shapes, if none has an open dimension."""
        shapes = [shape for port in self.ports.inputs if (shape := fixed_shape(port)) is not None]
        return tuple(shapes) if len(shapes) == len(self.ports.inputs) else None

    def take_real_shapes(self) -> None:
        """With fixed inputs, fail now and not in a run, and describe the outputs as they are."""
        inputs = self.fixed_inputs()
        if inputs is not None and self.ports.outputs:
            results = list(self.shape.results)
            for place, shape in self.shapes_for(inputs).items():
                results[self.ports.output_places[place]] = replace(
                    self.ports.outputs[place], shape=shape
                )
            self.shape = replace(self.shape, results=tuple(results))

    def shapes_of(self, inputs: Inputs) -> Shapes:
        """Those of the inputs in `ports`."""
        return tuple(
            [
                text.read_packed(memory)[0] if isinstance(port, TextInfo) else memory.shape
                for port, memory in zip(self.ports.inputs, inputs, strict=True)
            ]
        )

    def shapes_for(self, inputs: Shapes) -> Mapping[int, Shape]:
        known = self._known.get(inputs)
        if known is None:
            for port, shape in zip(self.ports.inputs, inputs, strict=True):
                if max((prod(shape), *shape)) > _MOST_ELEMENTS:
                    raise ShapeError(
                        f"input {port.name!r} has the shape {shape}, and this runtime takes at "
                        f"most {_MOST_ELEMENTS} elements"
                    )
            known = self._known[inputs] = self.infer_shapes(inputs)
            if len(self._known) > _REMEMBERED_SHAPES:
                del self._known[next(iter(self._known))]
        return known

    def room_for(self, place: int) -> Room:
        """Where a late output is written."""
        if place not in self._rooms:
            self._rooms[place] = _reserve_room()
        return self._rooms[place]

    def late_result(self, place: int, shape: Shape) -> Transient:
        port, room = self.ports.outputs[place], self._rooms[place]
        if min(shape, default=0) < 0 or prod(shape) * port.dtype.itemsize > room.nbytes:
            raise ServiceError(
                f"the runtime gave output {port.name!r} of {self.name!r} the impossible shape "
                f"{shape}"
            )
        memory = roots.wrap(room.ctypes.data, shape, port.dtype, owner=room, name=self.name)
        return Transient(memory, LATE)

    def check_shape(self, place: int, foretold: Shape, produced: Shape) -> None:
        if produced != foretold:
            raise ServiceError(
                f"output {self.ports.outputs[place].name!r} of {self.name!r} was to have the shape "
                f"{foretold}, but the run gave {produced}"
            )

    def may_copy(self, places: Sequence[int]) -> bool:
        """Whether one of these outputs may be late or relayed, in any run."""
        return not (self.late | self.relayed).isdisjoint(places)

    def quickest_execute(self) -> Execute:
        """What a runner calls: `execute`, or less where the model needs less."""
        return self.execute

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        return _TfliteRunner(self, outputs)

    def close(self) -> None:
        self._rooms.clear()


class _TfliteRunner(Runner):
    """The runtime makes every output, wanted or not."""

    def __init__(self, program: TfliteProgram, outputs: Sequence[str]) -> None:
        ports = program.ports
        self._program, self._places = program, ports.places_of(outputs)
        self.copies_inside = program.may_copy(self._places)
        if self._places == list(range(len(ports.outputs))) != [] and not ports.unusable_inputs:
            self.run = program.quickest_execute()  # type: ignore[method-assign, assignment]

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        program = self._program
        if not program.ports.outputs:
            return ()
        memory: list[Handle | None] = [None] * len(program.ports.outputs)
        for place, given in zip(self._places, outputs, strict=True):
            memory[place] = given
        results = program.execute(program.ports.usable_among(inputs), tuple(memory), stop)
        return [results[place] for place in self._places]

    def foresee(self, inputs: Inputs) -> dict[str, Forecast]:
        program, forecasts = self._program, {}
        known = program.shapes_for(program.shapes_of(program.ports.usable_among(inputs)))
        for place in self._places:
            port, is_relayed = program.ports.outputs[place], place in program.relayed
            if isinstance(port, TextInfo):  # every run counts those
                continue
            if place in known:
                forecast = Forecast(known[place], inner_copy=RELAYED if is_relayed else None)
            else:
                forecast = Forecast(None, LATE, LATE, LATE if is_relayed else None)
            forecasts[str(port.name)] = forecast
        return forecasts
