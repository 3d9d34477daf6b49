"""Placement: where a picture went in a model's input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytensor._core import Handle, check, ffi, lib
from pytensor._core.calls import CData, tensor_of
from pytensor.errors import DTypeError, ShapeError
from pytensor.tensors import importing, roots
from pytensor.tensors.tensor import tensor_of_handle

_SIZE = ffi.typeof("int64_t[2]")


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
    __slots__ = ("_array", "_index", "_input_size", "_source_size")
    _array: CData
    _index: int
    _input_size: tuple[int, int]
    _source_size: tuple[int, int]

    def __init__(self) -> None:
        raise TypeError("a Placement comes from Recipe.write or Recipe.write_batch")

    @property
    def content(self) -> tuple[slice, slice]:
        """The slices (rows, columns) of the input that the fit did not pad: a pixel mask's ones."""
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

    def map_to_source(
        self, values: object, *, argmax: bool = False, out: object = None
    ) -> NDArray[Any]:
        """Give a model's mask, depth map or heat map at the upright picture's size.

        Each pixel's centre is taken into the map and sampled bilinearly, with edges repeated.

        Args:
            values: an array or tensor of floats, `[h, w]` or `[C, h, w]`, that covers the whole
                input at any resolution. It may be quantized.
            argmax: give only the winning channel of each pixel. The floats are then never stored.
            out: an array or tensor to fill, of the result's shape. It is float32 or, with `argmax`,
                uint8, int16, int32 or int64.

        Returns:
            A float32 array, `[H, W]` or `[C, H, W]`, which is 0 where the model did not see the
            picture. With `argmax` it is `[H, W]`: uint8 with 255 there or, for over 255 channels,
            a wider type with -1 there. If `out` is given, the array is over its memory.

        Raises:
            ShapeError: `values` is empty or has other axes, or `out` has another shape.
            DTypeError: `values` is not floats, or `out` cannot hold the result.
            ReadOnlyError: `out` is read-only.
            TargetError: either is not in host memory.
        """
        scores = importing.share(values) or importing.convert(values)
        channels = scores.shape[-3:-2]
        shape = self._source_size if argmax else (*channels, *self._source_size)
        if out is None:
            result = roots.allocate(shape, _label_dtype(*channels) if argmax else np.float32)
        else:
            result = _shared_result(out, self._source_size)
        placement, dst = self._array + self._index, tensor_of(result)
        check(
            lib.pt_placement_map_to_source(
                placement, *self._input_size, tensor_of(scores), bool(argmax), dst
            )
        )
        return out if isinstance(out, np.ndarray) else tensor_of_handle(result).numpy()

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
        content = it.top, it.left, it.height, it.width
        native = *content, tuple(it.to_source), tuple(it.to_input)
        return native, self._input_size, self._source_size

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        native, self._input_size, self._source_size = state
        self._array, self._index = ffi.new("pt_placement[]", [native]), 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Placement):
            return NotImplemented
        return self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __repr__(self) -> str:
        rows, columns = self.content
        return f"<Placement rows {rows.start}:{rows.stop}, columns {columns.start}:{columns.stop}>"


def _label_dtype(channel_count: int = 1) -> str:
    """The narrowest that has room for the unseen as well."""
    return "uint8" if channel_count < 2**8 else "int16" if channel_count <= 2**15 else "int32"


def _shared_result(out: object, size: tuple[int, int]) -> Handle:
    if not (result := importing.share(out)):
        raise DTypeError(f"cannot write into 'out': {importing.why_not_shared(out)}")
    if result.shape[-2:] != size:
        raise ShapeError(
            f"'out' has the shape {result.shape}, and the picture's (height, width) is {size}"
        )
    return result


def size_of_input(dst: Handle) -> tuple[int, int]:
    """The (height, width) of a destination that a recipe has accepted."""
    shape, layout = dst.shape, dst.layout or ""
    return shape[layout.index("H")], shape[layout.index("W")]


def size_of_picture(frame: CData) -> tuple[int, int]:
    size = ffi.new(_SIZE)
    check(lib.pt_frame_calc_size(frame, size, size + 1))
    return size[0], size[1]


def placement_at(
    array: CData, index: int, input_size: tuple[int, int], source_size: tuple[int, int]
) -> Placement:
    placement = Placement.__new__(Placement)
    placement._array, placement._index = array, index
    placement._input_size, placement._source_size = input_size, source_size
    return placement
