"""Allocation within memory that the user gives."""

from functools import partial
from operator import itemgetter
from typing import NoReturn, Self

from pytensor._core import check, fast, ffi, lib
from pytensor._core.calls import CData, in_one_step, owning_call, struct
from pytensor._core.devices import target_name
from pytensor.errors import CopyRequiredError, DTypeError, ReadOnlyError, StateError, TargetError
from pytensor.tensors import importing


class Arena:
    """An allocator that places tensors in memory that you give it. Pass it as `allocator=`.

    A tensor takes its size plus 64 bytes, rounded up to a multiple of 64. One that does not fit
    raises OutOfMemoryError.

    Args:
        buffer: any writable, contiguous buffer, array or tensor. It is held, and cannot be resized,
            until the arena and its last tensor have gone.
        name: what reports and errors call the arena.

    Raises:
        DTypeError, TargetError, ReadOnlyError, CopyRequiredError: `buffer` is no buffer, is on a
            device, is read-only, or is strided.

    >>> import pytensor as pt
    >>> arena = pt.Arena(bytearray(4096))
    >>> tile = pt.empty(1024, "uint8", allocator=arena)
    >>> arena.capacity - arena.bytes_free
    1088
    """

    __slots__ = ("__weakref__", "_allocator")

    def __init__(self, buffer: object, *, name: str = "arena") -> None:
        self._allocator: CData | None = None
        memory = importing.share(buffer)
        if memory is None:
            raise DTypeError(f"an Arena needs a buffer, but {importing.why_not_shared(buffer)}")
        if not memory.on_host:
            raise TargetError(f"an Arena needs host memory, got {target_name(memory.device)!r}")
        if memory.readonly:
            raise ReadOnlyError("an Arena needs writable memory, such as a bytearray")
        if not memory.is_contiguous:
            raise CopyRequiredError("an Arena needs contiguous memory, and this is strided")

        options = struct("pt_arena_options", name=name)
        out = ffi.new("pt_allocator **")
        options.release = ffi.cast("pt_release_fn", fast.RELEASE_HELD)
        start = ffi.cast("void *", memory.address)
        held: list[int] = []
        try:
            held.extend(map(fast.hold, [memory.clone()], [None]))
            options.release_context = ffi.cast("void *", held[0])
            status, self._allocator = in_one_step(
                partial(lib.pt_arena_create, start, memory.nbytes, options, out),
                owning_call(lib.pt_allocator_release, itemgetter(0), out),
            )
            check(status)
        finally:
            if held and not out[0]:
                fast.abandon(held[0])

    def _pt_allocator(self) -> CData:
        allocator = self._allocator
        if allocator is None:
            raise StateError("this Arena has been released")
        return allocator

    def _stats(self) -> CData:
        fast.drain()
        found = struct("pt_arena_stats")
        check(lib.pt_arena_get_stats(self._pt_allocator(), found))
        return found

    @property
    def capacity(self) -> int:
        """The arena's size in bytes: that of its buffer, once both ends are aligned."""
        return int(self._stats().capacity_bytes)

    @property
    def bytes_free(self) -> int:
        """How many bytes no tensor is using. They may be in several pieces."""
        return int(self._stats().free_bytes)

    def release(self) -> None:
        """Stop using the arena. Its tensors stay valid, and hold its buffer until they go."""
        self._allocator = None
        fast.drain()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Arena cannot be copied or pickled")

    def __repr__(self) -> str:
        try:
            return f"<Arena with {self.bytes_free} of {self.capacity} bytes free>"
        except StateError:
            return "<Arena, released>"
