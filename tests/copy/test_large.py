"""Copies that are large enough for threads, larger tiles and streaming stores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pytensor as pt
from tests.copy.reference import assert_same, convert, normalise, values


@pytest.fixture(autouse=True)
def restore_threads():
    count = pt.get_num_threads()
    yield
    pt.set_num_threads(count)


def repeated(shape, dtype):
    return np.resize(values(np.random.default_rng(0), (10_007,), np.dtype(dtype)), shape)


@pytest.mark.parametrize(
    ("shape", "axes", "src_dtype", "dtype"),
    [
        ((2048, 2048), (1, 0), "float32", "float32"),
        ((1801, 2203), (1, 0), "uint8", "float32"),
        ((2500, 2001), (1, 0), "int8", "int8"),
        ((1024, 1531), (1, 0), "float64", "float16"),
        ((3, 1200, 1201), (1, 2, 0), "float32", "uint8"),
        ((31, 17, 64, 9, 11), (3, 0, 4, 2, 1), "int16", "int16"),
        ((70, 90, 33, 13), (2, 1, 0, 3), "int32", "float64"),
        ((37, 9001), (1, 0), "float32", "float32"),
        ((333, 2, 60, 34), (2, 1, 0, 3), "int64", "float16"),
        ((333, 333, 15), (0, 2, 1), "uint8", "int64"),
        ((7_000_003,), (0,), "float32", "float32"),
        ((7_000_003,), (0,), "float16", "float32"),
    ],
)
def test_every_number_of_threads_gives_numpys_bits(shape, axes, src_dtype, dtype):
    src = repeated(shape, src_dtype).transpose(axes)
    expected = convert(src, dtype)
    for count in 1, 2, 5:
        pt.set_num_threads(count)
        dst = pt.zeros(src.shape, dtype)
        dst.copy_from(src)
        assert_same(dst.numpy(), expected)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("width", [3840, 3001])
def test_a_large_frame_is_normalised_on_any_number_of_threads(width, dtype):
    frame = repeated((1100, 3840, 3), "uint8")[:, :width, ::-1]
    options = {"scale": 1 / 255, "mean": (0.4, 0.5, 0.6), "std": 0.25}
    expected = normalise(frame, dtype, **options)
    for count in 1, 3:
        pt.set_num_threads(count)
        dst = pt.zeros((3, 1100, width), dtype, layout="CHW")
        dst.copy_from(frame, src_layout="HWC", **options)
        assert_same(dst.transpose("HWC").numpy(), expected)


def test_several_callers_may_use_threads_at_once():
    pt.set_num_threads(3)

    def count_errors(caller):
        src = np.arange(caller, caller + 900_000, dtype="i4").reshape(900, 1000).T
        return sum((pt.as_tensor(src).to("float32").numpy() != src).sum() for _ in range(5))

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(count_errors, range(4))) == [0] * 4
