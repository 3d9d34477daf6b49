"""The few functions that we use of TensorFlow's C API."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cffi import FFI

from pytensor import _core
from pytensor._core import system
from pytensor._core.calls import CData, keeping_alive
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import ServiceError
from pytensor.services.wheels import find_library

LIBRARY_VARIABLE = "PYTENSOR_LIBTENSORFLOW"
OLDEST = (2, 16)

_TYPES = """
    typedef struct TF_Graph TF_Graph;
    typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
    typedef struct TF_Operation TF_Operation;
    typedef struct TF_Session TF_Session;
    typedef struct TF_SessionOptions TF_SessionOptions;
    typedef struct TF_Status TF_Status;
    typedef struct TF_Tensor TF_Tensor;
    typedef struct TF_TString TF_TString;
    typedef struct { TF_Operation *oper; int index; } TF_Output;
    typedef struct { const void *data; size_t length; void *data_deallocator; } TF_Buffer;
    typedef unsigned TF_Code;
    typedef unsigned TF_DataType;
"""
# A test compiles these against the real headers.
FUNCTIONS = """
    const char *TF_Version(void);

    TF_Status *TF_NewStatus(void);
    void TF_DeleteStatus(TF_Status *);
    TF_Code TF_GetCode(const TF_Status *);
    const char *TF_Message(const TF_Status *);

    TF_Buffer *TF_NewBuffer(void);
    void TF_DeleteBuffer(TF_Buffer *);

    TF_Tensor *TF_NewTensor(TF_DataType, const int64_t *, int, void *, size_t,
                            void (*)(void *, size_t, void *), void *);
    TF_Tensor *TF_AllocateTensor(TF_DataType, const int64_t *, int, size_t);
    TF_Tensor *TF_TensorMaybeMove(TF_Tensor *);
    void TF_DeleteTensor(TF_Tensor *);
    int TF_NumDims(const TF_Tensor *);
    int64_t TF_Dim(const TF_Tensor *, int);
    void *TF_TensorData(const TF_Tensor *);
    void TF_StringInit(TF_TString *);
    void TF_StringAssignView(TF_TString *, const char *, size_t);
    void TF_StringCopy(TF_TString *, const char *, size_t);
    void TF_StringDealloc(TF_TString *);
    const char *TF_StringGetDataPointer(const TF_TString *);
    size_t TF_StringGetSize(const TF_TString *);

    TF_Graph *TF_NewGraph(void);
    void TF_DeleteGraph(TF_Graph *);
    TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
    void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *);
    void TF_GraphImportGraphDef(TF_Graph *, const TF_Buffer *, const TF_ImportGraphDefOptions *,
                                TF_Status *);
    void TF_GraphGetOpDef(TF_Graph *, const char *, TF_Buffer *, TF_Status *);
    TF_Operation *TF_GraphOperationByName(TF_Graph *, const char *);
    int TF_GraphGetTensorNumDims(TF_Graph *, TF_Output, TF_Status *);
    void TF_GraphGetTensorShape(TF_Graph *, TF_Output, int64_t *, int, TF_Status *);
    int TF_OperationNumOutputs(TF_Operation *);
    TF_DataType TF_OperationOutputType(TF_Output);

    TF_SessionOptions *TF_NewSessionOptions(void);
    void TF_DeleteSessionOptions(TF_SessionOptions *);
    void TF_SetConfig(TF_SessionOptions *, const void *, size_t, TF_Status *);
    TF_Session *TF_NewSession(TF_Graph *, const TF_SessionOptions *, TF_Status *);
    TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *, const TF_Buffer *,
                                             const char *, const char *const *, int, TF_Graph *,
                                             TF_Buffer *, TF_Status *);
    void TF_SessionRun(TF_Session *, const TF_Buffer *, const TF_Output *, TF_Tensor *const *, int,
                       const TF_Output *, TF_Tensor **, int, const TF_Operation *const *, int,
                       TF_Buffer *, TF_Status *);
    void TF_CloseSession(TF_Session *, TF_Status *);
    void TF_DeleteSession(TF_Session *, TF_Status *);
