"""The public ways to make a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import index
from sys import maxsize
from typing import TYPE_CHECKING

from pytensor._core import Handle, copies
from pytensor._core.allocators import AllocatorLike
from pytensor._core.devices import HOST, parse_target
from pytensor.errors import ArgumentError
from pytensor.tensors import copying, dlpack, importing, roots, sharing, views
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
    """Allocate a tensor, with unspecified contents.

    Its memory is aligned to 64 bytes and followed by 64 spare ones, so every runtime can use it.

    Args:
        shape: a size, or up to 16 of them.
        dtype: a NumPy dtype or its name; bfloat16 and the float8s too.
        layout: a capital letter for each axis, such as "NCHW".
        quantization: how stored integers stand for real values.
        name: what reports of memory call it.
        padding: a border of (before, after) elements for each axis, which `padded()` shows.
        minor_to_major: the axes from the fastest-varying to the slowest; by default, row-major.
        allocator: "pool", "system", "shared" (for other processes), "paged" (which costs only the
            pages that are written) or an Arena.
        target: the device, such as "opencl:1".

    Returns:
        The new Tensor.

    Raises:
        ShapeError, DTypeError: the description is not valid.
        OutOfMemoryError: it would pass the limit, the arena or the machine.

    >>> import pytensor as pt
    >>> pt.empty((1, 3, 4, 4), "uint8", layout="NCHW").strides
    (48, 16, 4, 1)
    """
    device = HOST if target == "cpu" else parse_target(target)
    handle = roots.allocate(
        shape, dtype, layout, quantization, name, padding, minor_to_major, allocator, device
    )
    if allocator == "shared":
        sharing.enable_if_shared(handle)
    return tensor_of_handle(handle)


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
    """Allocate a tensor that is filled with zero, its padding too.

    It takes the arguments of `empty`, and raises its errors. A quantized tensor is filled with its
    zero point, which stands for zero.

    >>> import pytensor as pt
    >>> pt.zeros(2, "uint8", quantization=pt.Quantization(0.5, 128)).tolist()
    [128, 128]
    """
    described = shape, dtype, layout, quantization, name, padding, minor_to_major
    handle = roots.allocate(*described, allocator, parse_target(target), zeroed=True)
    if allocator == "shared":
        sharing.enable_if_shared(handle)
    return tensor_of_handle(handle)


def as_tensor(
    obj: object,
    *,
    layout: str | None = None,
    quantization: Quantization | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Make a Tensor that shares another object's memory, and keeps that object alive.

    Args:
        obj: a NumPy array, anything with DLPack or the buffer protocol, or a list of numbers.
        layout: a label for the axes as they are, such as "HWC".
        quantization: how its integers stand for real values.
        copy: None copies only what cannot be shared, False refuses to, and True always copies.

    Returns:
        The Tensor, which is read-only if the shared memory is.

    Raises:
        CopyRequiredError: it needs a copy, and `copy=False` or `memory.no_copies()` forbids one.
        DTypeError, ShapeError: it is not an array of numbers, or a label does not fit it.

    >>> import numpy as np, pytensor as pt
    >>> array = np.zeros(3, "int32")
    >>> pt.as_tensor(array)[1] = 7
    >>> array.tolist()
    [0, 7, 0]
    """
    handle = importing.share(obj)
    if handle is None:
        handle = _converted(obj, layout, quantization, copy)
    elif layout is not None or quantization is not None:
        handle = views.labelled(handle, layout, quantization)
    return tensor_of_handle(copying.converted(handle) if copy else handle.clone())


def _converted(
    obj: object, layout: str | None, quantization: Quantization | None, copy: bool | None
) -> Handle:
    """For what cannot be shared. Unless a copy was asked for, this one is allowed and counted."""
    why = None if copy else importing.why_not_shared(obj)
    if why:
        copies.allow(copy, f"{why}, so it needs a copy", "Pass copy=True to ask for one.")
    handle = views.labelled(importing.convert(obj), layout, quantization)
    if why:
        copies.count(handle.nbytes, why)
    return handle


def from_dlpack(obj: object, *, copy: bool | None = None) -> Tensor:
    """Make a Tensor that shares the memory of a DLPack producer, such as a PyTorch tensor.

    Args:
        obj: an object with `__dlpack__`, or a capsule.
        copy: as for `as_tensor`.

    Raises:
        AttributeError: it is no producer, as the array API standard asks.
        CopyRequiredError: it needs a copy, and copies are forbidden.
    """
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
    """Make a Tensor over host memory at a raw address, such as a C library's.

    The memory must stay valid for as long as anything can reach the tensor or a view of it.

    Args:
        address: that of the first element.
        shape: the size of each axis.
        dtype: the type of the elements.
        strides: in bytes; by default, dense and row-major.
        owner: an object that is kept alive until the last holder has gone.
        deleter: called once, with no arguments, at that time. If this call raises, it never is.
        readonly: whether writes are refused.

    Raises:
        ArgumentError, ShapeError, DTypeError: the address or the description is not valid.

    >>> import ctypes, pytensor as pt
    >>> numbers = (ctypes.c_int16 * 3)(1, 2, 3)
    >>> pt.from_pointer(ctypes.addressof(numbers), 3, "int16", owner=numbers).tolist()
    [1, 2, 3]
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
