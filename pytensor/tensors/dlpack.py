"""The `__dlpack__` protocol of the array API standard, as consumer and as producer."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

from pytensor._core import Handle, copies, dtypes, fast, lib, origins
from pytensor._core.devices import HOST, KIND_NAMES, Device
from pytensor.errors import ArgumentError, CopyRequiredError, TargetError
from pytensor.tensors import backends

_VERSION = (lib.PT_DLPACK_MAJOR, lib.PT_DLPACK_MINOR)


def is_producer(source: object) -> bool:
    return hasattr(source, "__dlpack__") or type(source).__name__ == "PyCapsule"


def consume(source: Any, *, copy: bool) -> Handle:
    """The producer's own memory, or a copy of its making. BufferError if it refuses."""
    if not hasattr(source, "__dlpack__"):
        return fast.import_capsule(source, origins.here())[0]
    _check_known_faults(source)
    torch = sys.modules.get("torch")
    is_torch = isinstance(source, getattr(torch, "Tensor", ()))
    if is_torch and not source.requires_grad:  # one that does is refused below
        source = (
            source.detach()
        )  # `set_` could take the memory from under an export of the original
    # For CUDA, None asks for the legacy default stream. PyTorch orders nothing if it is left out.
    with _gpu_made_current(source):
        try:
            capsule = source.__dlpack__(stream=None, max_version=_VERSION, copy=copy)
        except TypeError as error:
            if type(error) is not TypeError:  # PyArrow's way to refuse
                raise BufferError(str(error)) from None
            capsule = source.__dlpack__(stream=None)  # from before DLPack 1.0
    handle, copied = fast.import_capsule(capsule, origins.here())
    if copied and not copy:
        raise BufferError("it exported a copy")
    if is_torch and not copy:
        _forbid_resizing(torch, source.untyped_storage())
    return handle


def _forbid_resizing(torch: Any, storage: Any) -> None:
    """`resize_` would free the memory under an export. Only `numpy()` marks it as fixed."""
    if storage.resizable() and storage.device.type == "cpu":
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()


def _gpu_made_current(source: Any) -> AbstractContextManager[object]:
    """From any GPU but the current one, PyTorch exports nothing and CuPy orders wrong streams."""
    if getattr(source, "is_cuda", False) and "torch" in sys.modules:
        context = sys.modules["torch"].cuda.device_of(source)
    elif isinstance(source, getattr(sys.modules.get("cupy"), "ndarray", ())):
        context = cast(Any, source).device
    else:
        context = nullcontext()
    return cast(AbstractContextManager[object], context)


def _check_known_faults(source: Any) -> None:
    library = type(source).__module__.partition(".")[0]
    if library in ("tensorflow", "jax", "jaxlib"):
        dtypes.code_of(source.dtype.name)  # TensorFlow aborts the process on strings
        if library == "tensorflow" and source.dtype.name.startswith("float8"):
            raise BufferError("TensorFlow has no DLPack for float8")
    elif hasattr(source, "is_neg") and source.is_neg():  # PyTorch would export the wrong signs
        raise BufferError("its negative bit is set: use tensor.resolve_neg()")


def produce(
    handle: Handle,
    duplicate: Callable[[Handle, Device], Handle],
    *,
    stream: object,
    max_version: tuple[int, int] | None,
    dl_device: Device | None,
    copy: bool | None,
) -> object:
    """A capsule. `duplicate` makes a dense copy on a device."""
    versioned = max_version is not None and max_version[0] >= 1
    device = handle.device if dl_device is None else _known_device(dl_device)
    if stream is not None and device == HOST:
        raise ArgumentError(f"host memory has no streams, so 'stream' must be None, got {stream!r}")
    if not copy:
        reason = "the consumer asks for another device"
        if device == handle.device:
            try:
                return _capsule(handle, stream, versioned, copied=False)
            except CopyRequiredError as error:
                reason = str(error).partition(". ")[0]
        copies.allow(copy, f"{reason}. So the export needs a copy", "Export t.to() instead.")
    try:
        made = duplicate(handle, device)
    except TargetError as error:
        raise BufferError(f"cannot copy this tensor for a DLPack export: {error}") from None
    capsule = _capsule(made, stream, versioned, copied=True)
    if not copy:
        copies.count(made.nbytes, "DLPack export", device)
    return capsule


def _known_device(given: Device) -> Device:
    device = int(given[0]), int(given[1])
    if device != HOST and (device[0] == HOST[0] or device[0] not in KIND_NAMES or device[1] < 0):
        raise BufferError(
            f"cannot export to DLPack device {device}: pytensor has the CPU (1, 0), CUDA (2, N) "
            "and OpenCL (4, N)"
        )
    return device


def _capsule(handle: Handle, stream: object, versioned: bool, *, copied: bool) -> object:
    capsule = handle.dlpack(versioned, copied)
    if not handle.on_host:
        backends.backend_of(handle.device).hand_over(handle, stream)
    return capsule
