"""One command queue, and the buffers that its work in flight holds."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pytensor._core import Handle, fast, lib
from pytensor._core.calls import address_of, root_of
from pytensor._core.devices import Device, target_name
from pytensor.errors import TargetError
from pytensor.targets.opencl.library import cl, translated_errors
from pytensor.tensors.reference import ReferenceSet
from pytensor.tensors.tensor import tensor_of_handle

# Past this many commands the caller waits for the oldest, so that a loop cannot pile up memory.
_MOST_IN_FLIGHT = 16
_WATCHER_IDLE_SECONDS = 1.0


class _Work(NamedTuple):
    event: Any
    references: ReferenceSet


class Queue:
    """Commands run in the order of `submit`, even if the user's queue is out of order."""

    def __init__(self, device: Device, raw: Any) -> None:
        self.device, self.raw, self.context = device, raw, raw.context
        self.target = target_name(device)
        self.kernels: dict[object, tuple[Any, int]] = {}
        unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._needs_barriers = bool(raw.properties & unordered)
        self._in_flight: deque[_Work] = deque()
        # It also covers each launch, since a kernel's arguments are state that threads share.
        self._changed = threading.Condition()
        self._watcher: threading.Thread | None = None
        self._is_closed = False
        self._failure: int | None = None

    def buffer_of(self, memory: Handle) -> Any:
        """A new pyopencl object for the root's cl_mem."""
        buffer = cl.Buffer.from_int_ptr(address_of(lib.pt_buffer_data(root_of(memory))))
        if buffer.context != self.context:  # it came through DLPack or the C API
            raise TargetError(
                f"this tensor's memory is in another context than that of {self.target!r}: "
                "give pytensor.opencl.use_queue a queue of its context first"
            )
        return buffer

    def submit(self, start: Callable[..., Any], *used: Handle, wait: bool = False) -> Any:
        """Enqueue a command with `start(wait_for=events)`, and hold `used` until its event is over.

        A pyopencl array orders work across queues by its list of events, so the command waits for
        those of any array that lent the memory, and joins them.
        """
        lenders = [held for held in map(fast.held_by, used) if isinstance(held, cl.array.Array)]
        with translated_errors(self.target):
            with self._changed:
                wait = wait or self._is_closed
                self._add_barrier_if_unordered()
                event = start(wait_for=[event for array in lenders for event in array.events])
                self._add_barrier_if_unordered()
                self._in_flight.append(_Work(event, _hold_references(used)))
                if not wait:
                    self._wake_watcher()
            self.raw.flush()
            for array in lenders:
                array.add_event(event)
            if wait:
                event.wait()
        with self._changed:
            oldest = self._in_flight[0] if len(self._in_flight) > _MOST_IN_FLIGHT else None
        _wait_for(oldest)
        self.release_finished(wait=False)
        self._raise_failure()
        return event

    def finish(self) -> None:
        """Wait for all of the queue's work, the user's too."""
        with translated_errors(self.target):
            self.raw.finish()
        self.release_finished(wait=True)
        self._raise_failure()

    def release_finished(self, *, wait: bool) -> None:
        """Let go of what finished work holds."""
        if wait:
            with self._changed:
                started = list(self._in_flight)
            for work in started:
                _wait_for(work)
        with self._changed:
            while self._in_flight and self._in_flight[0].event.command_execution_status <= 0:
                event, references = self._in_flight.popleft()
                self._failure = self._failure or event.command_execution_status
                references.unref()

    def close(self) -> None:
        """Finish our work and stop the watcher. Any later command is waited for at once."""
        with self._changed:
            self._is_closed, watcher = True, self._watcher
            self._changed.notify()
        self.release_finished(wait=True)
        if watcher is not None:
            watcher.join()

    def _add_barrier_if_unordered(self) -> None:
        if self._needs_barriers:
            cl.enqueue_barrier(self.raw)

    def _wake_watcher(self) -> None:
        self._changed.notify()
        if self._watcher is None:
            watcher = threading.Thread(target=self._watch, name="pytensor-opencl", daemon=True)
            with suppress(RuntimeError):  # no thread can start while the interpreter exits
                watcher.start()
                self._watcher = watcher

    def _watch(self) -> None:
        """Frees memory as work ends, even if the program makes no further call."""
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._in_flight or self._is_closed, _WATCHER_IDLE_SECONDS
                )
                if not self._in_flight:
                    self._watcher = None
                    return
                oldest = self._in_flight[0]
            _wait_for(oldest)
            self.release_finished(wait=False)

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise TargetError(
                f"earlier work on {self.target!r} failed with OpenCL status {failure}, so what it "
                "was to write is unspecified"
            )


def _hold_references(used: tuple[Handle, ...]) -> ReferenceSet:
    references = ReferenceSet()
    for memory in used:
        references.add(tensor_of_handle(memory.clone()))
    return references


def _wait_for(work: _Work | None) -> None:
    if work is not None:
        with suppress(cl.Error):  # `release_finished` reads the status
            work.event.wait()
