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
    job = jobs.checked(dst, src, *arithmetic)
    if dst.size == 0:
        return
    if dst.device == src.device:
        if dst.overlaps(src):
            job = jobs.checked(dst, _packed(src, "overlapping copy"), *arithmetic)
        backend_of(dst.device).run(job)
    elif job.copies_bits and _is_packed(dst) and _same_strides(job.src, dst.strides):
        _transfer(dst, job.src)
    elif _converts_first(dst, src):
        converted = _twin(dst, src.device if _has_kernels(src) else HOST, _packed_strides(dst))
        copying.copy(converted, src, *arithmetic)
        copying.copy(dst, converted)
    else:
        copying.copy(dst, _moved(src, dst.device), *arithmetic)


def fill(dst: Handle, value: complex) -> None:
    """The host works out what is stored, for each scale if there are several."""
    quantization = quantization_of(dst)
    varying = quantization.axis if quantization else None
    strides = tuple(dst.dtype.itemsize * (axis == varying) for axis in range(dst.ndim))
    stored = _twin(dst, HOST, strides)
    copying.fill(stored, value)
    copying.copy(dst, stored)


def _has_kernels(memory: Handle) -> bool:
    return memory.on_host or backend_of(memory.device).has_kernels


def _converts_first(dst: Handle, src: Handle) -> bool:
    if _has_kernels(dst):
        sizes = [_span(side, _packed_strides(side))[1] for side in (dst, src)]
        return _has_kernels(src) and sizes[0] < sizes[1]
    if not _is_packed(dst):
        raise TargetError(
            f"cannot write {format_type(dst.dtype, dst.shape)} with strides {dst.strides} on "
            f"{target_name(dst.device)!r}, where pytensor has no kernel to leave the gaps alone: "
            "export it through DLPack, and copy with the library that made it"
        )
    return True


def _moved(src: Handle, device: Device) -> Handle:
    """The same tensor in another memory."""
    if _has_kernels(src) and not _is_packed(src):
        src = _packed(src, "transfer")
    moved = _twin(src, device, src.strides)
    _transfer(moved, src)
    return moved


def _packed(src: Handle, name: str) -> Handle:
    packed = _twin(src, src.device, _packed_strides(src), name)
    copying.copy(packed, src)
    return packed


def _transfer(dst: Handle, src: Handle) -> None:
    """Move all the bytes that the two span, which have the same strides."""
    host = src if src.on_host else dst if dst.on_host else _twin(dst, HOST, dst.strides)
    if not src.on_host:
        backend_of(src.device).read(_bytes_of(host), _bytes_of(src))
    if not dst.on_host:
        backend_of(dst.device).write(_bytes_of(dst), _bytes_of(host))


def _bytes_of(memory: Handle) -> Handle:
    first, size = _span(memory, memory.strides)
    spec, start = roots.c_spec((size,), "uint8"), memory.offset + first
    return fast.make(lib.pt_tensor_create, spec, root_of(memory), start, ffi.NULL, memory.readonly)


def _twin(like: Handle, device: Device, strides: Shape, name: str = "transfer") -> Handle:
    """New memory with the shape, dtype and labels of `like`."""
    first, size = _span(like, strides)
    room = roots.allocate((size,), "uint8", name=name, device=device)
    spec = roots.c_spec(like.shape, like.dtype, like.layout, quantization_of(like))
    return fast.make(lib.pt_tensor_create, spec, root_of(room), -first, strides, False)


def _span(memory: Handle, strides: Shape) -> tuple[int, int]:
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
    return memory.is_contiguous or _same_strides(memory, _packed_strides(memory))


def _same_strides(memory: Handle, strides: Shape) -> bool:
    axes = zip(memory.shape, memory.strides, strides, strict=True)
    return all(size == 1 or ours == theirs for size, ours, theirs in axes)
