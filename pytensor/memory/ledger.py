"""The C ledger's totals, list and settings."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from pytensor._core import check, copies, fast, ffi, lib, origins
from pytensor._core.calls import CData, struct
from pytensor._core.descriptions import AllocationDescription, read_description
from pytensor._core.devices import parse_target
from pytensor._core.switches import Switch
from pytensor.memory.accounts import current_footprint, open_accounts
from pytensor.memory.counts import read_count
from pytensor.memory.resident import Footprint
from pytensor.tensors import backends

process_is_limited = Switch()  # for runs that have no time to ask the ledger


class Stats(NamedTuple):
    """The ledger's totals, as `memory.stats` returns them. Sizes are in bytes, as requested.

    Attributes:
        num_allocs: how many buffers pytensor has allocated so far, freed ones included.
        bytes_in_use: the size of those that are still alive.
        peak_bytes_in_use: the most of that at once, since the start or `reset_peak`.
        largest_alloc_size: the largest buffer so far.
        bytes_limit: what `set_limit` was given, or None.
        bytes_cached: freed memory that the pool keeps for reuse.
        bytes_borrowed: other owners' memory that tensors wrap, such as arrays and mapped files.
        bytes_copied: the total of the copies that pytensor has made without being asked.
    """

    num_allocs: int
    bytes_in_use: int
    peak_bytes_in_use: int
    largest_alloc_size: int
    bytes_limit: int | None
    bytes_cached: int
    bytes_borrowed: int
    bytes_copied: int


class Mark(int):
    """The last allocation's id, which also remembers how large the process was."""

    footprint: Footprint


def stats(*, target: str | None = None) -> Stats:
    """Return how much memory pytensor holds, and has held.

    Args:
        target: one device, such as "cpu" or "cuda:1"; by default, all of them together.

    Raises:
        TargetError: `target` is not the name of a device.

    >>> import pytensor as pt
    >>> before = pt.memory.stats().bytes_in_use
    >>> frame = pt.empty(1000, "uint8")
    >>> pt.memory.stats().bytes_in_use - before
    1000
    """
    device = ffi.NULL if target is None else ffi.new("pt_device *", parse_target(target))
    backends.release_finished()
    fast.drain()
    lib.pt_paged_count(ffi.NULL)
    return read_stats(device)


def read_stats(device: CData = ffi.NULL) -> Stats:
    """Runs no deleter, so it suits a thread that is not the user's."""
    found = struct("pt_memory_stats")
    check(lib.pt_memory_get_stats(device, found))
    read = Stats(*(getattr(found, field) for field in Stats._fields))
    return read._replace(bytes_limit=None) if found.bytes_limit < 0 else read


def reset_peak() -> None:
    """Start measuring `peak_bytes_in_use` afresh, for the process and for each loaded model."""
    fast.drain()
    lib.pt_paged_count(ffi.NULL)
    lib.pt_memory_reset_peak()
    for account in open_accounts():
        lib.pt_account_reset_peak(account.runs)


def set_limit(nbytes: int | None) -> None:
    """Limit the memory that pytensor allocates in this process, over all devices.

    An allocation that would take `bytes_in_use` past the limit raises OutOfMemoryError. To limit
    one model, pass `memory_limit` to `Computation.load`.

    Args:
        nbytes: the limit, or None to remove it.

    Raises:
        TypeError, ArgumentError: `nbytes` is not an integer, or is negative.
    """
    limit = -1 if nbytes is None else read_count(nbytes, "the limit must be a number of bytes")
    fast.drain()
    lib.pt_paged_count(ffi.NULL)
    lib.pt_memory_set_limit(limit)
    process_is_limited.set(nbytes is not None)


def trim() -> None:
    """Give the freed memory that the pool keeps for reuse back to the system, all of it and now."""
    fast.drain()
    lib.pt_memory_trim()


def revoke_handles() -> int:
    """Free the shared tensors that were sent to another process and never received.

    It is for messages that nobody will read, as after a worker was killed. Reading one of them
    later raises StateError.

    Returns:
        How many there were.
    """
    from pytensor.tensors import handover

    return handover.revoke()


def track(on: bool = True) -> None:
    """Start or stop recording the file and line that make each buffer, for `report` and `live`.

    Args:
        on: False stops it, except inside a `leak_check` or `trace`, which always record.
    """
    fast.drain()
    origins.tracking.set(bool(on))


def mark() -> int:
    """Mark this moment, so that `report` and `live` can show only what is made after it.

    Returns:
        A value for their argument `since`.
    """
    fast.drain()
    made = Mark(lib.pt_memory_mark())
    made.footprint = current_footprint()
    return made


def live(since: int | None = None) -> list[AllocationDescription]:
    """List the buffers that are alive, borrowed ones too, oldest first.

    Args:
        since: a result of `mark`, to leave out what was made before it.

    >>> import pytensor as pt
    >>> since = pt.memory.mark()
    >>> mask = pt.zeros(16, "uint8", name="mask")
    >>> [(each.name, each.requested_bytes) for each in pt.memory.live(since)]
    [('mask', 16)]
    """
    return [read_description(entry) for entry in census(since)]


def census(since: int | None) -> Iterator[CData]:
    """The pt_allocation_description of each live buffer, good until the iterator ends."""
    start = 0 if since is None else read_count(since, "'since' must come from memory.mark()")
    backends.release_finished()
    fast.drain()
    lib.pt_paged_count(ffi.NULL)
    out = ffi.new("pt_census **")
    check(lib.pt_census_take(start, out))
    with ffi.gc(out[0], lib.pt_census_destroy) as taken:
        for position in range(lib.pt_census_count(taken)):
            yield lib.pt_census_at(taken, position)


def no_copies() -> AbstractContextManager[None]:
    """Forbid hidden copies inside a `with` block, on every thread.

    A call that would have to copy without being asked raises CopyRequiredError instead.

    >>> import pytensor as pt
    >>> with pt.memory.no_copies():
    ...     shared = pt.as_tensor(bytearray(3))  # a list would need a copy, and would raise
    """
    fast.drain()
    return copies.forbidden.held()
