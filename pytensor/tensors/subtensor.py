"""A checked window of another tensor."""

from __future__ import annotations

from typing import NamedTuple

from pytensor._core import Handle, check, fast, lib
from pytensor._core.devices import Device, parse_target, target_name
from pytensor.errors import StateError, TargetError
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import Dimension, Shape, ShapeLike, TensorInfo, per_axis
from pytensor.tensors.lazy import LazyTensor
from pytensor.tensors.tensor import TensorBase


class _Window(NamedTuple):
    source: Handle | LazyTensor
    parent: TensorBase
    shape: Shape
    coords: Shape
    device: Device | None


class SubTensor(LazyTensor):
    """A window of another tensor, which is checked where a slice would be clamped.

    It keeps its parent alive, and follows one that is pointed elsewhere. `SubTensor()` is null.

    Args:
        parent: a tensor or an array, or an IOTensor that may have no memory yet.
        shape: the window's size along each of the parent's axes.
        coords: where it starts.
        target: the device that the parent has to be on.

    Raises:
        BoundsError: it sticks out. If the parent's shape is not known yet, use raises this.
        TargetError: the parent is on another device.

    >>> import numpy as np
    >>> SubTensor(np.arange(9).reshape(3, 3), (2, 2), (1, 1)).tolist()
    [[4, 5], [7, 8]]
    """

    __slots__ = ()
    _link: _Window | None

    def __init__(
        self,
        parent: object = None,
        shape: ShapeLike | None = None,
        coords: ShapeLike | None = None,
        target: str | None = None,
    ) -> None:
        self._link, self._is_source = None, False
        if parent is None and shape is None and coords is None:
            return
        if parent is None or shape is None or coords is None:
            raise TypeError("a SubTensor needs a parent, a shape and coords, or none of them")
        tensor = parent if isinstance(parent, TensorBase) else as_tensor(parent, copy=False)
        source = tensor if isinstance(tensor, LazyTensor) else tensor._view().clone()
        self._place(source, tensor, shape, coords, None if target is None else parse_target(target))

    def set_info(self, shape: ShapeLike, coords: ShapeLike) -> None:
        """Move the window within its parent, to this `shape` at these `coords`.

        Raises:
            BoundsError: it would stick out. It then stays where it was.
        """
        link = self._window()
        self._place(link.source, link.parent, shape, coords, link.device)

    def _place(
        self,
        source: Handle | LazyTensor,
        parent: TensorBase,
        shape: ShapeLike,
        coords: ShapeLike,
        device: Device | None,
    ) -> None:
        sizes, start = fast.integers(shape, "shape"), fast.integers(coords, "coords")
        link = _Window(source, parent, sizes, start, device)
        if isinstance(source, Handle):
            self._derive(source, link)
        else:
            source._is_source = True
            _check_fits(known_shape(source), link)
            if device is not None and all(link for _, link in source._chain()):
                _check_device(source._root_handle(), device)
        self._link = link

    def move(self) -> SubTensor:
        """Hand the window to a new SubTensor, which is returned. This one becomes null."""
        moved = SubTensor()
        moved._link, self._link = self._link, None
        return moved

    @property
    def is_null(self) -> bool:
        """Whether it has no parent: it was made empty, moved or released."""
        return self._link is None

    @property
    def parent(self) -> TensorBase:
        """The tensor that it is a window of."""
        return self._window().parent

    @property
    def coords(self) -> Shape:
        """Where it starts in its parent."""
        return self._window().coords

    @property
    def shape(self) -> Shape:
        return self._window().shape

    @property
    def info(self) -> TensorInfo:
        return self._known_info()

    @property
    def target(self) -> str:
        device = self._window().device
        return super().target if device is None else target_name(device)

    def _window(self) -> _Window:
        link = self._link
        if link is None:
            raise self._null_error()
        return link

    def _null_error(self) -> StateError:
        return StateError("this SubTensor is null: it was made empty, moved or released")

    def _derive(self, upstream: Handle, link: _Window) -> Handle:
        if link.device is not None:
            _check_device(upstream, link.device)
        return upstream.window(link.shape, link.coords)

    def _declare(self, upstream: TensorInfo | None, link: _Window | None) -> TensorInfo:
        if upstream is None or link is None:
            raise self._null_error()
        whole = upstream.quantization
        return TensorInfo(
            link.shape,
            upstream.dtype,
            layout=upstream.layout if len(upstream.layout or "") == len(link.shape) else None,
            quantization=whole if whole and whole.axis is None else None,
        )


def known_shape(tensor: TensorBase) -> tuple[Dimension, ...] | None:
    """As much of a parent's shape as is known now."""
    if isinstance(tensor, LazyTensor) and not isinstance(tensor, SubTensor):
        return tensor._known_info().shape
    return tensor.shape


def _check_fits(parent: tuple[Dimension, ...] | None, window: _Window) -> None:
    dims = (None,) * len(window.shape) if parent is None else parent
    rank = len(dims)
    sizes = [size if isinstance(size, int) else -1 for size in dims]
    shape, coords = per_axis(window.shape, "shape", rank), per_axis(window.coords, "coords", rank)
    check(lib.pt_shape_check_window(rank, sizes, shape, coords))


def _check_device(parent: Handle, device: Device) -> None:
    if parent.device != device:
        raise TargetError(
            f"the window is for {target_name(device)!r}, but its parent is on "
            f"{target_name(parent.device)!r}: move the parent with to(target=...)"
        )
