"""What a runtime implements to become a service. This protocol is provisional.

A service only talks to its runtime. Names, dtypes, shapes, staging, the count of copies, carrying,
locking and lifetimes are the binding's work, done once for all of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytensor.memory.accounts import ModelAccount
from pytensor.programs.shape import ProgramShape, unknown_name
from pytensor.programs.snapshot import Snapshot
from pytensor.tensors.info import Shape, fixed_shape
from pytensor.tensors.tensor import Tensor


class Copy(NamedTuple):
    """An implicit copy that a run made for one port."""

    nbytes: int
    reason: str


class Obstacle(NamedTuple):
    """Why memory cannot be used in place."""

    reason: str  # a short clause, the same each time, such as "the memory is strided"
    way_out: str  # a sentence that says how to avoid the copy


class InnerCopy(NamedTuple):
    """A copy that the runtime or the service makes by itself."""

    port: str
    nbytes: int
    obstacle: Obstacle


class Transient(NamedTuple):
    """A result that may change later, such as the model's own state. The binding copies it."""

    tensor: Tensor
    obstacle: Obstacle


@dataclass(frozen=True)
class ModelSource:
    """A file or folder that exists, or a file's bytes."""

    name: str  # for messages and the ledger
    path: Path | None = None
    data: bytes | None = None
    # It has a limit only if the service `has_memory_limit`.
    account: ModelAccount = field(default_factory=lambda: ModelAccount(""))
    cache: Path | None = None  # an absolute folder, which may not exist; None unless `has_cache`

    @property
    def suffix(self) -> str:
        """In lower case; "" for bytes."""
        return self.path.suffix.lower() if self.path else ""


class Request(NamedTuple):
    """One run. Each tensor is checked, dense, aligned, in the model's order, and has no obstacle.

    A tensor with no elements may have address 0. An input that is not needed may be missing.
    """

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor | None]  # None where the call is to return the result
    ops: tuple[str, ...]


class Call(ABC):
    """A Request made ready. It may run many times, by one thread at a time, while its memory stays
    where it is; other calls of the program may run in between, with other shapes."""

    # Read before a run, to refuse it, and after, to count: a run may correct the sizes.
    copies: Sequence[InnerCopy] = ()

    @abstractmethod
    def run(self) -> Mapping[str, Tensor | Transient]:
        """Run on what the inputs hold now, and return when the runtime has finished with them.

        The result has each output that was None, dense, in memory that later runs leave alone and
        that outlives the program. One that overlaps an input is copied by the binding.
        """

    def close(self) -> None:  # noqa: B027 - a call may have nothing to free
        """Free what the runtime holds for this call. It runs once, before the program closes."""


class Program(ABC):
    """A model that is loaded in a runtime."""

    shape: ProgramShape
    metadata: dict[str, Any]
    alignment: int = 1  # in bytes, of memory used in place; never less than an element's size
    targets: Collection[str] = ("cpu",)  # where memory used in place may be
    concurrent: bool = True  # False: one thread at a time, from `output_shapes` to the last copy
    fork_safe: bool = False

    def check_ops(self, ops: Sequence[str]) -> None:
        """Raise UnknownNameError unless each can be run for its effect."""
        if ops:
            raise unknown_name("operation", ops[0], ())

    def needs_input(self, name: str, outputs: Collection[str], ops: Sequence[str]) -> bool:
        """Whether a run for these outputs and ops is refused without this input."""
        return name not in self.shape.optional

    def input_obstacle(
        self, name: str, tensor: Tensor, outputs: Collection[str], ops: Sequence[str]
    ) -> Obstacle | None:
        """Why a run for these outputs and ops cannot borrow this dense, aligned memory.

        The binding then passes a new pool tensor at each run, which the runtime may overwrite, read
        64 bytes past, or keep (with a reference of its own).
        """
        return None

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        """Why the runtime cannot write this dense, aligned memory. The binding then copies."""
        return Obstacle("the runtime allocates its own results", "Give the output no memory.")

    def output_shapes(self, inputs: Mapping[str, Shape]) -> Mapping[str, Shape]:
        """The outputs' shapes that are known before a run. Asked only if one has memory given."""
        shapes = {str(port.name): fixed_shape(port) for port in self.shape.results}
        return {name: shape for name, shape in shapes.items() if shape is not None}

    @abstractmethod
    def prepare(self, request: Request) -> Call: ...

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The whole model, with its current weights."""

    @abstractmethod
    def close(self) -> None:
        """Free everything. It runs once, after every call has been closed."""


@dataclass(frozen=True)
class Service:
    """What an entry point in the group `pytensor.services` names.

    Making one must not load the runtime: `recognises` is asked of services that are not installed.
    """

    name: str
    recognises: Callable[[ModelSource], bool]
    # Takes the source, `threads` (None, or at least 1) and the options, whose keys are checked.
    load: Callable[[ModelSource, int | None, Mapping[str, Any]], Program]
    options: Collection[str] = ()
    has_threads: bool = True
    has_memory_limit: bool = False  # if not, `memory_limit=` is refused
    has_cache: bool = False  # if so, its programs set metadata["cache"] when given a folder
