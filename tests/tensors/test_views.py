import copy

import hypothesis.extra.numpy as arrays
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pytensor as pt

SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def counting(shape):
    return np.arange(np.prod(shape, dtype=int), dtype="i4").reshape(shape)


def test_views_describe_their_root():
    root = pt.empty((10, 4, 36))
    views = [root[4:8], root[4:8][2:3], root[5]]
    assert [view.offset for view in views] == [2304, 3456, 2880]
    assert {view.describe().requested_bytes for view in views} == {5760}
    assert {view.describe().allocation_id for view in views} == {root.describe().allocation_id}
    assert views[1].shares_buffer_with(views[2])


@given(st.data(), SHAPES)
def test_indexing_is_numpys(data, shape):
    array = counting(shape)
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    view = pt.as_tensor(array)[key].numpy()
    assert_array_equal(view, array[key], strict=True)
    assert view.size == 0 or np.shares_memory(view, array)


@given(st.data(), SHAPES)
def test_reshape_is_a_view_exactly_when_numpys_is(data, shape):
    array = counting(shape).transpose(data.draw(st.permutations(range(len(shape)))))
    array = array[
        (*(slice(None, None, data.draw(st.sampled_from([1, 2, -1]))) for _ in shape), ...)
    ]
    new_shape = data.draw(st.sampled_from([(array.size,), array.shape[::-1], (1, *array.shape)]))
    expected = array.reshape(new_shape)
    if array.size and not np.shares_memory(expected, array):
        with pytest.raises(pt.CopyRequiredError):
            pt.as_tensor(array).reshape(new_shape)
    else:
        assert_array_equal(pt.as_tensor(array).reshape(new_shape), expected, strict=True)


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (2, pt.BoundsError),
        (-3, pt.BoundsError),
        ((0, 0, 0), pt.BoundsError),
        (2**70, pt.BoundsError),
        (1.0, pt.BoundsError),
        ([0, 1], pt.CopyRequiredError),
        (np.array([True, False]), pt.CopyRequiredError),
    ],
)
def test_a_bad_index_is_refused(key, error):
    with pytest.raises(error):
        pt.empty((2, 3))[key]


def test_layout_letters_follow_their_axes():
    t = pt.empty((2, 3, 4, 5), layout="NCHW")
    assert (t[0].layout, t[:, :, 1].layout, t[..., ::2].layout) == ("CHW", "NCW", "NCHW")
    assert (t.transpose("NHWC").shape, t.transpose().layout) == ((2, 4, 5, 3), "WHCN")
    assert t.transpose(0, 2, 3, 1).layout == t.transpose((0, -2, -1, 1)).layout == "NHWC"
    assert (t[None].layout, t.reshape(6, -1).layout) == (None, None)
    with pytest.raises(pt.ShapeError):
        t.transpose("HWC")


def test_per_axis_quantization_follows_its_axis():
    t = pt.zeros((2, 3), "int8", quantization=pt.Quantization([1, 2, 4], [0, 1, 2], axis=-1))
    assert t.transpose().quantization == pt.Quantization([1, 2, 4], [0, 1, 2], axis=0)
    assert t[0, ::-2].quantization == pt.Quantization([4, 1], [2, 0], axis=0)
    assert t[:, 1].quantization == pt.Quantization(2, 1)
    assert t.view("uint8").quantization is None


def test_view_sees_the_same_bytes_as_another_dtype():
    array = counting((2, 4))
    for dtype in ("u1", "f4", "i8"):
        assert_array_equal(pt.as_tensor(array).view(dtype), array.view(dtype), strict=True)
    with pytest.raises(pt.Error):
        pt.as_tensor(array.T).view("u1")


def test_a_tensor_answers_as_its_array_would():
    t = pt.as_tensor(counting((2, 2)))
    assert (len(t), t.tolist(), [row.tolist() for row in t]) == (2, [[0, 1], [2, 3]], t.tolist())
    assert (t[1, 0].shape, t[1, 0].item(), int(t[1, 1]), float(t[0, 1])) == ((), 2, 3, 1.0)
    assert (bool(t[0, 0]), f"{t[1, 1]:03d}", 3 in t) == (False, "003", True)
    assert (t >= 2).tolist() == [[False, False], [True, True]]
    assert len({t, t, t[...]}) == 2
    with pytest.raises(ValueError, match="ambiguous"):
        bool(t)
    with pytest.raises(TypeError, match="rank 0"):
        len(t[0, 0])


def test_numpy_converts_only_when_it_may_copy():
    t = pt.zeros(3)
    assert np.asarray(t).ctypes.data == t.address != np.array(t).ctypes.data
    assert np.asarray(t, "f8").dtype == "f8"
    with pytest.raises(ValueError, match="without a copy"):
        t.__array__("f8", copy=False)


def test_to_reorders_where_others_label():
    array = counting((2, 3, 4))
    planes = pt.as_tensor(array, layout="HWC").to("float32", layout="CHW")
    assert (planes.layout, planes.is_contiguous) == ("CHW", True)
    assert_array_equal(planes, array.transpose(2, 0, 1))
    with pytest.raises(pt.ShapeError, match="src_layout"):
        pt.as_tensor(array).to(layout="CHW")


def test_the_copy_module_duplicates_the_data():
    t = pt.zeros(2, layout="C")
    for duplicate in (copy.copy(t), copy.deepcopy(t)):
        assert (duplicate.layout, duplicate.shares_buffer_with(t)) == ("C", False)


def test_release_drops_only_this_handle():
    with pt.memory.leak_check():
        with pt.zeros((2, 2)) as t:
            row, exported = t[1], t.numpy()
        for use in (lambda: t.shape, t.numpy, lambda: t[0], t.describe, lambda: memoryview(t)):
            with pytest.raises(pt.StateError, match="released"):
                use()
        t.release()
        row.fill(5)
        assert exported.tolist() == [[0, 0], [5, 5]]
        del row, exported


def test_a_tensor_prints_its_facts_and_abridged_values():
    assert repr(pt.zeros(2, "uint8", layout="C")) == "<Tensor u8[2] C> [0, 0]"
    assert repr(pt.as_tensor(b"ab")[::-1]) == "<Tensor u8[2] strides=(-1,) read-only> [98, 97]"
    assert len(repr(pt.zeros((1000, 1000)))) < 400
    assert "null" in repr(pt.SubTensor())


def test_a_notebook_shows_the_root_too_and_its_name_stays_text():
    page = pt.zeros((4, 300), name="<script>")[1, :2]._repr_html_()
    assert "f32[2]" in page and "[0., 0.]" in page and "8 bytes at offset 1,200" in page
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert pt.SubTensor()._repr_html_() is None
