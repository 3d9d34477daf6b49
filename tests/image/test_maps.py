"""From a model's map back to the picture."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from pytensor.image import Frame, Recipe
from tests.image import peers
from tests.image.references import ask

sides = st.integers(1, 5) | st.integers(1, 300)
sizes = st.tuples(sides, sides)


def scores(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def place(picture_size, input_size=(32, 48), region=None, **fields):
    dst = pt.empty((*input_size, 3), "uint8", layout="HWC")
    return Recipe(**fields).write(dst, np.zeros(picture_size, np.uint8), region=region)


def sampled(values, placement, picture_size, input_size=(32, 48)):
    """PyTorch's samples at the centres of the picture's pixels, and which of those were seen."""
    centres = np.dstack(np.meshgrid(*(np.arange(side) + 0.5 for side in picture_size[::-1])))
    points = placement.to_input(centres)
    found = ask("torch", peers.torch_grid_sample, values, 2 * points / input_size[::-1] - 1)
    (rows, columns), (x, y) = placement.content, points.transpose(2, 0, 1)
    seen = (rows.start <= y) & (y < rows.stop) & (columns.start <= x) & (x < columns.stop)
    return found, seen


@settings(max_examples=40)
@given(sizes, sizes, st.integers(1, 70))
def test_after_a_stretch_it_is_pytorchs_interpolate(picture_size, map_size, channel_count):
    values, placement = scores(channel_count, *map_size), place(picture_size)
    expected = ask("torch", peers.torch_interpolate, values, picture_size)
    made = placement.map_to_source(values)
    assert made.dtype == np.float32
    np.testing.assert_allclose(made, expected, rtol=0, atol=2e-6)
    assert np.array_equal(placement.map_to_source(values[0]), made[0])
    assert np.array_equal(placement.map_to_source(values, argmax=True), made.argmax(0))


@pytest.mark.parametrize(
    ("fields", "is_all_seen"),
    [
        ({"fit": "letterbox"}, True),
        ({"fit": "pad", "size_rule": "sam", "long_side": 40}, True),
        ({"fit": "crop", "short_side": 61}, False),
        ({"fit": "cover"}, False),
        ({"region": (200, -10, 290, 50)}, False),
        ({"region": [(20, 10), (250, 30), (200, 90), (60, 80)], "fit": "letterbox"}, False),
    ],
)
def test_what_the_model_did_not_see_is_0_or_no_class(fields, is_all_seen):
    values, placement = scores(21, 9, 13), place((101, 433), **fields)
    expected, seen = sampled(values, placement, (101, 433))
    assert seen.any()
    assert seen.all() == is_all_seen
    made = placement.map_to_source(values)
    np.testing.assert_allclose(made, expected * seen, rtol=0, atol=2e-6)
    labels = placement.map_to_source(values, argmax=True)
    assert labels.dtype == np.uint8
    assert np.array_equal(labels, np.where(seen, made.argmax(0), 255))


def test_a_map_of_the_picture_itself_comes_back_upright():
    picture = np.arange(24, dtype=np.uint8).reshape(4, 6)
    batch = pt.empty((2, 6, 8), "float32", layout="NHW")
    sources = [picture[:1], Frame(picture, "GREY", orientation=6)]
    places = Recipe(fit="letterbox", channels="GREY").write_batch(batch, sources)
    assert places[0].map_to_source(batch[0]).shape == (1, 6)
    for placement in places[1], pickle.loads(pickle.dumps(places[1])):
        assert np.array_equal(placement.map_to_source(batch[1]), np.rot90(picture, -1))


@pytest.mark.parametrize(
    ("count", "dtype", "unseen"), [(255, "uint8", 255), (256, "int16", -1), (32769, "int32", -1)]
)
def test_labels_take_the_narrowest_type_with_room_for_the_unseen(count, dtype, unseen):
    values = np.arange(count, dtype=np.float32).reshape(-1, 1, 1)
    labels = place((1, 2), region=(0, 0, 1, 1)).map_to_source(values, argmax=True)
    assert (labels.dtype, labels.tolist()) == (dtype, [[count - 1, unseen]])


def test_a_tie_goes_to_the_first_channel_and_nan_never_wins():
    values = np.float32([np.nan, -np.inf, 3, 3]).reshape(4, 1, 1)
    assert place((1, 1)).map_to_source(values, argmax=True).tolist() == [[2]]
    assert place((1, 1)).map_to_source(values[1]).tolist() == [[-np.inf]]


def test_values_may_have_any_strides_and_float_type_or_be_quantized():
    whole = np.random.default_rng(0).integers(-99, 99, (3, 5, 7))
    placement = place((11, 17))
    expected = placement.map_to_source((whole / 4).astype(np.float32))
    quantized = pt.empty(whole.shape, "int8", quantization=pt.Quantization(0.25, 3))
    quantized.copy_from(whole / 4)
    turned = np.float32(whole / 4).T[::-1].copy()[::-1].T
    for values in whole / 4, np.float16(whole / 4), quantized, turned:
        assert np.array_equal(placement.map_to_source(values), expected)


def test_out_may_have_any_strides_and_may_overlap_the_values():
    values, placement = scores(3, 5, 7), place((11, 17))
    expected = placement.map_to_source(values)
    labels = np.zeros((17, 11), np.int64).T
    assert placement.map_to_source(values, argmax=True, out=labels) is labels
    assert np.array_equal(labels, expected.argmax(0))
    out = pt.empty((3, 11, 17), "float32")
    out[:, :5, :7] = values
    placement.map_to_source(out[:, :5, :7], out=out)
    assert np.array_equal(out.numpy(), expected)


@pytest.mark.parametrize(
    ("values", "options", "error", "words"),
    [
        (scores(1, 2, 3, 4), {}, pt.ShapeError, "give one entry"),
        (scores(4), {}, pt.ShapeError, "HW or CHW"),
        (pt.as_tensor(scores(2, 3, 4), layout="HWC"), {}, pt.ShapeError, "HW or CHW"),
        (scores(2, 0, 3), {}, pt.ShapeError, "empty"),
        (np.ones((2, 3), np.int64), {}, pt.DTypeError, "give their scores"),
        (scores(2, 3), {"argmax": True}, pt.ShapeError, "axis of channels"),
        (scores(2, 3), {"out": scores(5, 4)}, pt.ShapeError, r"\(4, 5\)"),
        (scores(2, 2, 3), {"out": scores(3, 4, 5)}, pt.ShapeError, "channels of the map"),
        (scores(2, 3), {"out": np.zeros((4, 5))}, pt.DTypeError, "must be float32"),
        (scores(256, 1, 1), {"argmax": True, "out": np.zeros((4, 5), "u1")}, pt.DTypeError, "room"),
        (scores(2, 3), {"out": np.broadcast_to(scores(5), (4, 5))}, pt.ReadOnlyError, "read-only"),
        (scores(2, 3), {"out": [0]}, pt.DTypeError, "'out'"),
    ],
)
def test_what_cannot_be_mapped_is_refused(values, options, error, words):
    with pytest.raises(error, match=words):
        place((4, 5)).map_to_source(values, **options)
