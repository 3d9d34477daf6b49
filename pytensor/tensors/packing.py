"""A tensor as plain values: its own elements in row-major order, and its labels."""

from __future__ import annotations

from math import prod
from pickle import PickleBuffer
from typing import Any, TypeAlias

import numpy as np

from pytensor._core import Handle, dtypes
from pytensor._core.devices import HOST
from pytensor.errors import FormatError
from pytensor.tensors import copying, importing, views
from pytensor.tensors.info import Shape, format_type
from pytensor.tensors.quantization import Quantization, quantization_of

Fields: TypeAlias = tuple[Any, Any, int | None]  # a quantization's scale, zero point and axis


def labels_of(handle: Handle) -> tuple[Shape, str, str | None, Fields | None]:
    found = quantization_of(handle)
    fields = None if found is None else (found.scale, found.zero_point, found.axis)
    return handle.shape, handle.dtype.name, handle.layout, fields


def quantization_from(fields: Fields | None) -> Quantization | None:
    return None if fields is None else Quantization(*fields)


def pack(handle: Handle, protocol: int) -> tuple[Any, ...]:
    """The arguments of `unpack`. Stored pickles hold them, so they cannot change."""
    if not (handle.is_contiguous and handle.on_host):
        handle = copying.converted(handle, HOST)
    raw = handle.numpy().reshape(-1).view(np.uint8)
    lends = protocol >= 5
    return PickleBuffer(raw.data) if lends else raw.tobytes(), lends, *labels_of(handle)


def unpack(
    data: Any,
    in_place: bool,
    shape: Shape,
    dtype: str,
    layout: str | None,
    quantization: Fields | None,
) -> Handle:
    """Protocol 5's buffer is used where it lies. Older ones give bytes, which cannot be written."""
    kind, given = dtypes.normalise(dtype), memoryview(data).nbytes
    needed = prod(shape) * kind.itemsize
    if given != needed:
        raise FormatError(
            f"a pickled {format_type(kind, shape)} needs {needed} bytes, but has {given}"
        )
    handle = importing.share(np.frombuffer(data, kind).reshape(shape))
    assert handle is not None
    handle = views.labelled(handle, layout, quantization_from(quantization))
    return handle if in_place else copying.converted(handle)
