"""Destinations, batches, placements and refusals."""

import copy
import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pytensor as pt
from pytensor.image import Frame, Placement, Recipe
from tests.image import references
from tests.image.references import FILTERS, noise, pixels
from tests.support import need

PICTURE = noise(0, 60, 500, 3)
FITTING = {"fit": "letterbox", "pad": (114, 0, 255), "filter": "pillow-bicubic"}
IMAGENET = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
SCALED = [{"scale": 1 / 255}, IMAGENET, {"scale": 1, "mean": 128}]
NORMALISATIONS = [{"scale": 1}, *SCALED]
CORNERS = [(10, 5), (200, 12), (190, 55), (14, 40)]


def assert_written_as_copy_from_would(make, normalisation):
    dst, expected = make(), make()
    size = dst.shape[dst.layout.index("H")], dst.shape[dst.layout.index("W")]
    expected.copy_from(pixels(PICTURE, size=size, **FITTING), src_layout="HWC", **normalisation)
    Recipe(**FITTING, **normalisation).write(dst, PICTURE)
    assert dst.to(target="cpu").numpy().tobytes() == expected.to(target="cpu").numpy().tobytes()


@pytest.mark.parametrize("layout", ["CHW", "HWC", "NWHC", "HCW"])
@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "bfloat16", "float64", "uint8", "int8", "int64", "complex64"]
)
def test_any_dtype_and_layout_has_the_bits_of_copy_from(dtype, layout):
    shape = [{"H": 45, "W": 300, "C": 3, "N": 1}[axis] for axis in layout]
    for normalisation in SCALED if dtype == "int8" else NORMALISATIONS:
        assert_written_as_copy_from_would(
            lambda: pt.zeros(shape, dtype, layout=layout), normalisation
        )


@pytest.mark.parametrize("axis", [None, 0, 1, 2])
@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_a_quantized_destination_has_the_bits_of_copy_from(layout, axis):
    shape = [{"H": 45, "W": 300, "C": 3}[letter] for letter in layout]
    scales = 0.02 if axis is None else np.linspace(0.01, 1, shape[axis])
    quantization = pt.Quantization(scales, -7, axis)
    for normalisation in SCALED:
        assert_written_as_copy_from_would(
            lambda: pt.zeros(shape, "int8", layout=layout, quantization=quantization), normalisation
        )


@pytest.mark.parametrize("target", ["cpu", "opencl"])
@pytest.mark.parametrize(
    ("dtype", "quantization", "held"),
    [
        ("int8", pt.Quantization(1 / 255, -128), "0 to 1,"),
        ("uint8", pt.Quantization(1 / 128, 128), "-1 to 0.992"),
        ("uint8", pt.Quantization(1, 128), "-128 to 127"),
        ("int16", pt.Quantization(1 / 256, 0), "-128 to 127.99"),
        ("uint8", pt.Quantization([1, 1, 0.5], 0, 1), "0 to 127.5"),
        ("int8", None, "-128 to 127"),
        ("bool", None, "0 to 1,"),
    ],
)
def test_an_unscaled_recipe_is_refused_where_it_does_not_fit(dtype, quantization, held, target):
    if target == "opencl":
        need("pyopencl")
    batch = pt.zeros((1, 3, 8, 8), dtype, layout="NCHW", quantization=quantization, target=target)
    before = batch.to(target="cpu").numpy().tobytes()
    for write in Recipe(fit="crop").write, Recipe(scale=255, std=255).write_batch:
        with pytest.raises(pt.DTypeError, match=f"holds {held}.*0 to 255.*scale"):
            write(batch, PICTURE)
    assert batch.to(target="cpu").numpy().tobytes() == before


@pytest.mark.parametrize("scale", [1, 0.9999, 2])
def test_an_unscaled_recipe_fills_a_quantized_input_that_holds_it(scale):
    dst = pt.zeros(PICTURE.shape, "int8", layout="HWC", quantization=pt.Quantization(scale, -128))
    Recipe().write(dst, PICTURE)
    np.testing.assert_array_equal(dst.numpy(), np.rint(PICTURE / scale) - 128)


