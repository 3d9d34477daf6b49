"""Boxes and quadrilaterals, as the C library takes them. It checks their values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytensor._core import ffi, lib
from pytensor._core.calls import CData
from pytensor.errors import ArgumentError

_REGION = np.dtype(
    {
        "names": ["kind", "coordinates"],
        "formats": [np.intc, (np.float64, 8)],
        "offsets": [0, ffi.offsetof("pt_region", "coordinates")],
        "itemsize": ffi.sizeof("pt_region"),
    }
)
_KINDS: dict[tuple[int, ...], int] = {(4,): lib.PT_REGION_BOX, (4, 2): lib.PT_REGION_QUADRILATERAL}


def native_region(region: object) -> CData:
    if region is None:
        return ffi.NULL
    numbers = _as_numbers(region)
    if numbers is None or numbers.shape not in _KINDS:
        given = f"{region!r:.80}" if numbers is None else f"of shape {numbers.shape}"
        raise ArgumentError(
            f"a region is a box (x0, y0, x1, y1) or four corners (x, y), but this one is {given}"
        )
    return ffi.new("pt_region *", (_KINDS[numbers.shape], numbers.ravel().tolist()))


def native_regions(regions: Any) -> CData:
    """An array of them. They may be of different kinds, and None is a whole picture."""
    numbers = _as_numbers(regions)
    if numbers is not None and numbers.shape[1:] in _KINDS and numbers.size:
        table = np.zeros(len(numbers), _REGION)
        table["kind"] = _KINDS[numbers.shape[1:]]
        table["coordinates"][:, : numbers[0].size] = numbers.reshape(len(numbers), -1)
        return ffi.from_buffer("pt_region[]", table)
    each = [native_region(region) for region in regions]
    return ffi.new("pt_region[]", [region[0] if region else () for region in each])


def _as_numbers(given: object) -> NDArray[np.float64] | None:
    try:
        array = np.asarray(given)
    except ValueError:  # ragged
        return None
    return array.astype(np.float64) if np.can_cast(array.dtype, np.float64, "same_kind") else None
