"""What a root buffer says of itself."""

from typing import NamedTuple

from pytensor._core import check, lib, origins
from pytensor._core.calls import CData, address_of, py_text, struct


class AllocationDescription(NamedTuple):
    """The facts about one buffer, as `describe()` and `memory.live()` return them.

    Attributes:
        requested_bytes: its size.
        allocated_bytes: what its allocator set aside for it; if that is "paged", the pages in use
            as last counted, which `memory.live()` and `memory.stats()` do afresh.
        allocator_name: such as "pool", or "borrowed" for another library's memory.
        allocation_id: a number from 1 that no other buffer in this process ever has.
        has_single_reference: whether nothing of pytensor's holds it but whatever was asked.
        ptr: its address, or a device's handle.
        name: what it was named, such as its model or port.
        origin: the "path:line" that made it, if origins were being tracked.
    """

    requested_bytes: int
    allocated_bytes: int
    allocator_name: str
    allocation_id: int
    has_single_reference: bool
    ptr: int
    name: str | None
    origin: str | None


def counted_bytes(root: AllocationDescription) -> int:
    """What the buffer counts for in the totals."""
    return root.allocated_bytes if root.allocator_name == "paged" else root.requested_bytes


def read_description(found: CData) -> AllocationDescription:
    """From a pt_allocation_description."""
    return AllocationDescription(
        found.requested_bytes,
        found.allocated_bytes,
        py_text(found.allocator_name) or "",
        found.allocation_id,
        found.has_single_reference,
        address_of(found.ptr),
        py_text(found.name),
        origins.line_of(origin) if (origin := py_text(found.origin)) else None,
    )


def describe(buffer: CData, *, own_references: int = 0) -> AllocationDescription | None:
    """Of a pt_buffer that the caller holds; None for NULL. Those references are not counted."""
    if not buffer:
        return None
    found = struct("pt_allocation_description")
    check(lib.pt_buffer_describe(buffer, found))
    found.has_single_reference = found.reference_count - own_references == 1
    return read_description(found)
