"""Passing tensors to native code in this process, and back, as `pt_tensor` addresses."""

from pytensor._core import fast, lib
from pytensor._core.calls import tensor_of
from pytensor.tensors.creation import checked_address
from pytensor.tensors.sharing import enable_if_shared
from pytensor.tensors.tensor import Tensor, TensorBase, check_is_tensor, tensor_of_handle

__all__ = ["adopt", "export"]


def export(tensor: TensorBase) -> int:
    """Give a tensor to native code in this process.

    Args:
        tensor: any kind of tensor. Its receiver sees the memory that it shows now.

    Returns:
        The address of a `pt_tensor`, with a reference for the receiver to `pt_tensor_release`.
    """
    check_is_tensor(tensor)
    handle = tensor._view()
    lib.pt_tensor_retain(tensor_of(handle))
    return handle.tensor


def adopt(address: int) -> Tensor:
    """Take a tensor from native code in this process.

    Args:
        address: that of a `pt_tensor`. One reference on it passes to the Tensor that is returned.

    Raises:
        ArgumentError: the address is 0.
    """
    handle = fast.adopt(checked_address(address))
    enable_if_shared(handle)
    return tensor_of_handle(handle)
