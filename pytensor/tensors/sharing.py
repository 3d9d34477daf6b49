"""Shared tensors cross multiprocessing by handle.

Its pickler is told how at the first shared tensor, since importing multiprocessing is slow. Plain
pickle is not affected.
"""

from __future__ import annotations

from importlib import import_module
from pickle import DEFAULT_PROTOCOL
from threading import current_thread
from typing import Any
from weakref import WeakSet

from pytensor._core import Handle, check, fast, ffi, lib, origins
from pytensor._core.calls import root_of, struct
from pytensor._core.descriptions import describe
from pytensor._core.locks import no_fork
from pytensor.errors import StateError
from pytensor.tensors import packing
from pytensor.tensors.info import Shape
from pytensor.tensors.pickling import restore
from pytensor.tensors.roots import allocate, c_spec

_kinds: WeakSet[type] = WeakSet()  # every class of tensor: the pickler looks up exact types
_is_enabled = False


def send(tensor: Any) -> tuple[Any, ...]:
    from pytensor.tensors import handover

    handle = tensor._view()
    root = describe(root_of(handle))
    if root is None or handover.descriptor_of(handle) < 0:
        return restore, packing.pack(handle, DEFAULT_PROTOCOL)
    view = handle.offset, handle.strides, handle.readonly, *packing.labels_of(handle)
    return receive, (tuple(handover.offer(handle)), root.name, *view)


def receive(
    ticket: tuple[Any, ...],
    name: str | None,
    offset: int,
    strides: Shape,
    readonly: bool,
    shape: Shape,
    dtype: str,
    layout: str | None,
    quantization: packing.Fields | None,
) -> Any:
    _enable()
    from pytensor.tensors import handover

    spec = c_spec(shape, dtype, layout, packing.quantization_from(quantization))
    options = struct("pt_shared_options", name=name, origin=origins.here())
    root = ffi.new("pt_buffer **")
    try:
        with handover.redeem(handover.Ticket(*ticket)) as descriptor:
            check(lib.pt_shared_map(descriptor, options, root))
        return fast.tensor_of_handle(
            fast.make(lib.pt_tensor_create, spec, root[0], offset, strides, readonly)
        )
    except StateError:
        # A Pool that is terminated kills its workers, and reads their last results to discard them.
        if getattr(current_thread(), "_state", None) == "TERMINATE":
            with fast.tensor_of_handle(allocate(0, "float32")) as released:
                return released
        raise
    finally:
        lib.pt_buffer_release(root[0])


def add_kind(kind: type) -> None:
    with no_fork:
        _kinds.add(kind)
        if _is_enabled:
            _register_kinds()


def enable_if_shared(handle: Handle) -> None:
    if lib.pt_shared_descriptor(root_of(handle)) >= 0:
        _enable()


def _enable() -> None:
    """From now on, multiprocessing sends shared roots by handle."""
    global _is_enabled
    with no_fork:
        if not _is_enabled:
            import_module("pytensor.tensors.handover")
            _register_kinds()
            _is_enabled = True


def _register_kinds() -> None:
    from multiprocessing.reduction import ForkingPickler

    for kind in _kinds:
        ForkingPickler.register(kind, send)
