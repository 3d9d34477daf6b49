"""Shared tensors cross multiprocessing by handle.

Importing this imports multiprocessing and tells its pickler how, so that waits for the first
shared tensor. Plain pickle is not affected.
"""

from __future__ import annotations

from multiprocessing.reduction import ForkingPickler
from pickle import DEFAULT_PROTOCOL
from threading import current_thread
from typing import Any

from pytensor._core import check, fast, ffi, handover, lib, origins
from pytensor._core.calls import root_of, struct
from pytensor._core.descriptions import describe
from pytensor.errors import StateError
from pytensor.tensors import pickling
from pytensor.tensors.creation import empty
from pytensor.tensors.info import Shape
from pytensor.tensors.roots import c_spec
from pytensor.tensors.tensor import Tensor, TensorBase, tensor_of_handle


def send(tensor: TensorBase) -> tuple[Any, ...]:
    handle = tensor._view()
    root = describe(root_of(handle))
    if root is None or handover.descriptor_of(handle) < 0:
        return pickling.reduce(handle, DEFAULT_PROTOCOL)
    view = handle.offset, handle.strides, handle.readonly, *pickling.labels_of(handle)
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
    quantization: pickling.Fields | None,
) -> Tensor:
    spec = c_spec(shape, dtype, layout, pickling.quantization_from(quantization))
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


def register(kind: type[TensorBase]) -> None:
    """The pickler looks up exact types, so each subclass needs its own entry."""
    ForkingPickler.register(kind, send)
    for subclass in kind.__subclasses__():
        register(subclass)


register(TensorBase)
