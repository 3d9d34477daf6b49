import numpy as np
import pytest

import pytensor as pt
from tests.exchange.samples import REALS, VIEWS, assert_same, copied_bytes, ours, sample
from tests.support import need


@pytest.fixture(scope="module")
def pa():
    return need("pyarrow")


@pytest.mark.parametrize("dtype", REALS)
def test_a_slice_of_an_array_comes_in_shared_and_read_only(pa, dtype):
    values = sample(dtype).ravel()
    theirs = pa.array(values)
    t = pt.as_tensor(theirs[3:], copy=False)
    assert_same(t, values[3:])
    assert (t.address, t.readonly) == (theirs.buffers()[1].address + 3 * values.itemsize, True)
    assert_same(pt.as_tensor(theirs[:0], copy=False), values[:0])


@pytest.mark.parametrize("dtype", REALS)
def test_a_vector_becomes_an_array_in_place(pa, dtype):
    t = ours(dtype).reshape(-1)
    theirs = pa.Array.from_dlpack(t)
    assert_same(theirs.to_numpy(), sample(dtype).ravel())
    assert theirs.buffers()[1].address == pa.py_buffer(t).address == t.address


@pytest.mark.parametrize("dtype", REALS)
def test_arrow_tensors_are_shared_both_ways(pa, dtype):
    for view in VIEWS.values():
        t = view(ours(dtype))
        theirs = pa.Tensor.from_dlpack(t)
        assert_same(theirs.to_numpy(), view(sample(dtype)))
        back = pt.as_tensor(theirs, copy=False)
        assert_same(back, t)
        assert t.size == 0 or back.address == t.address


@pytest.mark.parametrize(
    ("values", "words"), [([True, False, True], "Bit-packed"), ([1.5, None], "nulls")]
)
def test_what_arrow_cannot_share_is_converted_as_numpy_would_and_counted(pa, values, words):
    theirs = pa.array(values)
    expected = np.asarray(theirs)
    before = copied_bytes()
    assert_same(pt.as_tensor(theirs), expected)
    assert copied_bytes() == before + expected.nbytes
    with pytest.raises(pt.CopyRequiredError, match=words):
        pt.as_tensor(theirs, copy=False)


def test_chunks_are_joined(pa):
    assert pt.as_tensor(pa.chunked_array([[1], [2, 3]])).tolist() == [1, 2, 3]


def test_strings_are_refused(pa):
    with pytest.raises(pt.DTypeError, match="numbers"):
        pt.as_tensor(pa.array(["a"]))
