"""Each filter, fit and region gives the bytes of the library that it is named after."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.image import references
from tests.image.references import FILTERS, PILLOW, noise, pixels

seeds = st.integers(0, 2**32)
sides = st.integers(1, 12) | st.integers(1, 200)
sizes = st.tuples(sides, sides)
pads = st.tuples(*[st.integers(0, 255)] * 3)
every_filter = pytest.mark.parametrize("filter", FILTERS)
few = settings(max_examples=25)


@every_filter
@given(seeds, sizes, sizes)
def test_stretch(filter, seed, source, size):
    picture = noise(seed, *source, 3)
    expected = references.resize(picture, *size, filter)
    np.testing.assert_array_equal(pixels(picture, size=size, filter=filter), expected)


@every_filter
@pytest.mark.parametrize(
    ("source", "size"),
    [
        ((1080, 1920), (224, 224)),
        ((360, 640), (180, 320)),  # OpenCV has a path of its own for a half
        ((64, 90), (64, 31)),
        ((64, 90), (21, 90)),
        ((64, 90), (64, 90)),
        ((3, 9000), (2, 5)),
        ((9000, 3), (5, 2)),
        ((2, 3), (700, 900)),
    ],
)
def test_stretch_at_telling_sizes(filter, source, size):
    picture = noise(0, *source, 3)
    expected = references.resize(picture, *size, filter)
    np.testing.assert_array_equal(pixels(picture, size=size, filter=filter), expected)


@every_filter
@few
@given(seeds, sizes, sizes, pads, st.sampled_from(["letterbox", "pad"]))
def test_letterbox_and_pad(filter, seed, source, size, pad, fit):
    picture = noise(seed, *source, 3)
    expected = references.letterbox(picture, *size, filter, pad, centred=fit == "letterbox")
    result = pixels(picture, size=size, fit=fit, filter=filter, pad=pad)
    np.testing.assert_array_equal(result, expected)


@every_filter
@few
@given(seeds, sizes, sizes, st.integers(0, 40), st.sampled_from(["even", "down"]))
def test_crop_is_resizing_and_then_cutting(filter, seed, source, size, spare, rounding):
    assume(max(source) < 12 * min(source))
    picture, short_side = noise(seed, *source, 3), max(size) + spare
    expected = references.crop(picture, *size, filter, short_side, rounding)
    result = pixels(
        picture, size=size, fit="crop", filter=filter, short_side=short_side, crop_rounding=rounding
    )
    np.testing.assert_array_equal(result, expected)


@few
@given(seeds, sizes, sizes)
def test_squash_is_stretching_to_a_square_and_then_cutting(seed, source, size):
    picture, top, left = noise(seed, *source, 3), (201 - size[0]) // 2, (201 - size[1]) // 2
    expected = references.resize(picture, 201, 201, "pillow-bilinear")[top:, left:]
    result = pixels(picture, size=size, fit="squash", short_side=201, crop_rounding="down")
    np.testing.assert_array_equal(result, expected[: size[0], : size[1]])


def test_a_crop_larger_than_the_resized_picture_is_padded():
    result = pixels(np.full((20, 40, 3), 9, np.uint8), size=(14, 14), fit="crop", short_side=10)
    assert result[:, 0, 0].tolist() == [0] * 2 + [9] * 10 + [0] * 2


@pytest.mark.parametrize("filter", PILLOW)
@given(seeds, sizes, sizes)
def test_cover_is_pillows_fit(filter, seed, source, size):
    picture = noise(seed, *source, 3)
    expected = references.cover(picture, *size, filter)
    np.testing.assert_array_equal(pixels(picture, size=size, fit="cover", filter=filter), expected)


@pytest.mark.parametrize("filter", sorted(set(FILTERS) - set(PILLOW)))
def test_cover_with_other_filters_shows_the_centre(filter):
    ramp = np.tile(np.arange(200, dtype=np.uint8), (100, 1))
    result = pixels(ramp, size=(50, 50), fit="cover", filter=filter, channels="GREY")
    np.testing.assert_allclose(result[7, :, 0], np.arange(50.5, 150, 2), atol=1)


@every_filter
@few
@given(seeds, sizes, sizes, st.tuples(*[st.integers(-40, 120)] * 2), sizes, pads)
def test_a_box_is_cropping_first(filter, seed, source, size, corner, extent, pad):
    picture, box = noise(seed, *source, 3), (*corner, corner[0] + extent[0], corner[1] + extent[1])
    expected = references.letterbox(references.cut(picture, box, pad), *size, filter, pad)
    nearly = np.add(box, [0.4, -0.4, -0.3, 0.2])
    result = pixels(picture, nearly, size=size, fit="letterbox", filter=filter, pad=pad)
    np.testing.assert_array_equal(result, expected)


@every_filter
@few
@given(seeds, sizes, sizes)
def test_grey_is_made_before_resizing(filter, seed, source, size):
    picture = noise(seed, *source, 3)
    expected = references.resize(np.asarray(Image.fromarray(picture).convert("L")), *size, filter)
    result = pixels(picture, size=size, filter=filter, channels="GREY")
    np.testing.assert_array_equal(result[..., 0], expected)


def quadrilateral(rng, height, width):
    """Clockwise and convex, at any angle, and often partly outside the picture."""
    angles = rng.uniform(0, 2 * np.pi) + np.pi / 2 * np.arange(4) + rng.uniform(-0.6, 0.6, 4)
    radii = rng.uniform(1, max(height, width) + 1, 2)
    return rng.uniform(0, (width, height)) + np.stack([np.cos(angles), np.sin(angles)], 1) * radii


@given(seeds, sizes, sizes, pads)
def test_a_quadrilateral_is_within_one_of_float64(seed, source, size, pad):
    picture = noise(seed, *source, 3)
    corners = quadrilateral(np.random.default_rng(seed), *source)
    expected = references.warp(picture, corners, *size, pad)
    assert abs(pixels(picture, corners, size=size, pad=pad) - expected).max() <= 0.6


def test_a_quadrilateral_far_out_in_the_widest_picture_keeps_its_precision():
    picture = noise(1, 40, 65535, 3)
    corners = [(65300.3, 2.5), (65530.1, 8.25), (65520.7, 39.5), (65310, 30)]
    expected = references.warp(picture, corners, 48, 320, 0)
    assert abs(pixels(picture, corners, size=(48, 320)) - expected).max() <= 0.6


def test_a_quadrilateral_is_fitted_by_its_longer_edges():
    picture, corners = noise(2, 100, 100, 3), [(10, 10), (90, 10), (75, 30), (10, 25)]
    result = pixels(picture, corners, size=(50, 400), fit="pad", pad=7)
    assert abs(result[:, :160] - references.warp(picture, corners, 50, 160, 7)).max() <= 0.6
    assert (result[:, 160:] == 7).all()


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize(
    "box",
    [(-400, -300, 500, 310), (-1, -700, 300, 31), (20, 29, 900, 200), (-300, 50, -2, 400)],
)
@pytest.mark.parametrize("size", [(7, 11), (150, 200), (700, 40)])
def test_a_box_far_larger_than_the_picture_has_the_pixels_of_cropping_first(filter, box, size):
    picture, pad = noise(1, 30, 45, 3), (200, 10, 90)
    expected = references.resize(references.cut(picture, box, pad), *size, filter)
    turned = np.rot90(np.rot90(picture).copy(), -1)
    for source in picture, turned, picture[:, ::-1].copy()[:, ::-1]:
        assert np.array_equal(pixels(source, box, size=size, filter=filter, pad=pad), expected)


@pytest.mark.parametrize("filter", ["pillow-nearest", "torch-bilinear", "torch-bicubic"])
@pytest.mark.parametrize("width", [999, 21001])
def test_the_centre_of_a_long_line_has_the_pixels_of_resizing_all_of_it(filter, width):
    line = noise(2, 3, width, 3)
    made = pixels(line, size=(10, 10), fit="crop", filter=filter)
    assert np.array_equal(made, references.crop(line, 10, 10, filter, 10, "even"))


@pytest.mark.parametrize("filter", ["pillow-box", "pillow-lanczos", *FILTERS[5:7]])
@pytest.mark.parametrize("size", [(37, 211), (50, 60), (9, 3)])
def test_a_picture_that_shrinks_much_has_its_librarys_pixels(filter, size):
    picture = noise(3, 101, 1303, 3)
    expected = references.resize(picture, *size, filter)
    planar = np.moveaxis(np.moveaxis(picture, 2, 0).copy(), 0, 2)
    for source in picture, Image.fromarray(picture), planar, picture[::-1, ::-1].copy()[::-1, ::-1]:
        assert np.array_equal(pixels(source, size=size, filter=filter), expected)
