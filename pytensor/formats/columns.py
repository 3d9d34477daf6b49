"""Columns of lists, as Arrow and Parquet give them to NumPy: arrays of objects, nested."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytensor._core import copies
from pytensor.errors import DTypeError
from pytensor.tensors.creation import empty

_WHY_COPIED = "its rows lie apart"
_TEXT_KINDS = "OSUT"  # NumPy's letters for objects and strings, which no tensor holds


def stack_rows(label: str, column: Any, dtype: np.dtype[Any], copy: bool | None) -> Any:
    """Make one array of a column of lists or arrays, which is an implicit copy.

    Any other column is returned as it is. `dtype` is only for Python's numbers, which have none.
    """
    shape: tuple[int, ...] = ()
    parts = [column]
    while _holds_sequences(parts[0]):
        shape += (len(parts[0]),)
        parts = [entry for part in parts for entry in part]
        _require_one_shape(label, parts, math.prod(shape[1:]))
    if not shape:
        return _checked_for_objects(label, column, dtype)
    arrays = [_as_array(part, dtype) for part in parts]
    _require_one_shape(label, arrays, math.prod(shape[1:]))
    whole_shape = (*shape, *arrays[0].shape)
    common = np.result_type(*{array.dtype for array in arrays})
    if common.kind in _TEXT_KINDS:
        return _checked_for_objects(label, np.stack(arrays).reshape(whole_shape), dtype)

    copies.allow(copy, f"{label} needs a copy ({_WHY_COPIED})", "Store it as a tensor column.")
    stacked = empty((len(arrays), *arrays[0].shape), common, name=label).numpy()
    np.stack(arrays, out=stacked)
    copies.count(stacked.nbytes, _WHY_COPIED)
    return stacked.reshape(whole_shape)


def refuse_nulls(label: str, parts: Iterable[object], parts_per_row: int = 1) -> None:
    for index, part in enumerate(parts):
        if part is None:
            row = index // parts_per_row
            raise DTypeError(f"{label} has a null in row {row}: drop or fill it first")


def _checked_for_objects(label: str, values: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind in _TEXT_KINDS and values.size:
        refuse_nulls(label, values.flat, values.size // len(values))
        if dtype.kind not in _TEXT_KINDS:
            held = type(values.flat[0]).__name__
            raise DTypeError(f"{label} holds objects of type {held}, where {dtype.name} is needed")
    return values


def _require_one_shape(label: str, parts: Sequence[Any], parts_per_row: int) -> None:
    refuse_nulls(label, parts, parts_per_row)
    shapes = [(len(part),) if isinstance(part, list | tuple) else np.shape(part) for part in parts]
    for index, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise DTypeError(
                f"the rows of {label} differ in shape: row 0 has {shapes[0]} where row "
                f"{index // parts_per_row} has {shape}. Pad them or, for pictures, give recipes="
            )


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _holds_sequences(value: Any) -> bool:
    has_objects = _is_sequence(value) and getattr(value, "dtype", np.object_) == np.object_
    return has_objects and any(map(_is_sequence, value))


def _as_array(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python's numbers take `dtype` if they fit it."""
    array = np.asarray(values)
    if isinstance(values, np.ndarray) or array.dtype.kind not in "if" or dtype.kind not in "iuf":
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if dtype.kind == "f":  # which may round, but not overflow
        return converted if np.array_equal(np.isfinite(converted), np.isfinite(array)) else array
    return converted if np.array_equal(converted, array) else array
