"""What a port takes that is not a tensor: Python's numbers, and text."""

from __future__ import annotations

import cmath
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor.errors import DTypeError, ShapeError
from pytensor.tensors import matching
from pytensor.tensors.info import TensorInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The kinds of dtype that each may go to. "V" is what NumPy calls bfloat16 and the float8s.
NUMBERS: dict[type, str] = {bool: "b", int: "iufVc", float: "fVc", complex: "c"}


def scalar_for(label: str, info: TensorInfo, number: Any) -> NDArray[Any]:
    """A number as an array of rank 0. An integer has to stay exact, and a float finite."""
    if info.quantization:
        raise DTypeError(
            f"{label} is quantized, so {number!r} could be a real or a stored value: allocate it "
            "and use fill"
        )
    if info.dtype.kind in NUMBERS[type(number)]:
        with suppress(OverflowError, TypeError), np.errstate(all="ignore"):
            array = np.array(number, info.dtype)
            stored = array.item()
            if isinstance(number, int):
                fits = stored == number
            else:
                fits = cmath.isfinite(stored) == cmath.isfinite(number)
            if fits:
                array.flags.writeable = False
                return array
    shown = "this integer" if isinstance(number, int) and abs(number) >> 256 else repr(number)
    raise DTypeError(f"{label} expects {info}, and {shown} does not fit {info.dtype.name}")


def text_for(label: str, info: TensorInfo, given: object) -> NDArray[Any]:
    """A dense array of objects, each a str or bytes, whose shape fits the port."""
    try:
        array = np.array(given, object, order="C")
    except ValueError as error:
        raise ShapeError(f"{label} expects {info}, and this is not an array: {error}") from None
    for kind in set(map(type, array.flat)):
        if issubclass(kind, (list, tuple, np.ndarray)):
            raise ShapeError(f"{label} expects {info}, got rows of different lengths")
        if not issubclass(kind, (str, bytes)):
            raise DTypeError(f"{label} expects {info}, but an item is of type {kind.__name__}")
    if isinstance(given, (str, bytes)) and info.shape:
        raise ShapeError(f"{label} expects {info}, got one string: put it in a list")
    matching.check_shape(label, info, array.shape, None)
    return array


def text_bytes(label: str, array: NDArray[Any]) -> int:
    """The size of the strings in UTF-8."""
    try:
        return sum(
            len(item.encode(errors="surrogateescape") if isinstance(item, str) else item)
            for item in array.flat
        )
    except UnicodeEncodeError as error:
        raise DTypeError(f"{label} has a string that is not valid Unicode: {error}") from None


def unusable(label: str, info: TensorInfo) -> DTypeError:
    return DTypeError(f"{label} is {info}, and pytensor can pass only tensors of numbers or text")
