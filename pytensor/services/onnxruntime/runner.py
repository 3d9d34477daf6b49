"""Runs of a session for one choice of outputs. csrc/services/ort_run.h has the other half."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, partial

from pytensor._core import Handle, Stop, fast, ffi, lib
from pytensor._core.calls import CData, address_of, struct
from pytensor._core.devices import parse_target
from pytensor._core.dtypes import code_of
from pytensor.errors import OutOfMemoryError
from pytensor.programs.service import (
    InnerCopy,
    Inputs,
    Obstacle,
    Outputs,
    Program,
    Results,
    Runner,
    Transient,
)
from pytensor.programs.shape import TextInfo, by_name
from pytensor.programs.staging import ALIASES_INPUT
from pytensor.services.onnxruntime import text
from pytensor.services.onnxruntime.api import ELEMENT_TYPES, Api, encode
from pytensor.services.onnxruntime.devices import memory_info
from pytensor.services.onnxruntime.loading import LoadedSession
from pytensor.tensors.info import TensorInfo

_ELEMENT_TYPE_OF = {code_of(name): element for element, name in ELEMENT_TYPES.items()}
_KEPT = Obstacle("the runtime keeps the result's memory", "Leave it out of outputs=.")
_OPTIONAL = Obstacle("the output may have no value", "Give the output no memory.")
_TRANSFERRED = Obstacle(
    "the runtime transfers it between the host and its device",
    "Give the port memory where the model uses it.",
)
_ORT_RUN = address_of(ffi.addressof(lib, "ort_run"))


@cache
def _functions(api: Api) -> CData:
    functions = ffi.new("ort_functions *")
    for name, field in ffi.typeof("ort_functions").fields:
        setattr(functions, name, ffi.cast(field.type, getattr(api, name)))
    return functions


class SessionRunner(Runner):
    def __init__(
        self,
        program: Program,
        loaded: LoadedSession,
        model: str,
        outputs: Sequence[str],
        on_device: Collection[str | None] | None,
        optional_outputs: Collection[str],
    ) -> None:
        """`on_device` names the ports that the graph has on its device, if it uses one."""
        api = self._api = loaded.api
        self._optional_outputs = optional_outputs
        inputs, results = program.shape.parameters, by_name(program.shape.results)
        self._ports = [*inputs, *(results[name] for name in outputs)]
        self._input_places = {port.name: place for place, port in enumerate(inputs)}
        self._on_device, self.copies_inside = on_device or (), on_device is not None
        self._names = [ffi.new("char[]", encode(port.name)) for port in self._ports]
        devices = [parse_target(target) for target in program.targets if target != "cpu"]
        self._fields = {
            "api": _functions(api),
            "session": loaded.pointer,
            "allocator": loaded.allocator.pointer,
            "host_memory": api.host_memory,
            "device_memory": memory_info(api, devices[0]) if devices else None,
            "failure_prefix": f"ONNX Runtime failed to run {model!r}: ",
            "ports": ffi.new("ort_port[]", list(map(self._c_port, self._ports, self._names))),
        }
        self._text = [at for at, port in enumerate(self._ports) if isinstance(port, TextInfo)]
        if not self._text:
            self.run = self._native(None)  # type: ignore[method-assign, assignment]

    def _c_port(self, port: TensorInfo, name: CData) -> tuple[object, ...]:
        code = lib.PT_DTYPE_INVALID if port.dtype.hasobject else code_of(port.dtype)
        return name, code, _ELEMENT_TYPE_OF.get(code, 0), self._input_places.get(port.name, -1)

    def _native(self, values: CData) -> fast.NativeRun:
        runner = struct("ort_runner", **self._fields, text=values)
        kept = partial(Transient, obstacle=_KEPT)
        return fast.NativeRun(_ORT_RUN, address_of(runner), (runner, self._names), kept)

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        """Only a model with text comes this way."""
        api, first_output = self._api, len(inputs)
        made = lib.ort_values_create(self._fields["api"], len(self._ports))
        if not made:
            raise OutOfMemoryError("there is no memory left for a run")
        values = ffi.gc(made, lib.ort_values_release)
        for at in self._text:
            if at < first_output and inputs[at] is not None:
                text.write(api, inputs[at], values.values + at)
        results = list(self._native(values)(inputs, outputs, stop))
        for at in self._text:
            if at >= first_output and values.values[at]:
                results[at - first_output] = text.read(api, values.values[at])
        return results

    def output_obstacle(self, name: str, memory: Handle) -> Obstacle | None:
        # In both cases the runtime would silently leave this memory unwritten.
        if name in self._optional_outputs:
            return _OPTIONAL
        return ALIASES_INPUT if name in self._input_places else None

    def inner_copies(
        self, inputs: Inputs, outputs: Outputs, results: Results | None
    ) -> Sequence[InnerCopy]:
        made = [x.memory if type(x) is Transient else x for x in results or [None] * len(outputs)]
        given = [*inputs, *outputs]
        copies = []
        for at, (port, memory) in enumerate(zip(self._ports, given, strict=True)):
            is_input = at < len(inputs)
            is_used = memory is not None if is_input else port.name not in self._input_places
            if not is_used or port.dtype.hasobject:
                continue
            if (port.name in self._on_device) == (memory is None or memory.on_host):
                moved = memory or made[at - len(inputs)]
                copies.append(InnerCopy(str(port.name), moved.nbytes if moved else 0, _TRANSFERRED))
        return copies
