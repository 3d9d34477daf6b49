"""Between NumPy arrays of strings and the runtime's string tensors."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor._core.calls import CData
from pytensor.services.onnxruntime.api import STRING, Api, ffi

if TYPE_CHECKING:
    from numpy.typing import NDArray


def write(api: Api, array: NDArray[Any], out_value: CData) -> None:
    """Make an OrtValue in `out_value`, whose owner releases it even if this raises."""
    shape = ffi.new("int64_t[]", array.shape)
    api.check(api.CreateTensorAsOrtValue(api.allocator, shape, array.ndim, STRING, out_value))
    value, room = out_value[0], ffi.new("char **")
    for place, item in enumerate(array.flat):
        # By length, since a string may have a NUL in it.
        raw = item.encode(errors="surrogateescape") if isinstance(item, str) else item
        api.check(api.GetResizedStringTensorElementBuffer(value, place, len(raw), room))
        ffi.memmove(room[0], raw, len(raw))


def read(api: Api, value: CData) -> NDArray[Any]:
    with api.borrow(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value) as info:
        array = np.empty(api.dimensions(info), object)
    size = api.get(api.GetStringTensorDataLength, value, kind="size_t *")
    content, starts = ffi.new("char[]", size + 1), ffi.new("size_t[]", array.size)
    if array.size:
        api.check(api.GetStringTensorContent(value, content, size, starts, array.size))
    raw = ffi.buffer(content)
    array.reshape(-1)[:] = [
        raw[start:end].decode(errors="surrogateescape") for start, end in pairwise([*starts, size])
    ]
    return array
