"""One prepared call of ONNX Runtime's Run. csrc/services/ort_run.h has the other half."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NoReturn

from pytensor._core import check, fast, ffi, lib, origins
from pytensor._core.calls import CData, c_text, py_text
from pytensor._core.dtypes import code_of
from pytensor.errors import OutOfMemoryError, ServiceError, ShapeError
from pytensor.programs.service import Call, InnerCopy, Obstacle, Request, Transient
from pytensor.programs.shape import ProgramShape
from pytensor.services.onnxruntime.allocator import Allocator
from pytensor.services.onnxruntime.api import ELEMENT_TYPES, Api, RuntimeFailure, encode
from pytensor.services.onnxruntime.devices import memory_info
from pytensor.tensors.tensor import Tensor, own

_ELEMENT_TYPE_OF = {code_of(name): element for element, name in ELEMENT_TYPES.items()}
_KEPT = Obstacle("the runtime keeps the result's memory", "Leave it out of outputs=.")
_TRANSFERRED = Obstacle(
    "the runtime transfers it between the host and its device",
    "Give the port memory where the model uses it.",
)
_PORTS, _SCRATCH, _CALL = map(ffi.typeof, ("ort_port[]", "void *[]", "ort_call *"))
_tracking = origins.tracking.holders


@cache
def _functions(api: Api) -> CData:
    functions = ffi.new("ort_functions *")
    for name, field in ffi.typeof("ort_functions").fields:
        setattr(functions, name, ffi.cast(field.type, getattr(api, name)))
    return functions


class Runner:
    """What the calls of one session share."""

    def __init__(
        self, api: Api, session: CData, allocator: Allocator, model: str, shape: ProgramShape
    ) -> None:
        self.api, self.allocator, self.model = api, allocator, model
        self.on_device: set[str | None] | None = None  # the ports, if the model has a device
        # The leading fields of an ort_call, and of each ort_port.
        self.call = _functions(api), session, allocator.pointer
        self.ports = {
            port.name: (ffi.new("char[]", encode(port.name)), code, _ELEMENT_TYPE_OF[code])
            for port in shape.parameters + shape.results
            for code in [code_of(port.dtype)]
        }


class Run(Call):
    def __init__(self, runner: Runner, request: Request) -> None:
        self._runner, self._request = runner, request
        inputs, api = request.inputs, runner.api
        self._echoed: dict[str, Tensor] = {}
        self._open: list[tuple[str, int]] = []  # the outputs that the runtime allocates
        named: list[tuple[str, Tensor | None]] = list(inputs.items())
        for name, given in request.outputs.items():
            if name in inputs:
                self._echoed[name] = inputs[name]
                continue
            if given is None:
                self._open.append((name, len(named)))
            named.append((name, given))
        ports: list[tuple[object, ...]] = []
        for name, tensor in named:
            memory = None if tensor is None else tensor._view()
            lent = () if memory is None else (memory.tensor, memory_info(api, memory.device))
            ports.append(runner.ports[name] + lent)
        if runner.on_device is not None:
            self.copies = [
                InnerCopy(name, 0 if tensor is None else tensor.nbytes, _TRANSFERRED)
                for name, tensor in named
                if (name in runner.on_device) == (tensor is None or tensor.target == "cpu")
            ]
        self._ports, self._scratch = ffi.new(_PORTS, ports), ffi.new(_SCRATCH, 2 * len(ports))
        fields = len(inputs), len(ports) - len(inputs), self._ports, self._scratch
        self._call: CData = fields[1] and ffi.new(_CALL, runner.call + fields)
        self._options = self._new_options()

    def _new_options(self) -> CData:
        api = self._runner.api
        return ffi.gc(api.get(api.CreateRunOptions), api.ReleaseRunOptions)

    def run(self) -> Mapping[str, Tensor | Transient]:
        if not self._call:
            return self._echoed
        origin = c_text(origins.here()) if _tracking else ffi.NULL
        status = lib.ort_run(self._call, self._options, origin)
        if status:
            self._fail(status)
        results: dict[str, Tensor | Transient] = self._echoed.copy()  # type: ignore[assignment]
        for name, place in self._open:
            port = self._ports[place]
            result = own(fast.adopt(port.result))
            results[name] = Transient(result, _KEPT) if port.is_kept else result
            if self.copies:
                self.copies = [
                    copy._replace(nbytes=result.nbytes) if copy.port == name else copy
                    for copy in self.copies
                ]
        return results

    def _fail(self, status: int) -> NoReturn:
        runner = self._runner
        if self._call.holder.is_stopped:
            runner.api.ReleaseStatus(self._call.failure)
            self._options = self._new_options()
            raise OutOfMemoryError(py_text(self._call.holder.why))
        try:
            runner.api.check(self._call.failure)
            check(status)
        except RuntimeFailure as failure:
            reason = str(failure)
        outputs = self._request.outputs.items()
        given = ", ".join(f"{name!r} has {t.info}" for name, t in outputs if t is not None)
        if given and _is_about_given_shape(reason):
            raise ShapeError(
                f"the run gives another shape than the memory given for an output ({given}). "
                f"For a shape that varies, use set_user_tensor or give it no memory. {reason}"
            )
        raise ServiceError(f"ONNX Runtime failed to run {runner.model!r}: {reason}")


def _is_about_given_shape(message: str) -> bool:
    """The runtime has no code for it, and its words depend on its version."""
    signs = "shape verification failed", "invalid dimensions for output", "OrtValue provided for"
    return any(sign in message for sign in signs)
