"""A model's only signature, compiled for the CPU."""

from __future__ import annotations

from contextlib import ExitStack

from pytensor._core.calls import CData
from pytensor.errors import ServiceError
from pytensor.services._tflite.running import Shapes
from pytensor.services.litert.api import CPU, MOST_AXES, check, explain, ffi, get, library
from pytensor.services.litert.loading import LoadedModel
from pytensor.tensors.info import Shape

_REPORT_TO_STDERR, _REPORT_TO_BUFFER = 1, 2


class Compiled:
    def __init__(self, model: LoadedModel, outputs: int, threads: int, *, xnnpack: bool) -> None:
        self.lib, self._libc, _ = library()
        self._name = model.name
        self._layouts = ffi.new("Layout[]", outputs + 1)  # the spare one is for too high a rank
        self._input_shapes: Shapes | None = None
        cpu = f"num_threads = {threads}\nkernel_mode = {0 if xnnpack else 2}\n"
        create, out = self.lib.LiteRtCreateCompiledModel, ffi.new("void **")
        with ExitStack() as stack:
            # A failure takes its buffer of messages with it, so a second try prints them.
            for reporting in (_REPORT_TO_BUFFER, _REPORT_TO_STDERR):
                options = self._options(stack, cpu, f"error_reporter_mode = {reporting}\n")
                if not (status := create(model.environment, model.pointer, options, out)):
                    break
            else:
                raise ServiceError(
                    f"LiteRT cannot compile {self._name!r}: {explain(status)}. It has written the "
                    "reason to standard error."
                )
            self.pointer = out[0]
            stack.callback(self.lib.LiteRtDestroyCompiledModel, self.pointer)
            self._resources = stack.pop_all()

    def _options(self, stack: ExitStack, cpu: str, runtime: str) -> CData:
        lib, libc = self.lib, self._libc
        options = get(lib.LiteRtCreateOptions)
        stack.callback(lib.LiteRtDestroyOptions, options)
        check(lib.LiteRtSetOptionsHardwareAccelerators(options, CPU))
        for key, toml in ((b"cpu_options", cpu), (b"runtime_options_string", runtime)):
            opaque = get(lib.LiteRtCreateOpaqueOptions, key, libc.strdup(toml.encode()), libc.free)
            check(lib.LiteRtAddOpaqueOptions(options, opaque))
        return options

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
        return tuple(ffi.unpack(layout.dims, layout.rank))

    def check(self, status: int) -> None:
        if status:
            text = ffi.new("char **")
            self.lib.LiteRtCompiledModelGetErrorMessages(self.pointer, text)
            reason = ffi.string(text[0]).decode(errors="replace").strip() if text[0] else ""
            self._libc.free(text[0])
            raise ServiceError(f"LiteRT cannot run {self._name!r}: {reason or explain(status)}")

    def close(self) -> None:
        self._resources.close()
