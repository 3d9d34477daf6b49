"""A model's bytes, as LiteRT has read them."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from pytensor._core.calls import CData
from pytensor.errors import FormatError
from pytensor.services._tflite import schema
from pytensor.services._tflite.model import Model
from pytensor.services.litert.api import CPU, explain, ffi, get, library
from pytensor.tensors import roots

_INTEGER = 2
# Register only the CPU's accelerator, and log nothing: each failure is raised.
_ENVIRONMENT = [(24, (_INTEGER, CPU)), (25, (_INTEGER, 4))]


class LoadedModel:
    """The runtime reads weights where they are. They are in a copy of ours, and not in a mapping of
    the file, which may be overwritten."""

    def __init__(self, model: Model, prefix: bytes) -> None:
        lib, self.name = library().lib, model.name
        self._start, self._file_offsets = len(prefix), model.file_offsets
        with ExitStack() as stack:
            nbytes = len(prefix) + len(model.data)
            self._memory = roots.allocate(nbytes, "uint8", name=model.name, allocator="system")
            stack.callback(delattr, self, "_memory")
            self._fill(model, prefix)
            settings = ffi.new("Setting[]", _ENVIRONMENT)
            self.environment = get(lib.LiteRtCreateEnvironment, len(settings), settings)
            stack.callback(lib.LiteRtDestroyEnvironment, self.environment)
            self.pointer = self._load(model)
            stack.callback(lib.LiteRtDestroyModel, self.pointer)
            self._resources = stack.pop_all()

    def _fill(self, model: Model, prefix: bytes) -> None:
        whole = memoryview(self._memory)
        whole[: self._start], whole[self._start :] = prefix, model.data
        self._shift_offsets(self._memory.numpy()[self._start :], self._start)

    def _shift_offsets(self, file: NDArray[np.uint8], nbytes: int) -> None:
        for at in self._file_offsets:
            file[at : at + 8].view("<i8")[0] += nbytes

    def _load(self, model: Model) -> CData:
        out, data = ffi.new("void **"), ffi.cast("void *", self._memory.address)
        create = library().lib.LiteRtCreateModelFromBuffer
        file, hidden = self._memory.numpy()[self._start :], _refused_by_the_loader(model)
        kept, file[hidden] = file[hidden], 0
        status = create(self.environment, data, self._memory.nbytes, out)
        file[hidden] = kept
        if status:
            raise FormatError(f"LiteRT cannot load {self.name!r}: {explain(status)}")
        return out[0]

    def original(self) -> bytes:
        file = self._memory.numpy()[self._start :]
        if self._file_offsets:
            self._shift_offsets(file := file.copy(), -self._start)
        return file.tobytes()

    def close(self) -> None:
        self._resources.close()


def _refused_by_the_loader(model: Model) -> list[int]:
    """The bytes that declare what LiteRT's loader refuses, such as a fused LSTM's state.

    The interpreter, which is built later from the same bytes, needs them and runs them well. So
    they are zero only while the loader reads.
    """
    spans = []  # where each starts (0 if it is left out), and its size
    field = schema.Operator
    for graph in model.graphs:
        spans += [(value.table.position(schema.Tensor.IS_VARIABLE), 1) for value in graph.values]
        for table in (operation.table for operation in graph.operations):
            spans += [
                (table.target(field.INTERMEDIATES), 4),  # a vector starts with its length
                (table.target(field.MUTATING_VARIABLE_INPUTS), 4),
                (table.position(field.LARGE_CUSTOM_OPTIONS_OFFSET), 8),
            ]
    return [at for start, nbytes in spans if start for at in range(start, start + nbytes)]
