"""The `__dlpack__` protocol of the array API standard, as consumer and as producer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pytensor._core import Handle, copies, fast, lib, origins
from pytensor._core.devices import KIND_NAMES, Device
from pytensor.errors import ArgumentError, CopyRequiredError


def is_producer(source: object) -> bool:
    return hasattr(source, "__dlpack__") or type(source).__name__ == "PyCapsule"


def consume(source: Any, *, copy: bool) -> Handle:
    """The producer's own memory, or a copy of its making. BufferError if it cannot share."""
    capsule = source
    if hasattr(source, "__dlpack__"):
        version = (lib.PT_DLPACK_MAJOR, lib.PT_DLPACK_MINOR)
        try:
            capsule = source.__dlpack__(max_version=version, copy=copy)
        except TypeError:  # from before DLPack 1.0
            capsule = source.__dlpack__()
    handle, copied = fast.import_capsule(capsule, origins.here())
    if copied and not copy:
        raise CopyRequiredError(f"this {type(source).__name__} exported a copy of its memory")
    return handle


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
    device = handle.device if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
    if device[0] not in KIND_NAMES:
        raise BufferError(f"cannot export to DLPack device {device}")
    if stream is not None and device[0] == lib.PT_DEVICE_CPU:
        raise ArgumentError(f"host memory has no streams, so 'stream' must be None, got {stream!r}")
    if not copy:
        reason = "the consumer asks for another device"
        if device == handle.device:
            try:
                return handle.dlpack(versioned, False)
            except CopyRequiredError as error:
                reason = str(error)
        copies.allow(copy, f"{reason}; the export needs a copy", "Export t.to() instead.")
    made = duplicate(handle, device)
    if not copy:
        copies.count(made.nbytes, "DLPack export", device)
    return made.dlpack(versioned, True)
