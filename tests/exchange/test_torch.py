import gc
import weakref

import numpy as np
import pytest

import pytensor as pt
from tests.exchange.samples import ALL, VIEWS, assert_same, copied_bytes, ours, sample
from tests.support import need


@pytest.fixture(scope="module")
def torch():
    return need("torch")


@pytest.mark.parametrize("dtype", ALL)
def test_memory_is_shared_both_ways(torch, dtype):
    wide = "complex128" if "complex" in dtype else "float64"
    for view in VIEWS.values():
        t, expected = view(ours(dtype)), view(sample(dtype))
        theirs = torch.from_dlpack(t)
        assert theirs.dtype == getattr(torch, dtype)
        assert_same(theirs.to(getattr(torch, wide)).numpy(), expected.astype(wide))
        back = pt.as_tensor(theirs, copy=False)
        assert_same(back, expected)
        assert not back.readonly
        if t.size:
            assert t.address == theirs.data_ptr() == back.address


def test_writes_show_on_both_sides(torch):
    theirs = torch.zeros(3, 4)
    t = pt.as_tensor(theirs.T[1:])
    t[0] = 5
    theirs[2, 3] = 7
    assert (theirs[:, 1].tolist(), t[2, 2].item()) == ([5, 5, 5], 7)


def test_an_expanded_tensor_stays_a_broadcast(torch):
    t = pt.as_tensor(torch.arange(3).expand(2, 3), copy=False)
    assert (t.strides, t.tolist()) == ((0, 8), [[0, 1, 2]] * 2)


def test_negative_strides_are_a_counted_copy_and_no_abort(torch):
    t = pt.as_tensor(np.arange(4, dtype="f4"))
    before = copied_bytes()
    assert torch.from_dlpack(t[::-1]).tolist() == [3, 2, 1, 0]
    assert copied_bytes() == before + 16
    with pytest.raises(BufferError, match="negative"):
        torch.from_dlpack(t[::-1], copy=False)


def test_each_side_keeps_the_others_memory_as_long_as_it_needs_it(torch):
    owner = np.arange(3)
    alive = weakref.ref(owner)
    chain = torch.from_dlpack(pt.as_tensor(torch.from_numpy(owner)))
    del owner
    gc.collect()
    assert alive() is not None
    assert chain.tolist() == [0, 1, 2]
    del chain
    pt.memory.stats()
    assert alive() is None


def test_legacy_capsules_work_both_ways(torch):
    t = pt.zeros(3)
    theirs = torch.utils.dlpack.from_dlpack(t.__dlpack__())
    back = pt.from_dlpack(torch.utils.dlpack.to_dlpack(theirs))
    assert (back.address, back.readonly) == (t.address, True)


@pytest.mark.parametrize("copy", [None, False])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda torch: torch.ones(2, requires_grad=True), "detach"),
        (lambda torch: torch.tensor([1 + 2j]).conj(), "conjugate"),
        (lambda torch: torch.tensor([1 + 2j]).conj().imag, "resolve_neg"),
    ],
)
def test_a_tensor_that_is_more_than_its_memory_is_refused_with_the_cause(torch, make, words, copy):
    with pytest.raises((BufferError, RuntimeError), match=words):
        pt.as_tensor(make(torch), copy=copy)


def test_a_dtype_that_we_lack_is_refused(torch):
    with pytest.raises(pt.DTypeError):
        pt.as_tensor(torch.zeros(2, dtype=torch.float8_e4m3fnuz))


def bind(theirs):
    port = pt.IOTensor(pt.TensorInfo(None, str(theirs.dtype).removeprefix("torch.")))
    port.set_tensor(theirs)
    return port


@pytest.mark.parametrize("borrow", [pt.as_tensor, pt.from_dlpack, bind])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_pytorch_refuses_to_move_memory_that_is_borrowed(torch, borrow, dtype):
    whole = torch.ones(1 << 20, dtype=getattr(torch, dtype))
    part = whole[4:8]
    held = borrow(part)
    for resize in (whole.untyped_storage().resize_, whole.resize_, part.resize_):
        with pytest.raises(RuntimeError, match="not resizable"):
            resize(1 << 23)
    assert held.tolist() == [1] * 4


@pytest.mark.parametrize(
    "replace", [lambda x, new: x.set_(new), lambda x, new: setattr(x, "data", new)]
)
def test_borrowed_memory_outlives_a_tensor_that_is_pointed_elsewhere(torch, replace):
    theirs = torch.ones(1 << 20)
    held, storage = pt.as_tensor(theirs), weakref.ref(theirs.untyped_storage())
    replace(theirs, torch.zeros(1))
    assert storage() is not None
    assert held.numpy().all()
    held.release()
    assert storage() is None
