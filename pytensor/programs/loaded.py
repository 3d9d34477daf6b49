"""A program's lifetime, which its Computation and its bindings share."""

from __future__ import annotations

import os
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import get_ident

from pytensor._core.locks import ForkSafeLock
from pytensor.errors import StateError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.service import Call, Program
from pytensor.programs.shape import ProgramShape


class Loaded:
    """Frees the program at `close`, or when the last owner and binding have gone.

    A user of the program first enters `users` and then reads `program`; `close` first clears
    `program` and then waits for `users` to empty. So a run needs no lock.
    """

    def __init__(
        self,
        program: Program,
        shape: ProgramShape,
        account: ModelAccount,
        clean_up: Callable[[], object],
    ) -> None:
        self.program: Program | None = program
        self.shape = shape
        self.account, self.name = account, account.name
        account.open()
        self.users: dict[object, tuple[int]] = {}  # each with its thread
        self.turn: AbstractContextManager[None] = (
            nullcontext() if program.concurrent else ForkSafeLock()
        )
        # What bindings hold, to be emptied when the program goes.
        self.dependents: weakref.WeakSet[Dependent] = weakref.WeakSet()
        self._calls: set[Call] = set()
        self._unclosed = [program]
        self._clean_up = clean_up
        self._gone = "has been reset"
        self._freeing = ForkSafeLock()
        _every.add(self)

    def require(self) -> Program:
        program = self.program
        if program is None:
            raise StateError(f"the Computation of {self.name!r} {self._gone}")
        return program

    @contextmanager
    def in_use(self) -> Iterator[Program]:
        token = object()
        self.users[token] = (get_ident(),)
        try:
            yield self.require()
        finally:
            self.leave(token)

    def leave(self, user: object) -> None:
        self.users.pop(user, None)
        if self.program is None and not self.users:
            self._free()  # the last one out, in case `close` was called from inside a run

    def keep(self, call: Call) -> None:
        self._calls.add(call)

    def discard(self, call: Call) -> None:
        with self._freeing:
            if call in self._calls:
                self._calls.remove(call)
                call.close()

    def close(self) -> None:
        self.program = None
        if (get_ident(),) in list(self.users.values()):
            return
        while self.users:
            time.sleep(0.0005)
        self._free()

    def _free(self) -> None:
        with self._freeing:
            if not self._unclosed:
                return
            program = self._unclosed.pop()
            for dependent in list(self.dependents):
                dependent._let_go()
            while self._calls:
                self._calls.pop().close()
            program.close()
            self._clean_up()
        self.account.close()

    def _inherit(self) -> None:
        """In the child of a fork, where the runtime's threads are missing."""
        was_busy, self.users = bool(self.users), {}
        if self._unclosed and (was_busy or not self._unclosed[0].fork_safe):
            _abandoned.append((self._unclosed, self._calls))
            self.program, self._unclosed, self._calls = None, [], set()
            self._gone = "was inherited through fork: load it again in this process"

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # by then the runtime may be half gone itself
            self.close()


class Dependent:
    __slots__ = ("__weakref__",)

    def _let_go(self) -> None:
        raise NotImplementedError


_every: weakref.WeakSet[Loaded] = weakref.WeakSet()
# Freeing an inherited program could wait for ever on a thread that does not exist.
_abandoned: list[object] = []


def _after_fork() -> None:
    for loaded in _every:
        loaded._inherit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
