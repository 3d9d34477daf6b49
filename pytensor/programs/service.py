"""What a runtime implements to become a service. This protocol is provisional.

A service only talks to its runtime. Names, dtypes, shapes, staging, the count of copies, carrying,
locking and lifetimes are the work of csrc/run, done once for all of them.

A Program is a loaded model. A Runner is what it prepares, once, for a choice of outputs and ops:
the table of csrc/run/service.h, written in Python.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, TypeAlias

from pytensor._core import Handle
from pytensor._core.devices import HOST, Device
from pytensor.errors import ArgumentError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.shape import ProgramShape, unknown_name
from pytensor.programs.snapshot import Snapshot
from pytensor.tensors.info import Shape
from pytensor.tensors.tensor import handle_of as handle_of

# One entry for each of `shape.parameters`: a Handle, or None for an input that is left out. A
# Handle is checked, dense, aligned and in the model's order. One with no elements may have address
# 0. Text is packed, here and in results: see `text.unpack` and `text.pack`.
Inputs: TypeAlias = tuple[Any, ...]
# One entry for each wanted output: the memory to write, or None if the run is to return the result.
Outputs: TypeAlias = tuple[Handle | None, ...]
# One entry for each wanted output: a Handle, a Transient, or None if its memory was given or it is
# an optional with no value.
Results: TypeAlias = Sequence[Any]


class Copy(NamedTuple):
    """A copy that a run could not avoid, as `Binding.copies` lists them.

    Attributes:
        nbytes: how much was copied.
        reason: why, such as "the memory is strided".
    """

    nbytes: int
    reason: str


class Obstacle(NamedTuple):
    """Why memory cannot be used in place."""

    reason: str  # a short clause, the same each time, such as "the memory is strided"
    way_out: str  # a sentence that says how to avoid the copy


class Forecast(NamedTuple):
    """What is known of an output before a run."""

    shape: Shape | None = None
    obstacle: Obstacle | None = None  # why the runtime cannot write memory that is given
    kept: Obstacle | None = None  # why the result will be a Transient
    inner_copy: Obstacle | None = None  # why the runtime copies it by itself


class Stop(Protocol):
    """What tells a run to give up."""

    @property
    def remaining(self) -> float | None:
        """The seconds until the deadline, or None with no timeout."""

    def check(self) -> None:
        """Raise CancelledError or DeadlineError if the run is to stop."""


class PortNotes(NamedTuple):
    """What is unusual about some ports in every run, by their names."""

    unread: Collection[str] = ()  # inputs that no run needs
    # Outputs that cannot do without an input of an unusable type, and that input.
    lacking: Mapping[str, str] = MappingProxyType({})
    optional_outputs: Collection[str] = ()  # which may have no value
    read_back: Collection[str] = ()  # outputs that the runtime reads, and past their end
    on_device: Collection[str] = ()  # which it uses in the memory of the program's device


class Transient(NamedTuple):
    """A result that may change later, such as the model's own state. The run copies it."""

    memory: Handle
    obstacle: Obstacle


@dataclass(frozen=True)
class ModelSource:
    """A file or folder that exists, or a file's bytes, and where its memory is to be kept."""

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


class Runner(ABC):
    """Runs a program for one choice of outputs and ops. It holds nothing of any one run.

    Threads share it if the program is `concurrent`. It is dropped and never closed, so whatever
    has to be freed belongs to the program.
    """

    unread: Collection[str] = ()  # the inputs that these runs do not need
    # The inputs that these runs cannot borrow. Each run gets them in new pool memory, which the
    # runtime may overwrite, read 64 bytes past, or keep (with a reference of its own).
    input_obstacles: Mapping[str, Obstacle] = MappingProxyType({})
    copies_inside: bool = False  # whether `foresee` matters even if no output has memory given

    def foresee(self, inputs: Inputs) -> dict[str, Forecast]:
        """What it knows of the outputs, by name. The inputs are not staged yet.

        The runtime is lent given memory only for an output that is here, with no obstacle.
        """
        return {}

    @abstractmethod
    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        """Run, and return when the runtime has finished with the inputs.

        A Handle in the result is new and dense, in memory that later runs leave alone and that
        outlives the program. One that overlaps an input is copied afterwards. So is one that is
        returned although its output had memory, because that turned out to have the wrong shape.
        OutOfMemoryError may lead to another try, so it must leave the runtime's state as it was.
        To be stoppable, call `stop.check()` now and then, or give the runtime `stop.remaining`.

        An exception may arrive between any two bytecodes. So give each object of the runtime's to
        something that frees it (`ffi.gc`, an owner, the program), or run in C: `fast.NativeRun`
        has this method's signature.
        """


class Program(ABC):
    """A model that is loaded in a runtime."""

    shape: ProgramShape
    metadata: dict[str, Any]
    notes: PortNotes = PortNotes()
    alignment: int = 1  # in bytes, of memory used in place; at most 64
    overread_bytes: int = 0  # how far past an input's end the runtime may read; at most 64
    device: Device = HOST  # where else than on the host memory used in place may be
    concurrent: bool = True  # False: one thread at a time, from `runner` to the last copy
    is_stateful: bool = False  # whether a run can change what a later run gives
    session_address: int = 0  # of a pt_ort_session, which C runs with no Runner
    shape_hint: str = ""  # a sentence for the error about an input's fixed dimension
    # Why `timeout=` and `cancel()` are refused, as a clause; None if runs watch their Stop for it.
    no_timeout: str | None = "its runtime cannot stop a run"
    no_cancel: str | None = "its runtime cannot stop a run"

    def check_ops(self, ops: Sequence[str]) -> None:
        """Raise UnknownNameError unless each can be run for its effect."""
        if ops:
            raise unknown_name("operation", ops[0], ())

    @property
    def pasts(self) -> Collection[str]:
        """The inputs that its operators are made to update in place."""
        return ()

    def outline(self) -> Snapshot:
        """A snapshot for reading the graph, which may lack the weights."""
        return self.snapshot()

    def check_in_place(self, outputs_to_inputs: Mapping[str, str]) -> None:
        """Raise ArgumentError unless each output may be given the very memory of its input."""
        raise ArgumentError(
            "this model's service cannot update an input in place: carry without in_place"
        )

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        """Prepare for these outputs and ops, whose names are checked. The caller keeps it."""
        raise NotImplementedError

    def restart(self) -> None:  # noqa: B027 - most programs have no state
        """Put the runtime's own state back as it was at loading, with no run in flight.

        Runners go on working.
        """

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The whole model, with its current weights."""

    @abstractmethod
    def close(self) -> None:
        """Free everything. No run is in flight, and none follows."""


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
