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
    @property
    def is_passing(self) -> bool:
        """Whether it is only a look at what a port holds, and no holder itself."""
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
    /,
) -> Handle:
    """Foreign memory. When its last holder goes, `deleter` runs and `owner` is dropped."""

def stack_rows(rows: tuple[Handle, ...], axis: int, name: str, /) -> Handle:
    """Dense tensors with one entry each along `axis`, in new memory that has the first's labels."""

def split_rows(batch: Handle, axis: int, name: str, account: int, /) -> list[Handle]:
    """A copy of each entry of a dense tensor, charged to the pt_account at that address."""

def borrow_array(array: object, /) -> Handle | None:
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

def sum_events(
    address: int, since_mark: int, longest_ns: int, /
) -> tuple[int, int, str | None, str | None, int, int, int, int, int, bool]:
    """Of the pt_events from this one: the address of the first that is left, and a Change."""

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
def configure_tensors(tensor_type: type, /) -> None: ...
def tensor_of_handle(handle: Handle, /) -> Any: ...

@final
class Contract:
    """What a port or an IOTensor asks of memory. See csrc/run/contract.h."""

    def __init__(
        self,
        *,
        label: bytes,
        name: bytes,
        dtype: object,
        shape: tuple[int | bytes | None, ...] | None,
        layout: str | None,
        type_name: bytes,
        quantization: int,
        axis_from_end: int,
        is_constant: bool,
        is_optional: bool,
    ) -> None:
        """With no dtype it holds text or, if it has a `type_name`, is opaque."""
    @property
    def label(self) -> str: ...
    def check_values(self, given: Handle | Contract, /) -> None:
        """The dtype and the quantization."""
    def check_shape(self, given: Handle | Contract, /) -> None: ...
    def empty_error(self, is_input: bool, /) -> Exception: ...
    def labelled(self, memory: Handle, /) -> Handle:
        """A further reference, with this layout and quantization where it has none."""
    def allocate(self, shape: object, layout: str | None, is_paged: bool, /) -> Handle: ...

# The kinds of content that a Cell has.
NOTHING: int
GIVEN: int
RESULT: int
INDIRECT: int

@final
class Cell:
    """What one port of a binding points at. See csrc/run/slot.h."""

    def read(self) -> tuple[int, Handle | None]: ...
    def held(self) -> list[Handle]:
        """What it holds now, and the initial state if that is something else."""
    def assign(self, kind: int, memory: Handle | None, /) -> None: ...
    def check_giving(self, memory: Handle | None, /) -> None: ...

def advance_cells(changes: list[tuple[Cell, int, Handle | None]], /) -> None:
    """Change what they all hold in one step, and not what a restart goes back to."""

class Token:
    def _cancel(self) -> None: ...
    def _is_cancelled(self) -> bool: ...

@final
class Model:
    """A loaded program, and the one way to it. See csrc/run/model.h."""

    def __init__(
        self,
        *,
        name: str,
        infos: tuple[object, ...],
        contracts: tuple[Contract, ...],
        input_count: int,
        input_places: dict[str, int],
        output_places: dict[str, int],
        account: int,
        program: object,
        endings: tuple[Callable[[], object], ...],
        no_timeout: str | None,
        no_cancel: str | None,
        session: int,
        device: tuple[int, int],
        alignment: int,
        overread_bytes: int,
        takes_turns: bool,
        shape_hint: str | None,
    ) -> None: ...
    @property
    def is_closed(self) -> bool: ...
    @property
    def no_cancel(self) -> str | None:
        """The end of the message that refuses a cancel."""
    def note_port(
        self,
        place: int,
        /,
        *,
        is_unread: bool,
        is_read_back: bool,
        is_on_device: bool,
        lacked_input: int,
    ) -> None: ...
    def contract(self, place: int, /) -> Contract: ...
    def find(self, name: object, side: int, /) -> int:
        """A port's place, or UnknownNameError."""
    def require(self) -> Any:
        """The program, or StateError."""
    def begin(
        self,
        slots: Slots | None,
        tensors: Sequence[object] | None,
        inputs: object,
        outputs: object,
        ops: object,
        timeout: float | None,
        cancel: Token | None,
        /,
    ) -> Call: ...
    def run(
        self,
        slots: Slots | None,
        tensors: Sequence[object] | None,
        inputs: object,
        outputs: object,
        ops: object,
        timeout: float | None,
        cancel: Token | None,
        /,
    ) -> dict[str, Any]:
        """`begin`, `execute` and `finish`."""
    def beside_runs(self, function: Callable[[Any], _T], /) -> _T:
        """Call it with the program, as a run would be."""
    def between_runs(self, function: Callable[[Any], _T], /) -> _T: ...
    def close(self) -> None:
        """Admit no more, wait for those inside, and call the endings. Dropping it does the same."""

