"""Affine quantization."""

from __future__ import annotations

from dataclasses import dataclass
from operator import index
from typing import TYPE_CHECKING

import numpy as np

from pytensor._core import Handle, ffi, lib
from pytensor._core.calls import CData, struct, tensor_of
from pytensor.errors import DTypeError, ShapeError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True, init=False, eq=False)
class Quantization:
    """How stored integers stand for real values: real = (stored - zero_point) * scale.

    Args:
        scale: a positive number, or one for each entry of `axis`. It is used as a float32.
        zero_point: the integer that stands for zero, or one for each entry.
        axis: needed if there are several. `scale` and `zero_point` are then tuples.

    Raises:
        DTypeError: a scale is not positive and finite, or a zero point is not an integer.
        ShapeError: their numbers differ, or there are several and no axis.

    >>> Quantization([0.5, 0.25], axis=0).zero_point
    (0, 0)
    """

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None
    ) -> None:
        scales, points = np.asarray(scale), np.asarray(zero_point)
        if scales.dtype.kind not in "iuf" or not _are_usable_scales(scales):
            raise DTypeError(f"a quantization's scale must be positive and finite, got {scale!r}")
        if points.dtype.kind not in "iu" or (points > np.iinfo(np.int64).max).any():
            raise DTypeError(f"a quantization's zero point must be an integer, got {zero_point!r}")
        if max(scales.ndim, points.ndim) > 1 or len({scales.size, points.size} - {1}) > 1:
            raise ShapeError(
                f"a quantization has scales of shape {scales.shape} and zero points of shape "
                f"{points.shape}: give one of each for every entry of the axis"
            )
        scales, points = np.broadcast_arrays(scales.astype(np.float64), points)
        if axis is not None and scales.ndim == 1:
            values = tuple(scales.tolist()), tuple(points.tolist()), index(axis)
            vars(self).update(zip(("scale", "zero_point", "axis"), values, strict=True))
        elif scales.size == 1:
            vars(self).update(scale=scales.item(), zero_point=points.item(), axis=None)
        else:
            raise ShapeError(f"a quantization with {scales.size} scales needs axis=")

    def _key(self) -> tuple[object, ...]:
        return np.asarray(self.scale, np.float32).tobytes(), self.zero_point, self.axis

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Quantization) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())


def _are_usable_scales(scales: np.ndarray[tuple[int, ...], np.dtype[np.generic]]) -> bool:
    with np.errstate(over="ignore"):
        rounded = scales.astype(np.float32)
    return bool(((rounded > 0) & np.isfinite(rounded)).all())


def resolve_axis(quantization: Quantization, rank: int) -> Quantization:
    """The same, with its axis counted from the front."""
    if not isinstance(quantization, Quantization):
        raise TypeError(f"'quantization' must be a Quantization or None, got {quantization!r}")
    axis = quantization.axis
    if axis is None or 0 <= axis < rank:
        return quantization
    if not -rank <= axis < 0:
        raise ShapeError(f"the quantization's axis is {axis}, but the tensor has rank {rank}")
    return Quantization(quantization.scale, quantization.zero_point, axis + rank)


def c_quantization(quantization: Quantization | None, rank: int) -> CData:
    if quantization is None:
        return ffi.NULL
    axis = resolve_axis(quantization, rank).axis
    scales = np.atleast_1d(quantization.scale).tolist()
    return struct(
        "pt_quantization",
        axis=-1 if axis is None else axis,
        count=len(scales),
        scales=ffi.new("double[]", scales),
        zero_points=ffi.new("int64_t[]", np.atleast_1d(quantization.zero_point).tolist()),
    )


def quantization_of(handle: Handle) -> Quantization | None:
    if not handle.is_quantized:
        return None
    found = lib.pt_tensor_quantization(tensor_of(handle))
    scales = np.array(ffi.unpack(found.scales, found.count), np.float64)
    points = np.array(ffi.unpack(found.zero_points, found.count), np.int64)
    return Quantization(scales, points, None if found.axis < 0 else found.axis)
