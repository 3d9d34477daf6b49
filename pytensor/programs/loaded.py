"""A program's lifetime, which its Computation and its bindings share."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeAlias, TypeVar

from pytensor._core import Handle, fast, runs
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.plan import Carried, Plan, Wish
from pytensor.programs.service import Program
from pytensor.programs.shape import ProgramShape

_MOST_CARRIES = 64
_T = TypeVar("_T")


class Dependent(Protocol):
    """A binding's ports, which are emptied when the program goes."""

    def let_go(self) -> None: ...
    def held_memory(self) -> Iterator[tuple[str, Handle]]: ...


_Dependents: TypeAlias = "set[weakref.ref[Dependent]]"
Plans: TypeAlias = dict[Wish, Plan]


class Loaded:
    """Every use of the program passes through `gate`, which csrc/python/gate.c describes.

    The gate frees the program when it is closed, or when the last owner and binding have gone.
    """

    def __init__(
        self, program: Program, account: ModelAccount, service: str, clean_up: Callable[[], object]
    ) -> None:
        self.account, self.name, self.service = account, account.name, service
        self.shape: ProgramShape = program.shape
        self.misdeclared: set[str] = set()  # outputs that a run gave another shape than declared
        self._was_inherited = False
        self._dependents: _Dependents = set()
        self._plans: dict[Carried, Plans] = {}
        # None of these may hold `self`: the collector cannot see into a gate.
        endings = (
            partial(_let_go, self._dependents, self._plans),
            account.announce_closing,
            program.close,
            clean_up,
            account.close,
        )
        no_timeout = program.no_timeout and self.refusal("timeout=", program.no_timeout)
        self.gate = fast.Gate(self.name, program, program.concurrent, no_timeout, endings)
        account.open()
        _all_loaded.add(weakref.ref(self, _all_loaded.discard))

    @property
    def is_reset(self) -> bool:
        return self.gate.program is None and not self._was_inherited

    def require(self) -> Program:
        program: Program = self.gate.require()
        return program

    def refusal(self, what: str, why: str) -> str:
        return f"{what} cannot be used with {self.name!r} in {self.service}: {why}"

    def plans_for(self, carried: Carried) -> Plans:
        """The plans so far of every binding that carries the same."""
        if len(self._plans) >= _MOST_CARRIES and carried not in self._plans:
            self._plans.clear()
        return self._plans.setdefault(carried, {})

    def add_dependent(self, dependent: Dependent) -> None:
        self._dependents.add(weakref.ref(dependent, self._dependents.discard))

    def inherit(self) -> None:
        """In the child of a fork, where the runtime's threads are missing."""
        program = self.gate.program
        self._was_inherited |= program is not None
        # One that is closed may still have calls in its queue, of threads that are gone.
        self.gate.inherit(program is not None and bool(program.fork_safe))

    def held_memory(self) -> Iterator[tuple[str, Handle]]:
        for dependent in _still_alive(self._dependents):
            for port, memory in dependent.held_memory():
                yield f"{port} of a binding of {self.name!r}", memory


def _still_alive(references: set[weakref.ref[_T]]) -> list[_T]:
    """Other threads may add to the set meanwhile, which a WeakSet does not survive."""
    return [each for reference in references.copy() if (each := reference()) is not None]


def _let_go(dependents: _Dependents, plans: dict[Carried, Plans]) -> None:
    for dependent in _still_alive(dependents):
        dependent.let_go()
    plans.clear()


def _held_by_ports() -> Iterator[tuple[str, Handle]]:
    for loaded in _still_alive(_all_loaded):
        yield from loaded.held_memory()


def _after_fork() -> None:
    for loaded in _still_alive(_all_loaded):
        loaded.inherit()


_all_loaded: set[weakref.ref[Loaded]] = set()
runs.port_listers.append(_held_by_ports)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
