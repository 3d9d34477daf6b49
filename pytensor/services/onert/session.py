"""A package that onert has compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pytensor._core import Handle
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import ServiceError, StateError
from pytensor.services.onert.api import ELEMENT_TYPES, ffi, format_status, library
from pytensor.services.onert.package import Package
from pytensor.services.tflite.running import Shapes
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import Shape

# A package's settings are the whole process's, from its load until they are read as it compiles.
_settings = ForkSafeLock()
_compiled_in: set[int] = set()  # process ids
_ROOM = ffi.new("int64_t[8]")
_NO_ELEMENTS = int(ffi.cast("uintptr_t", _ROOM))  # kernels refuse NULL


class Session:
    def __init__(self, package: Package, name: str, ports: UsablePorts, shapes: Shapes) -> None:
        """Compile for inputs of these shapes. It can be resized to others, but not to or from
        one with no elements."""
        self._lib = lib = library().lib
        if _compiled_in - {os.getpid()}:
            raise StateError(
                "onert was in use before this process was forked, and would wait for ever on "
                'threads that are gone: start processes with "spawn", or fork before loading'
            )
        _compiled_in.add(os.getpid())
        self._input_types = [ELEMENT_TYPES[port.dtype.name] for port in ports.inputs]
        self._output_types = [ELEMENT_TYPES[port.dtype.name] for port in ports.outputs]
        self._name, self._input_shapes, self._info = name, shapes, ffi.new("Info *")
        self._slot = ffi.new("void **")
        try:
            self._check(lib.nnfw_create_session(self._slot))
            self._pointer = self._slot[0]
            package.declare(shapes)
            with package.folder() as folder:
                _settings.call(self._compile, folder)
        except BaseException:
            self.close()
            raise

    def _compile(self, folder: Path) -> None:
        self._check(self._lib.nnfw_load_model_from_file(self._pointer, os.fsencode(folder)))
        self._check(self._lib.nnfw_set_available_backends(self._pointer, b"cpu"))
        self._check(self._lib.nnfw_prepare(self._pointer))

    def _check(self, status: int) -> None:
        if status:
            raise ServiceError(f"onert cannot run {self._name!r}: {format_status(status)}")

    def run(
        self, inputs: Sequence[Handle], shapes: Shapes, outputs: Sequence[tuple[int, int]]
    ) -> None:
        """Each output is an address and a size in bytes."""
        lib, pointer, check = self._lib, self._pointer, self._check
        if shapes != self._input_shapes:
            self._resize(shapes)
        for place, memory in enumerate(inputs):
            kind, address = self._input_types[place], memory.address or _NO_ELEMENTS
            check(lib.nnfw_set_input(pointer, place, kind, address, memory.nbytes))
        for place, (address, nbytes) in enumerate(outputs):
            kind, address = self._output_types[place], address or _NO_ELEMENTS
            check(lib.nnfw_set_output(pointer, place, kind, address, nbytes))
        check(lib.nnfw_run(pointer))

    def _resize(self, shapes: Shapes) -> None:
        self._input_shapes = ()
        for place, shape in enumerate(shapes):
            if shape:
                info = ffi.new("Info *", (self._input_types[place], len(shape), shape))
                self._check(self._lib.nnfw_set_input_tensorinfo(self._pointer, place, info))
        self._input_shapes = shapes

    def output_shape(self, place: int) -> Shape:
        """What the last run gave; before any, what compiling found, with -1 where it is open."""
        info = self._info
        self._check(self._lib.nnfw_output_tensorinfo(self._pointer, place, info))
        return tuple(ffi.unpack(info.dims, info.rank))

    def close(self) -> None:
        pointer, self._slot[0] = self._slot[0], ffi.NULL
        if pointer:
            self._lib.nnfw_close_session(pointer)
