import pytest

import pytensor as pt
from tests.exchange.samples import ALL, VIEWS, assert_same, ours, sample
from tests.support import need


@pytest.fixture(scope="module")
def tvm_ffi():
    return need("tvm_ffi")


@pytest.mark.parametrize("dtype", [name for name in ALL if "complex" not in name])
def test_memory_is_shared_both_ways(tvm_ffi, dtype):
    for view in VIEWS.values():
        t = view(ours(dtype))
        theirs = tvm_ffi.from_dlpack(t)
        assert (str(theirs.dtype), theirs.shape) == (dtype, t.shape)
        back = pt.as_tensor(theirs, copy=False)
        assert_same(back, view(sample(dtype)))
        assert t.size == 0 or back.address == t.address


def test_a_tensor_is_an_argument_of_a_packed_function(tvm_ffi):
    with pt.memory.leak_check():
        with ours("float32") as t:
            address = t.address
            echoed = tvm_ffi.convert(lambda x: x)(t)
        assert pt.from_dlpack(echoed).address == address
        assert_same(pt.from_dlpack(echoed), sample("float32"))
        del echoed