@final
class Slots:
    """A binding's part in C. Its pairs are places: an output's, and its input's."""

    def __init__(self, model: Model, forbids_copies: bool, /) -> None: ...
    @property
    def carried(self) -> tuple[tuple[int, int], ...]: ...
    @property
    def is_in_place(self) -> bool: ...
    def cell(self, place: int, /) -> Cell: ...
    def check_carry(self, pairs: tuple[tuple[int, int], ...], /) -> None: ...
    def carry(self, pairs: tuple[tuple[int, int], ...], in_place: bool, /) -> None: ...
    def restart(self) -> None: ...
    def between_runs(self, function: Callable[[], _T], /) -> _T:
        """Call it while the binding is busy with nothing else, or raise StateError."""
    def cancel(self) -> None: ...
    def copies(self) -> list[tuple[bytes, int, str]]: ...

@final
class Call:
    """A run that has begun. Its binding is busy until it fails, finishes or is abandoned."""

    def execute(self) -> None:
        """On any thread. It changes no port, and does nothing if the run has been abandoned."""
    def finish(self) -> dict[str, Any]:
        """Commit, and return the results."""
    def abandon(self) -> bool:
        """Let go now or, if it is executing, stop it. Returns whether it is."""
    @property
    def remaining(self) -> float | None: ...
    def check(self) -> None: ...

def configure_runs(
    *,
    forbidders: set[object],
    observers: list[Any],
    observe: Callable[[str], Any],
    memory_for: Callable[[Contract, Any, object], Handle],
    unpack_text: Callable[[Handle], object],
    copy: Callable[[Handle, Handle], None],
    wait_for_device: Callable[[Handle], None],
) -> None: ...

SHAPE_UNKNOWN: str
"""The reason for a copy of an output whose shape only the run shows."""

@final
class NativeRun:
    """A `Runner.run` that is a native_run_fn. `kept` wraps a result that may change later."""

    def __init__(
        self, function: int, context: int, keep_alive: object, kept: Callable[[Handle], object], /
    ) -> None: ...
    def __call__(
        self, inputs: tuple[Any, ...], outputs: tuple[Handle | None, ...], stop: object, /
    ) -> tuple[Any, ...]: ...

def call_holding(lock: object, function: Callable[..., _T], /, *arguments: object) -> _T:
    """`with lock: function(*arguments)`, which no exception can leave with a C lock held."""

def call_if_free(lock: object, function: Callable[..., _T], /, *arguments: object) -> _T | None:
    """The same, but None at once if the lock is held."""

def ort_api_base() -> int:
    """What ONNX Runtime gave this module, when it was registered as a library of operators."""

def call_with_ort_allocator(ort: int, allocator: int, function: Callable[[], _T], /) -> _T:
    """Call it between pt_ort_register_allocator and pt_ort_unregister_allocator."""

def run_within_limits(
    ort: int,
    allocator: int,
    run_options: int,
    attempt: Callable[[], _T],
    renew_options: Callable[[], None] | None,
    /,
) -> _T:
    """Make attempts under a claim on the allocator's room, until one fits or is too large.

    Passing a limit terminates `run_options`, unless that is 0. `renew_options` undoes that before
    the next attempt. With None there is only one, which has the limit to itself.
    """
