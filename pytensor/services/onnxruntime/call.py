"""One prepared call of ONNX Runtime's Run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from pytensor._core import Handle, lib, origins
from pytensor._core import ffi as core_ffi
from pytensor._core.calls import CData, address_of, make, root_of
from pytensor._core.dtypes import DType, code_of
from pytensor.errors import ServiceError, ShapeError
from pytensor.programs.service import Call, Obstacle, Request, Transient
from pytensor.services.onnxruntime.allocator import Allocator
from pytensor.services.onnxruntime.api import ELEMENT_TYPES, Api, RuntimeFailure, c_strings, ffi
from pytensor.services.onnxruntime.devices import memory_info
from pytensor.tensors import roots
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, own

_ELEMENT_TYPE_OF = {code_of(name): element for element, name in ELEMENT_TYPES.items()}
_NO_ELEMENTS = ffi.new("char[64]")  # the runtime refuses NULL, even for no bytes
_KEPT = Obstacle("the runtime keeps the result's memory", "Leave it out of outputs=.")
_DESCRIPTION_BYTES = core_ffi.sizeof("pt_allocation_description")
_tracking = origins.tracking.holders


class Run(Call):
    def __init__(
        self,
        api: Api,
        session: CData,
        allocator: Allocator,
        model: str,
        ports: Mapping[str, TensorInfo],
        request: Request,
    ) -> None:
        self._api, self._session, self._allocator, self._model = api, session, allocator, model
        inputs = request.inputs
        self._echoed = {name: inputs[name] for name in request.outputs if name in inputs}
        outputs = {name: given for name, given in request.outputs.items() if name not in inputs}
        self._given = {name: given for name, given in outputs.items() if given is not None}
        self._open = [
            (place, name, ports[name].dtype)
            for place, (name, given) in enumerate(outputs.items())
            if given is None
        ]
        self._inputs = ffi.new("void *[]", len(inputs))
        self._outputs = ffi.new("void *[]", len(outputs))
        try:
            for values, tensors in ((self._inputs, inputs), (self._outputs, outputs)):
                for place, tensor in enumerate(tensors.values()):
                    if tensor is not None:
                        values[place] = self._lend(tensor._view())
        except BaseException:
            self.close()
            raise
        feeds = c_strings(inputs), self._inputs, len(inputs)
        self._arguments = outputs and (*feeds, c_strings(outputs), len(outputs), self._outputs)

    def _lend(self, memory: Handle) -> CData:
        api, shape = self._api, memory.shape
        return api.get(
            api.CreateTensorWithDataAsOrtValue,
            memory_info(api, memory.device),
            ffi.cast("void *", memory.address) or _NO_ELEMENTS,
            memory.nbytes,
            ffi.new("int64_t[]", shape),
            len(shape),
            _ELEMENT_TYPE_OF[memory.code],
        )

    def run(self) -> Mapping[str, Tensor | Transient]:
        if not self._arguments:
            return self._echoed
        allocator = self._allocator
        watch = allocator.watch
        if _tracking:
            with allocator.tracked():
                status = self._api.Run(self._session, watch[0], *self._arguments)
        else:
            status = self._api.Run(self._session, watch[0], *self._arguments)
        if not (status or self._open) and allocator.refusals[0] == watch[1]:
            return self._echoed
        try:
            self._check(status, watch)
            taken = [(name, self._take(place, dtype)) for place, name, dtype in self._open]
        finally:
            for place, _, _ in self._open:
                self._api.ReleaseValue(self._outputs[place])
                self._outputs[place] = ffi.NULL
        results: dict[str, Tensor | Transient] = dict(self._echoed)
        for name, (memory, is_ours) in taken:
            # Now that the values are released, any other holder is the session.
            fresh = is_ours and _is_only_holder(memory)
            results[name] = own(memory) if fresh else Transient(own(memory), _KEPT)
        return results

    def _check(self, status: CData, watch: tuple[CData, int]) -> None:
        try:
            self._api.check(status)
        except RuntimeFailure as failure:
            self._allocator.check(watch)
            if self._given and _is_about_given_shape(str(failure)):
                given = ", ".join(f"{name!r} has {t.info}" for name, t in self._given.items())
                raise ShapeError(
                    f"the run gives another shape than the memory given for an output ({given}). "
                    f"For a shape that varies, use set_user_tensor or give it no memory. {failure}"
                ) from None
            raise ServiceError(f"ONNX Runtime failed to run {self._model!r}: {failure}") from None
        self._allocator.check(watch)

    def _take(self, place: int, dtype: DType) -> tuple[Handle, bool]:
        """A result's memory, and whether it is a block of ours."""
        api, value = self._api, self._outputs[place]
        info = api.get(api.GetTensorTypeAndShape, value)
        try:
            shape = tuple(api.dimensions(info))
        finally:
            api.ReleaseTensorTypeAndShapeInfo(info)
        if 0 in shape:
            return roots.allocate(shape, dtype), True
        data = api.get(api.GetTensorMutableData, value)
        block = lib.ort_allocator_find(self._allocator.pointer, data)
        if not block:
            release = partial(api.ReleaseValue, value)
            memory = roots.wrap(address_of(data), shape, dtype, deleter=release, name=self._model)
            self._outputs[place] = ffi.NULL
            return memory, False
        try:
            spec = roots.c_spec(shape, dtype)
            return make(lib.pt_tensor_create, spec, block, 0, core_ffi.NULL, False), True
        finally:
            lib.pt_buffer_release(block)

    def close(self) -> None:
        for value in (*self._inputs, *self._outputs):
            self._api.ReleaseValue(value)


def _is_only_holder(memory: Handle) -> bool:
    if not memory.root:
        return True
    found = core_ffi.new("pt_allocation_description *", [_DESCRIPTION_BYTES])
    lib.pt_buffer_describe(root_of(memory), found)
    return bool(found.has_single_reference)


def _is_about_given_shape(message: str) -> bool:
    """The runtime has no code for it, and its words depend on its version."""
    signs = "shape verification failed", "invalid dimensions for output", "OrtValue provided for"
    return any(sign in message for sign in signs)
