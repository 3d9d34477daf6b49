"""The ledger: who holds how much. All of it is process-wide, across threads."""

from contextlib import AbstractContextManager
from typing import NamedTuple

from pytensor._core import check, copies, fast, ffi, lib
from pytensor._core.calls import struct
from pytensor._core.descriptions import AllocationDescription, read_description

__all__ = ["live", "mark", "no_copies", "reset_peak", "stats"]


class Stats(NamedTuple):
    num_allocs: int
    bytes_in_use: int
    peak_bytes_in_use: int
    largest_alloc_size: int
    bytes_limit: int | None
    bytes_cached: int
    bytes_borrowed: int
    bytes_copied: int


def stats() -> Stats:
    fast.drain()
    found = struct("pt_memory_stats")
    check(lib.pt_memory_get_stats(ffi.NULL, found))
    read = Stats(*(getattr(found, field) for field in Stats._fields))
    return read._replace(bytes_limit=None) if found.bytes_limit < 0 else read


def reset_peak() -> None:
    fast.drain()
    lib.pt_memory_reset_peak()


def mark() -> int:
    fast.drain()
    return int(lib.pt_memory_mark())


def live(since: int | None = None) -> list[AllocationDescription]:
    fast.drain()
    out = ffi.new("pt_census **")
    check(lib.pt_census_take(since or 0, out))
    census = ffi.gc(out[0], lib.pt_census_destroy)
    count = lib.pt_census_count(census)
    return [read_description(lib.pt_census_at(census, i)) for i in range(count)]


def no_copies() -> AbstractContextManager[None]:
    return copies.forbidden.held()
