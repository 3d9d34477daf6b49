"""The few entries that we use of ONNX Runtime's table of C functions."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from cffi import FFI

from pytensor._core.calls import CData
from pytensor.errors import ServiceError
from pytensor.services._wheels import find_library, open_library

API_VERSION = 24
QUIET = 4  # log only what is fatal: every failure comes back as a status, and is raised

# Each function's place in the table, which later versions only append to, and its type. A letter is
# a pointer, an int, a size_t, a bool or void; the result comes first. A test checks every line
# against the real header.
FUNCTIONS = {
    "GetErrorCode": (1, "i:p"),
    "GetErrorMessage": (2, "p:p"),
    "CreateEnv": (3, "p:ipp"),
    "DisableTelemetryEvents": (6, "p:p"),
    "CreateSession": (7, "p:pppp"),
    "CreateSessionFromArray": (8, "p:ppzpp"),
    "Run": (9, "p:ppppzpzp"),
    "CreateSessionOptions": (10, "p:p"),
    "SetOptimizedModelFilePath": (11, "p:pp"),
    "EnableProfiling": (14, "p:pp"),
    "DisableMemPattern": (17, "p:p"),
    "SetSessionLogSeverityLevel": (22, "p:pi"),
    "SetSessionGraphOptimizationLevel": (23, "p:pi"),
    "SetIntraOpNumThreads": (24, "p:pi"),
    "SessionGetInputCount": (30, "p:pp"),
    "SessionGetOutputCount": (31, "p:pp"),
    "SessionGetOverridableInitializerCount": (32, "p:pp"),
    "SessionGetInputTypeInfo": (33, "p:pzp"),
    "SessionGetOutputTypeInfo": (34, "p:pzp"),
    "SessionGetOverridableInitializerTypeInfo": (35, "p:pzp"),
    "SessionGetInputName": (36, "p:pzpp"),
    "SessionGetOutputName": (37, "p:pzpp"),
    "SessionGetOverridableInitializerName": (38, "p:pzpp"),
    "CreateRunOptions": (39, "p:p"),
    "RunOptionsSetTerminate": (46, "p:p"),
    "CreateTensorAsOrtValue": (48, "p:ppzip"),
    "CreateTensorWithDataAsOrtValue": (49, "p:ppzpzip"),
    "GetTensorMutableData": (51, "p:pp"),
    "GetStringTensorDataLength": (53, "p:pp"),
    "GetStringTensorContent": (54, "p:ppzpz"),
    "CastTypeInfoToTensorInfo": (55, "p:pp"),
    "GetOnnxTypeFromTypeInfo": (56, "p:pp"),
    "GetTensorElementType": (60, "p:pp"),
    "GetDimensionsCount": (61, "p:pp"),
    "GetDimensions": (62, "p:ppz"),
    "GetSymbolicDimensions": (63, "p:ppz"),
    "GetTensorTypeAndShape": (65, "p:pp"),
    "CreateMemoryInfo": (68, "p:piiip"),
    "AllocatorFree": (76, "p:pp"),
    "AllocatorGetInfo": (77, "p:pp"),
    "GetAllocatorWithDefaultOptions": (78, "p:p"),
    "ReleaseStatus": (93, "v:p"),
    "ReleaseSession": (95, "v:p"),
    "ReleaseValue": (96, "v:p"),
    "ReleaseRunOptions": (97, "v:p"),
    "ReleaseTypeInfo": (98, "v:p"),
    "ReleaseTensorTypeAndShapeInfo": (99, "v:p"),
    "ReleaseSessionOptions": (100, "v:p"),
    "CastTypeInfoToMapTypeInfo": (103, "p:pp"),
    "CastTypeInfoToSequenceTypeInfo": (104, "p:pp"),
    "GetMapKeyType": (105, "p:pp"),
    "GetMapValueType": (106, "p:pp"),
    "GetSequenceElementType": (107, "p:pp"),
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
    "AddSessionConfigEntry": (130, "p:ppp"),
    "SessionOptionsAppendExecutionProvider_TensorRT_V2": (170, "p:pp"),
    "CreateTensorRTProviderOptions": (171, "p:p"),
    "UpdateTensorRTProviderOptions": (172, "p:pppz"),
    "ReleaseTensorRTProviderOptions": (174, "v:p"),
    "RegisterAllocator": (176, "p:pp"),
    "UnregisterAllocator": (177, "p:pp"),
    "HasValue": (192, "p:pp"),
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
    "CastTypeInfoToOptionalTypeInfo": (250, "p:pp"),
    "GetOptionalContainedTypeInfo": (251, "p:pp"),
    "GetResizedStringTensorElementBuffer": (252, "p:pzzp"),
    "GetBuildInfoString": (254, "p:"),
    "SessionGetMemoryInfoForInputs": (380, "p:ppz"),
    "SessionGetMemoryInfoForOutputs": (381, "p:ppz"),
    "TensorTypeAndShape_HasShape": (390, "b:p"),
    "GetTensorElementTypeAndShapeDataReference": (414, "p:pppp"),
}
_C_TYPES = {"p": "void *", "i": "int", "z": "size_t", "b": "_Bool", "v": "void"}

# ONNXTensorElementDataType
ELEMENT_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64",
    15: "complex128", 16: "bfloat16", 17: "float8_e4m3fn", 19: "float8_e5m2",
}  # fmt: skip
STRING = 8

ffi: Any = FFI()
ffi.cdef("""
    typedef struct { void **(*GetApi)(uint32_t); const char *(*GetVersionString)(void); } Base;
    Base *OrtGetApiBase(void);
