"""Sizes that follow the picture, beside each library's own arithmetic."""

import math
import pickle
from importlib import import_module

import numpy as np
import pytest

import pytensor as pt
from pytensor.image import Recipe
from tests.image.references import noise, resize
from tests.support import need

DETR = {"size_rule": "detr", "short_side": 40, "long_side": 66}


def blank(height, width):
    return np.broadcast_to(np.uint8(0), (height, width, 3))


def seeded_sizes():
    """Any sizes, and those near where a rule changes its mind."""
    random = np.random.default_rng(0)
    yield from random.integers(40, 5000, (1500, 2)).tolist()
    yield from random.integers(40, 100, (500, 2)).tolist()
    for short in range(690, 810, 3):
        for long in (short, 1332, 1333, 1334, 1335):
            yield from ((short, long), (long, short))


def resized_by(model, name, method="resize", **options):
    """The size that one of transformers' processors asks Pillow for."""

    def find(height, width, monkeypatch):
        need("transformers")
        module = import_module(f"transformers.models.{model}.image_processing_pil_{model}")
        for each in module, import_module("transformers.image_processing_backends"):
            if hasattr(each, "np_resize"):
                monkeypatch.setattr(each, "np_resize", lambda _, size, **rest: tuple(size))
        if not made:
            made.append(getattr(module, f"{name}ImageProcessorPil")())
        given = dict(options)
        if "size" in given:
            given["size"] = import_module("transformers.image_utils").SizeDict(**given["size"])
        picture = blank(height, width).transpose(2, 0, 1)
        return getattr(made[0], method)(picture, resample=2, **given)

    made = []
    return find


def ultralytics(height, width, _):
    ratio = min(400 / height, 640 / width)
    rows, columns = round(height * ratio), round(width * ratio)
    return rows + (400 - rows) % 32, columns + (640 - columns) % 32


def pixtral(height, width, _):
    need("transformers")
    module = import_module("transformers.models.pixtral.image_processing_pil_pixtral")
    return module.get_resize_output_image_size(blank(height, width), 1024, 16, "channels_last")


EDGES = {"shortest_edge": 800, "longest_edge": 1333}
SIDES = {"short_side": 800, "long_side": 1333}
RULES = [
    ("detr", SIDES, resized_by("detr", "Detr", size=EDGES)),
    (
        "detr",
        SIDES | {"multiple_of": 32},
        resized_by("mask2former", "Mask2Former", size=EDGES, size_divisor=32),
    ),
    (
        "detr",
        {"short_side": 400, "multiple_of": 32},
        resized_by("textnet", "TextNet", size={"shortest_edge": 400}),
    ),
    (
        "detr-max",
        {"target_size": (600, 1000)},
        resized_by("detr", "Detr", size={"max_height": 600, "max_width": 1000}),
    ),
    ("yolos", SIDES | {"multiple_of": 16}, resized_by("yolos", "Yolos", size=EDGES)),
    (
        "vilt",
        {"short_side": 384, "long_side": 639, "multiple_of": 32},
        resized_by("vilt", "Vilt", size={"shortest_edge": 384}),
    ),
    ("sam", {"long_side": 1024}, resized_by("sam", "Sam", size={"longest_edge": 1024})),
    (
        "janus",
        {"long_side": 384, "short_side": 14},
        resized_by("janus", "Janus", size={"height": 384, "width": 384}, min_size=14),
    ),
    (
        "dpt",
        {"target_size": (518, 490), "multiple_of": 14},
        resized_by(
            "dpt",
            "DPT",
            size={"height": 518, "width": 490},
            keep_aspect_ratio=True,
            ensure_multiple_of=14,
        ),
    ),
    ("glpn", {"multiple_of": 32}, resized_by("glpn", "GLPN", size={}, size_divisor=32)),
    ("pixtral", {"long_side": 1024, "multiple_of": 16}, pixtral),
    (
        "ultralytics",
        {"target_size": (400, 640), "multiple_of": 32, "fit": "letterbox"},
        ultralytics,
    ),
    (
        "paddleocr",
        {"size": (48, None), "fit": "pad"},
        lambda height, width, _: (48, math.ceil(48 * (width / height))),
    ),
]


@pytest.mark.parametrize(("rule", "fields", "library"), RULES, ids=[each[0] for each in RULES])
def test_a_rule_gives_its_librarys_sizes(rule, fields, library, monkeypatch):
    recipe = Recipe(size_rule=rule, **fields)
    for size in seeded_sizes():
        try:
            expected = library(*size, monkeypatch)
        except ValueError:  # some of them notice a side of 0 themselves
            expected = (0, 0)
        if 0 in expected:
            with pytest.raises(pt.ShapeError, match="of 0"):
                recipe.size_for(blank(*size))
        else:
            assert recipe.size_for(blank(*size)) == expected, size


