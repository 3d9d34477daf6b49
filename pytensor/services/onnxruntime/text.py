"""Between NumPy arrays of strings and the runtime's string tensors."""

from __future__ import annotations

from math import prod

from pytensor._core.calls import CData
from pytensor.services._text import Texts, decode_texts, encode_texts
from pytensor.services.onnxruntime.api import STRING, Api, ffi


def write(api: Api, array: Texts, out_value: CData) -> None:
    """Make an OrtValue in `out_value`, whose owner releases it even if this raises."""
    shape = ffi.new("int64_t[]", array.shape)
    api.check(api.CreateTensorAsOrtValue(api.allocator, shape, array.ndim, STRING, out_value))
    value, room = out_value[0], ffi.new("char **")
    for place, raw in enumerate(encode_texts(array)):  # by length, since one may have a NUL in it
        api.check(api.GetResizedStringTensorElementBuffer(value, place, len(raw), room))
        ffi.memmove(room[0], raw, len(raw))


def read(api: Api, value: CData) -> Texts:
    with api.borrow(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value) as info:
        shape = api.dimensions(info)
    size = api.get(api.GetStringTensorDataLength, value, kind="size_t *")
    content, starts = ffi.new("char[]", size + 1), ffi.new("size_t[]", prod(shape))
    if len(starts):
        api.check(api.GetStringTensorContent(value, content, size, starts, len(starts)))
    return decode_texts(memoryview(ffi.buffer(content)), [*starts, size], shape)
