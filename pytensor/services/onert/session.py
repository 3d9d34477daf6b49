"""A compiled package in onert, and one prepared run of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from pytensor._core.locks import ForkSafeLock
from pytensor.errors import ServiceError
from pytensor.programs.service import Request
from pytensor.services._flat.running import FlatCall, FlatProgram, Region, Shapes
from pytensor.services.onert.api import explain, ffi, library
from pytensor.services.onert.package import Package
from pytensor.tensors.info import Shape

# A package's settings are the whole process's, from its load until they are read as it compiles.
_settings = ForkSafeLock()
_ROOM = ffi.new("int64_t[8]")
_NO_ELEMENTS = int(ffi.cast("uintptr_t", _ROOM))  # kernels refuse NULL


class Session:
    def __init__(self, package: Package, name: str, shapes: Shapes) -> None:
        """Compile for inputs of these shapes, in which -1 is open."""
        self.lib = lib = library().lib
        self._name, self._input_shapes, self._info = name, shapes, ffi.new("Info *")
        out = ffi.new("void **")
        self.check(lib.nnfw_create_session(out))
        self.pointer = out[0]
        try:
            package.declare(shapes)
            with _settings, package.folder() as folder:
                self.check(lib.nnfw_load_model_from_file(self.pointer, os.fsencode(folder)))
                self.check(lib.nnfw_set_available_backends(self.pointer, b"cpu"))
                self.check(lib.nnfw_prepare(self.pointer))
        except BaseException:
            self.close()
            raise

    def check(self, status: int) -> None:
        if status:
            raise ServiceError(f"onert cannot run {self._name!r}: {explain(status)}")

    def resize(self, shapes: Shapes, element_types: Sequence[int]) -> None:
        if shapes == self._input_shapes:
            return
        self._input_shapes = ()
        for place, shape in enumerate(shapes):
            if shape:
                info = ffi.new("Info *", (element_types[place], len(shape), shape))
                self.check(self.lib.nnfw_set_input_tensorinfo(self.pointer, place, info))
        self._input_shapes = shapes

    def output_shape(self, place: int) -> Shape:
        """What the last run gave; before any, what compiling found, with -1 where it is open."""
        info = self._info
        self.check(self.lib.nnfw_output_tensorinfo(self.pointer, place, info))
        return tuple(ffi.unpack(info.dims, info.rank))

    def close(self) -> None:
        self.lib.nnfw_close_session(self.pointer)


class Run(FlatCall):
    def __init__(
        self,
        program: FlatProgram,
        request: Request,
        element_types: tuple[Sequence[int], Sequence[int]],
        session: Session,
        compile_for: Callable[[Shapes], Session],
    ) -> None:
        super().__init__(program, request)
        self._input_types, self._output_types = element_types
        # No session can be resized to no elements, but one can be compiled for them.
        self._is_own = not all(memory.size for memory in self.inputs)
        self._session = compile_for(self.input_shapes) if self._is_own else session

    def execute(self, fresh: Mapping[int, Region]) -> None:
        session = self._session
        lib, pointer = session.lib, session.pointer
        session.resize(self.input_shapes, self._input_types)
        for place, memory in enumerate(self.inputs):
            kind, address = self._input_types[place], memory.address or _NO_ELEMENTS
            session.check(lib.nnfw_set_input(pointer, place, kind, address, memory.nbytes))
        for place, region in (*self.outputs.items(), *fresh.items()):
            kind, address = self._output_types[place], region.address or _NO_ELEMENTS
            session.check(lib.nnfw_set_output(pointer, place, kind, address, region.nbytes))
        session.check(lib.nnfw_run(pointer))
        self.check_shapes(fresh)

    def produced_shape(self, place: int) -> Shape:
        return self._session.output_shape(place)

    def close(self) -> None:
        if self._is_own:
            self._session.close()
