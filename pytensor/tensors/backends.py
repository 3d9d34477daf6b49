"""Where work on device memory goes.

`pytensor.targets` is built on this layer. Like the services, its modules are found by name, on
first use, so a program that stays on the host never loads them.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Protocol

from pytensor._core import Handle, fast, lib
from pytensor._core.calls import CData
from pytensor._core.devices import KIND_NAMES, Device
from pytensor._core.locks import no_fork


class DeviceMemory(Protocol):
    """What tensors need of a kind of device."""

    def allocator(self, device: Device) -> CData:
        """The device's pt_allocator."""

    def wait(self, memory: Handle) -> None:
        """Return once the work queued on this memory is done."""

    def hand_over(self, memory: Handle, stream: object) -> None:
        """Make the memory ready for a DLPack consumer that gave this `stream`."""


@cache
def _module(name: str) -> ModuleType:
    with no_fork:
        return import_module(f"pytensor.targets.{name}")


def backend_of(device: Device) -> DeviceMemory:
    backend: DeviceMemory = _module(KIND_NAMES[device[0]]).BACKEND
    return backend


def allocator(device: Device) -> CData:
    return backend_of(device).allocator(device)


def wait(handle: Handle) -> None:
    backend_of(handle.device).wait(handle)


def release_finished(*, wait: bool = False) -> None:
    """Let go of the buffers that work on devices held, once it is over. Only OpenCL's holds any."""
    if backend := getattr(sys.modules.get("pytensor.targets.opencl"), "BACKEND", None):
        backend.release_finished(wait=wait)


def borrow(source: object) -> Handle | None:
    """The memory of a device array that has no DLPack; None for anything else."""
    handle: Handle | None = None
    arrays = sys.modules.get("pyopencl.array")
    if arrays and isinstance(source, arrays.Array):
        handle = _module("opencl.arrays").borrow_array(source)
    elif (interface := getattr(source, "__cuda_array_interface__", None)) is not None:
        handle = _module("cuda.interface").borrow_interface(source, interface)
    return handle


def zero(handle: Handle) -> None:
    fill(fast.make(lib.pt_tensor_padded, handle), 0)


def fill(dst: Handle, value: complex) -> None:
    _module("transfers").fill(dst, value)


def copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object
) -> None:
    """At least one side is on a device."""
    _module("transfers").copy(dst, src, src_layout, scale, mean, std)
