"""OpenCL devices, through pyopencl."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from pytensor._core import Handle, fast, ffi
from pytensor._core.calls import CData
from pytensor._core.devices import Device
from pytensor.errors import ArgumentError
from pytensor.targets import Backend
from pytensor.targets.jobs import Job
from pytensor.targets.opencl import kernels
from pytensor.targets.opencl.library import cl
from pytensor.targets.opencl.targets import queue_of_target, release_finished

# A write this small is copied aside, so that the caller does not wait for the queue.
_SMALL_BYTES = 4096


def _allocate(device: Device, size: int) -> tuple[int, Any] | None:
    try:
        buffer = cl.Buffer(queue_of_target(device).context, cl.mem_flags.READ_WRITE, size)
    except cl.Error:
        return None
    return buffer.int_ptr, buffer


@cache
def _allocator(device: Device) -> CData:
    address = fast.device_allocator("opencl", device, partial(_allocate, device))
    return ffi.cast("pt_allocator *", address)


class OpenCL:
    has_kernels = True
    release_finished = staticmethod(release_finished)

    def allocator(self, device: Device) -> CData:
        # A missing device is reported here, where an error can say more than "no".
        queue_of_target(device)
        return _allocator(device)

    def run(self, job: Job) -> None:
        kernels.run(queue_of_target(job.dst.device), job)

    def write(self, dst: Handle, src: Handle) -> None:
        queue, is_small = queue_of_target(dst.device), src.nbytes <= _SMALL_BYTES
        sides = queue.buffer_of(dst), bytes(src) if is_small else src
        start = partial(cl.enqueue_copy, queue.raw, *sides, is_blocking=False)
        queue.submit(partial(start, dst_offset=dst.offset), dst, wait=not is_small)

    def read(self, dst: Handle, src: Handle) -> None:
        queue = queue_of_target(src.device)
        start = partial(cl.enqueue_copy, queue.raw, dst, queue.buffer_of(src), is_blocking=False)
        queue.submit(partial(start, src_offset=src.offset), src, wait=True)

    def wait(self, memory: Handle) -> None:
        queue = queue_of_target(memory.device)
        queue.submit(partial(cl.enqueue_marker, queue.raw), memory, wait=True)

    def hand_over(self, memory: Handle, stream: object) -> None:
        if stream is not None:
            raise ArgumentError(f"DLPack has no streams for OpenCL: give None, not {stream!r}")
        self.wait(memory)


BACKEND: Backend = OpenCL()
