"""Pickling: a tensor's own elements in row-major order, with its layout and quantization.

Stored pickles call `restore` by name, with plain values, so its place and parameters are fixed.
"""

from __future__ import annotations

from math import prod
from pickle import PickleBuffer
from typing import Any, TypeAlias

import numpy as np

from pytensor._core import Handle, dtypes
from pytensor._core.devices import HOST
from pytensor.errors import FormatError
from pytensor.tensors import copying
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import Shape, format_type
from pytensor.tensors.quantization import Quantization, quantization_of
from pytensor.tensors.tensor import Tensor

Fields: TypeAlias = tuple[Any, Any, int | None]  # a quantization's scale, zero point and axis


def labels_of(handle: Handle) -> tuple[Shape, str, str | None, Fields | None]:
    found = quantization_of(handle)
    fields = None if found is None else (found.scale, found.zero_point, found.axis)
    return handle.shape, handle.dtype.name, handle.layout, fields


def quantization_from(fields: Fields | None) -> Quantization | None:
    return None if fields is None else Quantization(*fields)


def reduce(handle: Handle, protocol: int) -> tuple[Any, ...]:
    if not (handle.is_contiguous and handle.on_host):
        handle = copying.converted(handle, HOST)
    raw = handle.numpy().reshape(-1).view(np.uint8)
    lends = protocol >= 5
    return restore, (PickleBuffer(raw.data) if lends else raw.tobytes(), lends, *labels_of(handle))


def restore(
    data: Any,
    in_place: bool,
    shape: Shape,
    dtype: str,
    layout: str | None,
    quantization: Fields | None,
) -> Tensor:
    """Protocol 5's buffer is used where it lies. Older ones give bytes, which cannot be written."""
    kind, given = dtypes.normalise(dtype), memoryview(data).nbytes
    needed = prod(shape) * kind.itemsize
    if given != needed:
        raise FormatError(
            f"a pickled {format_type(kind, shape)} needs {needed} bytes, but has {given}"
        )
    array = np.frombuffer(data, kind).reshape(shape)
    labels = quantization_from(quantization)
    return as_tensor(array, layout=layout, quantization=labels, copy=not in_place)
