"""Sharing memory with pyopencl's arrays, in both directions."""

from __future__ import annotations

from functools import partial
from typing import Any

from pytensor._core import Handle, fast, lib
from pytensor._core.calls import root_of
from pytensor._core.devices import target_name
from pytensor.errors import ReadOnlyError, TargetError
from pytensor.targets.opencl.library import cl, translated_errors
from pytensor.targets.opencl.targets import queue_for_context, queue_of_target
from pytensor.tensors import roots


def borrow_array(array: Any) -> Handle:
    queue = queue_for_context(array.context, array.queue)
    if array.size == 0:
        return roots.allocate(array.shape, array.dtype, device=queue.device)
    buffer, offset = array.base_data, array.offset
    if not isinstance(buffer, cl.MemoryObjectHolder):
        raise TargetError(
            "this pyopencl array is in shared virtual memory, and pytensor needs a cl_mem: "
            "make it with the default allocator or a MemoryPool"
        )
    readonly = bool(buffer.flags & cl.mem_flags.READ_ONLY)
    whole = getattr(buffer, "_pytensor_root", None)
    if whole is None:
        # With the whole cl_mem as the root, overlap between sub-buffers shows in the offsets.
        if (parent := buffer.associated_memobject) is not None:
            buffer, offset = parent, offset + buffer.offset
        whole = roots.wrap(buffer.int_ptr, buffer.size, "uint8", owner=array, device=queue.device)
    spec = roots.c_spec(array.shape, array.dtype)
    memory = fast.make(lib.pt_tensor_create, spec, root_of(whole), offset, array.strides, readonly)
    queue = queue_of_target(memory.device)
    if array.queue is not None and array.queue != queue.raw:
        # Kernels that the user launched on `array.data` leave no trace in `array.events`.
        with translated_errors(queue.target):
            cl.enqueue_barrier(queue.raw, wait_for=[cl.enqueue_marker(array.queue)])
            array.queue.flush()
    return memory


def export_array(memory: Handle) -> Any:
    if memory.device[0] != lib.PT_DEVICE_OPENCL:
        raise TargetError(
            f"this tensor is on {target_name(memory.device)!r}, and a pyopencl array needs OpenCL "
            'memory: call to(target="opencl") first'
        )
    queue = queue_of_target(memory.device)
    if memory.size == 0:
        return cl.array.Array(queue.raw, memory.shape, memory.dtype)
    buffer = queue.buffer_of(memory)
    if memory.readonly and not buffer.flags & cl.mem_flags.READ_ONLY:
        raise ReadOnlyError(
            "this tensor is read-only, which a pyopencl array cannot say: export t.to() instead"
        )
    # Every view of the array shares this object, so the root lives as long as any of them.
    buffer._pytensor_root = memory.clone()
    ready = queue.submit(partial(cl.enqueue_marker, queue.raw), memory)
    lender: Any = fast.held_by(memory)
    return cl.array.Array(
        queue.raw,
        memory.shape,
        memory.dtype,
        data=buffer,
        offset=memory.offset,
        strides=memory.strides,
        events=lender.events if isinstance(lender, cl.array.Array) else [ready],
    )
