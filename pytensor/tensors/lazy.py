"""Tensors that find their memory at each use, by following a chain to a Handle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn, Protocol

from pytensor._core import Handle, fast
from pytensor.errors import StateError
from pytensor.tensors import views
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, TensorBase, tensor_of_handle


class Link(Protocol):
    """What a lazy tensor points at, and how. It is immutable, so threads see one whole state."""

    @property
    def source(self) -> Handle | LazyTensor: ...


class LazyTensor(TensorBase):
    """The base of SubTensor and IOTensor. Chains are walked in loops, so any length works."""

    __slots__ = ("_is_source", "_link")
    _link: Any
    _is_source: bool  # whether another has ever pointed at this one

    def _derive(self, upstream: Handle, link: Any) -> Handle:
        """This tensor's view, given that of its source."""
        raise NotImplementedError

    def _declare(self, upstream: TensorInfo | None, link: Any) -> TensorInfo:
        """What is known of it with no memory, given the same of its source."""
        raise NotImplementedError

    def _null_error(self) -> Exception:
        raise NotImplementedError

    def _chain(self) -> Iterator[tuple[LazyTensor, Link | None]]:
        """Each lazy tensor from this one on, with its link. Only the last link can be None."""
        node: Handle | LazyTensor | None = self
        while isinstance(node, LazyTensor):
            link = node._link
            yield node, link
            node = link and link.source

    def _end(self, chain: list[tuple[LazyTensor, Link | None]]) -> Handle:
        last, link = chain[-1]
        if link is None:
            raise last._null_error()
        assert isinstance(link.source, Handle)
        return link.source

    def _view(self) -> Handle:
        link = self._link
        if link is not None and type(link.source) is Handle:
            return self._derive(link.source, link)
        chain = list(self._chain())
        handle = self._end(chain)
        for node, link in reversed(chain):
            handle = node._derive(handle, link)
        return handle

    def _root_handle(self) -> Handle:
        return self._end(list(self._chain()))

    def _known_info(self) -> TensorInfo:
        """Its description now or, if it has no shaped memory, what it is declared to have."""
        with suppress(StateError):
            return views.info_of(self._view())
        info = None
        for node, link in reversed(list(self._chain())):
            info = node._declare(info, link)
        assert info is not None
        return info

    def tensor(self) -> Tensor:
        """Return a plain Tensor of the memory that this shows now. It follows no later change."""
        return tensor_of_handle(self._view().clone())

    def release(self) -> None:
        self._link = None
        fast.drain()

    def __copy__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied: use tensor(), or to() for data")

    def __deepcopy__(self, memo: object) -> NoReturn:
        self.__copy__()
