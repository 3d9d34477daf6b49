"""The hand-written extension, csrc/python. Addresses are ints."""

from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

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

def allocate(shape: object, dtype: object, layout: str | None, zeroed: bool, /) -> Handle: ...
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
