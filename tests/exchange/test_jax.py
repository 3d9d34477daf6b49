import pytest

import pytensor as pt
from tests.exchange.samples import ALL, DENSE_VIEWS, VIEWS, assert_same, copied_bytes, ours, sample
from tests.support import need


@pytest.fixture(scope="module")
def jax():
    module = need("jax")
    with module.enable_x64(True):
        yield module


@pytest.mark.parametrize("dtype", ALL)
def test_an_array_comes_in_shared_and_read_only(jax, dtype):
    for view in DENSE_VIEWS.values():
        theirs = jax.device_put(view(sample(dtype)))
        t = pt.as_tensor(theirs, copy=False)
        assert_same(t, view(sample(dtype)))
        assert t.readonly
        assert t.size == 0 or t.address == theirs.unsafe_buffer_pointer()


@pytest.mark.parametrize("dtype", ALL)
def test_a_dense_tensor_goes_out_shared(jax, dtype):
    for view in DENSE_VIEWS.values():
        t = view(ours(dtype))
        theirs = jax.dlpack.from_dlpack(t)
        assert_same(theirs, view(sample(dtype)))
        assert t.size == 0 or t.address == theirs.unsafe_buffer_pointer()


@pytest.mark.parametrize("view", ["offset", "transposed"])
def test_a_view_without_gaps_has_the_right_values(jax, view):
    assert_same(jax.dlpack.from_dlpack(VIEWS[view](ours("int16"))), VIEWS[view](sample("int16")))


def test_jax_refuses_a_view_with_gaps_until_it_is_made_dense(jax):
    window = VIEWS["window"](ours("int16"))
    with pytest.raises(RuntimeError, match="striding"):
        jax.dlpack.from_dlpack(window)
    assert_same(jax.dlpack.from_dlpack(window.to()), window)


def test_a_read_only_tensor_is_a_counted_copy_since_jax_asks_for_a_legacy_capsule(jax):
    before = copied_bytes()
    assert jax.dlpack.from_dlpack(pt.as_tensor(b"abc")).tolist() == [97, 98, 99]
    assert copied_bytes() == before + 3


def test_a_result_that_is_still_being_computed_is_waited_for(jax):
    ones = jax.numpy.ones((500, 500), "float32")
    assert (pt.as_tensor(ones @ ones) == 500).all()


def test_a_dtype_that_we_lack_is_named(jax):
    with pytest.raises(pt.DTypeError, match="int4"):
        pt.as_tensor(jax.numpy.zeros(2, "int4"))