""")


class RuntimeFailure(ServiceError):
    """An OrtStatus."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@cache
def _function_type(signature: str) -> CData:
    result, arguments = signature.split(":")
    return ffi.typeof(f"{_C_TYPES[result]} (*)({', '.join(_C_TYPES[a] for a in arguments)})")


class Api:
    """The library, with each of FUNCTIONS as an attribute. It stays loaded for good."""

    def __init__(self) -> None:
        path = find_library(
            "onnxruntime", "capi/libonnxruntime.[0-9s]*", service="onnxruntime", extra="onnx"
        )
        # The library reads this as it loads. Its telemetry is on otherwise, even on Linux.
        quiet = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
        self._library = open_library(ffi, path, "ONNX Runtime")
        base = self._library.OrtGetApiBase()
        self.version: str = ffi.string(base.GetVersionString()).decode()
        self.series = tuple(map(int, self.version.split(".")[:2]))
        if self.series < (1, API_VERSION):
            raise ServiceError(
                f"ONNX Runtime {self.version} is too old: "
                f'run `pip install "onnxruntime>=1.{API_VERSION}"`'
            )
        table = base.GetApi(API_VERSION)
        for name, (place, signature) in FUNCTIONS.items():
            setattr(self, name, ffi.cast(_function_type(signature), table[place]))
        self.path = path
        self.build = (
            f"{self.version}, {path.stat().st_size} bytes, {decode(self.GetBuildInfoString())}"
        )
        self.env = self.get(self.CreateEnv, QUIET, b"pytensor")
        if quiet:
            self.check(self.DisableTelemetryEvents(self.env))
        self.allocator = self.get(self.GetAllocatorWithDefaultOptions)
        self.host_memory = self.get(self.AllocatorGetInfo, self.allocator)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def check(self, status: CData) -> None:
        if status:
            message, code = decode(self.GetErrorMessage(status)).strip(), self.GetErrorCode(status)
            self.ReleaseStatus(status)
            # Kept in a local, the error would form a cycle that holds the caller's tensors.
            raise RuntimeFailure(message, code)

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

    def dimensions(self, info: CData) -> list[int]:
        rank = self.get(self.GetDimensionsCount, info, kind="size_t *")
        sizes = ffi.new("int64_t[]", rank)
        self.check(self.GetDimensions(info, sizes, rank))
        return list(sizes)


def decode(pointer: CData) -> str:
    raw: bytes = ffi.string(ffi.cast("char *", pointer)) if pointer else b""
    return raw.decode(errors="surrogateescape")


def encode(text: object) -> bytes:
    return str(text).encode(errors="surrogateescape")


def c_strings(texts: Any) -> CData:
    """A `char *[]` that keeps its strings alive."""
    strings = [ffi.new("char[]", encode(text)) for text in texts]
    return ffi.gc(ffi.new("char *[]", strings), lambda _: strings)


library = cache(Api)
