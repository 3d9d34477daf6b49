"""Where work on device memory goes. A target's module is imported on first use."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from pytensor._core import Handle, lib
from pytensor._core.calls import CData, derive
from pytensor._core.devices import KIND_NAMES, Device


def _backend(device: Device) -> Any:
    return import_module(f"pytensor.targets.{KIND_NAMES[device[0]]}")


def allocator(device: Device) -> CData:
    return _backend(device).allocator(device)


def wait(handle: Handle) -> None:
    """Return once the work queued on this device memory is done, so that a runtime may use it."""
    _backend(handle.device).wait(handle)


def zero(handle: Handle) -> None:
    fill(derive(lib.pt_tensor_padded, handle), 0)


def fill(dst: Handle, value: complex) -> None:
    _backend(dst.device).fill(dst, value)


def copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object
) -> None:
    """At least one side is on a device."""
    _backend(src.device if dst.on_host else dst.device).copy(dst, src, src_layout, scale, mean, std)
