"""Recipes in pytensor's own JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from pytensor.image import Recipe
from tests.image.references import FILTERS

VERSION_1 = """{
  "format": "pytensor-recipe",
  "version": 1,
  "size": {"height": 480, "width": 640},
  "fit": "letterbox",
  "filter": "opencv-linear",
  "pad": 114,
  "scale": 0.25
}"""
AS_READ = Recipe(size=(480, 640), fit="letterbox", filter="opencv-linear", pad=114, scale=0.25)

sides = st.none() | st.integers(1, 65535)
numbers = st.floats(0.001, 1000)
per_channel = numbers | st.tuples(numbers, numbers, numbers)
fits = st.fixed_dictionaries(
    {"fit": st.sampled_from(["stretch", "letterbox", "pad", "cover"])}
) | st.fixed_dictionaries({"fit": st.sampled_from(["crop", "squash"]), "short_side": sides})
others = st.fixed_dictionaries(
    {
        "size": st.none() | st.tuples(sides, sides),
        "filter": st.sampled_from(FILTERS),
        "crop_rounding": st.sampled_from(["even", "down"]),
        "pad": st.integers(0, 255) | st.tuples(*[st.integers(0, 255)] * 3),
        "channels": st.sampled_from(["RGB", "BGR"]),
        **dict.fromkeys(["scale", "mean", "std"], per_channel),
    }
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("recipes") / "recipe.json"


@settings(max_examples=30)
@given(fits, others)
def test_a_saved_recipe_comes_back_equal(path, fit, fields):
    recipe = Recipe(**fit, **fields)
    recipe.save(path)
    assert Recipe.from_file(path) == recipe


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_typed_in_any_editor_is_read_with_defaults_for_the_rest(path, encoding):
    path.write_text(VERSION_1, encoding, newline="\r\n")
    assert Recipe.from_file(path) == AS_READ


def test_whole_numbers_may_have_a_point(path):
    path.write_text(json.dumps(json.loads(VERSION_1, parse_int=float)))
    assert Recipe.from_file(path) == AS_READ
    path.write_text('{"image_processor_type": "ViTImageProcessor", "size": 32.0, "resample": 3.0}')
    recipe = Recipe.from_file(path)
    assert (recipe.size, recipe.filter) == ((32, 32), "pillow-bicubic")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "'version': 2.*only version 1"),
        ({"size": [480, 640]}, "'size'.*height"),
        ({"means": 0.5}, "'means'.*keys are"),
        ({"fit": "fill"}, "'fit' is 'fill'"),
        ({"pad": 300}, "'pad' is 300"),
        ({"scale": "1/255"}, "'scale'.*a number"),
    ],
)
def test_a_wrong_key_or_value_is_named(path, change, words):
    path.write_text(json.dumps(json.loads(VERSION_1) | change))
    with pytest.raises(pt.FormatError, match=rf"recipe\.json.*{words}"):
        Recipe.from_file(path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not valid JSON"),
        (VERSION_1[:-20].encode(), "not valid JSON.*line 7"),
        (b"\x89PNG\r\n", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1, 2]", "where a JSON object is needed"),
        (b'{"labels": []}', "does not say how to prepare images"),
    ],
    ids=["empty", "cut short", "binary", "deep", "list", "other"],
)
def test_a_file_that_is_no_recipe_is_refused(path, data, words):
    path.write_bytes(data)
    with pytest.raises(pt.FormatError, match=words):
        Recipe.from_file(path)


def test_a_model_given_by_mistake_is_refused_without_being_read(path):
    with path.open("wb") as file:
        file.seek(1 << 33)  # on Windows, `truncate` would write every zero
        file.write(b"\0")
    with pytest.raises(pt.FormatError, match="too large for a recipe"):
        Recipe.from_file(path)
    path.unlink()
