"""Views of a Handle, for the layers that work beneath the tensor classes."""

from __future__ import annotations

from pytensor._core import Handle, fast, ffi, lib
from pytensor._core.calls import c_text, root_of
from pytensor._core.descriptions import describe
from pytensor.tensors.info import Shape, TensorInfo, dense_strides
from pytensor.tensors.quantization import Quantization, c_quantization, quantization_of
from pytensor.tensors.roots import c_spec


def labelled(
    handle: Handle, layout: str | None = None, quantization: Quantization | None = None
) -> Handle:
    """With these labels in place of its own; None keeps what it has."""
    if layout is None and quantization is None:
        return handle
    return fast.make(
        lib.pt_tensor_relabel,
        handle,
        c_text(handle.layout if layout is None else layout, "layout"),
        c_quantization(quantization or quantization_of(handle), handle.ndim),
    )


def unlabelled(handle: Handle) -> Handle:
    """The stored values alone, so that a copy moves bits and matches axes by position."""
    if handle.layout is None and not handle.is_quantized:
        return handle
    return fast.make(lib.pt_tensor_relabel, handle, ffi.NULL, ffi.NULL)


def read_only(handle: Handle) -> Handle:
    return handle if handle.readonly else fast.make(lib.pt_tensor_as_read_only, handle)


def in_layout(handle: Handle, layout: str) -> Handle:
    if handle.layout == layout:
        return handle
    return fast.make(lib.pt_tensor_transpose_to, handle, c_text(layout, "layout"))


def redescribed(handle: Handle, shape: Shape, info: TensorInfo | None = None) -> Handle:
    """The dense bytes from `handle`'s first element on, as `shape`.

    The dtype and order are `info`'s, or else the handle keeps its dtype and labels. Only the root's
    end is checked: the caller knows how much of it may be used.
    """
    strides = ffi.NULL
    if info is None:
        layout = handle.layout if handle.ndim == len(shape) else None
        spec = c_spec(shape, handle.dtype, layout, quantization_of(handle))
    else:
        spec = c_spec(shape, info.dtype)
        if info.minor_to_major and len(info.minor_to_major) == len(shape):
            strides = dense_strides(shape, info.dtype, info.minor_to_major)
    return fast.make(
        lib.pt_tensor_create, spec, root_of(handle), handle.offset, strides, handle.readonly
    )


def info_of(handle: Handle) -> TensorInfo:
    root = describe(root_of(handle))
    return TensorInfo(
        handle.shape,
        handle.dtype,
        layout=handle.layout,
        quantization=quantization_of(handle),
        name=root.name if root else None,
        minor_to_major=_dense_order(handle),
    )


def _dense_order(handle: Handle) -> Shape | None:
    """The order of memory that is dense but not row-major."""
    if handle.is_contiguous:
        return None
    order = tuple(sorted(range(handle.ndim), key=lambda axis: (handle.strides[axis], -axis)))
    dense = fast.make(lib.pt_tensor_transpose, handle, order[::-1]).is_contiguous
    return order if dense else None
