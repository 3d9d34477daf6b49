import copy
import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pytensor as pt


def test_a_window_has_its_parents_strides():
    parent = pt.zeros((3, 17, 23), layout="CHW")
    window = pt.SubTensor(parent, (2, 3, 4), (1, 2, 5), target="cpu")
    assert (window.offset, window.strides, window.layout) == (1768, parent.strides, "CHW")
    assert (window.coords, window.info.shape, window.parent is parent) == (
        (1, 2, 5),
        (2, 3, 4),
        True,
    )
    window.fill(1)
    assert parent.numpy().sum() == parent.numpy()[1:3, 2:5, 5:9].sum() == 24


@pytest.mark.parametrize(
    ("shape", "coords"),
    [
        ((3, 17, 13), (0, 0, 24)),
        ((3, 17, 13), (0, 0, 15)),
        ((3, 8, 23), (0, 18, 0)),
        ((3, 8, 23), (0, 13, 0)),
        ((1, 1, 1), (0, -1, 0)),
        ((1, 1, -1), (0, 0, 5)),
        ((1, 1, 2), (0, 0, 2**63 - 1)),
    ],
)
def test_a_window_that_sticks_out_is_never_clamped(shape, coords):
    for parent in (pt.empty((3, 17, 23)), pt.IOTensor(pt.TensorInfo((3, 17, 23)))):
        with pytest.raises(pt.BoundsError):
            pt.SubTensor(parent, shape, coords)


def test_a_window_has_its_parents_rank_and_target():
    with pytest.raises(pt.ShapeError):
        pt.SubTensor(pt.empty((2, 2)), (1,), (0,))
    with pytest.raises(pt.TargetError, match="'cuda:1'"):
        pt.SubTensor(pt.empty(2), (1,), (0,), target="cuda:1")


def test_a_window_keeps_its_parent_alive():
    with pt.as_tensor(np.arange(6)) as parent:
        window = pt.SubTensor(parent, (2,), (3,))
    gc.collect()
    assert window.tolist() == [3, 4]


def test_a_window_follows_its_parent_and_is_checked_at_each_use():
    port = pt.IOTensor(pt.TensorInfo(("n",), "int64"))
    window = pt.SubTensor(port, (2,), (3,))
    assert (window.shape, window.info.dtype, window.is_null) == ((2,), np.int64, False)
    with pytest.raises(pt.StateError, match="no memory"):
        window.numpy()
    port.set_tensor(np.arange(6))
    earlier = window.tensor()
    port.set_tensor(np.arange(10, 16))
    assert (earlier.tolist(), window.tolist()) == ([3, 4], [13, 14])
    port.set_tensor(np.arange(4))
    with pytest.raises(pt.BoundsError):
        window.numpy()


def test_windows_nest_and_move_with_the_outer_one():
    outer = pt.SubTensor(np.arange(10), (4,), (0,))
    inner = pt.SubTensor(outer, (2,), (1,))
    outer.set_info((4,), (5,))
    assert inner.tolist() == [6, 7]
    with pytest.raises(pt.BoundsError):
        outer.set_info((4,), (7,))
    assert outer.coords == (5,)


def test_a_window_moves_and_is_never_copied():
    window = pt.SubTensor(np.arange(4), (2,), (1,))
    with pytest.raises(TypeError):
        copy.copy(window)
    moved = window.move()
    assert moved.tolist() == [1, 2]
    for null in (window, pt.SubTensor()):
        assert null.is_null
        with pytest.raises(pt.StateError, match="null"):
            null.numpy()


def test_producers_concatenate_in_place_through_split():
    whole = pt.zeros((2, 6))
    for value, part in enumerate(pt.split(whole, [1, 0, 3, 2], -1)):
        part.fill(value)
    assert whole.tolist() == [[0, 2, 2, 2, 3, 3]] * 2
    with pytest.raises(pt.ShapeError, match="add up to 5"):
        pt.split(whole, [2, 3], 1)
    with pytest.raises(pt.BoundsError):
        pt.split(whole, [7, -1], 1)


@st.composite
def tiled_axes(draw):
    halo = draw(st.integers(0, 3))
    size = draw(st.integers(2 * halo + 1, 9))
    return draw(st.integers(size, 20)), size, halo


@given(st.lists(tiled_axes(), min_size=1, max_size=2))
def test_tiles_partition_the_parent_and_keep_their_halo(axes):
    shape, size, halos = zip(*axes, strict=True)
    parent = np.arange(np.prod(shape)).reshape(shape)
    covered = np.zeros(shape, int)
    for window, keep, place in pt.tiles(parent, size, halo=halos):
        assert window.shape == size
        assert_array_equal(window[keep], parent[place])
        covered[place] += 1
        for (length, side, halo), start, kept in zip(axes, window.coords, keep, strict=True):
            assert start == 0 or kept.start >= halo
            assert start + side == length or side - kept.stop >= halo
    assert (covered == 1).all()


def test_impossible_tiles_are_refused_at_the_call():
    with pytest.raises(pt.BoundsError):
        pt.tiles(pt.empty((8, 8)), (9, 4))
    with pytest.raises(pt.ShapeError, match="nothing to keep"):
        pt.tiles(pt.empty((20, 20)), (4, 4), halo=2)
