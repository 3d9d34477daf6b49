"""Handles on new roots: memory that we allocate, and foreign memory that we wrap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pytensor._core import Handle, dtypes, fast, ffi, lib, origins
from pytensor._core.allocators import AllocatorLike, find_allocator
from pytensor._core.calls import CData, struct
from pytensor._core.devices import HOST, Device, target_name
from pytensor.errors import OutOfMemoryError, ShapeError, TargetError
from pytensor.tensors import backends
from pytensor.tensors.info import Shape, ShapeLike, axis_order, per_axis
from pytensor.tensors.quantization import Quantization, c_quantization

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def c_spec(
    shape: Shape,
    dtype: DTypeLike,
    layout: str | None = None,
    quantization: Quantization | None = None,
) -> CData:
    return struct(
        "pt_tensor_spec",
        dtype=dtypes.code_of(dtype),
        rank=len(shape),
        shape=ffi.new("int64_t[]", shape),
        layout=layout,
        quantization=c_quantization(quantization, len(shape)),
    )


def allocate(
    shape: ShapeLike,
    dtype: DTypeLike,
    layout: str | None = None,
    quantization: Quantization | None = None,
    name: str | None = None,
    padding: Sequence[Sequence[int]] | None = None,
    minor_to_major: Sequence[int] | None = None,
    allocator: AllocatorLike = "pool",
    device: Device = HOST,
    zeroed: bool = False,
) -> Handle:
    usual = quantization is None and padding is None and minor_to_major is None
    if usual and allocator == "pool" and device == HOST:
        return fast.allocate(shape, dtype, layout, zeroed, name)

    dims = fast.integers(shape, "shape")
    if device != HOST and allocator != "pool":
        raise TargetError(f"allocator {allocator!r} is for the host, not {target_name(device)!r}")
    order = None
    if minor_to_major is not None:
        order = ffi.new("int32_t[]", axis_order(minor_to_major, "minor_to_major", len(dims)))
    options = struct(
        "pt_tensor_options",
        allocator=find_allocator(allocator) if device == HOST else backends.allocator(device),
        name=name,
        origin=origins.here(),
        minor_to_major=order,
        padding=None if padding is None else _c_padding(padding, len(dims)),
        zeroed=zeroed and device == HOST,
    )
    spec = c_spec(dims, dtype, layout, quantization)
    try:
        handle = fast.make(lib.pt_tensor_allocate, spec, options)
    except OutOfMemoryError:
        if device == HOST:
            raise
        backends.release_finished(wait=True)  # work in flight may be all that holds the room
        handle = fast.make(lib.pt_tensor_allocate, spec, options)
    if zeroed and device != HOST:
        backends.zero(handle)
    return handle


def _c_padding(padding: Sequence[Sequence[int]], rank: int) -> CData:
    pairs = [fast.integers(pair, "padding") for pair in padding]
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ShapeError(f"'padding' needs (before, after) for each of {rank} axes, got {padding}")
    return ffi.new("int64_t[]", [size for pair in pairs for size in pair])


def wrap(
    address: int,
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    strides: ShapeLike | None = None,
    readonly: bool = False,
    owner: object = None,
    deleter: Callable[[], object] | None = None,
    name: str | None = None,
    allocator_name: str | None = None,
    device: Device = HOST,
) -> Handle:
    """Foreign memory. When its last holder goes, `deleter` runs and `owner` is dropped.

    If this fails, `deleter` is not called.
    """
    dims = fast.integers(shape, "shape")
    steps = None if strides is None else per_axis(strides, "strides", len(dims))
    return fast.wrap(
        address, dims, dtype, steps, readonly, owner, deleter, name, allocator_name, device
    )
