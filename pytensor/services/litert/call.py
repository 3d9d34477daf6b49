"""One prepared run of a compiled model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from pytensor._core import lib as core
from pytensor._core.calls import CData, root_of
from pytensor.services._calls import Request
from pytensor.services._tflite.running import FlatCall, FlatProgram, Region, Shapes, region_of
from pytensor.services.litert.api import ffi, get
from pytensor.services.litert.compiled import Compiled
from pytensor.tensors.info import Shape

_ROOM = ffi.new("char[256]")
_NO_ELEMENTS = (int(ffi.cast("uintptr_t", _ROOM)) + 63) // 64 * 64  # the runtime refuses NULL


class Run(FlatCall):
    def __init__(
        self,
        program: FlatProgram,
        request: Request,
        compiled_for: Callable[[Shapes], Compiled],
        element_types: tuple[Sequence[int], Sequence[int]],
        may_allocate: bool,
    ) -> None:
        super().__init__(program, request)
        self._compiled = compiled_for(self.input_shapes)
        self._lib, self._may_allocate = self._compiled.lib, may_allocate
        input_types, self._output_types = element_types
        self._input_buffers = ffi.new("void *[]", len(input_types))
        self._output_buffers = ffi.new("void *[]", len(self._output_types))
        self._roots = [root_of(memory) for memory in self.inputs if memory.root]
        try:
            for place, memory in enumerate(self.inputs):
                self._input_buffers[place] = self._lend(region_of(memory), input_types[place])
            self._lend_outputs(self.outputs)
        except BaseException:
            self.close()
            raise

    def _lend(self, region: Region, element_type: int) -> CData:
        shape = region.shape or ()
        return get(
            self._lib.LiteRtCreateTensorBufferFromHostMemory,
            ffi.new("TensorType *", (element_type, (len(shape), 0, shape))),
            region.address if region.nbytes else _NO_ELEMENTS,
            region.nbytes or 64,
            ffi.NULL,
        )

    def _lend_outputs(self, regions: Mapping[int, Region]) -> None:
        for place, region in regions.items():
            self._output_buffers[place] = self._lend(region, self._output_types[place])

    def execute(self, fresh: Mapping[int, Region]) -> None:
        compiled, inputs, outputs = self._compiled, self._input_buffers, self._output_buffers
        compiled.resize(self.input_shapes)
        for root in self._roots:
            core.pt_buffer_open_spare(root)
        try:
            self._lend_outputs(fresh)
            run = self._lib.LiteRtRunCompiledModel
            compiled.check(run(compiled.pointer, 0, len(inputs), inputs, len(outputs), outputs))
        finally:
            for root in self._roots:
                core.pt_buffer_close_spare(root)
            for place in fresh:
                self._destroy(outputs, place)
        if self._may_allocate:
            compiled.read_layouts(allocate=False)
            self.check_shapes(fresh)

    def produced_shape(self, place: int) -> Shape:
        return self._compiled.output_shape(place)

    def _destroy(self, buffers: CData, place: int) -> None:
        buffer, buffers[place] = buffers[place], ffi.NULL
        if buffer:
            self._lib.LiteRtDestroyTensorBuffer(buffer)

    def close(self) -> None:
        for buffers in (self._input_buffers, self._output_buffers):
            for place in range(len(buffers)):
                self._destroy(buffers, place)
