"""The C ledger's totals, list and settings."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from operator import index
from typing import NamedTuple

from pytensor._core import check, copies, fast, ffi, lib, origins, pending
from pytensor._core.calls import CData, struct
from pytensor._core.descriptions import AllocationDescription, read_description
from pytensor._core.devices import parse_target
from pytensor.errors import ArgumentError

_INT64_MAX = 2**63 - 1


class Stats(NamedTuple):
    """Sizes are as requested, of memory that pytensor allocated, unless the name says otherwise."""

    num_allocs: int
    bytes_in_use: int
    peak_bytes_in_use: int
    largest_alloc_size: int
    bytes_limit: int | None
    bytes_cached: int
    bytes_borrowed: int
    bytes_copied: int


def stats(*, target: str | None = None) -> Stats:
    """The totals of every device, or of one."""
    device = ffi.NULL if target is None else ffi.new("pt_device *", parse_target(target))
    pending.collect()
    fast.drain()
    return read_stats(device)


def read_stats(device: CData = ffi.NULL) -> Stats:
    """Runs no deleter, so it suits a thread that is not the user's."""
    found = struct("pt_memory_stats")
    check(lib.pt_memory_get_stats(device, found))
    read = Stats(*(getattr(found, field) for field in Stats._fields))
    return read._replace(bytes_limit=None) if found.bytes_limit < 0 else read


def reset_peak() -> None:
    """Restart the peak from what is in use now."""
    fast.drain()
    lib.pt_memory_reset_peak()


def set_limit(nbytes: int | None) -> None:
    """Make an allocation that would take `bytes_in_use` past `nbytes` raise OutOfMemoryError."""
    limit = -1 if nbytes is None else read_count(nbytes, "the limit must be a number of bytes")
    fast.drain()
    lib.pt_memory_set_limit(limit)


def trim() -> None:
    """Give the pool's cached blocks back to the system."""
    fast.drain()
    lib.pt_memory_trim()


def revoke_handles() -> int:
    """Stop holding the shared tensors that were sent and not yet received, and say how many.

    It is for messages that nobody will read, as after a worker was killed. Reading one of them
    later raises StateError.
    """
    from pytensor._core import handover

    return handover.revoke()


def track(on: bool = True) -> None:
    """Record each new root's file and line, or stop. An open `leak_check` or `trace` goes on."""
    fast.drain()
    origins.tracking.set(bool(on))


def mark() -> int:
    """A point for `since=`."""
    fast.drain()
    return int(lib.pt_memory_mark())


def live(since: int | None = None) -> list[AllocationDescription]:
    """Each live root, borrowed ones too, oldest first."""
    return [read_description(entry) for entry in census(since)]


def census(since: int | None) -> Iterator[CData]:
    """The pt_allocation_description of each, good until the iterator ends."""
    start = 0 if since is None else read_count(since, "'since' must come from memory.mark()")
    pending.collect()
    fast.drain()
    out = ffi.new("pt_census **")
    check(lib.pt_census_take(start, out))
    with ffi.gc(out[0], lib.pt_census_destroy) as taken:
        for position in range(lib.pt_census_count(taken)):
            yield lib.pt_census_at(taken, position)


def no_copies() -> AbstractContextManager[None]:
    """Inside it, an implicit copy on any thread raises CopyRequiredError."""
    fast.drain()
    return copies.forbidden.held()


def read_count(given: int, rule: str) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"{rule}, or be None; got {given!r}")
    if index(given) < 0:
        raise ArgumentError(f"{rule}, or be None; got {given!r}")
    return min(index(given), _INT64_MAX)
