"""Recipes that keep the alpha."""

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Frame, Recipe
from tests.image.references import FILTERS, cut, noise, pixels, resize, warp


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("size", [(23, 31), (40, 90), (130, 70), (9, 70), (61, 70)])
def test_each_filter_gives_its_librarys_four_channels(filter, size):
    picture = noise(0, 61, 70, 4)
    expected = resize(picture, *size, filter)
    fields = {"size": size, "filter": filter}
    assert np.array_equal(pixels(picture, channels="RGBA", **fields), expected)
    assert np.array_equal(pixels(picture, channels="BGRA", **fields), expected[..., [2, 1, 0, 3]])
    on_its_side = np.rot90(np.rot90(picture).copy(), -1)
    assert np.array_equal(pixels(on_its_side, channels="RGBA", **fields), expected)


@pytest.mark.parametrize("channel_count", [1, 2, 3])
def test_other_pictures_are_converted_as_pillow_does(channel_count):
    picture = Image.fromarray(noise(1, 30, 50, channel_count).squeeze())
    expected = resize(np.asarray(picture.convert("RGBA")), 17, 40, "pillow-bilinear")
    assert np.array_equal(pixels(picture, size=(17, 40), channels="RGBA"), expected)


def test_a_frames_fourth_byte_is_still_ignored():
    picture = noise(2, 8, 40, 4)
    made = pixels(Frame(picture, "RGBA"), channels="RGBA")
    assert np.array_equal(made[..., :3], picture[..., :3])
    assert (made[..., 3] == 255).all()


def test_the_pad_has_an_alpha():
    picture, pad, box = noise(3, 20, 30, 4), (9, 80, 200, 100), (-10, 5, 30, 25)
    expected = np.full((20, 20, 4), pad, np.uint8)
    expected[:10] = resize(cut(picture, box, pad), 10, 20, "pillow-bilinear")
    made = pixels(picture, box, size=(20, 20), fit="pad", pad=pad, channels="RGBA")
    assert np.array_equal(made, expected)


@pytest.mark.parametrize("step", [1, -1])
def test_a_quadrilateral_samples_each_channel(step):
    picture, corners = noise(4, 40, 50, 4)[:, ::step], [(5, -3), (45, 6), (52, 35), (2, 30)]
    made = pixels(picture, corners, size=(21, 37), channels="RGBA")
    for channels in slice(0, 3), slice(1, 4):
        expected = warp(picture[..., channels], corners, 21, 37, 0)
        assert np.abs(made[..., channels] - expected).max() <= 1


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_each_of_the_four_is_normalised(layout):
    picture = noise(5, 6, 300, 4)
    made = Recipe(channels="RGBA", mean=(1, 2, 3, 4), std=2).apply(picture, layout=layout).numpy()
    expected = (picture - np.float32([1, 2, 3, 4])) / 2
    assert np.array_equal(np.einsum(f"{layout}->HWC", made), expected)


def test_an_alpha_that_is_unset_is_refused():
    with pytest.raises(pt.ArgumentError, match="Frame"):
        pixels(np.zeros((4, 4, 4), np.uint8), channels="RGBA", background=None)
