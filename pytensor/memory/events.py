"""Hands what happens in the ledger to a listener, on a thread of its own."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeVar

from pytensor._core import check, fast, ffi, lib, origins
from pytensor._core.calls import CData, address_of, py_text

_CAPACITY_BYTES = 32 << 20
_PERIOD_SECONDS = 0.02
_EARLY_TURNS = 100
_BACKLOG_EVENTS = 2000
_KINDS = {
    lib.PT_EVENT_ALLOCATE: "allocate",
    lib.PT_EVENT_FREE: "free",
    lib.PT_EVENT_COPY: "copy",
    lib.PT_EVENT_RECOUNT: "recount",
}


class Event(NamedTuple):
    kind: str
    time_ns: int
    allocation_id: int
    nbytes: int  # for a recount of pages, the change
    bytes_in_use: int
    bytes_borrowed: int
    allocator: str | None
    name: str | None  # for a copy, its reason
    origin: str | None


class Change(NamedTuple):
    """The sum of events that came one after another, in a short time, from one origin."""

    time_ns: int
    origin: str | None  # with its callers, if those are recorded
    name: str | None  # for copies, their reason
    made: int
    freed: int
    freed_before_last: int  # before the last was made
    nbytes: int  # made, less freed
    peak_bytes: int  # the most that `nbytes` came to on the way
    is_copy: bool


_Read = TypeVar("_Read", Event, Change)


def now_ns() -> int:
    """On the events' clock."""
    return int(lib.pt_recorder_now_ns())


@contextmanager
def listening(
    listener: Callable[[Iterator[_Read], int], None],
    read: Callable[[CData], Iterator[_Read]],
    later_period_seconds: float = _PERIOD_SECONDS,
) -> Iterator[None]:
    """Call `listener` regularly, and once more at the end, where what it raised is raised again.

    It is given what `read` makes of the new events, which may be none, and how many have been
    dropped so far. `later_period_seconds` applies after the first two seconds or so. The child of a
    fork is not listened to.
    """
    out = ffi.new("pt_recorder **")
    check(lib.pt_recorder_create(_CAPACITY_BYTES, out))
    recorder = ffi.gc(out[0], lib.pt_recorder_destroy)
    process, stop = os.getpid(), threading.Event()
    failures: list[Exception] = []

    def deliver() -> None:
        with closing(_paced(read(lib.pt_recorder_take(recorder)))) as events:
            listener(events, lib.pt_recorder_dropped_count(recorder))

    def keep_delivering() -> None:
        try:
            periods = chain(repeat(_PERIOD_SECONDS, _EARLY_TURNS), repeat(later_period_seconds))
            while not stop.wait(next(periods)):
                deliver()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=keep_delivering, name="pytensor events", daemon=True)
    thread.start()
    try:
        yield
    finally:
        with recorder:
            if os.getpid() == process:
                stop.set()
                thread.join()
                if failures:
                    raise failures[0]
                fast.drain()
                deliver()


def _paced(events: Iterator[_Read]) -> Generator[_Read, None, None]:
    yield from islice(events, _BACKLOG_EVENTS)
    with origins.backlog.held():
        yield from events


def read_changes(first: CData, since: int, longest_ns: int) -> Iterator[Change]:
    """Without the roots that were made before the mark `since`."""
    address = address_of(first)
    while address:
        summed = fast.sum_events(address, since, longest_ns)
        address = summed[0]
        yield Change(*summed[1:])


def read_events(event: CData) -> Iterator[Event]:
    """Calls nothing in C, since each call would give the GIL away for a whole time slice."""
    while event:
        yield Event(
            _KINDS[event.kind],
            event.time_ns,
            event.allocation_id,
            event.size_bytes,
            event.bytes_in_use,
            event.bytes_borrowed,
            py_text(event.allocator_name),
            py_text(event.name),
            origins.line_of(origin) if (origin := py_text(event.origin)) else None,
        )
        event = event.next
