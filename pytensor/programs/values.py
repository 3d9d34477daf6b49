"""Turning what a user gives an input into memory."""

from __future__ import annotations

import cmath
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor._core import Handle, fast
from pytensor.errors import DTypeError
from pytensor.programs import text
from pytensor.programs.shape import OpaqueInfo, TextInfo
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.iotensor import share_for

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The kinds of dtype that each may go to. "V" is what NumPy calls bfloat16 and the float8s.
NUMBERS: dict[type, str] = {bool: "b", int: "iufVc", float: "fVc", complex: "c"}


def _scalar(dtype: np.dtype[Any], number: Any) -> NDArray[Any] | None:
    if dtype.kind in NUMBERS[type(number)]:
        with suppress(OverflowError, TypeError), np.errstate(all="ignore"):
            array = np.array(number, dtype)
            stored = array.item()
            if isinstance(number, int):
                fits = stored == number
            else:
                fits = cmath.isfinite(stored) == cmath.isfinite(number)
            if fits:
                array.flags.writeable = False
                return array
    return None


# A loop gives the same sample rate or length again and again. Floats are left out: 0.0 equals -0.0.
_whole_scalar = lru_cache(64)(_scalar)


def scalar_for(label: str, info: TensorInfo, number: Any) -> NDArray[Any]:
    """A number as an array of rank 0. An integer has to stay exact, and a float finite."""
    if info.quantization:
        raise DTypeError(
            f"{label} is quantized, so {number!r} could be a real or a stored value: allocate it "
            "and use fill"
        )
    convert = _whole_scalar if type(number) is int else _scalar
    if (array := convert(info.dtype, number)) is not None:
        return array
    shown = "this integer" if isinstance(number, int) and abs(number) >> 256 else repr(number)
    raise DTypeError(f"{label} expects {info}, and {shown} does not fit {info.dtype.name}")


def memory_for(contract: fast.Contract, info: TensorInfo, given: object) -> Handle:
    """What a run takes for an input that is given neither a Tensor nor an array of its dtype."""
    if isinstance(info, TextInfo):
        return text.pack(text.checked(contract, info, given), contract.label)
    if isinstance(info, OpaqueInfo):
        raise contract.empty_error(True)
    if type(given) in NUMBERS:
        given = scalar_for(contract.label, info, given)
    return share_for(contract.label, info, given)
