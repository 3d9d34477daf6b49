"""Pickling: a tensor's own elements, with its layout and quantization."""

from __future__ import annotations

from pickle import PickleBuffer
from typing import Any

import numpy as np

from pytensor._core import Handle, dtypes
from pytensor._core.devices import HOST
from pytensor.tensors import copying
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import Shape
from pytensor.tensors.quantization import Quantization, quantization_of
from pytensor.tensors.tensor import Tensor


def reduce(handle: Handle, protocol: int) -> tuple[Any, ...]:
    if not (handle.is_contiguous and handle.on_host):
        handle = copying.converted(handle, HOST)
    raw = handle.numpy().reshape(-1).view(np.uint8).data
    data = PickleBuffer(raw) if protocol >= 5 else bytearray(raw)
    return restore, (data, handle.shape, handle.dtype.name, handle.layout, quantization_of(handle))


def restore(
    data: Any, shape: Shape, dtype: str, layout: str | None, quantization: Quantization | None
) -> Tensor:
    array = np.frombuffer(data, dtypes.normalise(dtype)).reshape(shape)
    return as_tensor(array, layout=layout, quantization=quantization)
