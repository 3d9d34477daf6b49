"""ONNX Runtime's table of C functions: the entries of csrc/run/ort/library.h, and a few more."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytensor._core import check, ffi, lib, system
from pytensor._core.calls import CData, keeping_alive
from pytensor.services.onnxruntime import copies
from pytensor.services.wheels import find_library

# Each function's place in the table, which later versions only append to, and its type. A letter is
# a pointer, an int, a size_t, a bool or void; the result comes first. A test checks every line
# against the real header.
FUNCTIONS = {
    "SetOptimizedModelFilePath": (11, "p:pp"),
    "EnableProfiling": (14, "p:pp"),
    "SetSessionGraphOptimizationLevel": (23, "p:pi"),
    "CreateMemoryInfo": (68, "p:piiip"),
    "SessionGetModelMetadata": (111, "p:pp"),
    "ModelMetadataGetProducerName": (112, "p:ppp"),
    "ModelMetadataGetGraphName": (113, "p:ppp"),
    "ModelMetadataGetDomain": (114, "p:ppp"),
    "ModelMetadataGetDescription": (115, "p:ppp"),
    "ModelMetadataLookupCustomMetadataMap": (116, "p:pppp"),
    "ModelMetadataGetVersion": (117, "p:pp"),
    "ReleaseModelMetadata": (118, "v:p"),
    "ModelMetadataGetCustomMetadataMapKeys": (123, "p:pppp"),
    "GetAvailableProviders": (125, "p:pp"),
    "ReleaseAvailableProviders": (126, "p:pi"),
    "SessionOptionsAppendExecutionProvider_TensorRT_V2": (170, "p:pp"),
    "CreateTensorRTProviderOptions": (171, "p:p"),
    "UpdateTensorRTProviderOptions": (172, "p:pppz"),
    "ReleaseTensorRTProviderOptions": (174, "v:p"),
    "SessionOptionsAppendExecutionProvider_CUDA_V2": (204, "p:pp"),
    "CreateCUDAProviderOptions": (205, "p:p"),
    "UpdateCUDAProviderOptions": (206, "p:pppz"),
    "ReleaseCUDAProviderOptions": (208, "v:p"),
    "SessionOptionsAppendExecutionProvider": (216, "p:ppppz"),
    "MemoryInfoGetDeviceType": (225, "v:pp"),
    "RegisterCustomOpsLibrary_V2": (228, "p:pp"),
    "SessionOptionsAppendExecutionProvider_Dnnl": (239, "p:pp"),
    "CreateDnnlProviderOptions": (240, "p:p"),
    "UpdateDnnlProviderOptions": (241, "p:pppz"),
    "ReleaseDnnlProviderOptions": (243, "v:p"),
    "GetBuildInfoString": (254, "p:"),
    "SessionGetMemoryInfoForInputs": (380, "p:ppz"),
    "SessionGetMemoryInfoForOutputs": (381, "p:ppz"),
}
_C_TYPES = {"p": "void *", "i": "int", "z": "size_t", "b": "_Bool", "v": "void"}


@cache
def _function_type(signature: str) -> CData:
    result, arguments = signature.split(":")
    return ffi.typeof(f"{_C_TYPES[result]} (*)({', '.join(_C_TYPES[a] for a in arguments)})")


def library_path() -> Path:
    """Of the library in the installed wheel."""
    pattern = f"capi/{system.ONNXRUNTIME_LIBRARY}"
    return find_library("onnxruntime", pattern, service="onnxruntime", extra="onnx")


class Api:
    """One copy of the runtime, with each of FUNCTIONS as an attribute. It stays loaded for good."""

    def __init__(self, is_the_modules: bool) -> None:
        path = library_path()
        # C would set it, but `os.environ` would not hear of that.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self.ort = ort = copies.of_module() if is_the_modules else copies.of_library(path)
        for name, _ in ffi.typeof("pt_ort_api").fields:
            setattr(self, name, getattr(ort.api, name))
        for name, (place, signature) in FUNCTIONS.items():
            setattr(self, name, ffi.cast(_function_type(signature), ort.table[place]))
        self.path, self.version = path, decode(ort.version)
        self.series = tuple(map(int, self.version.split(".")[:2]))
        self.build = (
            f"{self.version}, {path.stat().st_size} bytes, {decode(self.GetBuildInfoString())}"
        )
        self.allocator, self.host_memory = ort.allocator, ort.host_memory

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def check(self, status: CData) -> None:
        check(lib.pt_ort_check(self.ort, status))

    def get(self, function: Any, *arguments: object, kind: str = "void **") -> CData:
        """What a function writes to its last parameter."""
        out = ffi.new(kind)
        self.check(function(*arguments, out))
        return out[0]

    @contextmanager
    def borrow(self, release: Any, function: Any, *arguments: object) -> Iterator[CData]:
        """An object that the block needs, and no longer."""
        made = self.get(function, *arguments)
        try:
            yield made
        finally:
            release(made)

    def text(self, function: Any, *arguments: object) -> str:
        """A string that a function returns in memory from `self.allocator`."""
        return self.take_text(self.get(function, *arguments))

    def take_text(self, pointer: CData) -> str:
        text = decode(pointer)
        self.check(self.AllocatorFree(self.allocator, pointer))
        return text


def decode(pointer: CData) -> str:
    raw: bytes = ffi.string(ffi.cast("char *", pointer)) if pointer else b""
    return raw.decode(errors="surrogateescape")


def encode(text: object) -> bytes:
    return str(text).encode(errors="surrogateescape")


def c_strings(texts: Any) -> CData:
    """A `char *[]` that keeps its strings alive."""
    strings = [ffi.new("char[]", encode(text)) for text in texts]
    return keeping_alive(ffi.new("char *[]", strings), strings)


_apis = cache(Api)


def library(*, for_providers: bool = False) -> Api:
    """The copy for a new model. `for_providers` says that it has others than the CPU's."""
    return _apis(for_providers or bool(copies.only_the_modules.holders))
