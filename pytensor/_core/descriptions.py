"""What a root buffer says of itself."""

from typing import NamedTuple

from pytensor._core import check, lib
from pytensor._core.calls import CData, address_of, py_text, struct


class AllocationDescription(NamedTuple):
    """One root buffer, at the moment that it was asked."""

    requested_bytes: int
    allocated_bytes: int
    allocator_name: str
    allocation_id: int
    has_single_reference: bool
    ptr: int
    name: str | None
    origin: str | None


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
        py_text(found.origin),
    )


def describe(buffer: CData) -> AllocationDescription | None:
    """Of a pt_buffer that the caller holds; None for NULL."""
    if not buffer:
        return None
    found = struct("pt_allocation_description")
    check(lib.pt_buffer_describe(buffer, found))
    return read_description(found)
