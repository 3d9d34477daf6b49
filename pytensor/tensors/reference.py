"""Opaque holds on root buffers, for work that outlives a tensor."""

from __future__ import annotations

import itertools
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NoReturn, Self

from pytensor._core import Handle, fast, ffi, lib
from pytensor._core.calls import CData, in_one_step, root_of
from pytensor._core.descriptions import AllocationDescription, describe
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import StateError
from pytensor.tensors.creation import checked_address
from pytensor.tensors.tensor import TensorBase, check_is_tensor, root_address

# The references that have not been given up, dropped ones too: each one's allocation id, by serial.
_outstanding: dict[int, int] = {}
_serials = itertools.count()
# Makes "look at the buffer" and "give it up" exclude each other, since C runs without the GIL.
_lock = ForkSafeLock()


def _buffer(address: int) -> CData:
    return ffi.cast("pt_buffer *", address)


def reference_counts() -> dict[int, int]:
    """How many TensorReferences hold each root, dropped ones too, by allocation id."""
    return Counter(_outstanding.copy().values())


class TensorReference:
    """Keeps a tensor's whole buffer alive for work that outlives the tensor, such as a C callback.

    It gives no access to the data, and never lets go by itself, since that work may still be
    running. Call `unref()`, or leave a `with` block. One that is dropped instead warns, and its
    buffer stays in `memory.live()`.

    Args:
        tensor: any tensor or view on the buffer.

    >>> import pytensor as pt
    >>> with pt.TensorReference(pt.empty(100, "uint8")[:1]) as held:
    ...     held.total_bytes
    100
    """

    __slots__ = ("__weakref__", "_address", "_allocation_id", "_serial")

    def __init__(self, tensor: TensorBase) -> None:
        self._address: int | None = None
        check_is_tensor(tensor)
        handle = tensor._root_handle()
        try:
            self._take(handle.root, partial(lib.pt_buffer_retain, root_of(handle)))
        except BaseException:
            self.__exit__()
            raise

    def _take(self, address: int, *first: Callable[[], object]) -> None:
        root = describe(_buffer(address))
        self._allocation_id, self._serial = root.allocation_id if root else 0, next(_serials)
        in_one_step(
            *first,
            partial(setattr, self, "_address", address),
            partial(_outstanding.__setitem__, self._serial, self._allocation_id),
        )

    def _give_up(self, *, release: bool) -> int:
        address = self._root()
        steps: list[Callable[[], object]] = [
            partial(setattr, self, "_address", None),
            partial(_outstanding.pop, self._serial, 0),
        ]
        if release:
            steps.append(partial(lib.pt_buffer_release, _buffer(address)))
        in_one_step(*steps)
        return address

    @classmethod
    def adopt(cls, address: int) -> Self:
        """Make a TensorReference that takes over a reference from C.

        Args:
            address: that of a `pt_buffer`, such as `detach` returns.
        """
        self = cls.__new__(cls)
        self._address = None
        self._take(checked_address(address))
        return self

    def detach(self) -> int:
        """Hand the reference to C, which later calls `pt_buffer_release`.

        Returns:
            The address of the `pt_buffer`, or 0 if the tensor had none.

        Raises:
            StateError: it has been given up already.
        """
        return _lock.call(partial(self._give_up, release=False))

    def unref(self) -> None:
        """Give the reference up. The buffer is freed if nothing else holds it.

        Raises:
            StateError: it has been given up already.
        """
        _lock.call(partial(self._give_up, release=True))
        fast.drain()

    def _root(self) -> int:
        address = self._address
        if address is None and self._allocation_id:
            raise StateError("this TensorReference has been given up, by unref() or detach()")
        return address or 0

    def describe(self) -> AllocationDescription | None:
        """Return the buffer's AllocationDescription, or None if the tensor had no buffer."""
        fast.drain()
        return _lock.call(lambda: describe(_buffer(self._root())))

    @property
    def total_bytes(self) -> int:
        """The size of the whole buffer."""
        root = self.describe()
        return root.requested_bytes if root else 0

    def shares_buffer_with(self, other: TensorBase | TensorReference) -> bool:
        """Return whether a tensor or another TensorReference has the same buffer."""
        root = self._root()
        return root != 0 and root == root_address(other)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._address is not None:
            self.unref()

    def __del__(self) -> None:
        if getattr(self, "_address", None):  # it may not have been made in full
            message = f"{self!r} was dropped without unref(), so its buffer stays alive"
            warnings.warn(message, ResourceWarning, stacklevel=2)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a TensorReference cannot be copied or pickled: make another from a tensor")

    def __repr__(self) -> str:
        root = _lock.call(lambda: describe(_buffer(self._address or 0)))
        if root is None:
            return "<TensorReference to nothing>"
        name = f" {root.name!r}" if root.name else ""
        size = f"{root.requested_bytes} bytes"
        return f"<TensorReference to allocation {root.allocation_id}{name}, {size}>"


class ReferenceSet:
    """Keeps the buffers of many tensors alive, with one TensorReference for each distinct buffer.

    Call `unref()`, or leave a `with` block, when the work that uses them is done.

    >>> import pytensor as pt
    >>> whole = pt.empty(8, "uint8")
    >>> with pt.ReferenceSet() as held:
    ...     held.add(whole[:4])
    ...     held.add(whole[4:])
    ...     len(held), held.total_bytes
    (1, 8)
    """

    __slots__ = ("_references",)

    def __init__(self) -> None:
        self._references: dict[int, TensorReference] = {}

    def add(self, tensor: TensorBase) -> None:
        """Hold this tensor's buffer, unless the set holds it already."""
        check_is_tensor(tensor)
        _lock.call(self._add_root_of, tensor._root_handle())

    def _add_root_of(self, handle: Handle) -> None:
        """The set has the reference before that holds anything, so an exception cannot lose it."""
        if handle.root:
            empty = TensorReference.__new__(TensorReference)
            empty._address = None
            reference = self._references.setdefault(handle.root, empty)
            if reference._address is None:
                reference._take(handle.root, partial(lib.pt_buffer_retain, root_of(handle)))

    def _held(self) -> list[TensorReference]:
        return [each for each in [*self._references.values()] if each._address]

    def __len__(self) -> int:
        return len(self._held())

    @property
    def total_bytes(self) -> int:
        """The size of the buffers that it holds, added up."""
        return _lock.call(lambda: sum(each.total_bytes for each in self._held()))

    def unref(self) -> None:
        """Give every reference up. The set is then empty, and can be used again."""
        _lock.call(self._unref_all)

    def _unref_all(self) -> None:
        for root, reference in [*self._references.items()]:
            reference.__exit__()
            self._references.pop(root, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unref()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ReferenceSet cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<ReferenceSet of {len(self)} roots, {self.total_bytes} bytes>"
