"""The public ways to make a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import index
from sys import maxsize
from typing import TYPE_CHECKING

from pytensor._core import copies
from pytensor._core.allocators import AllocatorLike
from pytensor._core.devices import HOST, parse_target
from pytensor.errors import ArgumentError
from pytensor.tensors import copying, dlpack, importing, roots, views
from pytensor.tensors.info import ShapeLike
from pytensor.tensors.quantization import Quantization
from pytensor.tensors.tensor import Tensor, tensor_of_handle

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def empty(
    shape: ShapeLike,
    dtype: DTypeLike = "float32",
    *,
    layout: str | None = None,
    quantization: Quantization | None = None,
    name: str | None = None,
    padding: Sequence[Sequence[int]] | None = None,
    minor_to_major: Sequence[int] | None = None,
    allocator: AllocatorLike = "pool",
    target: str = "cpu",
) -> Tensor:
    """New memory with unspecified contents, 64-byte aligned and followed by 64 spare bytes.

    `padding` is a (before, after) pair of elements per axis. `minor_to_major` lists the axes from
    the fastest-varying to the slowest. `name` labels the root in the ledger.
    """
    device = HOST if target == "cpu" else parse_target(target)
    return tensor_of_handle(
        roots.allocate(
            shape, dtype, layout, quantization, name, padding, minor_to_major, allocator, device
        )
    )


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = "float32",
    *,
    layout: str | None = None,
    quantization: Quantization | None = None,
    name: str | None = None,
    padding: Sequence[Sequence[int]] | None = None,
    minor_to_major: Sequence[int] | None = None,
    allocator: AllocatorLike = "pool",
    target: str = "cpu",
) -> Tensor:
    """As `empty`, filled with zero (the zero point, if quantized), the padding too."""
    described = shape, dtype, layout, quantization, name, padding, minor_to_major
    return tensor_of_handle(
        roots.allocate(*described, allocator, parse_target(target), zeroed=True)
    )


def as_tensor(
    obj: object,
    *,
    layout: str | None = None,
    quantization: Quantization | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Wrap an array, a DLPack producer or a buffer, and keep it alive.

    `layout` and `quantization` label it. `copy=None` copies only if it must, False raises
    CopyRequiredError instead, and True always copies.
    """
    handle = importing.share(obj)
    implicit = handle is None and not copy
    if implicit:
        problem = f"{importing.why_not_shared(obj)}, so it needs a copy"
        copies.allow(copy, problem, "Pass copy=True to ask for one.")
    handle = views.labelled(handle or importing.convert(obj), layout, quantization)
    if implicit:
        copies.count(handle.nbytes, importing.why_not_shared(obj))
    return tensor_of_handle(copying.converted(handle) if copy else handle.clone())


def from_dlpack(obj: object, *, copy: bool | None = None) -> Tensor:
    """`as_tensor` as the array API spells it, for DLPack producers alone."""
    if not dlpack.is_producer(obj):
        raise AttributeError(f"this {type(obj).__name__} has no __dlpack__: use as_tensor")
    return as_tensor(obj, copy=copy)


def from_pointer(
    address: int,
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    strides: ShapeLike | None = None,
    owner: object = None,
    deleter: Callable[[], object] | None = None,
    readonly: bool = False,
) -> Tensor:
    """Wrap foreign host memory, whose first element is at `address`.

    When the last holder goes, `deleter()` runs and `owner` is dropped. If this raises, the memory
    is still the caller's.
    """
    if deleter is not None and not callable(deleter):
        raise TypeError(f"'deleter' must be callable, got {deleter!r}")
    return tensor_of_handle(
        roots.wrap(
            checked_address(address),
            shape,
            dtype,
            strides=strides,
            readonly=readonly,
            owner=owner,
            deleter=deleter,
        )
    )


def checked_address(address: int) -> int:
    if not 0 <= index(address) <= 2 * maxsize + 1:
        raise ArgumentError(f"{address} is not an address")
    return index(address)
