"""The few calls that we use of NVIDIA's driver. Each works in the device's primary context, which
is the one that PyTorch, CuPy, JAX and ONNX Runtime share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cffi import FFI

from pytensor._core import system
from pytensor._core.calls import CData
from pytensor.errors import TargetError

LEGACY_STREAM = 1  # to the driver, DLPack and the CUDA array interface alike

# A test compiles these after the real cuda.h.
TYPES = """
    typedef int CUresult, CUdevice, CUpointer_attribute;
    typedef unsigned long long CUdeviceptr;
    typedef void *CUcontext, *CUevent, *CUstream;
"""
FUNCTIONS = """
    CUresult cuInit(unsigned flags);
    CUresult cuGetErrorString(CUresult, const char **);
    CUresult cuDeviceGet(CUdevice *, int index);
    CUresult cuDevicePrimaryCtxRetain(CUcontext *, CUdevice);
    CUresult cuCtxPushCurrent_v2(CUcontext);
    CUresult cuCtxPopCurrent_v2(CUcontext *);
    CUresult cuCtxSynchronize(void);
    CUresult cuPointerGetAttribute(void *, CUpointer_attribute, CUdeviceptr);
    CUresult cuEventCreate(CUevent *, unsigned flags);
    CUresult cuEventRecord(CUevent, CUstream);
    CUresult cuEventDestroy_v2(CUevent);
    CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned flags);
    CUresult cuMemcpyHtoD_v2(CUdeviceptr, const void *, size_t);
    CUresult cuMemcpyDtoH_v2(void *, CUdeviceptr, size_t);
"""
_ATTRIBUTE_DEVICE_ORDINAL = 9
_EVENT_DISABLE_TIMING = 2


class Driver:
    def __init__(self, path: str) -> None:
        self._ffi: Any = FFI()
        self._ffi.cdef(TYPES + FUNCTIONS)
        try:
            self._library: Any = self._ffi.dlopen(path)
        except OSError:
            raise TargetError(
                f"this needs NVIDIA's driver, and {path!r} does not load: install the driver"
            ) from None
        self._contexts: dict[int, CData] = {}
        self._call("cuInit", 0)

    def device_of(self, address: int) -> int:
        return int(
            self._call_for_result(
                "int", "cuPointerGetAttribute", _ATTRIBUTE_DEVICE_ORDINAL, address
            )
        )

    def synchronize(self, index: int) -> None:
        """Wait for every stream of a device."""
        with self._made_current(index):
            self._call("cuCtxSynchronize")

    def make_stream_wait(self, index: int, first: int, then: int) -> None:
        """Make the stream `then` wait for what is now on `first`. The host does not wait."""
        with self._made_current(index):
            event = self._call_for_result("CUevent", "cuEventCreate", _EVENT_DISABLE_TIMING)
            try:
                self._call("cuEventRecord", event, self._ffi.cast("CUstream", first))
                self._call("cuStreamWaitEvent", self._ffi.cast("CUstream", then), event, 0)
            finally:
                self._call("cuEventDestroy_v2", event)

    def upload(self, index: int, dst: int, src: int, size: int) -> None:
        with self._made_current(index):
            self._call("cuCtxSynchronize")
            self._call("cuMemcpyHtoD_v2", dst, self._ffi.cast("void *", src), size)
            self._call("cuCtxSynchronize")  # from pageable memory, the copy may return early

    def download(self, index: int, dst: int, src: int, size: int) -> None:
        with self._made_current(index):
            self._call("cuCtxSynchronize")
            self._call("cuMemcpyDtoH_v2", self._ffi.cast("void *", dst), src, size)

    @contextmanager
    def _made_current(self, index: int) -> Iterator[None]:
        """The thread's current device is the caller's again afterwards."""
        if index not in self._contexts:
            device = self._call_for_result("CUdevice", "cuDeviceGet", index)
            self._contexts[index] = self._call_for_result(
                "CUcontext", "cuDevicePrimaryCtxRetain", device
            )
        self._call("cuCtxPushCurrent_v2", self._contexts[index])
        try:
            yield
        finally:
            self._call_for_result("CUcontext", "cuCtxPopCurrent_v2")

    def _call_for_result(self, kind: str, function: str, *arguments: object) -> CData:
        """What a function writes to its first parameter."""
        out = self._ffi.new(f"{kind} *")
        self._call(function, out, *arguments)
        return out[0]

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            text = self._ffi.new("const char **")
            self._library.cuGetErrorString(status, text)
            reason = self._ffi.string(text[0]).decode() if text[0] else "unknown error"
            raise TargetError(f"CUDA's {function} failed with status {status}: {reason}")


@cache
def load() -> Driver:
    return Driver(system.CUDA_DRIVER)
