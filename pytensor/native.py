"""Passing tensors to native code in this process, and back, as `pt_tensor` addresses."""

from pytensor._core import fast, lib
from pytensor._core.calls import tensor_of
from pytensor.tensors.creation import checked_address
from pytensor.tensors.roots import announce_if_shared
from pytensor.tensors.tensor import Tensor, TensorBase, tensor_of_handle

__all__ = ["adopt", "export"]


def export(tensor: TensorBase) -> int:
    """A new reference on the view of this moment. Its receiver calls `pt_tensor_release`."""
    if not isinstance(tensor, TensorBase):
        raise TypeError(f"expected a tensor, got {type(tensor).__name__}: use as_tensor")
    handle = tensor._view()
    lib.pt_tensor_retain(tensor_of(handle))
    return handle.tensor


def adopt(address: int) -> Tensor:
    """Take over a reference on a `pt_tensor`."""
    handle = fast.adopt(checked_address(address))
    announce_if_shared(handle)
    return tensor_of_handle(handle)
