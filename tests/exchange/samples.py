"""Arrays to send around."""

import ml_dtypes
import numpy as np

import pytensor as pt

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = [*INTEGERS, "float16", "float32", "float64"]
OF_NUMPY = ["bool", *REALS, "complex64", "complex128"]
OF_ML_DTYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
ALL = OF_NUMPY + OF_ML_DTYPES

DENSE_VIEWS = {
    "whole": lambda x: x,
    "scalar": lambda x: x[0, 0, 0, ...],
    "empty": lambda x: x[:, :0],
}
STRIDED_VIEWS = {
    "offset": lambda x: x[1],
    "transposed": lambda x: x.transpose(2, 0, 1),
    "window": lambda x: x[1:, 1:, 1:3],
    "stepped": lambda x: x[:, ::2, ::3],
}
VIEWS = DENSE_VIEWS | STRIDED_VIEWS


def dtype_named(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def sample(dtype):
    """Whole numbers that every dtype holds, in a pattern that no transposition keeps."""
    values = np.random.default_rng(0).integers(0, 8, (2, 3, 4))
    return (values * (1 + 2j) if dtype.startswith("complex") else values).astype(dtype_named(dtype))


def ours(dtype):
    return pt.as_tensor(sample(dtype), copy=True)


def assert_same(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


def copied_bytes():
    return pt.memory.stats().bytes_copied
