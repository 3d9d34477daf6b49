"""Cutting a tensor into windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from numbers import Integral
from operator import index
from typing import NamedTuple

from pytensor.errors import BoundsError, ShapeError
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import Shape, ShapeLike, per_axis
from pytensor.tensors.subtensor import SubTensor, known_shape
from pytensor.tensors.tensor import TensorBase


class Tile(NamedTuple):
    """One of the windows that `tiles` yields. `window[keep]` is `parent[place]`.

    Attributes:
        window: the tile, with its halo.
        keep: the slices of the window, or of a result of its size, that this tile answers for.
        place: where that part belongs in the parent.
    """

    window: SubTensor
    keep: tuple[slice, ...]
    place: tuple[slice, ...]


def _tensor_and_shape(parent: object) -> tuple[TensorBase, Shape]:
    tensor = parent if isinstance(parent, TensorBase) else as_tensor(parent, copy=False)
    dims = known_shape(tensor)
    if dims is None or not all(isinstance(size, int) for size in dims):
        raise ShapeError(f"cannot cut up a parent whose shape is still open: {dims}")
    return tensor, tuple(size for size in dims if isinstance(size, int))


def split(parent: object, sizes: Sequence[int], axis: int = 0) -> list[SubTensor]:
    """Cut a tensor into adjoining windows. Producers that write them concatenate with no copy.

    Args:
        parent: a tensor or an array.
        sizes: each window's length, which add up to the parent's.
        axis: the one to cut along.

    Returns:
        A SubTensor for each size.

    Raises:
        ShapeError: the sizes do not add up, there is no such axis, or the parent's shape is open.

    >>> import numpy as np
    >>> [part.tolist() for part in split(np.arange(5), [2, 3])]
    [[0, 1], [2, 3, 4]]
    """
    tensor, shape = _tensor_and_shape(parent)
    if not -len(shape) <= index(axis) < len(shape):
        raise ShapeError(f"there is no axis {axis} in shape {shape}")
    axis %= len(shape)
    lengths = [index(size) for size in sizes]
    if sum(lengths) != shape[axis]:
        raise ShapeError(
            f"sizes {lengths} add up to {sum(lengths)}, but axis {axis} of {shape} is {shape[axis]}"
        )
    before, after = shape[:axis], shape[axis + 1 :]
    return [
        SubTensor(tensor, (*before, length, *after), (0,) * axis + (start,) + (0,) * len(after))
        for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False)
    ]


def tiles(parent: object, shape: ShapeLike, *, halo: ShapeLike = 0) -> Iterator[Tile]:
    """Cover a large tensor with overlapping windows of one shape, for a model of a fixed size.

    Args:
        parent: a tensor or an array.
        shape: that of every window. None sticks out of the parent.
        halo: the context that the model needs, as a number or one for each axis. What a tile
            keeps is at least that far from its window's edges, except at the parent's own.

    Returns:
        The Tiles, in row-major order. Their places cover each element of the parent once.

    Raises:
        BoundsError: a tile is larger than the parent.
        ShapeError: the halo leaves nothing to keep.

    >>> import numpy as np
    >>> [tile.window[tile.keep].tolist() for tile in tiles(np.arange(6), 4, halo=1)]
    [[0, 1, 2], [3, 4, 5]]
    """
    tensor, whole = _tensor_and_shape(parent)
    size = per_axis(shape, "shape", len(whole))
    uniform = isinstance(halo, Integral)
    halos = per_axis([halo] * len(whole) if uniform else halo, "halo", len(whole))  # type: ignore[list-item]
    if any(part > length for part, length in zip(size, whole, strict=True)):
        raise BoundsError(f"a tile of {size} is larger than its parent, {whole}")
    cuts = [_cut_axis(*axis) for axis in zip(whole, size, halos, strict=True)]
    return (
        Tile(
            SubTensor(tensor, size, [start for start, _ in cut]),
            tuple(slice(place.start - start, place.stop - start) for start, place in cut),
            tuple(place for _, place in cut),
        )
        for cut in product(*cuts)
    )


def _cut_axis(length: int, size: int, halo: int) -> list[tuple[int, slice]]:
    """Along one axis: where each window starts, and the place that it answers for."""
    if size < 0 or halo < 0:
        raise ShapeError(f"a tile's size and halo cannot be negative, got {size} and {halo}")
    cuts, done = [], 0
    while done < length:
        start = min(max(done - halo, 0), length - size)
        stop = length if start + size == length else start + size - halo
        if stop <= done:
            raise ShapeError(
                f"a halo of {halo} leaves nothing to keep of a tile of {size}: make the tile "
                f"larger than {2 * halo}"
            )
        cuts.append((start, slice(done, stop)))
        done = stop
    return cuts
