"""Real values, and what a port's dtype and quantization make of them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pytensor.display import counted
from pytensor.errors import DTypeError
from pytensor.programs.shape import OpaqueInfo, ProgramShape
from pytensor.tensors.creation import as_tensor, empty
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, TensorBase

_BUILT_IN = 1  # dtype.isbuiltin is 2 for the types of ml_dtypes

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = Tensor | Array  # what a port takes or gives: strings are a NumPy array


def _float_limits(dtype: np.dtype[Any]) -> Any:
    if dtype.isbuiltin <= _BUILT_IN:
        return np.finfo(dtype)
    import ml_dtypes  # which is slow to import, and knows bfloat16 and float8

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def is_text(port: TensorInfo | Value) -> bool:
    return port.dtype.kind in "OSTU" and not isinstance(port, OpaqueInfo)


def usable_ports(ports: Iterable[TensorInfo]) -> tuple[TensorInfo, ...]:
    """Those of numbers or of strings."""
    return tuple(port for port in ports if not isinstance(port, OpaqueInfo))


def require_usable_inputs(shape: ProgramShape, given: Collection[str] = ()) -> None:
    """Raise DTypeError if an input that is needed, or is `given`, can have no value."""
    for port in shape.parameters:
        if isinstance(port, OpaqueInfo) and (port.name in given or port.name not in shape.optional):
            raise DTypeError(
                f"input {port.name!r} is {port}, and only numbers and strings can go in"
            )


def require_usable_outputs(shape: ProgramShape) -> None:
    """Raise DTypeError if the model has outputs, and a run would leave out every one."""
    if shape.results and not usable_ports(shape.results):
        port = shape.results[0]
        raise DTypeError(
            f"output {port.name!r} is {port}, and the model has no output of numbers or strings"
        )


def real_values(value: object) -> Array:
    """Dequantized, on the CPU, and in a dtype of NumPy's own. It copies only if it must."""
    if not isinstance(value, TensorBase):
        if not hasattr(value, "__dlpack__") or isinstance(value, np.ndarray):
            array = np.asarray(value)
            return array if is_text(array) or _is_numpys(array) else array.astype(np.float32)
        value = as_tensor(value)
    tensor = value[...] if value.target == "cpu" else value.to(target="cpu")
    is_plain = tensor.quantization is None and _is_numpys(tensor)
    return (tensor if is_plain else tensor.to("float32")).numpy()


def _is_numpys(value: Value) -> bool:
    return value.dtype.isbuiltin != 2  # as ml_dtypes' are


def convert_for_port(port: TensorInfo, values: Array) -> Value:
    """The real values in new memory, with the port's dtype and quantization."""
    if is_text(port):
        return values
    check_in_range(port, values, "the sample")
    stored = empty(values.shape, port.dtype, quantization=port.quantization, name=port.name)
    is_whole = values.dtype.kind in "biu"
    stored.copy_from(values, scale=1 if port.quantization and is_whole else None)
    return stored


def count_too_large(port: TensorInfo, values: Array) -> int:
    """How many finite values lie beyond the largest that a floating-point port can round to."""
    if port.dtype.kind in "biu" or values.dtype.kind == "b" or is_text(values):
        return 0
    if port.dtype.itemsize == (16 if port.dtype.kind == "c" else 8):
        return 0
    limits = _float_limits(port.dtype)
    half_step = math.ldexp(float(limits.eps), math.frexp(float(limits.max))[1] - 2)
    edge = np.array([float(limits.max) + half_step])  # an array, to compare as float64
    parts = (values.real, values.imag) if values.dtype.kind == "c" else (values,)
    return sum(
        int(np.count_nonzero(np.isfinite(part) & ((part >= edge) | (part <= -edge))))
        for part in parts
    )


def check_in_range(port: TensorInfo, values: Array, origin: str) -> None:
    """Raise DTypeError for finite values that would become infinite."""
    if count := count_too_large(port, values):
        largest = float(_float_limits(port.dtype).max)
        raise DTypeError(
            f"input {port.name!r} expects {port}, and {origin} has {counted(count, 'value')} "
            f"beyond {largest:g}, which does not fit {port.dtype.name}: scale or clip the values"
        )


def real_range(port: TensorInfo, margin: float = 0) -> tuple[Array, Array]:
    """The least and the greatest real value of an integer port, widened by `margin` steps.

    If it is quantized along an axis, each broadcasts against the port's tensors.
    """
    limits, quantization = np.iinfo(port.dtype), port.quantization
    scale = np.asarray(quantization.scale if quantization else 1.0)
    point = np.asarray(quantization.zero_point if quantization else 0, np.float64)
    if quantization and quantization.axis is not None and port.shape:
        along = (-1, *[1] * (len(port.shape) - quantization.axis - 1))
        scale, point = scale.reshape(along), point.reshape(along)
    return (limits.min - margin - point) * scale, (limits.max + margin - point) * scale


def count_clipped(port: TensorInfo, values: Array) -> int:
    """How many of these real values an integer port saturates, as opposed to only rounding."""
    low, high = real_range(port, margin=0.5001)  # the rest is for float32's own rounding
    return int(np.count_nonzero(values < low) + np.count_nonzero(values > high))
