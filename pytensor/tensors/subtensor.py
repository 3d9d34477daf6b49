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
    """The window of `shape` at `coords` in `parent`, which it keeps alive and follows.

    It is never clamped: one that sticks out raises BoundsError, at once if the parent's shape is
    known, else at use. With no arguments it is null.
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
        """Move the window within its parent."""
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
        """A new owner of this window. This one becomes null."""
        moved = SubTensor()
        moved._link, self._link = self._link, None
        return moved

    @property
    def is_null(self) -> bool:
        return self._link is None

    @property
    def parent(self) -> TensorBase:
        return self._window().parent

    @property
    def coords(self) -> Shape:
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
