"""Use OpenCL tensors with your own pyopencl code. The other way, `as_tensor` takes its arrays.

A target is "opencl", or "opencl:N" for a further device. Every function here raises TargetError if
pyopencl is not installed.
"""

from __future__ import annotations

from typing import Any

from pytensor._core import lib
from pytensor._core.devices import Device, parse_target
from pytensor.errors import TargetError
from pytensor.targets.opencl import arrays, library, targets
from pytensor.tensors.tensor import TensorBase, check_is_tensor

__all__ = ["as_array", "devices", "finish", "queue", "use_queue"]


def devices() -> list[Any]:
    """List the machine's OpenCL devices.

    Returns:
        Every `pyopencl.Device`, GPUs first. Unless it is given another queue, the target "opencl:N"
        is the one at index N. The list is empty if no OpenCL driver is installed.
    """
    return list(library.devices())


def queue(target: str = "opencl") -> Any:
    """Get the command queue that a target's work goes to.

    Kernels that you launch on it run in order with pytensor's copies.

    Args:
        target: which device's.

    Returns:
        A `pyopencl.CommandQueue`, whose `context` has the target's memory.

    Raises:
        TargetError: there is no such OpenCL device.
    """
    return targets.queue_of_target(_parse_opencl_target(target)).raw


def use_queue(queue: Any, target: str = "opencl") -> None:
    """Send a target's work to your own command queue, and so use its context and device.

    The work on the target's former queue is finished first.

    Args:
        queue: a `pyopencl.CommandQueue`, in order or out of order.
        target: any up to "opencl:63", whether or not the machine has that many devices.

    Raises:
        TargetError: the target still has tensors in another context.
    """
    if not isinstance(queue, library.cl.CommandQueue):
        raise TypeError(f"expected a pyopencl.CommandQueue, got {type(queue).__name__}")
    targets.use_queue(_parse_opencl_target(target), queue)


def finish(target: str = "opencl") -> None:
    """Wait until all the work on a target's queue is done, yours included.

    Memory that only this work kept alive is then freed.

    Args:
        target: which device's.

    Raises:
        TargetError: there is no such OpenCL device, or some of pytensor's work there failed.
    """
    targets.queue_of_target(_parse_opencl_target(target)).finish()


def as_array(tensor: TensorBase) -> Any:
    """View a tensor's memory as a pyopencl array, with no copy.

    Args:
        tensor: one whose target is OpenCL, with any strides.

    Returns:
        A `pyopencl.array.Array`, which keeps the memory alive. Give a kernel its `base_data`,
        `offset` and `strides`.

    Raises:
        TargetError: the tensor is on another kind of target.
        ReadOnlyError: the tensor is read-only, and its OpenCL buffer is not.
    """
    check_is_tensor(tensor)
    return arrays.export_array(tensor._view())


def _parse_opencl_target(target: str) -> Device:
    device = parse_target(target)
    if device[0] != lib.PT_DEVICE_OPENCL:
        raise TargetError(f'{target!r} is not an OpenCL target: use "opencl" or "opencl:N"')
    return device
