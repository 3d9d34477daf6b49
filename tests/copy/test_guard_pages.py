"""Tensors that touch a page on which any access faults. A stray read or write ends the process."""

import ctypes
import mmap
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from tests.copy.reference import REALS, assert_same, convert, normalise, seeds, shapes, values

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses mprotect")


def guarded(array, at_end):
    """A dense copy with a guard page right before its first byte, or right after its last."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    protect = ctypes.CDLL(None).mprotect
    for guard in memory[:page], memory[-page:]:
        assert protect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0) == 0
    start = page + (size - array.nbytes if at_end else 0)
    result = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    result[...] = array
    return result


@settings(max_examples=200)
@given(seeds, shapes(1), st.sampled_from(REALS), st.sampled_from(REALS), st.booleans())
def test_permutations_stay_inside_their_tensors(random, shape, src_dtype, dtype, same):
    dtype = src_dtype if same else dtype
    array, axes = values(random, shape, src_dtype), random.permutation(len(shape))
    flips = tuple(slice(None, None, step) for step in random.choice([1, 1, -1], len(shape)))
    for at_end in False, True:
        src = guarded(array, at_end)[flips].transpose(axes)
        dst = guarded(np.zeros(src.shape, dtype), at_end)
        pt.as_tensor(dst).copy_from(src)
        assert_same(dst, convert(src, dtype))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize(("channel_count", "spacing"), [(2, 2), (3, 3), (3, 4), (4, 4), (1, 3)])
def test_pixels_of_every_width_stay_inside_their_tensors(channel_count, spacing, dtype, at_end):
    random = np.random.default_rng(0)
    for width in [*range(1, 100), *range(500, 533)]:
        # The last pixel has no padding, as when RGB is cut from the very end of RGBA.
        row = random.integers(0, 256, (width - 1) * spacing + channel_count, np.uint8)
        pixels = np.ndarray((width, channel_count), "u1", guarded(row, at_end), 0, (spacing, 1))
        pixels = pixels[:, :: random.choice([1, -1])]
        planes = guarded(np.zeros((channel_count, width), dtype), at_end)
        pt.as_tensor(planes).copy_from(pixels.T, mean=100)
        assert_same(planes, normalise(pixels.T, dtype, mean=100))
        pt.as_tensor(pixels).copy_from(planes.T, scale=2)
        assert_same(pixels, normalise(planes.T, "uint8", scale=2))
