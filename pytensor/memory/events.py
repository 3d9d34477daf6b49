"""Hands what happens in the ledger to a listener, on a thread of its own."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import NamedTuple

from pytensor._core import check, fast, ffi, lib, origins
from pytensor._core.calls import CData, py_text

_CAPACITY_BYTES = 32 << 20
_PERIOD_SECONDS = 0.02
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


def now_ns() -> int:
    """On the events' clock."""
    return int(lib.pt_recorder_now_ns())


# It is given the new events, which may be none, and how many have been dropped so far.
Listener = Callable[[Iterator[Event], int], None]


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` regularly, and once more at the end, where what it raised is raised again.

    The child of a fork is not listened to.
    """
    out = ffi.new("pt_recorder **")
    check(lib.pt_recorder_create(_CAPACITY_BYTES, out))
    recorder = ffi.gc(out[0], lib.pt_recorder_destroy)
    process, stop = os.getpid(), threading.Event()
    failures: list[Exception] = []

    def deliver() -> None:
        with closing(_paced(_read(lib.pt_recorder_take(recorder)))) as events:
            listener(events, lib.pt_recorder_dropped_count(recorder))

    def keep_delivering() -> None:
        try:
            while not stop.wait(_PERIOD_SECONDS):
                deliver()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=keep_delivering, name="pytensor events", daemon=True)
    thread.start()
    try:
        yield
    finally:
        if os.getpid() == process:
            stop.set()
            thread.join()
            with recorder:
                if failures:
                    raise failures[0]
                fast.drain()
                deliver()


def _paced(events: Iterator[Event]) -> Generator[Event, None, None]:
    yield from islice(events, _BACKLOG_EVENTS)
    with origins.backlog.held():
        yield from events


def _read(event: CData) -> Iterator[Event]:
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
            py_text(event.origin),
        )
        event = event.next
