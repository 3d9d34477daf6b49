"""What `allocator=` names."""

from typing import Protocol, TypeAlias

from pytensor._core import lib
from pytensor._core.calls import CData
from pytensor.errors import ArgumentError


class OwnAllocator(Protocol):
    """An object that stands for a pt_allocator, as an Arena does."""

    def _pt_allocator(self) -> CData: ...


AllocatorLike: TypeAlias = str | OwnAllocator

_BUILT_IN = {
    "pool": lib.pt_allocator_pool,
    "system": lib.pt_allocator_system,
    "shared": lib.pt_allocator_shared,
    "paged": lib.pt_allocator_paged,
}


def find_allocator(allocator: AllocatorLike) -> CData:
    """The pt_allocator, which is good while the result is held."""
    if isinstance(allocator, str) and allocator in _BUILT_IN:
        return _BUILT_IN[allocator]()
    if hasattr(allocator, "_pt_allocator"):
        return allocator._pt_allocator()
    names = ", ".join(map(repr, _BUILT_IN))
    raise ArgumentError(f"unknown allocator {allocator!r}: use {names} or an Arena")
