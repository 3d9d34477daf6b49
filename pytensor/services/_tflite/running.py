"""Runtimes that write each output to memory that they are handed before the run."""

from __future__ import annotations

import mmap
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from pytensor._core import Handle, fast, lib, origins
from pytensor._core.calls import CData, struct
from pytensor._core.dtypes import DType
from pytensor.errors import OutOfMemoryError, ServiceError, ShapeError
from pytensor.programs.service import InnerCopy, Obstacle, Transient
from pytensor.programs.staging import SHAPE_UNKNOWN
from pytensor.services._calls import Call, Program, Request
from pytensor.tensors import roots
from pytensor.tensors.info import Shape, fixed_shape
from pytensor.tensors.tensor import Tensor, tensor_of_handle

LATE = Obstacle(SHAPE_UNKNOWN.reason, "Leave it out of outputs=, or allow the copy.")
RELAYED = Obstacle("the runtime cannot compute the result in place", LATE.way_out)

_MOST_ELEMENTS = 2**31 - 1  # kernels count in int
_MOST_LATE_BYTES = 1 << 31
_REMEMBERED_SHAPES = 1024

Shapes = tuple[Shape, ...]  # one for each input, in order


class Region(NamedTuple):
    """Memory for a port. `shape` is None if the run decides it."""

    address: int
    nbytes: int
    shape: Shape | None
    owner: object


def has_empty(inputs: Shapes) -> bool:
    return any(0 in shape for shape in inputs)


def region_of(memory: Handle) -> Region:
    return Region(memory.address, memory.nbytes, memory.shape, memory)


def _reserve() -> Region:
    """Address space for a result of any size. Only the pages that get written become memory.

    Both runtimes fail on memory that is too small, and a second run would repeat any side effect.
    """
    nbytes = _MOST_LATE_BYTES
    while nbytes >= mmap.PAGESIZE:
        with suppress(OSError):
            pages = np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE), np.uint8)
            return Region(pages.ctypes.data, nbytes - 256, None, pages)  # kernels read past an end
        nbytes //= 4
    raise OutOfMemoryError("there is no address space left for an output of unknown size")


@lru_cache(maxsize=256)
def _recipe(shape: Shape, dtype: DType, name: str) -> tuple[CData, CData]:
    """Making these takes far longer than the allocation that they ask for."""
    return roots.c_spec(shape, dtype), struct("pt_tensor_options", name=name)


class FlatProgram(Program):
    concurrent = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.late: set[str] = set()  # outputs whose shape only a run shows
        self.relayed: set[str] = set()  # outputs that the runtime copies to where they go
        self._known: dict[Shapes, Mapping[str, Shape]] = {}
        self._reserved: dict[str, Region] = {}

    @abstractmethod
    def infer_shapes(self, inputs: Shapes) -> Mapping[str, Shape]:
        """The shape of each output that is not late."""

    def settle(self) -> None:
        """With fixed inputs, fail now and not in a run, and take the outputs' real shapes."""
        fixed = {str(port.name): fixed_shape(port) for port in self.shape.parameters}
        inputs = {name: shape for name, shape in fixed.items() if shape is not None}
        if len(inputs) == len(fixed):
            known = self.output_shapes(inputs)
            results = (
                replace(port, shape=known.get(str(port.name), port.shape))
                for port in self.shape.results
            )
            self.shape = replace(self.shape, results=tuple(results))

    def output_shapes(self, inputs: Mapping[str, Shape]) -> Mapping[str, Shape]:
        return self.shapes_for(tuple(inputs[str(port.name)] for port in self.shape.parameters))

    def shapes_for(self, inputs: Shapes) -> Mapping[str, Shape]:
        known = self._known.get(inputs)
        if known is None:
            for port, shape in zip(self.shape.parameters, inputs, strict=True):
                if max((prod(shape), *shape)) > _MOST_ELEMENTS:
                    raise ShapeError(
                        f"input {port.name!r} has the shape {shape}, and this runtime takes at "
                        f"most {_MOST_ELEMENTS} elements"
                    )
            known = self._known[inputs] = self.infer_shapes(inputs)
            if len(self._known) > _REMEMBERED_SHAPES:
                del self._known[next(iter(self._known))]
        return known

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        return LATE if name in self.late else None

    def reserved(self, name: str) -> Region:
        if name not in self._reserved:
            self._reserved[name] = _reserve()
        return self._reserved[name]

    def close(self) -> None:
        self._reserved.clear()


