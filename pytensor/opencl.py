"""Using OpenCL tensors with your own pyopencl code. `as_tensor` takes pyopencl's arrays."""

from __future__ import annotations

from typing import Any

from pytensor._core import lib
from pytensor._core.devices import Device, parse_target
from pytensor.errors import TargetError
from pytensor.targets.opencl import arrays, library, targets
from pytensor.tensors.tensor import TensorBase

__all__ = ["as_array", "devices", "finish", "queue", "use_queue"]


def devices() -> list[Any]:
    """Every `pyopencl.Device`, GPUs first. By default "opencl:N" is the one at index N."""
    return list(library.devices())


def queue(target: str = "opencl") -> Any:
    """The `pyopencl.CommandQueue` that a target's work goes to. Its `context` has the memory."""
    return targets.queue_of(_device(target)).raw


def use_queue(queue: Any, target: str = "opencl") -> None:
    """Make a target use your `pyopencl.CommandQueue`, and so its context and device.

    Earlier work finishes first. TargetError if the target has live memory in another context.
    """
    if not isinstance(queue, library.cl.CommandQueue):
        raise TypeError(f"expected a pyopencl.CommandQueue, got {type(queue).__name__}")
    targets.use_queue(_device(target), queue)


def finish(target: str = "opencl") -> None:
    """Wait for all the work on a target's queue, and let go of the memory that it held."""
    targets.queue_of(_device(target)).finish()


def as_array(tensor: TensorBase) -> Any:
    """A `pyopencl.array.Array` on the same memory, which it keeps alive."""
    if not isinstance(tensor, TensorBase):
        raise TypeError(f"expected a tensor, got {type(tensor).__name__}: use as_tensor")
    return arrays.export_array(tensor._view())


def _device(target: str) -> Device:
    device = parse_target(target)
    if device[0] != lib.PT_DEVICE_OPENCL:
        raise TargetError(f'{target!r} is not an OpenCL target: use "opencl" or "opencl:N"')
    return device
