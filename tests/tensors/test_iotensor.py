from itertools import pairwise

import numpy as np
import pytest

import pytensor as pt
from tests.support import count_calls


def port(shape, dtype="float32", **labels):
    return pt.IOTensor(pt.TensorInfo(shape, dtype, **labels))


def test_it_is_null_until_it_points_at_memory():
    io = port((2,), name="x")
    assert io.is_null
    with pytest.raises(pt.StateError, match="'x' has no memory"):
        io.numpy()
    io.set_tensor(array := np.zeros(2, "f4"))
    io.fill(3)
    assert (io.is_null, array.tolist(), io.info.name) == (False, [3, 3], "x")
    io.set_tensor(None)
    assert io.is_null


def test_a_user_buffer_is_never_reallocated():
    io = port((1, 2))
    io.set_user_tensor(bytearray(36))
    address = io.address
    with pytest.raises(pt.CapacityError, match=r"40 .* 36"):
        io.apply_shape((1, 10))
    assert (io.shape, io.is_dynamic) == ((1, 2), False)
    for shape in ((1, 9), (3, 3), (1, 2)):
        io.apply_shape(shape)
        assert (io.shape, io.total_size, io.address, io.is_dynamic) == (shape, 36, address, True)
    io.apply_shape((3, 3))
    io.set_user_tensor(bytearray(36))
    assert io.shape == (1, 2)


def test_a_user_buffer_survives_a_shape_with_no_elements():
    io, buffer = port(("n", 2)), np.arange(4, dtype="f4")
    io.set_user_tensor(buffer)
    with pytest.raises(pt.StateError, match="set_shape"):
        _ = io.shape
    io.set_shape((0, 2))
    io.set_shape((2, 2))
    assert io.tolist() == [[0, 1], [2, 3]]


def test_a_user_buffer_is_locked_against_resizing():
    io, buffer = port((2,)), bytearray(8)
    io.set_user_tensor(buffer)
    with pytest.raises(BufferError):
        buffer.append(0)
    io.set_tensor(None)
    buffer.append(0)


def test_capacity_is_what_was_given_and_not_the_root():
    root, io = pt.empty(100), port((2,))
    for give, capacity in (
        (lambda: io.set_tensor(root[:2]), 8),
        (lambda: io.set_user_tensor(root[10:13]), 12),
        (lambda: io.set_user_tensor(root, 16), 16),
    ):
        give()
        assert io.total_size == capacity
        with pytest.raises(pt.CapacityError):
            io.set_shape((5,))


@pytest.mark.parametrize(
    ("buffer", "size", "error"),
    [
        (bytearray(4), None, pt.CapacityError),
        (bytearray(8), 9, pt.CapacityError),
        (np.zeros(8, "f4")[::2], None, pt.CopyRequiredError),
        ([1, 2], None, pt.DTypeError),
    ],
)
def test_a_refused_buffer_changes_nothing(buffer, size, error):
    io = port((2,))
    io.set_tensor(np.ones(2, "f4"))
    with pytest.raises(error):
        io.set_user_tensor(buffer, size)
    assert io.tolist() == [1, 1]


def test_fixed_dimensions_hold_until_it_is_made_dynamic():
    io = port((None, 3))
    with pytest.raises(pt.ShapeError, match="axis 1 is 4, not 3"):
        io.set_tensor(np.zeros((2, 4), "f4"))
    io.set_dynamic()
    io.set_tensor(np.zeros((2, 4), "f4"))
    assert (io.shape, io.orig_info.shape) == ((2, 4), (None, 3))
    with pytest.raises(pt.DTypeError, match="float64, not float32"):
        io.set_tensor(np.zeros((2, 4)))


def test_axes_are_compared_by_letter():
    io = port((3, 4, 5), layout="CHW")
    io.set_tensor(pt.empty((4, 5, 3), layout="HWC"))
    assert (io.layout, io.orig_layout) == ("HWC", "CHW")
    io.set_tensor(pt.empty((3, 4, 5)))
    assert io.layout == "CHW"
    with pytest.raises(pt.ShapeError, match="axis C is 5, not 3"):
        io.set_tensor(pt.empty((3, 4, 5), layout="HWC"))


def test_quantization_must_match_where_both_have_one():
    io = port((2,), "int8", quantization=pt.Quantization(0.5, -3))
    io.set_tensor(raw := np.zeros(2, "i1"))
    io.fill(1.0)
    assert raw.tolist() == [-1, -1]
    with pytest.raises(pt.DTypeError, match=r"0\.5.*0\.25"):
        io.set_tensor(pt.empty(2, "int8", quantization=pt.Quantization(0.25, -3)))


def test_its_own_memory_grows_and_earlier_views_stay_valid():
    io = port(("n",))
    io.apply_shape((4,))
    io.fill(1)
    earlier, address = io.tensor(), io.address
    io.apply_shape((2,))
    assert (io.address, io.total_size) == (address, 16)
    io.apply_shape((1000,))
    io.fill(2)
    assert (io.total_size, earlier.tolist()) == (4000, [1] * 4)


def test_a_shape_passes_along_a_chain_and_never_alters_a_tensor():
    outer, inner, tensor = port((2, 3)), port((2, 3)), pt.zeros((2, 3))
    outer.set_tensor(inner)
    assert outer.is_null
    inner.set_tensor(tensor)
    outer.set_shape((6,))
    assert (outer.shape, inner.shape, tensor.shape) == ((6,), (6,), (2, 3))
    assert outer.is_dynamic and outer.shares_buffer_with(tensor)


def test_strided_memory_takes_no_other_shape():
    io = port((2,))
    io.set_tensor(np.zeros(4, "f4")[::2])
    with pytest.raises(pt.CopyRequiredError):
        io.set_shape((1, 2))


def test_a_cycle_is_refused():
    first, second = port((2,)), port((2,))
    first.set_tensor(second)
    for back in (first, second, pt.SubTensor(first, (2,), (0,))):
        with pytest.raises(pt.StateError, match="points at it"):
            second.set_tensor(back)


def test_a_constant_is_read_only_along_the_chain():
    outer, constant = port((2,)), port((2,), constant=True)
    constant.set_tensor(np.zeros(2, "f4"))
    outer.set_tensor(constant)
    assert outer.is_constant and outer.readonly
    with pytest.raises(pt.ReadOnlyError):
        outer.fill(1)


@pytest.mark.parametrize("layout", [None, "HW"])
def test_a_chain_is_built_in_linear_time_and_still_checked(layout):
    def build(length):
        chain = [pt.IOTensor(pt.TensorInfo((None, 3), layout=layout)) for _ in range(length)]
        chain[0].set_tensor(np.zeros((2, 3), "f4"))
        return chain, count_calls(lambda: [b.set_tensor(a) for a, b in pairwise(chain)])

    (_, short), (chain, long) = build(100), build(400)
    assert long < 4.2 * short
    five_rows = pt.IOTensor(pt.TensorInfo((5, 3)))
    with pytest.raises(pt.ShapeError):
        five_rows.set_tensor(chain[-1])
    chain[200].set_tensor(np.ones((5, 3), "f4"))
    five_rows.set_tensor(chain[-1])
    assert five_rows.tolist() == [[1] * 3] * 5
    with pytest.raises(pt.StateError, match="points at it"):
        chain[300].set_tensor(five_rows)
