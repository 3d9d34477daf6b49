"""From a TensorInfo to the C contract that checks memory against it."""

from __future__ import annotations

from dataclasses import replace

from pytensor._core import fast, lib
from pytensor._core.calls import address_of
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.quantization import c_quantization, resolve_axis


def contract_of(info: TensorInfo, label: str = "", *, is_optional: bool = False) -> fast.Contract:
    """`label` is how its refusals name it."""
    quantization, axis_from_end = info.quantization, 0
    if quantization and (axis := quantization.axis or 0) < 0:  # only where the rank is open
        if info.layout:
            quantization = resolve_axis(quantization, len(info.layout))
        else:
            quantization, axis_from_end = replace(quantization, axis=0), -axis
    scales = c_quantization(quantization, lib.PT_MAX_RANK)
    dims = (encode_name(size) if isinstance(size, str) else size for size in info.shape or ())
    return fast.Contract(
        label=encode_name(label),
        name=encode_name(info.name or ""),
        dtype=None if info.dtype.hasobject else info.dtype,
        shape=None if info.shape is None else tuple(dims),
        layout=info.layout,
        type_name=encode_name(getattr(info, "type_name", "")),
        quantization=address_of(scales),
        axis_from_end=axis_from_end,
        is_constant=info.constant,
        is_optional=is_optional,
    )


def encode_name(name: object) -> bytes:
    """The bytes that a runtime gave, or else some that C can hold."""
    text = str(name).replace("\0", "\\x00")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")
