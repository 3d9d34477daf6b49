"""Handles on other libraries' memory."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from pytensor._core import Handle, fast
from pytensor.errors import DTypeError, ShapeError
from pytensor.tensors import backends, dlpack


def share(source: Any) -> Handle | None:
    """The memory of a tensor, array, DLPack producer or buffer; None if that needs a copy."""
    if isinstance(source, np.ndarray):
        return fast.borrow_array(source)
    if isinstance(source, fast.BufferExporter):
        view: Handle = source._view()  # type: ignore[attr-defined]
        return view
    if isinstance(source, np.generic):
        # A NumPy scalar is an immutable value, with no memory that anyone could see change.
        value = np.array(source)
        value.flags.writeable = False
        return share(value)
    if dlpack.is_producer(source):
        try:
            return dlpack.consume(source, copy=False)
        except BufferError:
            return None
    if on_device := backends.borrow(source):
        return on_device
    array = _shared_array(source)
    return None if array is None else share(array)


def _shared_array(source: Any) -> Any:
    with suppress(TypeError):
        return np.asarray(memoryview(source))
    if hasattr(type(source), "__array__"):
        try:
            return source.__array__(copy=False)
        except (TypeError, ValueError):
            return None
    if hasattr(source, "getbands"):  # merely reading a Pillow image's interface copies its pixels
        return None
    interface = getattr(source, "__array_interface__", None)
    return np.asarray(source) if interface and isinstance(interface["data"], tuple) else None


def convert(source: Any) -> Handle:
    """A copy of what `share` cannot take: a list, an image, the other byte order."""
    if dlpack.is_producer(source) and not hasattr(source, "__array__"):
        return dlpack.consume(source, copy=True)
    try:
        array = np.asanyarray(source)  # a mask must not be lost
    except ValueError as error:
        raise ShapeError(f"this {type(source).__name__} is not an array: {error}") from None
    if array.dtype.kind in "OSU":
        raise DTypeError(f"this {type(source).__name__} is not an array of numbers")
    if array.dtype == bool:  # Pillow stores True as 255, which other readers get wrong
        array = np.asarray(array.view(np.uint8) != 0)
    handle = share(array.astype(array.dtype.newbyteorder("="), copy=False))
    assert handle is not None
    return handle


def why_not_shared(source: object) -> str:
    if isinstance(source, np.ndarray):
        return f"the array's dtype {source.dtype.str!r} is not in this machine's byte order"
    if hasattr(source, "__dlpack__"):
        try:
            dlpack.consume(source, copy=False)
        except BufferError as refusal:
            return f"this {type(source).__name__} does not share its memory ({refusal})"
    return f"this {type(source).__name__} has no memory that can be shared"
