"""Passing values to the C library and taking its results.

CFFI drops the GIL in every call, so a pointer from here is good only while the caller holds the
Handle that it came from.
"""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from operator import call, is_
from typing import Any, TypeAlias

from pytensor._core import Handle, ffi
from pytensor.errors import ArgumentError

CData: TypeAlias = Any

_TENSOR = ffi.typeof("pt_tensor *")
_BUFFER = ffi.typeof("pt_buffer *")
_ADDRESS = ffi.typeof("uintptr_t")


def tensor_of(handle: Handle) -> CData:
    return ffi.cast(_TENSOR, handle.tensor)


def root_of(handle: Handle) -> CData:
    return ffi.cast(_BUFFER, handle.root)


def address_of(pointer: CData) -> int:
    return int(ffi.cast(_ADDRESS, pointer))


def in_one_step(*steps: Callable[[], object]) -> list[Any]:
    """Call each in turn. If all are written in C, no exception can arrive between them."""
    return list(map(call, steps))


def owning_call(
    release: CData, get: Callable[..., CData], *arguments: object
) -> Callable[[], CData]:
    """A step that calls `get`, and gives its pointer a destructor before any bytecode runs."""
    return partial(next, map(ffi.gc, starmap(get, [arguments]), [release]))


def c_text(text: str | None, what: str = "text") -> CData:
    if text is None:
        return ffi.NULL
    if not isinstance(text, str):
        raise TypeError(f"{what!r} must be a string or None, got {text!r}")
    if "\0" in text:
        raise ArgumentError(f"{what!r} has a NUL character: {text!r}")
    return ffi.new("char[]", text.encode(errors="backslashreplace"))


def py_text(pointer: CData) -> str | None:
    return str(ffi.string(pointer).decode(errors="replace")) if pointer else None


def struct(ctype: str, **fields: object) -> CData:
    """A new struct that keeps what its fields point to alive. None leaves a field zero."""
    made = ffi.new(f"{ctype} *")
    if hasattr(made, "struct_size"):
        made.struct_size = ffi.sizeof(made[0])
    for name, value in fields.items():
        if isinstance(value, str):
            value = fields[name] = c_text(value, name)
        if value is not None:
            setattr(made, name, value)
    return keeping_alive(made, fields)


def keeping_alive(pointer: CData, kept: object) -> CData:
    """The same pointer, which holds `kept` for as long as it lives."""
    # The destructor only holds it. It runs no Python code, in which a Ctrl-C would be dropped.
    return ffi.gc(pointer, partial(is_, kept))
