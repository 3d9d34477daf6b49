"""Ctrl-C: taking it at a safe point, and stopping the runs in flight."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pytensor as pt
from pytensor.cli.account import Account, Results
from pytensor.comparing.values import Value

_T = TypeVar("_T")

_POLL_SECONDS = 0.02


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Gives a function that raises KeyboardInterrupt if one has come. A second is raised at once.

    Raised wherever it lands, one may be dropped by a finalizer, or leave a future's lock held.
    """
    has_come = False

    def note(*_: object) -> None:
        nonlocal has_come
        has_come = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def check() -> None:
        if has_come:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield check
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield check
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    check()


class Jobs:
    """Threads that run a model, since a thread that is inside a runtime cannot take a signal."""

    def __init__(self, count: int, account: Account, check_interrupt: Callable[[], None]) -> None:
        self.count, self._account, self._check_interrupt = count, account, check_interrupt
        self._threads = ThreadPoolExecutor(count, "pytensor-job")
        self._in_flight: dict[int, pt.Binding] = {}  # by thread
        self._is_closing = False

    def start(self, job: Callable[..., _T], *arguments: Any) -> Future[_T]:
        return self._threads.submit(job, *arguments)

    def wait_for(self, future: Future[_T]) -> _T:
        """Its result, unless Ctrl-C comes first."""
        while not future.done():
            self._check_interrupt()
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
        return future.result()

    def run(self, model: pt.Computation, inputs: Mapping[str, Value]) -> Results:
        """One run, from within a job."""
        binding = self._in_flight[threading.get_ident()] = model.bind()
        try:
            if self._is_closing:
                raise pt.CancelledError("the command is ending")
            return self._account.run(binding, inputs)
        finally:
            del self._in_flight[threading.get_ident()]

    def close(self) -> None:
        """Stop the runs in flight, or wait for them where the service cannot."""
        self._is_closing = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        while bindings := list(self._in_flight.values()):  # again, as one may not have begun yet
            for binding in bindings:
                with suppress(pt.ArgumentError):
                    binding.cancel()
            time.sleep(_POLL_SECONDS / 10)
        self._threads.shutdown()