@pytest.mark.parametrize(
    "key", [np.s_[1:4, 5:-5, 3:-3], np.s_[2::-1, ::-2, ::-1], np.s_[::2, 1::3, ::2]]
)
def test_a_window_is_filled_and_nothing_around_it(key):
    whole, recipe = pt.zeros((5, 50, 90), "float32", layout="CHW"), Recipe(**FITTING, **IMAGENET)
    recipe.write(whole[key], PICTURE)
    expected = np.zeros(whole.shape, np.float32)
    expected[key] = dataclasses.replace(recipe, size=expected[key].shape[1:]).apply(PICTURE)
    np.testing.assert_array_equal(whole, expected)


def test_a_device_gets_the_same_bits():
    need("pyopencl")
    for normalisation in NORMALISATIONS:
        assert_written_as_copy_from_would(
            lambda: pt.zeros((3, 20, 70), "float32", layout="CHW", target="opencl"), normalisation
        )
    recipe = Recipe(size=(8, 9), **IMAGENET)
    batch = pt.zeros((3, 3, 8, 9), "float32", layout="NCHW", target="opencl")
    recipe.write_batch(batch, [PICTURE, PICTURE])
    on_host = batch.to(target="cpu").numpy()
    np.testing.assert_array_equal(on_host[1], recipe.apply(PICTURE))
    assert not on_host[2].any()


def test_a_destination_may_overlap_its_source():
    picture = PICTURE.copy()
    Recipe().write(pt.as_tensor(picture, layout="HWC")[10:50, 100:], picture)
    np.testing.assert_array_equal(picture[10:50, 100:], pixels(PICTURE, size=(40, 400)))


@pytest.mark.parametrize(
    ("fields", "region", "layout", "shape"),
    [
        ({}, None, "CHW", (3, 60, 500)),
        ({"size": (48, None)}, None, "NHWC", (1, 48, 400, 3)),
        ({"size": (None, 50), "channels": "GREY"}, None, "HW", (6, 50)),
        ({"size": (48, None)}, (0, 0, 30, 20), "CHW", (3, 48, 72)),
        ({"size": (None, 1)}, None, "CHW", (3, 1, 1)),
        ({"fit": "crop", "short_side": 7}, None, "CHW", (3, 7, 58)),
    ],
)
def test_an_open_side_follows_the_pictures_aspect(fields, region, layout, shape):
    result = Recipe(**fields).apply(PICTURE, layout=layout, region=region)
    assert (result.shape, result.layout, result.dtype) == (shape, layout, np.float32)


@pytest.mark.parametrize(
    ("sources", "regions"),
    [
        ([PICTURE, PICTURE[:9], Frame(PICTURE, "BGR")], None),
        ((PICTURE, PICTURE[:9], PICTURE), [CORNERS, None, (3, 4, 50, 70)]),
        (PICTURE, np.array([[0, 0, 9, 9], [5, 5, 600, 30]], np.float32)),
        (Frame(PICTURE), np.array([CORNERS] * 4)),
        (PICTURE, None),
        (PICTURE, np.zeros((0, 4))),
        (PICTURE, []),
        ([], None),
    ],
)
def test_a_batch_is_its_entries_written_in_turn(sources, regions):
    recipe = Recipe(**FITTING, **IMAGENET)
    batch, expected = (pt.zeros((24, 40, 4, 3), "float32", layout="HWNC") for _ in range(2))
    placements = recipe.write_batch(batch, sources, regions=regions)
    if not isinstance(sources, list | tuple):
        sources = [sources] * (1 if regions is None else len(regions))
    assert placements == [
        recipe.write(expected[:, :, i], source, region=None if regions is None else regions[i])
        for i, source in enumerate(sources)
    ]
    np.testing.assert_array_equal(batch, expected)


@pytest.mark.parametrize("filter", FILTERS)
def test_threads_give_the_same_bits(filter):
    picture, recipe = noise(1, 900, 1400, 3), Recipe(size=(500, 510), fit="pad", filter=filter)
    before, results = pt.get_num_threads(), []
    try:
        for count in 1, 4:
            pt.set_num_threads(count)
            batch = pt.empty((3, 3, 500, 510), "uint8", layout="NCHW")
            recipe.write_batch(batch, picture, regions=[None, np.multiply(CORNERS, 7), None])
            results.append((batch.numpy().tobytes(), recipe.apply(picture).numpy().tobytes()))
    finally:
        pt.set_num_threads(before)
    assert results[0] == results[1]


