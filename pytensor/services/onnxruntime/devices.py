"""Execution providers, and the device memory that they can use in place."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

from pytensor._core import ffi, lib
from pytensor._core.calls import CData
from pytensor._core.devices import HOST, Device
from pytensor.errors import ArgumentError, ServiceError
from pytensor.services.onnxruntime.api import Api, c_strings, decode, encode
from pytensor.services.onnxruntime.cuda_wheels import load_cuda_libraries

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
# The general call refuses these. Each has functions for its options, and a call to append it.
_OWN_CALLS = {
    CUDA: ("CUDA", "SessionOptionsAppendExecutionProvider_CUDA_V2"),
    TENSORRT: ("TensorRT", "SessionOptionsAppendExecutionProvider_TensorRT_V2"),
    "DnnlExecutionProvider": ("Dnnl", "SessionOptionsAppendExecutionProvider_Dnnl"),
}
_CPU_MEMORY = 0  # OrtMemoryInfoDeviceType

Providers: TypeAlias = dict[str, Mapping[str, Any]]  # in order of preference


def read_providers(given: Any) -> Providers:
    """From names and (name, settings) pairs, as `onnxruntime.InferenceSession` takes them."""
    providers: Providers = {}
    for entry in given if isinstance(given, (list, tuple)) else [given]:
        match entry:
            case str():
                providers[entry] = {}
            case (str() as name, Mapping() as settings):
                providers[name] = settings
            case _:
                raise ArgumentError(f"a provider is a name or (name, settings), got {entry!r}")
    providers.setdefault(CPU, {})  # the runtime falls back to it for what the others lack
    return providers


def _available(api: Api) -> list[str]:
    array = ffi.new("char ***")
    count = api.get(api.GetAvailableProviders, array, kind="int *")
    names = [decode(array[0][index]) for index in range(count)]
    api.check(api.ReleaseAvailableProviders(array[0], count))
    return names


def append_providers(api: Api, options: CData, providers: Providers) -> None:
    """One that cannot be used is an error, where the runtime's Python package only warns."""
    available = _available(api)
    for name, settings in providers.items():
        if name not in available:
            raise ServiceError(
                f"this ONNX Runtime has no provider {name!r}; it has "
                f"{', '.join(map(repr, available))}"
            )
        if name in (CUDA, TENSORRT):
            load_cuda_libraries(api.path.parent)
        pairs = c_strings(settings), c_strings(settings.values()), len(settings)
        if name in _OWN_CALLS:
            word, append = _OWN_CALLS[name]
            create, update, release = (
                getattr(api, f"{verb}{word}ProviderOptions")
                for verb in ("Create", "Update", "Release")
            )
            with api.borrow(release, create) as own_options:
                api.check(update(own_options, *pairs))
                api.check(getattr(api, append)(options, own_options))
        elif name != CPU:
            api.check(api.SessionOptionsAppendExecutionProvider(options, encode(name), *pairs))


def device_of(providers: Providers) -> Device:
    on_gpu = [settings for name, settings in providers.items() if name in (CUDA, TENSORRT)]
    return (lib.PT_DEVICE_CUDA, int(on_gpu[0].get("device_id", 0))) if on_gpu else HOST


def ports_on_device(api: Api, session: CData) -> set[str]:
    """Those that the graph reads or writes in device memory. Some, such as shapes, never are.

    `session` is a pt_ort_session. The runtime counts every input but the initializers.
    """
    first_output = session.input_count + session.initializer_count
    inputs = session.ports[0 : session.input_count]
    outputs = session.ports[first_output : first_output + session.output_count]
    names, kind = set(), ffi.new("int *")
    for ports, locate in (
        (inputs, api.SessionGetMemoryInfoForInputs),
        (outputs, api.SessionGetMemoryInfoForOutputs),
    ):
        places = ffi.new("void *[]", len(ports))
        api.check(locate(session.handle, places, len(ports)))
        for port, place in zip(ports, places, strict=True):
            api.MemoryInfoGetDeviceType(place, kind)
            if kind[0] != _CPU_MEMORY:
                names.add(decode(port.name))
    return names


@cache
def memory_info(api: Api, device: Device) -> CData:
    """The OrtMemoryInfo of a device's plain memory. It is kept for good."""
    return (
        api.host_memory
        if device == HOST
        else api.get(api.CreateMemoryInfo, b"Cuda", 0, device[1], 0)
    )
