"""The few functions that we use of LiteRT's C library."""

from __future__ import annotations

from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from cffi import FFI

from pytensor._core import lib as core
from pytensor._core.calls import CData
from pytensor.errors import ServiceError
from pytensor.services.wheels import find_library, open_library

SERIES = "2.4."  # the wheel has no headers, and these declarations change between series
MOST_AXES = core.LITERT_MOST_AXES
CPU = 1  # in a set of accelerators

ELEMENT_TYPES = {
    "float32": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "complex64": 8,
    "int8": 9, "float16": 10, "float64": 11, "uint64": 13, "uint32": 16,
    "uint16": 17, "bfloat16": 19, "float8_e4m3fn": 22, "float8_e5m2": 23,
}  # fmt: skip
STRING = 5
_STATUSES = {
    1: "invalid argument", 2: "out of memory", 3: "runtime failure", 5: "unsupported",
    6: "not found", 500: "cannot read the model", 501: "invalid FlatBuffer",
    504: "compilation failed",
}  # fmt: skip

ffi: Any = FFI()
# csrc/services/litert_run.h has the structs that describe a tensor.
ffi.cdef("""
    typedef struct { int tag; struct { int type; int64_t integer; } value; } Setting;

    int LiteRtCreateEnvironment(int count, const Setting *settings, void **out);
    void LiteRtDestroyEnvironment(void *environment);
    int LiteRtCreateModelFromBuffer(void *environment, void *data, size_t size, void **out);
    void LiteRtDestroyModel(void *model);

    int LiteRtCreateOptions(void **out);
    void LiteRtDestroyOptions(void *options);
    int LiteRtSetOptionsHardwareAccelerators(void *options, int kinds);
    int LiteRtCreateOpaqueOptions(const char *key, char *toml, void (*destroy)(void *), void **out);
    int LiteRtAddOpaqueOptions(void *options, void *opaque);

    int LiteRtCreateCompiledModel(void *environment, void *model, void *options, void **out);
    void LiteRtDestroyCompiledModel(void *compiled);
    int LiteRtCompiledModelGetErrorMessages(void *compiled, char **out);
    int LiteRtCompiledModelResizeInputTensorNonStrict(
        void *compiled, size_t signature, size_t input, const int *dims, size_t rank);
    int LiteRtGetCompiledModelOutputTensorLayouts(
        void *compiled, size_t signature, size_t count, void *layouts, _Bool allocate);
    int LiteRtSetCompiledModelCancellationFunction(void *compiled, void *context, void *ask);
    int LiteRtRunCompiledModel(
        void *compiled, size_t signature, size_t inputs, void **, size_t outputs, void **);

    int LiteRtCompiledModelGetDelegationMetrics(void *compiled, void **out);
    int LiteRtGetDelegationMetricsTotalNodeCount(void *metrics, int *out);
    int LiteRtGetNumDelegationMetricsAccelerators(void *metrics, size_t *out);
    int LiteRtGetDelegationMetricsAccelerator(void *metrics, size_t index, void **out);
    int LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount(void *accelerator, int *out);
    int LiteRtGetAcceleratorDelegationMetricsPartitionCount(void *accelerator, int *out);

    int LiteRtCreateTensorBufferFromHostMemory(
        void *type, void *data, size_t size, void *deallocator, void **out);
    void LiteRtDestroyTensorBuffer(void *buffer);

    char *strdup(const char *text);
    void free(void *memory);
""")


class Library(NamedTuple):
    lib: Any
    libc: Any
    version: str


@cache
def library() -> Library:
    """It stays loaded for good."""
    path = find_library("ai_edge_litert", "libLiteRt.*", service="litert", extra="litert")
    version = next((d.version for d in metadata.distributions(name="ai-edge-litert")), "nightly")
    if not version.startswith(SERIES):
        raise ServiceError(
            f'LiteRT {version} is not supported: run `pip install "ai-edge-litert=={SERIES}*"`'
        )
    lib = open_library(ffi, path, "LiteRT")
    return Library(lib, ffi.dlopen(None), version)


def format_status(status: int) -> str:
    return f"status {status}" + (f" ({_STATUSES[status]})" if status in _STATUSES else "")


def check(status: int) -> None:
    if status:
        raise ServiceError(f"a call to LiteRT gave {format_status(status)}")


def call_for_result(function: Any, *arguments: object, kind: str = "void **") -> CData:
    """What a function writes to its last parameter."""
    out = ffi.new(kind)
    check(function(*arguments, out))
    return out[0]
