"""Between NumPy's dtypes and pt_dtype codes. ml_dtypes is imported only for one of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pytensor._core._cffi import ffi, lib
from pytensor._core.locks import no_fork
from pytensor.errors import DTypeError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

DType: TypeAlias = np.dtype[Any]

_NAMES: dict[int, str] = {
    code: ffi.string(lib.pt_dtype_name(code)).decode()
    for code in sorted(ffi.typeof("pt_dtype").elements)
    if code != lib.PT_DTYPE_INVALID
}
CODES = {name: code for code, name in _NAMES.items()}
_OF_ML_DTYPES = {lib.PT_BFLOAT16, lib.PT_FLOAT8_E4M3FN, lib.PT_FLOAT8_E5M2}

# Every spelling that has worked. There are few, and `dtype.name` alone takes microseconds.
_seen: dict[object, int] = dict(CODES.items())


def from_code(code: int) -> DType:
    if code in _OF_ML_DTYPES:
        with no_fork:
            import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, _NAMES[code])
        return np.dtype(scalar)
    return np.dtype(_NAMES[code])


def code_of(dtype: DTypeLike) -> int:
    try:
        return _seen[dtype]
    except (KeyError, TypeError):
        code = _look_up(dtype)
    if isinstance(dtype, (str, type, np.dtype)):
        _seen[dtype] = code
    return code


def _look_up(dtype: DTypeLike) -> int:
    try:
        found = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        found = None
    if found is None or found.name not in CODES:
        shown = dtype if found is None else str(found)
        raise DTypeError(f"unsupported dtype {shown!r}: use one of {', '.join(CODES)}")
    if not found.isnative:
        raise DTypeError(
            f"dtype {found.str!r} is not in this machine's byte order: use {found.name!r}, and "
            "copy_from to convert the data"
        )
    return CODES[found.name]


def normalise(dtype: DTypeLike) -> DType:
    return from_code(code_of(dtype))


def short_name(dtype: DTypeLike) -> str:
    """Such as "f32"."""
    return str(ffi.string(lib.pt_dtype_short_name(code_of(dtype))).decode())
