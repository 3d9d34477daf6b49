"""Taking turns: the steps that wait while one run is in flight share the next.

A caller who finds nobody else runs on its own thread. Otherwise a worker runs, so that each caller
can leave at its own deadline while the run goes on for the rest.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from operator import attrgetter
from time import monotonic
from typing import NamedTuple

from pytensor._core import fast
from pytensor.errors import CancelledError, DeadlineError
from pytensor.programs.stopping import CancelToken
from pytensor.programs.streams.engine import Engine
from pytensor.programs.streams.steps import Step, Stop
from pytensor.programs.workers import workers

_TOKEN_POLL_SECONDS = 0.005
# Threads that have just been answered are usually back at once. If the next run left without them,
# they would fall into two groups that take turns for ever. So they get this share of a run's time.
_GRACE_SHARE, _MOST_GRACE_SECONDS = 0.1, 0.005


class Request(NamedTuple):
    steps: Sequence[Step]
    on_end: Callable[[], object]  # called once every step has its outcome. It holds no step


class Turns:
    def __init__(self, engine: Engine, *, can_cancel: bool) -> None:
        self._engine, self._can_cancel = engine, can_cancel
        self._turn = threading.Lock()
        self._lock = threading.Lock()  # for the next three
        self._waiting: list[Request] = []
        self._has_worker = False
        self._expected_count = 0
        self._all_back = threading.Event()
        self._in_flight: tuple[Sequence[Step], CancelToken] | None = None

    def run(self, steps: Sequence[Step], stop: Stop) -> None:
        """Return once every step has its outcome, or one has failed."""
        if self._has_worker or not fast.call_if_free(self._turn, self._run_here, steps, stop):
            ended = threading.Lock()
            ended.acquire()
            self.submit(Request(steps, ended.release))
            while not ended.acquire(timeout=_seconds_to_sleep(stop)):
                stop.check()
        stop.check()

    def _run_here(self, steps: Sequence[Step], stop: Stop) -> bool:
        try:
            for group in self._engine.group(steps):
                self._engine.perform(group, stop)
                if any(map(attrgetter("error"), group)):
                    break
        except (DeadlineError, CancelledError):
            stop.check()  # whose message has the whole timeout
            raise
        return True

    def submit(self, request: Request) -> None:
        fast.call_holding(self._lock, self._enqueue, request)

    def _enqueue(self, request: Request) -> None:
        if not self._has_worker:
            workers.submit(self._work)
            self._has_worker = True
        self._waiting.append(request)
        if len(self._waiting) == self._expected_count:
            self._all_back.set()

    def stop_if_unwanted(self) -> None:
        """Stop the worker's run if nobody waits for it any more."""
        in_flight = self._in_flight
        if in_flight and not any(step.call.locked() for step in in_flight[0]):
            in_flight[1].cancel()

    def _work(self) -> None:
        """One round. The next queues behind the other models' awaited runs."""
        with self._turn:
            start, endings = monotonic(), self._perform_waiting()
        with self._lock:
            expected_count = self._expected_count = len(endings) + len(self._waiting)
            self._all_back.clear()
        for on_end in endings:
            on_end()
        if endings and expected_count > 1:
            self._all_back.wait(min(_GRACE_SHARE * (monotonic() - start), _MOST_GRACE_SECONDS))
        with self._lock:
            self._has_worker = False
            if self._waiting:
                self._hand_on()

    def _perform_waiting(self) -> list[Callable[[], object]]:
        """It keeps no step, so that a caller who is told of the end is the last to hold its own."""
        with self._lock:
            requests, self._waiting = self._waiting, []
        for group in self._engine.group([step for each in requests for step in each.steps]):
            self._perform(group)
        return [each.on_end for each in requests]

    def _hand_on(self) -> None:
        try:
            workers.submit(self._work)
            self._has_worker = True
        except RuntimeError as error:  # no thread could be started
            while self._waiting:
                request = self._waiting.pop()
                _fail(request.steps, error)
                request.on_end()

    def _perform(self, group: Sequence[Step]) -> None:
        token = CancelToken() if self._can_cancel else None
        self._in_flight = (group, token) if token else None
        try:
            self._engine.perform(group, Stop(None, token))
        except BaseException as error:
            _fail(group, error)
        finally:
            self._in_flight = None


def _fail(steps: Sequence[Step], error: BaseException) -> None:
    for step in steps:
        step.error = error.with_traceback(None)


def _seconds_to_sleep(stop: Stop) -> float:
    """As a lock takes them: -1 is for ever."""
    limits = stop.timeout, _TOKEN_POLL_SECONDS if stop.cancel else None
    return min((limit for limit in limits if limit is not None), default=-1)