def test_apply_makes_the_size_of_the_rule_for_a_region():
    picture, recipe = noise(0, 90, 200, 3), Recipe(**DETR)
    assert recipe.size_for(picture, region=(0, 0, 60, 80)) == (53, 40)
    made = recipe.apply(picture, "uint8", layout="HWC", region=(0, 0, 60, 80)).numpy()
    assert np.array_equal(made, resize(picture[:80, :60], 53, 40, recipe.filter))


@pytest.mark.parametrize(
    ("dtype", "layout", "quantization"),
    [
        ("float32", "NCHW", None),
        ("float16", "NHWC", None),
        ("float32", "NCWH", None),
        ("int8", "NCHW", pt.Quantization(1 / 64, 5)),
    ],
)
def test_a_batch_shares_one_shape_with_zeros_after_normalising(dtype, layout, quantization):
    pictures = [noise(1, 30, 40, 3), noise(2, 100, 50, 3)]
    recipe = Recipe(**DETR, fit="pad", zero_padding=True, scale=1 / 64, mean=(1, 2, 3), std=2)
    assert [recipe.size_for(each) for each in pictures] == [(40, 53), (66, 33)]
    sides = {"N": 2, "C": 3, "H": 70, "W": 300}
    shape = [sides[axis] for axis in layout]
    batch = pt.empty(shape, dtype, layout=layout, quantization=quantization)
    batch.fill(1)
    places = recipe.write_batch(batch, pictures)

    expected = np.zeros((2, 70, 300, 3), np.float32)
    for entry, picture, (rows, columns) in zip(
        expected, pictures, [(40, 53), (66, 33)], strict=True
    ):
        entry[:rows, :columns] = (
            resize(picture, rows, columns, recipe.filter) / 64 - (1, 2, 3)
        ) / 2
    made = pt.empty(expected.shape, "float32", layout="NHWC")
    made.copy_from(batch)
    assert np.allclose(made.numpy(), expected, rtol=0, atol=1 / 128 if quantization else 0)
    assert places[1].content == (slice(0, 66), slice(0, 33))


def test_a_letterbox_is_padded_only_to_the_stride():
    picture = noise(3, 45, 80, 3)
    recipe = Recipe(
        size_rule="ultralytics", target_size=(64, 64), multiple_of=16, fit="letterbox", pad=114
    )
    expected = np.full((48, 64, 3), 114, np.uint8)
    expected[6:42] = resize(picture, 36, 64, recipe.filter)
    assert np.array_equal(recipe.apply(picture, "uint8", layout="HWC").numpy(), expected)


def test_a_line_of_text_is_squeezed_into_a_narrower_input():
    line = noise(4, 10, 300, 3)
    recipe = Recipe(size_rule="paddleocr", size=(16, 100), fit="pad")
    made = recipe.apply(line, "uint8", layout="HWC").numpy()
    assert np.array_equal(made, resize(line, 16, 100, recipe.filter))


def test_a_crop_cuts_the_centre_of_what_the_rule_gives():
    picture = noise(5, 30, 40, 3)
    recipe = Recipe(**DETR, fit="crop", size=(20, 21))
    made = recipe.apply(picture, "uint8", layout="HWC").numpy()
    assert np.array_equal(made, resize(picture, 40, 53, recipe.filter)[10:30, 16:37])


@pytest.mark.parametrize(
    ("fit", "size", "words"),
    [("stretch", (41, 53), 'fit "pad"'), ("pad", (40, 52), "at least 53 wide and 40 high")],
)
def test_a_destination_that_does_not_suit_the_picture_is_refused(fit, size, words):
    dst = pt.zeros((3, *size), "uint8", layout="CHW")
    with pytest.raises(pt.ShapeError, match=words):
        Recipe(**DETR, fit=fit).write(dst, noise(6, 30, 40, 3))
    assert not dst.numpy().any()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"size_rule": "yolo"}, "'size_rule' is 'yolo'"),
        ({"size_rule": "sam"}, "needs 'long_side'"),
        ({"long_side": 64}, "only with a 'size_rule'"),
        (DETR | {"target_size": (8, 8)}, "'target_size' has no meaning"),
        (DETR | {"size": (8, 8)}, "no 'size'"),
        (DETR | {"fit": "cover"}, "needs the fit"),
        ({"size_rule": "dpt", "target_size": (8, None)}, "both a height and a width"),
        ({"size_rule": "paddleocr", "fit": "pad"}, "with a height"),
        ({"zero_padding": "no"}, "True or False"),
    ],
)
def test_fields_that_do_not_go_together_are_refused(fields, words):
    with pytest.raises(pt.ArgumentError, match=words):
        Recipe(**fields)


@pytest.mark.parametrize("fields", [{"size_rule": rule, **rest} for rule, rest, _ in RULES])
def test_a_rule_is_saved_and_pickled(fields, tmp_path):
    recipe = Recipe(**fields, zero_padding=True, draft=True)
    recipe.save(tmp_path / "recipe.json")
    assert Recipe.from_file(tmp_path / "recipe.json") == recipe
    assert pickle.loads(pickle.dumps(recipe)) == recipe