def test_one_recipe_serves_many_threads_and_sizes():
    recipe, pictures = Recipe(size=(40, 50)), [noise(i, 80 + i % 5, 120, 3) for i in range(200)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda p: recipe.apply(p, "uint8", layout="HWC"), pictures)
    for picture, result in zip(pictures, results, strict=True):
        np.testing.assert_array_equal(result, references.resize(picture, 40, 50, recipe.filter))


@given(
    st.sampled_from(["stretch", "letterbox", "pad", "crop", "cover"]),
    st.tuples(st.integers(60, 150), st.integers(60, 150)),
    st.sampled_from([None, (20, 10, 110, 95), [(30, 5), (115, 20), (100, 90), (15, 80)]]),
)
def test_a_placement_finds_a_spot_again(fit, size, region):
    picture, spot = np.zeros((100, 130), np.uint8), [66, 47]
    picture[44:50, 63:69] = 255
    dst = pt.empty(size, "float32", layout="HW")
    place = Recipe(fit=fit, channels="GREY").write(dst, picture, region=region)
    weights = dst.numpy()
    centre = (np.mgrid[: size[0], : size[1]][::-1] * weights).sum((1, 2)) / weights.sum() + 0.5
    np.testing.assert_allclose(place.to_source(centre), spot, atol=0.1)
    np.testing.assert_allclose(place.to_source(place.to_input(spot)), spot)


def test_a_placement_maps_boxes_and_names_the_content():
    dst = pt.empty((3, 640, 640), "uint8", layout="CHW")
    place = Recipe(fit="letterbox").write(dst, np.ones((1080, 1920, 3), np.uint8))
    assert place.content == (slice(140, 500), slice(0, 640))
    assert dst.numpy()[0][place.content].sum() == dst.numpy()[0].sum() == 360 * 640
    boxes = np.array([[[0, 140, 640, 500], [10, 150, 20, 160]]], np.float32)
    assert place.to_source(pt.as_tensor(boxes)).tolist() == [[[0, 0, 1920, 1080], [30, 30, 60, 60]]]
    assert boxes[0, 0, 1] == 140
    assert place.to_input(np.zeros((0, 4))).shape == (0, 4)
    assert pickle.loads(pickle.dumps(place)) == place
    with pytest.raises(pt.ShapeError, match=r"\(2, 5\)"):
        place.to_source(np.zeros((2, 5)))
    with pytest.raises(TypeError, match=r"Recipe\.write"):
        Placement()


def test_a_recipe_is_a_frozen_value(tmp_path):
    recipe = Recipe(size=[np.int64(8), None], pad=np.array([1, 2, 3]), mean=[0.5], std=np.ones(3))
    assert (recipe.size, recipe.pad, recipe.mean) == ((8, None), (1, 2, 3), 0.5)
    recipe.save(tmp_path / "recipe.json")
    stored = Recipe.from_file(tmp_path / "recipe.json")
    for twin in pickle.loads(pickle.dumps(recipe)), copy.deepcopy(recipe), stored:
        assert len({twin, recipe}) == 1
        np.testing.assert_array_equal(twin.apply(PICTURE), recipe.apply(PICTURE))
    with pytest.raises(AttributeError):
        recipe.fit = "pad"


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"fit": "fill"}, pt.ArgumentError, "'fit' is 'fill'.*letterbox"),
        ({"filter": "bicubic"}, pt.ArgumentError, "pillow-bicubic"),
        ({"size": 224}, pt.ArgumentError, r"\(height, width\)"),
        ({"size": (22.5, 3)}, pt.ArgumentError, "height is a whole number"),
        ({"size": (0, 3)}, pt.ShapeError, "height is 0"),
        ({"size": (3, 10**30)}, pt.ShapeError, "limit"),
        ({"short_side": 256}, pt.ArgumentError, "crop"),
        ({"pad": 0.5}, pt.ArgumentError, "0 to 255"),
        ({"pad": (1, 2)}, pt.ShapeError, "2 values"),
        ({"mean": (1, 2, 3), "channels": "GREY"}, pt.ShapeError, "'mean' has 3 values"),
        ({"mean": "high"}, pt.ArgumentError, "'mean' is a number"),
        ({"scale": float("nan")}, pt.ArgumentError, "finite"),
        ({"std": (1, 0, 1)}, pt.ArgumentError, "divide"),
    ],
)
def test_a_bad_recipe_is_refused(fields, error, message):
    with pytest.raises(error, match=message):
        Recipe(**fields)


