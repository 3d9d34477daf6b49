"""Runs that an asyncio task awaits.

A worker executes the run, and the task itself finishes it. So a task that is cancelled, however
late, has committed nothing.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from pytensor._core import fast
from pytensor.programs.workers import workers


async def complete(model: fast.Model, call: fast.Call) -> dict[str, Any]:
    """Execute and finish a run that has begun."""
    try:
        execution = _Execution(call)
        try:
            while not execution.is_over:
                await execution.wait(call.remaining)
                if not execution.is_over:
                    call.check()
        except (asyncio.CancelledError, Exception):
            # One that can be stopped soon will be, and its binding is then free for the handler.
            if call.abandon() and model.no_cancel is None:
                await execution.wait(None)
            raise
        if execution.errors:
            raise execution.errors.pop()
        return call.finish()
    finally:
        call.abandon()


class _Execution:
    """A run's time on a worker, as its task sees it."""

    def __init__(self, call: fast.Call) -> None:
        self.is_over = False
        self.errors: list[BaseException] = []  # at most one. Taking it out leaves no cycle
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        workers.submit(partial(self._execute, call))

    def _execute(self, call: fast.Call) -> None:
        try:
            call.execute()
        except BaseException as error:
            self.errors.append(error.with_traceback(None))
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._end)

    def _end(self) -> None:
        self.is_over = True
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, seconds: float | None) -> None:
        """Until it is over, or for this long."""
        self._waiter = self._loop.create_future()
        timer = None if seconds is None else self._loop.call_later(seconds, self._wake)
        try:
            await self._waiter
        finally:
            if timer:
                timer.cancel()
