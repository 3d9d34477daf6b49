"""Opaque holds on root buffers, for work that outlives a tensor."""

from __future__ import annotations

import warnings
from collections import Counter
from typing import NoReturn, Self

from pytensor._core import fast, ffi, lib
from pytensor._core.calls import CData, root_of
from pytensor._core.descriptions import AllocationDescription, describe
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import StateError
from pytensor.tensors.creation import checked_address
from pytensor.tensors.tensor import TensorBase, root_address

# Makes "look at the buffer" and "give it up" exclude each other, since C runs without the GIL.
_lock = ForkSafeLock()
_counts: Counter[int] = Counter()


def _buffer(address: int) -> CData:
    return ffi.cast("pt_buffer *", address)


def reference_counts() -> dict[int, int]:
    """How many TensorReferences hold each root, dropped ones too, by allocation id."""
    with _lock:
        return dict(_counts)


class TensorReference:
    """One reference on a tensor's root, with no access to the data.

    It never lets go by itself, since the work that it guards may still be running. Dropped without
    `unref()`, it warns, and the buffer stays in `memory.live()`.
    """

    __slots__ = ("__weakref__", "_address", "_allocation_id")

    def __init__(self, tensor: TensorBase) -> None:
        self._address: int | None = None
        if not isinstance(tensor, TensorBase):
            raise TypeError(f"expected a tensor, got {type(tensor).__name__}: use as_tensor")
        handle = tensor._root_handle()
        lib.pt_buffer_retain(root_of(handle))
        self._take(handle.root)

    def _take(self, address: int) -> None:
        root = describe(_buffer(address))
        with _lock:
            self._address, self._allocation_id = address, root.allocation_id if root else 0
            _counts[self._allocation_id] += 1

    @classmethod
    def adopt(cls, address: int) -> Self:
        """Take over a reference on a pt_buffer, such as one that `detach` gave."""
        self = cls.__new__(cls)
        self._address = None
        self._take(checked_address(address))
        return self

    def detach(self) -> int:
        """Hand the reference to C, as the address of a pt_buffer (0 with no buffer)."""
        with _lock:
            address = self._root()
            if self._address is not None:
                self._address = None
                _counts[self._allocation_id] -= 1
                if not _counts[self._allocation_id]:
                    del _counts[self._allocation_id]
        return address

    def unref(self) -> None:
        """Give the reference up."""
        lib.pt_buffer_release(_buffer(self.detach()))
        fast.drain()

    def _root(self) -> int:
        address = self._address
        if address is None and self._allocation_id:
            raise StateError("this TensorReference has been given up, by unref() or detach()")
        return address or 0

    def describe(self) -> AllocationDescription | None:
        """The root's description, or None with no buffer."""
        fast.drain()
        with _lock:
            return describe(_buffer(self._root()))

    @property
    def total_bytes(self) -> int:
        """The size of the whole root."""
        root = self.describe()
        return root.requested_bytes if root else 0

    def shares_buffer_with(self, other: TensorBase | TensorReference) -> bool:
        root = self._root()
        return root != 0 and root == root_address(other)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._address is not None:
            self.unref()

    def __del__(self) -> None:
        if self._address:
            message = f"{self!r} was dropped without unref(), so its buffer stays alive"
            warnings.warn(message, ResourceWarning, stacklevel=2)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a TensorReference cannot be copied or pickled: make another from a tensor")

    def __repr__(self) -> str:
        with _lock:
            root = describe(_buffer(self._address or 0))
        if root is None:
            return "<TensorReference to nothing>"
        name = f" {root.name!r}" if root.name else ""
        size = f"{root.requested_bytes} bytes"
        return f"<TensorReference to allocation {root.allocation_id}{name}, {size}>"


class ReferenceSet:
    """One TensorReference for each distinct root among the tensors added."""

    __slots__ = ("_references",)

    def __init__(self) -> None:
        self._references: dict[int, TensorReference] = {}

    def add(self, tensor: TensorBase) -> None:
        reference = TensorReference(tensor)
        root = reference._root()
        with _lock:
            is_new = root and self._references.setdefault(root, reference) is reference
        if not is_new:
            reference.unref()

    def __len__(self) -> int:
        return len(self._references)

    @property
    def total_bytes(self) -> int:
        with _lock:
            return sum(reference.total_bytes for reference in list(self._references.values()))

    def unref(self) -> None:
        """Give every reference up. The set is then empty, and can be used again."""
        with _lock:
            references, self._references = self._references, {}
        for reference in references.values():
            reference.unref()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unref()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ReferenceSet cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<ReferenceSet of {len(self)} roots, {self.total_bytes} bytes>"
