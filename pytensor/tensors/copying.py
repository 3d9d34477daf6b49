"""Explicit copies between Handles, and the copy engine's settings."""

from __future__ import annotations

from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor._core import Handle, check, dtypes, fast, ffi, lib
from pytensor._core.calls import py_text, tensor_of
from pytensor._core.devices import Device
from pytensor.errors import ArgumentError, DTypeError, ShapeError
from pytensor.tensors import backends, importing, roots, views
from pytensor.tensors.info import format_type
from pytensor.tensors.quantization import Quantization, quantization_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_NUMBERS = (bool, int, float, complex)


def copy(
    dst: Handle,
    src: Handle,
    src_layout: str | None = None,
    scale: object = None,
    mean: object = None,
    std: object = None,
) -> None:
    engine = fast.copy if dst.on_host and src.on_host else backends.copy
    engine(dst, src, src_layout, scale, mean, std)


def assign(
    dst: Handle, source: object, src_layout: str | None, scale: object, mean: object, std: object
) -> None:
    """Copy from anything that a user may give."""
    if isinstance(source, fast.BufferExporter):
        src = source._view()  # type: ignore[attr-defined]
        if dst.on_host and src.on_host:  # the usual case, spared two calls
            fast.copy(dst, src, src_layout, scale, mean, std)
            return
    elif type(source) in _NUMBERS:
        if src_layout is None and scale is None and mean is None and std is None:
            fill(dst, source)
            return
        source = np.array(source, complex if isinstance(source, complex) else float)
    copy(dst, importing.share(source) or importing.convert(source), src_layout, scale, mean, std)


def fill(dst: Handle, value: Any) -> None:
    number = value.item() if hasattr(value, "item") else value
    if not isinstance(number, _NUMBERS):
        raise DTypeError(f"fill takes a number, got {value!r}: use copy_from for an array")
    if not dst.on_host:
        backends.fill(dst, number)
    elif isinstance(number, complex):
        _fill(dst, lib.PT_COMPLEX128, ffi.new("double[]", [number.real, number.imag]))
    elif isinstance(number, int) and -(2**63) <= number < 2**63:
        _fill(dst, lib.PT_INT64, ffi.new("int64_t *", number))
    elif isinstance(number, int) and 0 <= number < 2**64:
        _fill(dst, lib.PT_UINT64, ffi.new("uint64_t *", number))
    else:
        _fill(dst, lib.PT_FLOAT64, ffi.new("double *", number))


def _fill(dst: Handle, code: int, value: object) -> None:
    check(lib.pt_tensor_fill(tensor_of(dst), code, value))


def converted(
    src: Handle,
    device: Device | None = None,
    dtype: DTypeLike | None = None,
    layout: str | None = None,
    quantization: Quantization | None = None,
    normalisation: tuple[object, object, object] = (None, None, None),
) -> Handle:
    """A new dense tensor. With only a source, it is a duplicate."""
    if layout is not None:
        if src.layout is None:
            raise ShapeError(
                f"cannot reorder {format_type(src.dtype, src.shape)} to {layout!r}, since it has "
                "no layout: say what its axes are with src_layout="
            )
        src = views.in_layout(src, layout)
    dtype = src.dtype if dtype is None else dtypes.normalise(dtype)
    if quantization is None and dtype == src.dtype:
        quantization = quantization_of(src)
    dst = roots.allocate(src.shape, dtype, src.layout, quantization, device=device or src.device)
    copy(dst, src, None, *normalisation)
    return dst


def isa() -> str:
    """Return the instruction set of the copy kernels: "scalar", "avx2", "avx512" or "neon"."""
    return py_text(lib.pt_copy_isa()) or ""


def set_num_threads(n: int) -> None:
    """Set the most threads that one large copy uses, for the whole process.

    Args:
        n: their number, the caller's included. A model's threads are set by `Computation.load`.

    Raises:
        ArgumentError: it is less than 1.
    """
    if not 1 <= index(n) < 2**31:
        raise ArgumentError(f"the number of threads must be at least 1, got {n}")
    check(lib.pt_copy_set_thread_count(n))


def get_num_threads() -> int:
    """Return the most threads that one large copy uses."""
    return int(lib.pt_copy_thread_count())
