"""A model in LiteRT: its bytes, and the runtime's objects for them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from pytensor._core.calls import CData
from pytensor.errors import FormatError, ServiceError
from pytensor.services._flat.model import Model
from pytensor.services._flat.running import Shapes
from pytensor.services.litert.api import MOST_AXES, check, explain, ffi, get, library
from pytensor.tensors import roots
from pytensor.tensors.info import Shape

_CPU = 1
_INTEGER = 2
# Register only the CPU's accelerator, and log nothing: each failure is raised.
_ENVIRONMENT = [(24, (_INTEGER, _CPU)), (25, (_INTEGER, 4))]
_REPORT_TO_STDERR, _REPORT_TO_BUFFER = 1, 2
_IS_VARIABLE = 5  # a Tensor's slot


class Compiled:
    """The model's only signature. The runtime reads the weights where they are in `_memory`, which
    is a copy, since a file may be overwritten while it is mapped."""

    def __init__(self, model: Model, prefix: bytes, outputs: int, threads: int | None) -> None:
        self.lib, self._libc, self.version = library()
        lib, self._name = self.lib, model.name
        self._start, self._file_offsets = len(prefix), model.file_offsets
        nbytes = len(prefix) + len(model.data)
        self._memory = roots.allocate(nbytes, "uint8", name=model.name, allocator="system")
        self._layouts = ffi.new("Layout[]", outputs + 1)  # the spare one is for too high a rank
        self._input_shapes: Shapes | None = None
        with ExitStack() as stack:
            stack.callback(delattr, self, "_memory")
            settings = ffi.new("Setting[]", _ENVIRONMENT)
            environment = get(lib.LiteRtCreateEnvironment, len(settings), settings)
            stack.callback(lib.LiteRtDestroyEnvironment, environment)
            self._fill(model, prefix)
            loaded = self._load(environment, model)
            stack.callback(lib.LiteRtDestroyModel, loaded)
            out = ffi.new("void **")
            # A failure takes its buffer of messages with it, so a second try prints them.
            for reporting in (_REPORT_TO_BUFFER, _REPORT_TO_STDERR):
                options = self._options(stack, threads, reporting)
                if not (status := lib.LiteRtCreateCompiledModel(environment, loaded, options, out)):
                    break
            else:
                raise ServiceError(
                    f"LiteRT cannot compile {self._name!r}: {explain(status)}. It has written the "
                    "reason to standard error."
                )
            self.pointer = out[0]
            stack.callback(lib.LiteRtDestroyCompiledModel, self.pointer)
            self._resources = stack.pop_all()

    def _fill(self, model: Model, prefix: bytes) -> None:
        whole = memoryview(self._memory)
        whole[: self._start], whole[self._start :] = prefix, model.data
        self._shift_offsets(self._memory.numpy()[self._start :], self._start)

    def _shift_offsets(self, file: NDArray[np.uint8], nbytes: int) -> None:
        for at in self._file_offsets:
            file[at : at + 8].view("<i8")[0] += nbytes

    def _load(self, environment: CData, model: Model) -> CData:
        # The loader refuses the state of a fused LSTM or RNN, which the interpreter that is built
        # from the same bytes runs well. So the loader is not shown it.
        tables = (value.table for graph in model.graphs for value in graph.values)
        flags = [
            self._start + t.position(_IS_VARIABLE) for t in tables if t.number(_IS_VARIABLE, "B")
        ]
        out, data = ffi.new("void **"), ffi.cast("void *", self._memory.address)
        self._memory.numpy()[flags] = 0
        status = self.lib.LiteRtCreateModelFromBuffer(environment, data, self._memory.nbytes, out)
        self._memory.numpy()[flags] = 1
        if status:
            raise FormatError(f"LiteRT cannot load {self._name!r}: {explain(status)}")
        return out[0]

    def _options(self, stack: ExitStack, threads: int | None, reporting: int) -> CData:
        lib, libc = self.lib, self._libc
        options = get(lib.LiteRtCreateOptions)
        stack.callback(lib.LiteRtDestroyOptions, options)
        check(lib.LiteRtSetOptionsHardwareAccelerators(options, _CPU))
        for key, toml in (
            (b"runtime_options_string", b"error_reporter_mode = %d\n" % reporting),
            (b"xnnpack", b"num_threads = %d\n" % (threads or 1)),
        ):
            opaque = get(lib.LiteRtCreateOpaqueOptions, key, libc.strdup(toml), libc.free)
            check(lib.LiteRtAddOpaqueOptions(options, opaque))
        return options

    def original(self) -> bytes:
        file = self._memory.numpy()[self._start :]
        if self._file_offsets:
            self._shift_offsets(file := file.copy(), -self._start)
        return file.tobytes()

    def count_operations(self) -> tuple[int, int]:
        """How many XNNPACK runs, and how many there are."""
        lib = self.lib
        metrics = get(lib.LiteRtCompiledModelGetDelegationMetrics, self.pointer)
        count = get(lib.LiteRtGetNumDelegationMetricsAccelerators, metrics, kind="size_t *")
        each = (get(lib.LiteRtGetDelegationMetricsAccelerator, metrics, n) for n in range(count))
        nodes_of = lib.LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount
        total = get(lib.LiteRtGetDelegationMetricsTotalNodeCount, metrics, kind="int *")
        return sum(get(nodes_of, accelerator, kind="int *") for accelerator in each), total

    def resize(self, inputs: Shapes) -> None:
        """Plan for inputs of these shapes, unless that is the plan already."""
        if inputs == self._input_shapes:
            return
        self._input_shapes = None
        resize = self.lib.LiteRtCompiledModelResizeInputTensorNonStrict
        for place, shape in enumerate(inputs):
            if shape:
                self.check(resize(self.pointer, 0, place, shape, len(shape)))
        self.read_layouts(allocate=True)
        self._input_shapes = inputs

    def read_layouts(self, *, allocate: bool) -> None:
        layouts, read = self._layouts, self.lib.LiteRtGetCompiledModelOutputTensorLayouts
        self.check(read(self.pointer, 0, len(layouts) - 1, layouts, allocate))

    def output_shape(self, place: int) -> Shape:
        """As of the last `resize` or `read_layouts`."""
        layout = self._layouts[place]
        if layout.rank > MOST_AXES:
            raise ServiceError(f"an output of {self._name!r} has more than {MOST_AXES} axes")
        dims: Sequence[int] = ffi.unpack(layout.dims, layout.rank)
        return tuple(dims)

    def check(self, status: int) -> None:
        if status:
            text = ffi.new("char **")
            self.lib.LiteRtCompiledModelGetErrorMessages(self.pointer, text)
            reason = ffi.string(text[0]).decode(errors="replace").strip() if text[0] else ""
            self._libc.free(text[0])
            raise ServiceError(f"LiteRT cannot run {self._name!r}: {reason or explain(status)}")

    def close(self) -> None:
        self._resources.close()
