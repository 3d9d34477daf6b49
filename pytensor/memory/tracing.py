"""The ledger's events and the models' runs, in the Chrome JSON format that Perfetto reads."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Any, BinaryIO

from pytensor._core import origins
from pytensor.memory.events import Event, listening, now_ns, read_events
from pytensor.memory.ledger import stats

_Record = dict[str, Any]
_RECORDS_PER_WRITE = 1000
open_traces: list["_Writer"] = []


@contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Record a `with` block's allocations, frees, hidden copies and runs, for Perfetto to show.

    Args:
        path: the JSON file to write. It is complete when the block ends, even by an exception.

    Raises:
        OSError: the file cannot be written.
    """
    # Unbuffered, so that the child of a fork has nothing to write a second time.
    with open(os.fspath(path), "wb", buffering=0) as file, origins.tracking.held():  # noqa: PTH123
        writer = _Writer(file)
        open_traces.append(writer)
        try:
            with listening(writer.add, read_events):
                yield
        finally:
            open_traces.remove(writer)
            writer.finish()


def begin_run(model: str) -> ExitStack:
    """Start a run in each open trace. Close the result when the run is over."""
    with ExitStack() as stack:
        for writer in open_traces.copy():
            stack.enter_context(writer.run(model))
        return stack.pop_all()


class _Writer:
    def __init__(self, file: BinaryIO) -> None:
        from json import dumps

        self._dumps = dumps
        self._file = file
        self._process = os.getpid()
        self._start_ns = now_ns()
        self._runs: deque[_Record] = deque()
        self._dropped = 0
        totals = stats()
        first = self._counter(self._start_ns, totals.bytes_in_use, totals.bytes_borrowed)
        self._write('{"displayTimeUnit": "ms", "traceEvents": [\n' + dumps(first))

    @contextmanager
    def run(self, model: str) -> Iterator[None]:
        start_ns = now_ns()
        try:
            yield
        finally:
            record = self._record("X", "run", model, start_ns)
            record.update(dur=(now_ns() - start_ns) / 1000, tid=threading.get_native_id())
            if os.getpid() == self._process:
                self._runs.append(record)

    def add(self, events: Iterator[Event], dropped: int) -> None:
        self._dropped = dropped
        finished_runs = (self._runs.popleft() for _ in range(len(self._runs)))
        records = chain(chain.from_iterable(map(self._records_of, events)), finished_runs)
        while batch := list(islice(records, _RECORDS_PER_WRITE)):
            self._write(",\n" + self._dumps(batch)[1:-1])

    def finish(self) -> None:
        if os.getpid() == self._process:
            self._write(f'\n], "otherData": {{"dropped_events": {self._dropped}}}}}\n')

    def _records_of(self, event: Event) -> Iterator[_Record]:
        record = self._record("i", event.kind, event.kind, event.time_ns)
        if event.kind == "copy":
            yield record | {"s": "p", "args": {"bytes": event.nbytes, "reason": event.name}}
            return
        about = {
            "bytes": event.nbytes,
            "allocation_id": event.allocation_id,
            "allocator": event.allocator,
            "name": event.name,
            "origin": event.origin,
        }
        yield record | {"s": "p", "args": about}
        yield self._counter(event.time_ns, event.bytes_in_use, event.bytes_borrowed)

    def _counter(self, time_ns: int, in_use: int, borrowed: int) -> _Record:
        totals = {"bytes_in_use": in_use, "bytes_borrowed": borrowed}
        return self._record("C", "memory", "memory", time_ns) | {"args": totals}

    def _record(self, phase: str, category: str, name: str, time_ns: int) -> _Record:
        return {
            "ph": phase,
            "cat": category,
            "name": name,
            "ts": (time_ns - self._start_ns) / 1000,
            "pid": self._process,
            "tid": self._process,
        }

    def _write(self, text: str) -> None:
        data = memoryview(text.encode())
        while data:
            data = data[self._file.write(data) :]
