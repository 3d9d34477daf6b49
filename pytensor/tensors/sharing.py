"""Shared tensors cross multiprocessing by handle.

Its pickler is told how at the first shared tensor, since importing multiprocessing is slow. Plain
pickle is not affected.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pickle import DEFAULT_PROTOCOL
from threading import current_thread
from typing import Any

from pytensor._core import check, fast, ffi, lib, origins
from pytensor._core.calls import root_of, struct
from pytensor._core.descriptions import describe
from pytensor._core.locks import no_fork
from pytensor.errors import StateError
from pytensor.tensors import packing
from pytensor.tensors.creation import empty
from pytensor.tensors.info import Shape
from pytensor.tensors.roots import c_spec, shared_root_listeners
from pytensor.tensors.tensor import (
    Tensor,
    TensorBase,
    restore,
    subclass_listeners,
    tensor_of_handle,
)


def send(tensor: TensorBase) -> tuple[Any, ...]:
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
) -> Tensor:
    enable()
    from pytensor.tensors import handover

    spec = c_spec(shape, dtype, layout, packing.quantization_from(quantization))
    options = struct("pt_shared_options", name=name, origin=origins.here())
    root = ffi.new("pt_buffer **")
    try:
        with handover.redeem(handover.Ticket(*ticket)) as descriptor:
            check(lib.pt_shared_map(descriptor, options, root))
        return tensor_of_handle(
            fast.make(lib.pt_tensor_create, spec, root[0], offset, strides, readonly)
        )
    except StateError:
        # A Pool that is terminated kills its workers, and reads their last results to discard them.
        if getattr(current_thread(), "_state", None) == "TERMINATE":
            with empty(0) as released:
                return released
        raise
    finally:
        lib.pt_buffer_release(root[0])


@cache
def enable() -> None:
    """From now on, multiprocessing sends shared roots by handle."""
    with no_fork:
        import_module("pytensor.tensors.handover")
        subclass_listeners.append(_register)
        _register(TensorBase)


def _register(kind: type[TensorBase]) -> None:
    """The pickler looks up exact types, so each subclass needs its own entry."""
    from multiprocessing.reduction import ForkingPickler

    ForkingPickler.register(kind, send)
    for subclass in kind.__subclasses__():
        _register(subclass)


shared_root_listeners.append(enable)
