"""How the axes of the two sides are paired, what overlap does, and what is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import broadcastable_shapes

import pytensor as pt
from tests.copy.reference import (
    COMPLEXES,
    REALS,
    assert_same,
    convert,
    scattered,
    seeds,
    shapes,
    values,
)

dtypes = st.sampled_from(REALS)


@given(seeds, shapes(1), st.sampled_from(REALS + COMPLEXES), st.booleans())
def test_axes_match_by_letter(random, shape, dtype, labels_in_call):
    letters = "NCDHWT"[: len(shape)]
    axes = random.permutation(len(shape))
    src = values(random, shape, dtype)
    dst = pt.empty(src.transpose(axes).shape, dtype, layout="".join(letters[i] for i in axes))
    if labels_in_call:
        dst.copy_from(src, src_layout=letters)
    else:
        dst[...] = pt.as_tensor(src, layout=letters)
    assert_same(dst.numpy(), src.transpose(axes))


def test_a_letter_on_one_side_only_may_have_size_one():
    src = np.arange(24, dtype="f4").reshape(2, 1, 4, 3)
    dst = pt.empty((1, 3, 2, 4), layout="NCHW")
    dst.copy_from(src, src_layout="HTWC")
    assert_same(dst.numpy(), src.transpose(1, 3, 0, 2))


@settings(max_examples=200)
@given(seeds, shapes(), dtypes, dtypes, st.data())
def test_a_source_without_a_layout_broadcasts_as_in_numpy(random, shape, src_dtype, dtype, data):
    fitting = broadcastable_shapes(shape, max_dims=len(shape), max_side=max(shape, default=1))
    sizes = data.draw(fitting)
    src_shape = [min(pair) for pair in zip(sizes, shape[len(shape) - len(sizes) :], strict=True)]
    src, _ = scattered(random, values(random, src_shape, src_dtype))
    dst, _ = scattered(random, np.zeros(shape, dtype))
    pt.as_tensor(dst, copy=False).copy_from(src)
    assert_same(dst, np.broadcast_to(convert(src, dtype), shape))


def test_a_copy_of_no_elements_does_nothing():
    dst = pt.zeros((4, 3), layout="WC")
    dst[:0].copy_from(np.ones((3, 0), "u1"), src_layout="CW", mean=[1, 2, 3])
    assert not dst.numpy().any()


def test_a_short_reversed_axis_is_walked_forwards_in_the_destination():
    src = np.arange(84, dtype="i2").reshape(3, 28)[:, :27].reshape(3, 9, 3).T[::-1]
    dst = pt.empty((41, 3, 9, 3), "int64")
    dst.copy_from(src)
    assert_same(dst.numpy(), np.broadcast_to(src.astype("i8"), dst.shape))


def test_sixteen_axes_can_be_reversed():
    src = np.arange(2**16, dtype="u2").reshape((2,) * 16).T
    assert_same(pt.as_tensor(src).to("float32").numpy(), src.astype("f4"))


@settings(max_examples=300)
@given(seeds, shapes(max_rank=4), dtypes, dtypes, st.booleans())
def test_an_overlapping_source_is_read_first(random, shape, src_dtype, dtype, same):
    dtype = src_dtype if same else dtype
    views = [scattered(random, np.zeros(shape, kind)) for kind in (src_dtype, dtype)]
    memory = np.zeros(max(room.size for _, room in views) + 40, np.uint8)
    src, dst = (
        np.ndarray(
            shape,
            view.dtype,
            memory,
            view.ctypes.data - room.ctypes.data + random.choice([0, 0, 8, 35]),
            view.strides,
        )
        for view, room in views
    )
    src[...] = values(random, shape, src_dtype)
    expected = convert(src.copy(), dtype)
    pt.as_tensor(dst, copy=False).copy_from(src)
    assert_same(dst, expected)


def test_overlap_is_found_between_two_roots_over_the_same_memory():
    array = np.arange(1000, dtype="i4")
    other = pt.from_pointer(array.ctypes.data, (1000,), "int32", owner=array)
    pt.as_tensor(array)[1:].copy_from(other[:-1])
    assert array.tolist() == [0, *range(999)]


def test_a_tensor_can_be_normalised_onto_itself():
    tensor = pt.as_tensor(np.arange(100, dtype="f4"))
    tensor.copy_from(tensor, scale=2, mean=1)
    assert tensor.tolist() == list(range(-1, 199, 2))


def test_only_overlap_takes_a_temporary():
    tensor = pt.zeros((600, 500))
    before = pt.memory.stats()
    tensor[:300].copy_from(tensor[300:], scale=2)
    assert pt.memory.stats().num_allocs == before.num_allocs
    tensor[1:].copy_from(tensor[:-1])
    after = pt.memory.stats()
    assert (after.num_allocs, after.bytes_in_use) == (before.num_allocs + 1, before.bytes_in_use)


def test_asked_for_copies_are_not_counted_or_forbidden():
    tensor = pt.zeros((4, 4))
    before = pt.memory.stats().bytes_copied
    with pt.memory.no_copies():
        tensor.copy_from(np.arange(4))
        tensor[...] = tensor.transpose((1, 0))
        result = tensor.to("int8")
    assert result.tolist() == [[i] * 4 for i in range(4)]
    assert pt.memory.stats().bytes_copied == before


CHW, HWC = np.zeros((3, 4, 5), "u1"), np.zeros((4, 5, 3), "u1")
REFUSALS = [
    ("CHW", HWC, {}, pt.ShapeError, r"u8\[4,5,3\] into f32\[3,4,5\] CHW.*src_layout="),
    ("CHW", HWC, {"src_layout": "WHC"}, pt.ShapeError, "'W' is 4 in the source and 5 in the dest"),
    ("CHW", HWC, {"src_layout": "HW"}, pt.ShapeError, "names 2 axes, but the source has 3"),
    ("CHW", HWC, {"src_layout": "HHC"}, pt.ShapeError, "'HHC'"),
    ("CHW", HWC, {"src_layout": "HWN"}, pt.ShapeError, "only the source has axis 'N'"),
    ("CHW", CHW[0], {"src_layout": "HW"}, pt.ShapeError, "only the destination has axis 'C'"),
    (None, HWC, {"src_layout": "HWC"}, pt.ShapeError, "the destination has no layout"),
    (None, np.stack([CHW, CHW]), {}, pt.ShapeError, "the source has more axes"),
    (None, CHW, {"mean": [1, 2, 3]}, pt.ShapeError, "'mean' has 3 values.*no axis 'C'"),
    ("CHW", CHW, {"std": [1, 2]}, pt.ShapeError, "'std' has 2 values, but axis 'C' is 3"),
    ("CHW", CHW, {"mean": []}, pt.ShapeError, "'mean' must be a number"),
    ("CHW", CHW, {"scale": "half"}, pt.ShapeError, "'scale' must be a number"),
    ("CHW", CHW, {"std": [1, 0, 1]}, pt.ArgumentError, "'std' has a 0"),
    ("CHW", CHW, {"scale": np.nan}, pt.ArgumentError, "'scale' must be finite"),
    ("CHW", CHW.astype("c8"), {}, pt.DTypeError, "imaginary part"),
    ("CHW", 1j, {}, pt.DTypeError, "imaginary part"),
]


@pytest.mark.parametrize(("layout", "src", "options", "error", "message"), REFUSALS)
def test_a_refused_copy_says_why_and_changes_nothing(layout, src, options, error, message):
    array = np.full((3, 4, 5), 7, "f4")
    with pytest.raises(error, match=message):
        pt.as_tensor(array, layout=layout).copy_from(src, **options)
    assert (array == 7).all()


def test_a_read_only_destination_is_refused():
    tensor = pt.as_tensor(b"abc")
    with pytest.raises(pt.ReadOnlyError):
        tensor.copy_from(np.zeros(3))
    with pytest.raises(pt.ReadOnlyError):
        tensor.fill(0)
    assert bytes(tensor.numpy()) == b"abc"


def test_to_cannot_reorder_a_tensor_without_a_layout():
    with pytest.raises(pt.ShapeError, match="src_layout="):
        pt.as_tensor(HWC).to(layout="CHW")
