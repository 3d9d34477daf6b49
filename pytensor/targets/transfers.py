"""Copies that involve a device.

What crosses between two memories is always one dense run of bytes. Packing and conversion happen
on either side of it, wherever that makes the run shorter: a uint8 frame goes up as uint8.
"""

from __future__ import annotations

from pytensor._core import Handle, fast, ffi, lib
from pytensor._core.calls import root_of
from pytensor._core.devices import HOST, Device, target_name
from pytensor.errors import TargetError
from pytensor.targets import backend_of, jobs
from pytensor.tensors import copying, roots
from pytensor.tensors.info import Shape, format_type
from pytensor.tensors.quantization import quantization_of


def copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object
) -> None:
    arithmetic = src_layout, scale, mean, std
    job = jobs.prepare_job(dst, src, *arithmetic)
    if dst.size == 0:
        return
    if dst.device == src.device:
        if dst.overlaps(src):
            job = jobs.prepare_job(dst, _copy_without_gaps(src, "overlapping copy"), *arithmetic)
        backend_of(dst.device).run(job)
    elif job.copies_bits and _is_packed(dst) and _has_strides(job.src, dst.strides):
        _transfer(dst, job.src)
    elif _should_convert_before_transfer(dst, src):
        converted = _allocate_like(
            dst, src.device if _has_kernels(src) else HOST, _packed_strides(dst)
        )
        copying.copy(converted, src, *arithmetic)
        copying.copy(dst, converted)
    else:
        copying.copy(dst, _copy_to_device(src, dst.device), *arithmetic)


def fill(dst: Handle, value: complex) -> None:
    """The host works out what is stored, for each scale if there are several."""
    quantization = quantization_of(dst)
    varying = quantization.axis if quantization else None
    strides = tuple(dst.dtype.itemsize * (axis == varying) for axis in range(dst.ndim))
    stored = _allocate_like(dst, HOST, strides)
    copying.fill(stored, value)
    copying.copy(dst, stored)


def _has_kernels(memory: Handle) -> bool:
    return memory.on_host or backend_of(memory.device).has_kernels


def _should_convert_before_transfer(dst: Handle, src: Handle) -> bool:
    if _has_kernels(dst):
        sizes = [_byte_span(side, _packed_strides(side))[1] for side in (dst, src)]
        return _has_kernels(src) and sizes[0] < sizes[1]
    if not _is_packed(dst):
        raise TargetError(
            f"cannot write {format_type(dst.dtype, dst.shape)} with strides {dst.strides} on "
            f"{target_name(dst.device)!r}, where pytensor has no kernel to leave the gaps alone: "
            "export it through DLPack, and copy with the library that made it"
        )
    return True


def _copy_to_device(src: Handle, device: Device) -> Handle:
    """The same tensor in another memory."""
    if _has_kernels(src) and not _is_packed(src):
        src = _copy_without_gaps(src, "transfer")
    moved = _allocate_like(src, device, src.strides)
    _transfer(moved, src)
    return moved


def _copy_without_gaps(src: Handle, name: str) -> Handle:
    packed = _allocate_like(src, src.device, _packed_strides(src), name)
    copying.copy(packed, src)
    return packed


def _transfer(dst: Handle, src: Handle) -> None:
    """Move all the bytes that the two span, which have the same strides."""
    host = src if src.on_host else dst if dst.on_host else _allocate_like(dst, HOST, dst.strides)
    if not src.on_host:
        backend_of(src.device).read(_view_as_bytes(host), _view_as_bytes(src))
    if not dst.on_host:
        backend_of(dst.device).write(_view_as_bytes(dst), _view_as_bytes(host))


def _view_as_bytes(memory: Handle) -> Handle:
    first, size = _byte_span(memory, memory.strides)
    spec, start = roots.c_spec((size,), "uint8"), memory.offset + first
    return fast.make(lib.pt_tensor_create, spec, root_of(memory), start, ffi.NULL, memory.readonly)


def _allocate_like(like: Handle, device: Device, strides: Shape, name: str = "transfer") -> Handle:
    """New memory with the shape, dtype and labels of `like`."""
    first, size = _byte_span(like, strides)
    room = roots.allocate((size,), "uint8", name=name, device=device)
    spec = roots.c_spec(like.shape, like.dtype, like.layout, quantization_of(like))
    return fast.make(lib.pt_tensor_create, spec, root_of(room), -first, strides, False)


def _byte_span(memory: Handle, strides: Shape) -> tuple[int, int]:
    """With these strides: the lowest byte, from the first element, and the bytes spanned."""
    if memory.size == 0:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(memory.shape, strides, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + memory.dtype.itemsize


def _packed_strides(memory: Handle) -> Shape:
    """Its strides with the gaps taken out. Order, direction and broadcasting stay."""
    shape, strides = memory.shape, list(memory.strides)
    step = memory.dtype.itemsize
    for axis in sorted(range(memory.ndim), key=lambda axis: abs(strides[axis])):
        if strides[axis]:
            strides[axis] = step if strides[axis] > 0 else -step
            step *= shape[axis]
    return tuple(strides)


def _is_packed(memory: Handle) -> bool:
    return memory.is_contiguous or _has_strides(memory, _packed_strides(memory))


def _has_strides(memory: Handle, strides: Shape) -> bool:
    axes = zip(memory.shape, memory.strides, strides, strict=True)
    return all(size == 1 or ours == theirs for size, ours, theirs in axes)
