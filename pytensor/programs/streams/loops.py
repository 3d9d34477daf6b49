"""Awaited steps. Those of one event loop go to the worker together, and come back together."""

from __future__ import annotations

import asyncio
from functools import partial

from pytensor.errors import DeadlineError
from pytensor.programs.streams.steps import Step, Stop
from pytensor.programs.streams.turns import Request, Turns

# A task that has been answered may pass through the loop a few times before its next step.
_MOST_PASSES = 4


class Loops:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        # For each loop that has steps on their way: those that are to go next.
        self._pending: dict[asyncio.AbstractEventLoop, list[Step]] = {}
        self._sent: dict[asyncio.AbstractEventLoop, list[Step]] = {}

    def submit(self, step: Step, stop: Stop) -> asyncio.Future[None]:
        """The future is done once the step has its outcome."""
        loop = asyncio.get_running_loop()
        future = step.future = loop.create_future()
        if (pending := self._pending.get(loop)) is None:
            for closed in [other for other in self._pending.copy() if other.is_closed()]:
                self._forget(closed)
            pending = self._pending[loop] = []
            loop.call_soon(self._send, loop, 0, 0)
        pending.append(step)
        if stop.watch:
            _watch(future, stop)
        return future

    def _send(self, loop: asyncio.AbstractEventLoop, expected_count: int, passes: int) -> None:
        pending = self._pending[loop]
        if len(pending) < expected_count and passes < _MOST_PASSES:
            loop.call_soon(self._send, loop, expected_count, passes + 1)
        elif pending:
            self._sent[loop], self._pending[loop] = pending, []
            try:
                self._turns.submit(Request(pending, partial(self._return, loop)))
            except RuntimeError as error:  # no thread could be started
                for step in pending:
                    step.error = error
                self._answer(loop)
        else:
            del self._pending[loop]

    def _return(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            loop.call_soon_threadsafe(self._answer, loop)
        except RuntimeError:  # the loop has closed
            self._forget(loop)

    def _forget(self, loop: asyncio.AbstractEventLoop) -> None:
        self._pending.pop(loop, None)
        self._sent.pop(loop, None)

    def _answer(self, loop: asyncio.AbstractEventLoop) -> None:
        steps = self._sent.pop(loop)
        for step in steps:
            if not step.future.done():
                step.future.set_result(None)
        loop.call_soon(self._send, loop, len(steps) + len(self._pending[loop]), 0)


def _watch(future: asyncio.Future[None], stop: Stop) -> None:
    """Fail the future at the deadline. A loop's timer may be a little early."""
    try:
        if not future.done():
            stop.check()
            if (timeout := stop.timeout) is not None:
                timer = future.get_loop().call_later(timeout, _watch, future, stop)
                future.add_done_callback(lambda _: timer.cancel())
    except DeadlineError as error:
        future.set_exception(error.with_traceback(None))
