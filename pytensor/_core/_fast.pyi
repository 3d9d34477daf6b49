"""The hand-written extension, csrc/python. Addresses are ints."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, final

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T")

@final
class Handle:
    """One reference on a pt_tensor. Hold it in a local for as long as C uses the tensor."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def code(self) -> int:
        """The pt_dtype."""
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def address(self) -> int:
        """Of the first element; 0 with no buffer, and for OpenCL memory."""
    @property
    def layout(self) -> str | None: ...
    @property
    def readonly(self) -> bool: ...
    @property
    def is_contiguous(self) -> bool: ...
    @property
    def is_quantized(self) -> bool: ...
    @property
    def on_host(self) -> bool: ...
    @property
    def device(self) -> tuple[int, int]: ...
    @property
    def tensor(self) -> int:
        """The pt_tensor's address."""
    @property
    def root(self) -> int:
        """The pt_buffer's address, or 0."""
    def clone(self) -> Handle:
        """A further reference, for a holder that `has_single_reference` should count."""
    def overlaps(self, other: Handle, /) -> bool: ...
    def index(self, key: object, /) -> Handle: ...
    def window(self, shape: object, coords: object, /) -> Handle: ...
    def numpy(self) -> NDArray[Any]: ...
    def dlpack(self, versioned: bool, copied: bool, /) -> object: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class BufferExporter:
    """Gives a subclass the buffer protocol, on the Handle that its `_view()` returns."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

def configure(
    error_for: Callable[[int, str], Exception],
    dtype_for: Callable[[int], np.dtype[Any]],
    code_for: Callable[[Any], int],
    /,
) -> None: ...
def integers(given: object, what: str, /) -> tuple[int, ...]:
    """One integer or up to 16 of them, clamped to 64 bits; else ShapeError."""

def adopt(tensor: int, /) -> Handle:
    """Take over a reference on a pt_tensor."""

def configure_making(
    cast: object,
    tensor_type: object,
    tensor_out_type: object,
    trackers: set[object],
    find_origin: Callable[[], str | None],
    /,
) -> None: ...
def make(function: Callable[..., int], /, *arguments: object) -> Handle:
    """Call a C function whose last parameter receives a new tensor. A Handle passes its tensor."""

def allocate(
    shape: object, dtype: object, layout: str | None, zeroed: bool, name: str | None, /
) -> Handle: ...
def wrap(
    address: int,
    shape: object,
    dtype: object,
    strides: object,
    readonly: bool,
    owner: object,
    deleter: Callable[[], object] | None,
    name: str | None,
    allocator_name: str | None,
    device: tuple[int, int] = ...,
    owned: bool = False,
    /,
) -> Handle:
    """Foreign memory. When its last holder goes, `deleter` runs and `owner` is dropped."""

def borrow_array(array: object, origin: str | None, /) -> Handle | None:
    """None unless it is a NumPy array in the machine's byte order."""

def import_capsule(capsule: object, origin: str | None, /) -> tuple[Handle, bool]:
    """The tensor, and whether its producer says that it is a copy."""

def copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object, /
) -> None: ...
def resolve_copy(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object, /
) -> tuple[Handle, int]:
    """The checks of `copy` alone, and the results of pt_copy_resolve."""

def device_allocator(
    name: str, device: tuple[int, int], allocate: Callable[[int], tuple[int, object] | None], /
) -> int:
    """A pt_allocator that is never released. `allocate` gives a handle and its owner, or None."""

def live_handles() -> list[tuple[int, int, bool]]:
    """(allocation id, the view's nbytes, is an array's or memoryview's) of each with a root."""

RELEASE_HELD: int
"""The pt_release_fn for what `hold` returns. It may run on any thread."""

def hold(owner: object, deleter: Callable[[], object] | None, /) -> int: ...
def abandon(context: int, /) -> None:
    """Undo a `hold` that no buffer took, without calling its deleter."""

def held_by(handle: Handle, /) -> object:
    """The owner that the root holds, or None."""

def drain() -> None:
    """Run the deleters that other threads have queued."""

def shut_down() -> None: ...
def after_fork() -> None: ...

@final
class Stop:
    """One call's passage through a Gate. It is due once that is cancelled or past its deadline."""

    @property
    def program(self) -> Any:
        """What the gate guards, which stays open until the call returns."""
    @property
    def remaining(self) -> float | None:
        """The seconds until the deadline, or None with no timeout."""
    def check(self) -> None:
        """Raise CancelledError or DeadlineError if it is due."""

@final
class Gate:
    """The one way to a loaded program. Each function that it calls gets a Stop first.

    A `caller` that is not None may be inside only once. Up to four further arguments are passed on.
    """

    def __init__(
        self,
        name: str,
        program: object,
        is_concurrent: bool,
        no_timeout: str | None,
        endings: tuple[Callable[[], object], ...],
        /,
    ) -> None: ...
    @property
    def program(self) -> Any:
        """None once it is closed."""
    def require(self) -> Any:
        """The program, or StateError."""
    def run(
        self, function: Callable[..., _T], caller: object, timeout: float | None, /, *more: object
    ) -> _T:
        """Call it beside other runs if the program is concurrent, else after them."""
    def run_alone(self, function: Callable[[Stop], _T], /) -> _T: ...
    def visit(self, function: Callable[..., _T], caller: object, /, *more: object) -> _T:
        """Call it at once, for work that leaves the runtime alone."""
    def cancel(self, caller: object, /) -> None: ...
    def close(self) -> None:
        """Admit no more, wait for those inside, and call the endings. Dropping it does the same."""
    def inherit(self, is_fork_safe: bool, /) -> None: ...

@final
class Shortcut:
    """The loops over a run's ports, for memory that needs nothing done. See programs/plan.py."""

    def __init__(
        self,
        tensor_type: type,
        inputs: tuple[tuple[object, ...], ...],
        outputs: tuple[tuple[object, ...], ...],
        overread_bytes: int,
        account: int,
        /,
    ) -> None: ...
    def gather(self, given: object, cells: object, /) -> tuple[tuple[Any, ...], list[int] | None]:
        """Each input's memory, and None if all is plain; else the inputs that are not.

        An input that does not fit its port is None. The place -1 is for an unknown name, or an
        output with memory given.
        """
    def finish(
        self, made: Sequence[Any], inputs: object, outputs: object, cells: object, stop: Stop, /
    ) -> dict[str, Any] | None:
        """Point the cells at plain results, and return their Tensors; else change nothing."""

@final
class NativeRun:
    """A `Runner.run` that is a native_run_fn. `kept` wraps a result that may change later."""

    def __init__(
        self, function: int, context: int, keep_alive: object, kept: Callable[[Handle], object], /
    ) -> None: ...
    def __call__(
        self, inputs: tuple[Any, ...], outputs: tuple[Handle | None, ...], stop: Stop, /
    ) -> tuple[Any, ...]: ...

def realign(
    rules: tuple[tuple[object, ...], ...], inputs: tuple[Any, ...], places: list[int], /
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The inputs with those at `places` staged, and the copies; None unless all that is wrong with
    them is their alignment. See csrc/python/realigning.c."""

def can_be_overread(memory: Handle, overread_bytes: int, /) -> bool:
    """Whether that many bytes past the end of dense memory are mapped."""

def find_overlaps(written: tuple[object, ...], read: tuple[object, ...], /) -> list[int]:
    """The places in `written` that may overlap one in `read`, or a lower one in `written`."""

def call_holding(lock: object, function: Callable[..., _T], /, *arguments: object) -> _T:
    """`with lock: function(*arguments)`, which no exception can leave with a C lock held."""
