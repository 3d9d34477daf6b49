"""Conversion, normalisation and fill, against NumPy and ml_dtypes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from tests.copy.reference import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    REALS,
    assert_same,
    convert,
    normalise,
    scattered,
    seeds,
    shapes,
    values,
)

IMAGENET = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def copied(src, dtype, **options):
    dst = pt.empty(np.shape(src), dtype)
    dst.copy_from(src, **options)
    return dst.numpy()


@pytest.mark.parametrize("src_dtype", REALS, ids=str)
def test_each_dtype_converts_to_every_other_as_numpy_does(src_dtype):
    src = values(np.random.default_rng(0), (20_011,), src_dtype)
    for dtype in REALS + COMPLEXES:
        assert_same(copied(src, dtype), convert(src, dtype))


@pytest.mark.parametrize("src_dtype", [t for t in INTEGERS + FLOATS if t.itemsize <= 2], ids=str)
def test_every_value_of_the_narrow_dtypes_converts_as_numpy_does(src_dtype):
    src = np.arange(256**src_dtype.itemsize).astype(f"u{src_dtype.itemsize}").view(src_dtype)
    for dtype in REALS:
        assert_same(copied(src, dtype), convert(src, dtype))


@pytest.mark.parametrize("src_dtype", ["float32", "float64"])
@pytest.mark.parametrize("dtype", [t for t in FLOATS if t.itemsize <= 2], ids=str)
def test_every_tie_between_narrow_floats_rounds_as_numpy_does(src_dtype, dtype):
    codes = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    steps = convert(codes, "float64")
    steps = np.unique(steps[np.isfinite(steps)])
    ties = ((steps[1:] + steps[:-1]) / 2).astype(src_dtype)
    src = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    assert_same(copied(src, dtype), convert(src, dtype))


def test_into_integers_values_round_half_to_even_and_saturate_and_nan_is_zero():
    src = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 300, -300, np.inf, -np.inf, np.nan] * 7, "f4")
    assert copied(src, "int8").tolist() == [0, 2, 2, 0, -2, 127, -128, 127, -128, 0] * 7
    assert copied(src, "uint8").tolist() == [0, 2, 2, 0, 0, 255, 0, 255, 0, 0] * 7


def test_integers_too_large_for_float64_are_copied_exactly():
    src = np.array([2**63 - 1, 2**53 + 1, -1] * 9, "int64")
    assert copied(src, "uint64").tolist() == [2**63 - 1, 2**53 + 1, 0] * 9


@settings(max_examples=300)
@given(seeds, shapes(), st.sampled_from(REALS), st.sampled_from(REALS), st.booleans())
def test_any_strides_convert_and_no_other_byte_changes(random, shape, src_dtype, dtype, same):
    dtype = src_dtype if same else dtype
    src, _ = scattered(random, values(random, shape, src_dtype))
    dst, room = scattered(random, np.zeros(shape, dtype))
    before = room.copy()
    pt.as_tensor(dst, copy=False).copy_from(src)
    assert_same(dst, convert(src, dtype))
    dst[...] = 0
    assert np.array_equal(room, before)


@given(seeds, shapes(), st.sampled_from(COMPLEXES), st.sampled_from(COMPLEXES))
def test_complex_numbers_convert_part_by_part(random, shape, src_dtype, dtype):
    src, _ = scattered(random, values(random, shape, src_dtype))
    assert_same(copied(src, dtype), convert(src, dtype))


@settings(max_examples=300)
@given(seeds, shapes(1, 4), st.sampled_from(REALS), st.sampled_from(REALS))
def test_normalising_is_one_rounded_product_and_one_rounded_sum(random, shape, src_dtype, dtype):
    layout = "".join(random.permutation(list("CHWN"[: len(shape)])))
    along = [size if letter == "C" else 1 for letter, size in zip(layout, shape, strict=True)]
    options = {
        name: random.uniform(0.1, 3, along if random.random() < 0.6 else ())
        for name in random.choice(["scale", "mean", "std"], random.integers(1, 4), replace=False)
    }
    src, _ = scattered(random, values(random, shape, src_dtype))
    dst, _ = scattered(random, np.zeros(shape, dtype))
    flat = {name: given.ravel() for name, given in options.items()}
    pt.as_tensor(dst, layout=layout, copy=False).copy_from(src, **flat)
    assert_same(dst, normalise(src, dtype, **options))


FRAMES = {
    "RGB": lambda rgba: rgba[..., :3].copy(),
    "BGR": lambda rgba: rgba[..., :3].copy()[..., ::-1],
    "crop": lambda rgba: rgba[..., :3].copy()[1:-2, 3:-1],
    "mirrored": lambda rgba: rgba[..., :3].copy()[::-1, ::-1],
    "RGBA": lambda rgba: rgba[..., :3],
    "BGRA": lambda rgba: rgba[..., 2::-1],
    "grey": lambda rgba: np.broadcast_to(rgba[..., :1].copy(), rgba[..., :3].shape),
}


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("kind", FRAMES)
def test_frames_as_cameras_give_them_are_normalised(kind, layout):
    random = np.random.default_rng(0)
    for size in (9, 20), (37, 53), (224, 224), (5, 6001):
        frame = FRAMES[kind](random.integers(0, 256, (*size, 4), np.uint8))
        for dtype in "float32", "float16", "bfloat16", "float64", "int8", "uint8":
            result = pt.as_tensor(frame, layout="HWC").to(dtype, layout=layout, **IMAGENET)
            assert_same(result.transpose("HWC").numpy(), normalise(frame, dtype, **IMAGENET))


@pytest.mark.parametrize("scale", [0.1, -0.1, 0.0, -0.0, 1e-42, 4e6, 1e30])
def test_every_pixel_value_is_scaled_exactly_down_to_the_sign_of_zero(scale):
    frame = np.arange(256, dtype="u1").repeat(3).reshape(256, 3)
    for dtype in "float32", "float16", "int8":
        result = pt.as_tensor(frame, layout="WC").to(dtype, layout="CW", scale=scale)
        assert_same(result.numpy(), normalise(frame.T, dtype, scale=scale))


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_planes_become_scaled_and_saturated_pixels(dtype, channel_count):
    random = np.random.default_rng(0)
    for size in (3, 7), (37, 53), (5, 6001):
        planes = values(random, (channel_count, *size), np.dtype(dtype))
        for order in slice(None), slice(None, None, -1):
            pixels = pt.empty((*size, channel_count), "uint8", layout="HWC")
            pixels[..., order].copy_from(planes, src_layout="CHW", scale=0.9)
            expected = normalise(planes, "uint8", scale=0.9).transpose(1, 2, 0)
            assert_same(pixels.numpy()[..., order], expected)


@pytest.mark.parametrize("mean", [[1.0, 2.0], (1, 2), np.array([1, 2], "f4"), range(1, 3)])
def test_values_per_channel_may_be_any_sequence_of_numbers(mean):
    dst = pt.empty((2, 2), layout="CW")
    dst.copy_from(np.full((2, 2), 10, "u1"), mean=mean, std=2)
    assert dst.tolist() == [[4.5, 4.5], [4, 4]]


@given(seeds, shapes(), st.sampled_from(REALS), st.floats() | st.integers(-(2**63), 2**63 - 1))
def test_fill_converts_its_number_as_a_copy_would(random, shape, dtype, number):
    dst, room = scattered(random, np.zeros(shape, dtype))
    before = room.copy()
    pt.as_tensor(dst, copy=False).fill(number)
    assert_same(dst, np.broadcast_to(convert(number, dtype), shape))
    dst[...] = 0
    assert np.array_equal(room, before)
