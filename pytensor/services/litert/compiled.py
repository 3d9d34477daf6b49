"""A model's only signature, compiled for the CPU."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from pytensor import _core
from pytensor._core.calls import CData, address_of, c_text
from pytensor._core.dtypes import code_of
from pytensor.errors import ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.shape import TextInfo
from pytensor.services.litert import api
from pytensor.services.litert.api import call_for_result, check, ffi, format_status, library
from pytensor.services.litert.loading import Kernels, LoadedModel, Owned, destroy
from pytensor.services.tflite.running import Room, Shapes
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import Shape


class Delegation(NamedTuple):
    operations: int
    delegated: int  # to XNNPACK
    parts: int  # each of which it runs in one step


class Compiled:
    """`run` is a `Runner.run` for all the ports. csrc/services/litert_run.h has its rules."""

    def __init__(
        self,
        model: LoadedModel,
        ports: UsablePorts,
        kernels: Kernels,
        account: ModelAccount,
        rooms: Mapping[int, Room],
        *,
        takes_empty: bool,
    ) -> None:
        """`rooms` are for the outputs that are late, by their places."""
        self._lib, self._libc, _ = library()
        self._model, self._kernels = model, kernels
        new, every = _core.ffi.new, ports.inputs + ports.outputs
        self._layouts = new("litert_layout[]", len(ports.outputs) + 1)
        self._ports = new("litert_port[]", len(every))
        for described, port in zip(self._ports, every, strict=True):
            described.type.layout.rank = len(port.shape or ())
            if isinstance(port, TextInfo):
                described.type.element_type = api.STRING
            else:
                described.type.element_type = api.ELEMENT_TYPES[port.dtype.name]
                described.dtype = code_of(port.dtype)
        for place, room in rooms.items():
            late = self._ports[len(ports.inputs) + place]
            late.type.layout.rank = 0
            late.room, late.room_bytes = ffi.cast("void *", room.ctypes.data), room.nbytes
        self._failure_prefix = f"LiteRT cannot run {model.name!r}: "
        fields = {
            "api": _functions(),
            "name": c_text(model.name),
            "failure_prefix": c_text(self._failure_prefix),
            "account": account.runs,
            "takes_empty": takes_empty,
            "input_count": len(ports.inputs),
            "output_count": len(ports.outputs),
            "layouts": self._layouts,
            "ports": self._ports,
            "buffers": new("void *[]", len(every)),
        }
        self._call = new("litert_call *", fields)
        function = address_of(_core.ffi.addressof(_core.lib, "litert_run"))
        self.run = _core.fast.NativeRun(function, address_of(self._call), (self._call, fields), id)
        self._owned: Owned = []
        self.compile()

    def compile(self) -> None:
        """Each time, it starts with the state that the file gives. No other call resets that."""
        owned, earlier = self._owned, len(self._owned)
        try:
            pointer = self._model.compile(self._kernels, owned)
            ask = _core.ffi.addressof(_core.lib, "litert_should_stop")
            check(self._lib.LiteRtSetCompiledModelCancellationFunction(pointer, self._call, ask))
        except BaseException:
            destroy(owned, start=earlier)
            raise
        # In this order, an exception cannot leave the call with a model that is destroyed.
        self._call.has_plan = False
        self._call.compiled = pointer
        destroy(owned, end=earlier)

    def count_operations(self) -> Delegation:
        lib = self._lib
        metrics = call_for_result(lib.LiteRtCompiledModelGetDelegationMetrics, self._call.compiled)
        count = call_for_result(
            lib.LiteRtGetNumDelegationMetricsAccelerators, metrics, kind="size_t *"
        )
        each = [
            call_for_result(lib.LiteRtGetDelegationMetricsAccelerator, metrics, n)
            for n in range(count)
        ]
        nodes_of = lib.LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount
        parts_of = lib.LiteRtGetAcceleratorDelegationMetricsPartitionCount
        return Delegation(
            call_for_result(lib.LiteRtGetDelegationMetricsTotalNodeCount, metrics, kind="int *"),
            sum(call_for_result(nodes_of, accelerator, kind="int *") for accelerator in each),
            sum(call_for_result(parts_of, accelerator, kind="int *") for accelerator in each),
        )

    def plan(self, inputs: Shapes) -> None:
        """Have the runtime plan for inputs of these shapes, unless that is its plan already."""
        for port, shape in zip(self._ports, inputs, strict=False):
            layout = port.type.layout
            if tuple(layout.shape[0 : layout.rank]) != shape:
                self._call.has_plan = False
                layout.shape = shape
        if not self._call.has_plan:
            self._check(_core.lib.litert_plan(self._call))

    def read_layouts(self) -> None:
        layouts, read = self._layouts, self._lib.LiteRtGetCompiledModelOutputTensorLayouts
        self._check(read(self._call.compiled, 0, len(layouts) - 1, layouts, False))

    def output_shape(self, place: int) -> Shape:
        """As of the last `plan` or `read_layouts`."""
        layout = self._layouts[place]
        if layout.rank > api.MOST_AXES:
            name = self._model.name
            raise ServiceError(f"an output of {name!r} has more than {api.MOST_AXES} axes")
        return tuple(ffi.unpack(layout.shape, layout.rank))

    def _check(self, status: int) -> None:
        if status:
            text = ffi.new("char **")
            self._lib.LiteRtCompiledModelGetErrorMessages(self._call.compiled, text)
            reason = ffi.string(text[0]).decode(errors="replace").strip() if text[0] else ""
            self._libc.free(text[0])
            raise ServiceError(self._failure_prefix + (reason or format_status(status)))

    def close(self) -> None:
        _core.lib.litert_forget_buffers(self._call)
        destroy(self._owned)


@cache
def _functions() -> CData:
    names = dict(_core.ffi.typeof("litert_functions").fields)
    functions = {name: ffi.cast("void *", getattr(library().lib, name)) for name in names}
    return _core.ffi.new("litert_functions *", functions)
