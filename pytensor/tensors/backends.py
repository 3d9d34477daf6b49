"""Where work on device memory goes. Nothing in `pytensor.targets` is imported until it is used."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from pytensor._core import Handle, lib
from pytensor._core.calls import CData, derive
from pytensor._core.devices import KIND_NAMES, Device

if TYPE_CHECKING:
    from pytensor.targets import Backend


def backend_of(device: Device) -> Backend:
    backend: Backend = import_module(f"pytensor.targets.{KIND_NAMES[device[0]]}").BACKEND
    return backend


def allocator(device: Device) -> CData:
    return backend_of(device).allocator(device)


def wait(handle: Handle) -> None:
    """Return once the work queued on this device memory is done, so that a runtime may use it."""
    backend_of(handle.device).wait(handle)


def borrow(source: object) -> Handle | None:
    """The memory of a device array that has no DLPack; None for anything else."""
    arrays = sys.modules.get("pyopencl.array")
    if arrays and isinstance(source, arrays.Array):
        from pytensor.targets.opencl.arrays import borrow_array

        return borrow_array(source)
    interface = getattr(source, "__cuda_array_interface__", None)
    if interface is not None:
        from pytensor.targets.cuda.interface import borrow_interface

        return borrow_interface(source, interface)
    return None


def zero(handle: Handle) -> None:
    fill(derive(lib.pt_tensor_padded, handle), 0)


def fill(dst: Handle, value: complex) -> None:
    from pytensor.targets import transfers

    transfers.fill(dst, value)


def copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object
) -> None:
    """At least one side is on a device."""
    from pytensor.targets import transfers

    transfers.copy(dst, src, src_layout, scale, mean, std)