class FlatCall(Call):
    """Finds memory for every output, wanted or not. A subclass hands it to the runtime."""

    def __init__(self, program: FlatProgram, request: Request) -> None:
        self._name, self._results = program.name, program.shape.results
        self.inputs = [request.inputs[str(port.name)]._view() for port in program.shape.parameters]
        self.input_shapes = tuple(memory.shape for memory in self.inputs)
        known = program.shapes_for(self.input_shapes)
        self.outputs: dict[int, Region] = {}  # by position, those that every run uses
        self._fresh: list[tuple[int, str, Shape]] = []
        self._late: list[tuple[int, str]] = []
        self._relayed = program.relayed
        copies = []
        for place, port in enumerate(self._results):
            name = str(port.name)
            if name not in known:
                self.outputs[place] = program.reserved(name)
                if name in request.outputs:
                    self._late.append((place, name))
                    copies.append(InnerCopy(name, 0, LATE))  # to be refused before the run
            elif name not in request.outputs:
                self.outputs[place] = region_of(self._allocate(place, known[name]))
            else:
                if (given := request.outputs[name]) is None:
                    self._fresh.append((place, name, known[name]))
                else:
                    self.outputs[place] = region_of(given._view())
                if name in program.relayed:
                    copies.append(InnerCopy(name, prod(known[name]) * port.dtype.itemsize, RELAYED))
        self.copies = self._copies_before = copies

    @abstractmethod
    def execute(self, fresh: Mapping[int, Region]) -> None:
        """Run on `inputs`, into `outputs` and this further memory."""

    @abstractmethod
    def produced_shape(self, place: int) -> Shape:
        """An output's shape in the run that has just ended."""

    def _allocate(self, place: int, shape: Shape) -> Handle:
        dtype = self._results[place].dtype
        if origins.tracking.holders:
            return roots.allocate(shape, dtype, name=self._name)
        return fast.make(lib.pt_tensor_allocate, *_recipe(shape, dtype, self._name))

    def run(self) -> Mapping[str, Tensor | Transient]:
        results: dict[str, Tensor | Transient] = {}
        fresh = {}
        for place, name, shape in self._fresh:
            memory = self._allocate(place, shape)
            fresh[place], results[name] = region_of(memory), tensor_of_handle(memory)
        self.execute(fresh)
        if self._late:
            self.copies = copies = list(self._copies_before)
            for place, name in self._late:
                region, shape = self.outputs[place], self.produced_shape(place)
                dtype = self._results[place].dtype
                if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize > region.nbytes:
                    raise ServiceError(
                        f"the runtime gave output {name!r} of {self._name!r} the impossible shape "
                        f"{shape}"
                    )
                memory = roots.wrap(region.address, shape, dtype, owner=region, name=self._name)
                results[name] = Transient(memory, LATE)
                if name in self._relayed:
                    copies.append(InnerCopy(name, memory.nbytes, LATE))
        return results

    def check_shapes(self, fresh: Mapping[int, Region]) -> None:
        """For a runtime that may find, as it runs, other shapes than were foretold."""
        for place, region in (*self.outputs.items(), *fresh.items()):
            if region.shape is not None and (shape := self.produced_shape(place)) != region.shape:
                raise ServiceError(
                    f"output {self._results[place].name!r} of {self._name!r} was to have the shape "
                    f"{region.shape}, but the run gave {shape}"
                )