@pytest.mark.parametrize(
    ("source", "region", "error", "message"),
    [
        (PICTURE, (5, 5, 5.4, 9), pt.ArgumentError, "empty"),
        (PICTURE, (9, 9, 1, 1), pt.ArgumentError, "empty"),
        (PICTURE, (0, 0, float("nan"), 9), pt.ArgumentError, "finite"),
        (PICTURE, (0, 0, 1e300, 9), pt.ArgumentError, "limit"),
        (PICTURE, (0, 0, 70000, 9), pt.ShapeError, "limit of 65535"),
        (PICTURE, (0, 0, 9), pt.ArgumentError, r"of shape \(3,\)"),
        (PICTURE, "left", pt.ArgumentError, "'left'"),
        (PICTURE, [(0, 0), (9, 0), (0, 9), (9, 9)], pt.ArgumentError, "crossed"),
        (PICTURE, CORNERS[::-1], pt.ArgumentError, "anticlockwise"),
        (PICTURE, [(0, 0), (9, 0), (2, 2), (0, 9)], pt.ArgumentError, "not convex"),
        (PICTURE, [(1, 1)] * 4, pt.ArgumentError, "empty"),
        (PICTURE[:0], None, pt.ShapeError, "empty"),
        (PICTURE / 255, None, pt.DTypeError, "uint8"),
        (PICTURE.transpose(2, 0, 1), None, pt.ShapeError, "500 channels.*layout"),
        (np.stack([PICTURE] * 2), None, pt.ShapeError, "give a list"),
        ([PICTURE], None, pt.DTypeError, "write_batch"),
    ],
)
def test_a_refused_picture_writes_nothing(source, region, error, message):
    batch = pt.zeros((2, 3, 8, 8), "float32", layout="NCHW")
    with pytest.raises(error, match=message):
        Recipe().write(batch[0], source, region=region)
    with pytest.raises(error, match=message):
        Recipe().write_batch(batch, [PICTURE, source], regions=[None, region])
    assert not batch.numpy().any()


def test_a_destination_that_does_not_suit_is_refused():
    recipe, batch = Recipe(size=(8, None)), pt.zeros((2, 3, 8, 9), "float32", layout="NCHW")
    frozen = np.zeros((3, 8, 8))
    frozen.flags.writeable = False
    for dst, error, message in [
        (batch, pt.ShapeError, "write_batch"),
        (batch[0, :, :7], pt.ShapeError, "height is 7, and the recipe's is 8"),
        (batch[0, :2], pt.ShapeError, "channels number 2"),
        (batch[0, :, :, :0], pt.ShapeError, "width is 0"),
        (pt.zeros((3, 8, 8), "float32"), pt.ShapeError, "no layout"),
        (pt.as_tensor(frozen, layout="CHW"), pt.ReadOnlyError, "read-only"),
        (np.zeros((3, 8, 8)), TypeError, "as_tensor"),
    ]:
        with pytest.raises(error, match=message):
            recipe.write(dst, PICTURE)
    with pytest.raises(pt.ShapeError, match="3 pictures into a batch whose axis 'N' is 2"):
        recipe.write_batch(batch, [PICTURE] * 3)
    with pytest.raises(pt.ShapeError, match="sources number 1, and the regions 2"):
        recipe.write_batch(batch, [PICTURE], regions=[None, None])
    with pytest.raises(pt.ShapeError, match="must have N"):
        recipe.write_batch(batch[0], [PICTURE])
    assert not batch.numpy().any()
