"""A picture with alpha is laid over the recipe's background, as Pillow does it."""

import io
import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import pytensor as pt
from pytensor.image import Frame, Recipe
from tests.image.references import FILTERS, noise, pixels

PICTURE = noise(0, 37, 150, 4)
REGIONS = [None, (-9, 3, 160, 30), [(-5, 1), (140, 9), (130, 43), (2, 28)]]


def over(picture, colour=(255, 255, 255)):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(np.ascontiguousarray(picture))
    ground = Image.new("RGBA", picture.size, (*colour, 255))
    return np.asarray(Image.alpha_composite(ground, picture.convert("RGBA")).convert("RGB"))


def test_every_level_and_alpha_has_pillows_bytes():
    levels, alphas = np.mgrid[:256, :256].astype(np.uint8)
    picture = np.dstack([levels, levels, levels, alphas])
    for first in range(0, 256, 15):
        colour = first, 255 - first, first * 7 % 256
        np.testing.assert_array_equal(pixels(picture, background=colour), over(picture, colour))


@given(
    st.sampled_from(FILTERS),
    st.sampled_from(REGIONS),
    st.sampled_from([np.s_[:], np.s_[..., 2:], np.s_[::-1, ::2, ::-1]]),
    st.sampled_from([("RGB", 255), ("RGB", (9, 99, 199)), ("BGR", (9, 99, 199)), ("GREY", 40)]),
)
def test_it_is_laid_over_before_it_is_resized(filter, region, key, model):
    channels, background = model
    colour = np.broadcast_to(background, 3).tolist()[:: -1 if channels == "BGR" else 1]
    fields = {"size": (20, 70), "filter": filter, "channels": channels, "pad": 3}
    with pt.memory.no_copies():
        result = pixels(PICTURE[key], region, background=background, **fields)
    np.testing.assert_array_equal(result, pixels(over(PICTURE[key], colour), region, **fields))


def test_none_drops_the_alpha_and_so_does_a_frame():
    for source in PICTURE, Image.fromarray(PICTURE):
        np.testing.assert_array_equal(pixels(source, background=None), PICTURE[..., :3])
    for frame in Frame(PICTURE, "RGBA"), Frame(Image.fromarray(PICTURE)):
        np.testing.assert_array_equal(pixels(frame), PICTURE[..., :3])


def saved_as(kind, picture, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return Image.open(file)


def pillow_images():
    rgba = Image.fromarray(PICTURE)
    few = rgba.convert("RGB").quantize(20)
    yield from (rgba, rgba.convert("LA"), rgba.quantize(50), saved_as("PNG", rgba.quantize(50)))
    yield Image.merge("LA", rgba.split()[2:])
    yield Image.frombuffer("RGBA", rgba.size, PICTURE)
    yield saved_as("GIF", few, transparency=3)
    yield saved_as("GIF", few, transparency=3).convert("PA")
    yield saved_as("PNG", rgba.convert("RGB"), transparency=(0, 0, 0))
    yield saved_as("PNG", rgba.getchannel("R"), transparency=0)
    yield saved_as("PNG", rgba.convert("1"), transparency=0)


@pytest.mark.parametrize("picture", list(pillow_images()), ids=lambda picture: picture.mode)
def test_each_way_in_which_a_pillow_image_is_transparent_counts(picture):
    result = pixels(picture, background=(1, 99, 200))  # while a file is not yet loaded
    expected, dropped = over(picture, (1, 99, 200)), np.asarray(picture.convert("RGBA"))[..., :3]
    assert (expected != dropped).any()
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(pixels(picture, background=(1, 99, 200)), expected)
    np.testing.assert_array_equal(pixels(picture, background=None), dropped)


def test_a_transparent_grey_of_two_bits_counts_each_time():
    file = io.BytesIO(b"\x89PNG\r\n\x1a\n")
    file.seek(0, io.SEEK_END)
    for kind, data in [
        (b"IHDR", struct.pack(">2I5B", 4, 1, 2, 0, 0, 0, 0)),
        (b"tRNS", b"\0\1"),
        (b"IDAT", zlib.compress(bytes([0, 0b00_01_10_11]))),
        (b"IEND", b""),
    ]:
        PngImagePlugin.putchunk(file, kind, data)
    picture = Image.open(file)
    for _ in range(2):
        assert pixels(picture, background=7)[0, :, 0].tolist() == [0, 7, 170, 255]
    assert np.asarray(picture).tolist() == [[0, 85, 170, 255]]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_premultiplied_alpha_is_made_straight_first(mode):
    picture = Image.fromarray(PICTURE).convert(f"{mode}A").convert(f"{mode}a")
    np.testing.assert_array_equal(pixels(picture), over(picture.convert(f"{mode}A")))


@pytest.mark.parametrize("channel_count", [2, 4])
def test_an_array_whose_alpha_is_unset_is_refused(channel_count):
    screen = PICTURE[..., :channel_count].copy()
    screen[..., -1] = 0
    batch = pt.zeros((2, 3, 8, 8), "float32", layout="NCHW")
    with pytest.raises(pt.ArgumentError, match=r"entry 1.*alpha is 0 everywhere.*Frame"):
        Recipe().write_batch(batch, [PICTURE, screen])
    assert not batch.numpy().any()
    np.testing.assert_array_equal(pixels(screen, background=None)[..., 0], screen[..., 0])
    assert (pixels(Image.fromarray(screen)) == 255).all()
    screen[17, -1, -1] = 200
    np.testing.assert_array_equal(pixels(screen), over(screen))


@pytest.mark.parametrize("background", [None, 0, (1, 2, 3)])
def test_the_background_is_stored_with_the_recipe(background, tmp_path):
    recipe = Recipe(background=background)
    recipe.save(tmp_path / "recipe.json")
    for stored in Recipe.from_file(tmp_path / "recipe.json"), pickle.loads(pickle.dumps(recipe)):
        assert stored.background == background


def test_a_recipe_that_was_stored_without_one_gets_white(tmp_path):
    (tmp_path / "recipe.json").write_text('{"format": "pytensor-recipe", "version": 1, "pad": 7}')
    pickled = (
        b"ccopy_reg\n_reconstructor\n(cpytensor.image\nRecipe\nc__builtin__\nobject\nNtR(dVsize\n"
        b"NsVfit\nVstretch\nsVfilter\nVpillow-bilinear\nsVshort_side\nNsVcrop_rounding\nVeven\n"
        b"sVpad\nI7\nsVchannels\nVRGB\nsVscale\nF1.0\nsVmean\nF0.0\nsVstd\nF1.0\nsb."
    )
    for recipe in Recipe.from_file(tmp_path / "recipe.json"), pickle.loads(pickled):
        assert recipe == Recipe(pad=7, background=255)
        np.testing.assert_array_equal(recipe.apply(PICTURE, "uint8", layout="HWC"), over(PICTURE))


@pytest.mark.parametrize("background", ["white", 0.5, 256, (1, 2), (1, 2, 3, 4)])
def test_a_bad_background_is_refused(background):
    with pytest.raises(pt.Error, match="'background'"):
        Recipe(background=background)
