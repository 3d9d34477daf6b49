import pytest

import pytensor as pt
from tests.exchange.samples import (
    DENSE_VIEWS,
    OF_NUMPY,
    VIEWS,
    assert_same,
    copied_bytes,
    ours,
    sample,
)
from tests.support import need

DTYPES = [*OF_NUMPY, "bfloat16"]


@pytest.fixture(scope="module")
def tf():
    return need("tensorflow")


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dense_tensor_is_shared_both_ways(tf, dtype):
    for view in DENSE_VIEWS.values():
        t = view(ours(dtype))
        theirs = tf.experimental.dlpack.from_dlpack(t.__dlpack__())
        assert_same(theirs.numpy(), view(sample(dtype)))
        back = pt.as_tensor(theirs, copy=False)
        assert_same(back, view(sample(dtype)))
        assert back.readonly
        assert t.size == 0 or back.address == t.address


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_comes_in_as_a_copy(tf, dtype):
    assert_same(pt.as_tensor(tf.constant(sample(dtype))), sample(dtype))


def test_our_memory_is_aligned_for_its_kernels(tf):
    theirs = tf.experimental.dlpack.from_dlpack(ours("float32").__dlpack__())
    assert_same(pt.as_tensor(theirs + 1), sample("float32") + 1)


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_converts(tf, view):
    assert_same(tf.convert_to_tensor(VIEWS[view](ours("int32"))), VIEWS[view](sample("int32")))


def test_a_variable_is_a_counted_copy_that_later_assignments_leave_alone(tf):
    variable = tf.Variable([1.0, 2.0])
    before = copied_bytes()
    t = pt.as_tensor(variable)
    variable.assign_add([1.0, 1.0])
    assert (t.tolist(), copied_bytes()) == ([1, 2], before + 8)


def test_strings_are_refused_before_tensorflow_can_abort(tf):
    with pytest.raises(pt.DTypeError, match="string"):
        pt.as_tensor(tf.constant(["a"]))
