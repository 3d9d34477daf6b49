"""The few functions that we use of onert's C library."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from cffi import FFI

from pytensor.errors import ServiceError
from pytensor.services.wheels import find_library, not_installed_error, open_library

VERSION = (1, 30)  # of the library in the 0.1 wheels, which have no headers
MOST_AXES = 6

ELEMENT_TYPES = {"float32": 0, "int32": 1, "uint8": 2, "bool": 3, "int64": 5, "int8": 6}
_STATUSES = {1: "error", 3: "invalid state", 4: "out of memory", 5: "an output does not fit"}

ffi: Any = FFI()
ffi.cdef("""
    /* The library's has 6 dimensions, and it writes more for a result that has them. */
    typedef struct { int type; int32_t rank; int32_t dims[64]; } Info;

    int nnfw_query_info_u32(void *session, int what, uint32_t *out);
    int nnfw_create_session(void **out);
    int nnfw_close_session(void *session);
    int nnfw_load_model_from_file(void *session, const char *path);
    int nnfw_set_available_backends(void *session, const char *names);
    int nnfw_prepare(void *session);
    int nnfw_set_input_tensorinfo(void *session, uint32_t input, const Info *info);
    int nnfw_output_tensorinfo(void *session, uint32_t output, Info *out);
    int nnfw_set_input(void *session, uint32_t input, int type, uintptr_t address, size_t size);
    int nnfw_set_output(void *session, uint32_t output, int type, uintptr_t address, size_t size);
    int nnfw_run(void *session);
""")


class Library(NamedTuple):
    lib: Any
    path: Path
    version: str


@cache
def library() -> Library:
    """It stays loaded for good."""
    path = find_library("onert", "native/libonert.so", service="onert", extra="onert")
    if find_spec("flatbuffers") is None:  # the extra brings it, and the runtime alone does not
        raise not_installed_error("onert", "onert")
    lib = open_library(ffi, path, "onert")
    packed = ffi.new("uint32_t *")
    lib.nnfw_query_info_u32(ffi.NULL, 0, packed)
    numbers = packed[0] >> 24, packed[0] >> 8 & 0xFFFF, packed[0] & 0xFF
    version = ".".join(map(str, numbers))
    if numbers[:2] != VERSION:
        raise ServiceError(f'onert {version} is not supported: run `pip install "onert==0.1.*"`')
    return Library(lib, path, version)


def format_status(status: int) -> str:
    meaning = f" ({_STATUSES[status]})" if status in _STATUSES else ""
    return f"status {status}{meaning}. It has written the reason to standard error."