"""
# Every session shares the threads of the process's first one, whatever it asks for, unless this
# flag of `LocalDevice` is clear while it is made. The C API has no way to reach it.
_SHARES_THREADS = "_ZN10tensorflow11LocalDevice22use_global_threadpool_E"

# TF_DataType
DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 8: "complex64",
    9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16",
    22: "uint32", 23: "uint64", 24: "float8_e5m2", 25: "float8_e4m3fn",
}  # fmt: skip
OTHER_TYPES = {
    7: "string", 11: "qint8", 12: "quint8", 13: "qint32", 15: "qint16", 16: "quint16",
    20: "resource", 21: "variant", 29: "int4", 30: "uint4",
}  # fmt: skip
STRING, RESOURCE = 7, 20
REFERENCE = 100  # added to the type of a TensorFlow 1 variable
STRING_BYTES = 24  # of a TF_TString

ffi: Any = FFI()
ffi.cdef(f"{_TYPES} {FUNCTIONS} extern _Bool {_SHARES_THREADS};")
_making_session = ForkSafeLock()


class RuntimeFailure(ServiceError):
    """A TF_Status."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@cache
def library() -> Any:
    """It stays loaded for good."""
    path = os.environ.get(LIBRARY_VARIABLE) or find_library(
        "tensorflow", "libtensorflow_cc.*", service="tensorflow", extra="tensorflow"
    )
    # Log only errors. Every failure comes back as a status, and is raised.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # oneDNN, which is on by default on newer CPUs, otherwise has an arena that never shrinks.
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    try:
        tf = system.load_library(ffi, path)
        version = decode(tf.TF_Version())
    except (OSError, AttributeError) as error:
        raise ServiceError(f"{str(path)!r} does not load as TensorFlow: {error}") from None
    if tuple(map(int, version.split(".")[:2])) < OLDEST:
        raise ServiceError(f"TensorFlow {version} is too old: use {OLDEST[0]}.{OLDEST[1]} or later")
    names = dict(_core.ffi.typeof("tf_functions").fields)
    functions = {name: ffi.cast("void *", getattr(tf, name)) for name in names}
    _core.lib.tf_set_functions(_core.ffi.new("tf_functions *", functions))
    return tf


def decode(pointer: CData) -> str:
    raw: bytes = ffi.string(pointer)
    return raw.decode(errors="replace")


def check(status: CData) -> None:
    tf = library()
    if code := tf.TF_GetCode(status):
        raise RuntimeFailure(decode(tf.TF_Message(status)).strip(), code)


def call_checked(function: Any, *arguments: object) -> CData:
    """Call a function whose last parameter is a status."""
    tf = library()
    with ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus) as status:
        result = function(*arguments, status)
        check(status)
    return result


def buffer_over(data: bytes) -> CData:
    """A TF_Buffer that keeps `data` alive."""
    view = ffi.from_buffer(data)
    return keeping_alive(ffi.new("TF_Buffer *", [view, len(data)]), view)


def new_buffer() -> CData:
    tf = library()
    return ffi.gc(tf.TF_NewBuffer(), tf.TF_DeleteBuffer)


def contents(buffer: CData) -> memoryview:
    """Good while the TF_Buffer lives."""
    return memoryview(ffi.buffer(buffer.data, buffer.length))


@contextmanager
def unshared_threads(*, required: bool) -> Iterator[None]:
    """A session that is made inside gets threads of its own, which go when it does."""
    tf = library()
    with _making_session:
        shares = getattr(tf, _SHARES_THREADS, None)
        if shares is None and required:
            raise ServiceError("this build of TensorFlow cannot set one model's 'threads'")
        if shares:
            setattr(tf, _SHARES_THREADS, False)
        try:
            yield
        finally:
            if shares:
                setattr(tf, _SHARES_THREADS, True)
