"""Placement: where a picture went in a model's input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytensor._core import ffi, lib
from pytensor._core.calls import CData
from pytensor.errors import DTypeError, ShapeError


class Placement:
    """Where a picture went in a model's input, which maps the model's answers back to it.

    `Recipe.write` returns one. Coordinates are (x, y), and pixel (0, 0) covers 0 to 1.

    Example:
        >>> import numpy as np
        >>> import pytensor as pt
        >>> batch = pt.empty((1, 3, 64, 64), "float32", layout="NCHW")
        >>> place = pt.image.Recipe(fit="letterbox").write(batch, np.zeros((64, 128, 3), np.uint8))
        >>> place.content
        (slice(16, 48, None), slice(0, 64, None))
        >>> place.to_source([0, 16, 32, 48]).tolist()
        [0.0, 0.0, 64.0, 64.0]
    """

    # An entry of an array of pt_placement, which the placements of one batch share.
    __slots__ = ("_array", "_index")
    _array: CData
    _index: int

    def __init__(self) -> None:
        raise TypeError("a Placement comes from Recipe.write or Recipe.write_batch")

    @property
    def content(self) -> tuple[slice, slice]:
        """The slices (rows, columns) of the input that the fit did not pad, for cutting masks."""
        it = self._array[self._index]
        return slice(it.top, it.top + it.height), slice(it.left, it.left + it.width)

    def to_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Map points from the model's input to the picture.

        Args:
            points: any array whose last axis holds x, y pairs, such as boxes or keypoints.

        Returns:
            A new float64 array of the same shape. It is not clipped to the picture.

        Raises:
            ShapeError: the last axis has an odd length.
        """
        return self._map(lib.pt_placement_to_source, points)

    def to_input(self, points: ArrayLike) -> NDArray[np.float64]:
        """Map points from the picture to the model's input: the reverse of `to_source`.

        Args:
            points: any array whose last axis holds x, y pairs.

        Returns:
            A new float64 array of the same shape.

        Raises:
            ShapeError: the last axis has an odd length.
        """
        return self._map(lib.pt_placement_to_input, points)

    def _map(self, function: Callable[..., None], points: ArrayLike) -> NDArray[np.float64]:
        given = np.asarray(points)
        if not np.can_cast(given.dtype, np.float64, "same_kind"):
            raise DTypeError(f"points must be real numbers, not {given.dtype}")
        if given.ndim == 0 or given.shape[-1] % 2:
            raise ShapeError(
                f"the last axis of points holds x, y pairs, but their shape is {given.shape}. "
                "Leave out any scores and classes"
            )
        mapped = np.array(given, np.float64, order="C")
        if mapped.size:
            values = ffi.from_buffer("double[]", mapped)
            function(self._array + self._index, values, mapped.size // 2, values)
        return mapped

    def __getstate__(self) -> tuple[Any, ...]:
        it = self._array[self._index]
        return it.top, it.left, it.height, it.width, tuple(it.to_source), tuple(it.to_input)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._array, self._index = ffi.new("pt_placement[]", [state]), 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Placement):
            return NotImplemented
        return self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __repr__(self) -> str:
        rows, columns = self.content
        return f"<Placement rows {rows.start}:{rows.stop}, columns {columns.start}:{columns.stop}>"


def placement_at(array: CData, index: int) -> Placement:
    placement = Placement.__new__(Placement)
    placement._array, placement._index = array, index
    return placement
