"""Where stored pickles find the function that makes a tensor again. It has to stay here."""

from typing import Any

from pytensor._core import fast
from pytensor.tensors import packing


def restore(*packed: Any) -> Any:
    return fast.tensor_of_handle(packing.unpack(*packed))
