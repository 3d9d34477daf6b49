"""Locks that the child of a fork finds open."""

import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from pytensor._core import _fast as fast
from pytensor._core import system

_T = TypeVar("_T")


class ForkSafeLock:
    """Reentrant, since a deleter or a finalizer may run while its own thread holds it."""

    __slots__ = ("__weakref__", "_lock")

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def call(self, function: Callable[..., _T], *arguments: object) -> _T:
        """Hold it for one call. Unlike `with`, this lets go wherever an exception arrives."""
        return fast.call_holding(self._lock, function, *arguments)


_locks: "weakref.WeakSet[ForkSafeLock]" = weakref.WeakSet()


def _reopen() -> None:
    for lock in _locks:
        if lock._lock.acquire(blocking=False):
            lock._lock.release()
        else:  # held by a thread that did not come along
            lock._lock = threading.RLock()


# Held around an import at first use. A child that was forked in the middle of another thread's
# import would wait for that module for ever.
no_fork = threading.RLock()

system.on_fork(after_in_child=_reopen)
system.on_fork(
    before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
)
