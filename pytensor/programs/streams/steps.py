"""The records that the parts of this package pass to each other."""

from __future__ import annotations

from _thread import LockType
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

from pytensor._core import Handle, fast
from pytensor.errors import StateError
from pytensor.programs.stopping import CancelToken

if TYPE_CHECKING:
    from asyncio import Future


# One stream's state where that is not carried in place: a kind, which states that can be stacked
# have in common, or None; and each carried input's memory, which nothing ever writes.
Held: TypeAlias = tuple[Hashable, tuple[Handle, ...]]
NOTHING: Held = (), ()

# A lock that a caller holds while it waits for its steps. Once it has let go, those that have not
# run yet are dropped. No exception can leave a lock held, as it could leave a flag set.
Call: TypeAlias = LockType


class Seat:
    """What is kept of one stream. It does not hold the Stream, so that dropping that closes it."""

    __slots__ = ("call", "is_open", "state")

    def __init__(self) -> None:
        self.call: Call | None = None  # the last that stepped it
        self.is_open = True
        self.state = NOTHING


class Step:
    """One stream's inputs, and what became of them. Only its caller makes `state` the stream's."""

    __slots__ = (
        "call",
        "error",
        "future",
        "inputs",
        "key",
        "outputs",
        "results",
        "rows",
        "seat",
        "state",
    )

    key: Hashable  # steps with one key can share a run
    rows: list[Any]  # for each input that is not carried: an array, or as it was given
    results: dict[str, Any]
    future: Future[None]  # if it is awaited

    def __init__(
        self, seat: Seat, call: Call, inputs: Mapping[str, object], outputs: tuple[str, ...]
    ) -> None:
        self.seat, self.call = seat, call
        self.inputs, self.outputs = inputs, outputs
        self.state = NOTHING
        self.error: BaseException | None = None

    def raise_error(self) -> NoReturn:
        """If it has none, its stream was closed. The error is taken out, so no cycle keeps it."""
        try:
            raise self.error or StateError("this stream was closed in the middle of its step")
        finally:
            self.error = None


class Stop(NamedTuple):
    """What ends a wait or a run early."""

    watch: fast.Call | None  # a run that never starts, which keeps the time and words the errors
    cancel: CancelToken | None

    @property
    def timeout(self) -> float | None:
        return self.watch.remaining if self.watch else None

    def check(self) -> None:
        if self.watch:
            self.watch.check()


UNSTOPPED = Stop(None, None)
