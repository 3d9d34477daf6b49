import copy
import ctypes

import pytest

import pytensor as pt


def is_live(allocation_id):
    return any(root.allocation_id == allocation_id for root in pt.memory.live())


def test_a_reference_keeps_the_root_after_its_tensor_is_released():
    t = pt.zeros(4, "uint8", name="frame")
    t.fill(7)
    assert t.describe().has_single_reference
    reference = pt.TensorReference(t)
    assert not t.describe().has_single_reference
    t.release()
    root = reference.describe()
    assert (root.has_single_reference, root.name, reference.total_bytes) == (True, "frame", 4)
    assert ctypes.string_at(root.ptr, 4) == b"\7\7\7\7"
    reference.unref()
    assert not is_live(root.allocation_id)
    for use in (reference.unref, reference.describe, reference.detach):
        with pytest.raises(pt.StateError):
            use()


def test_a_reference_to_a_view_describes_the_whole_root():
    t = pt.empty((10, 4, 36))
    with pt.TensorReference(t[4:8]) as first, pt.TensorReference(t[5]) as second:
        assert first.total_bytes == 5760
        assert first.shares_buffer_with(second) and t.shares_buffer_with(first)
        assert not first.shares_buffer_with(pt.empty(1))


def test_allocation_ids_are_never_reused():
    ids = [pt.empty(16).describe().allocation_id for _ in range(5)]
    assert ids == sorted(set(ids)) and ids[0] >= 1


def test_a_dropped_reference_warns_and_keeps_its_buffer():
    reference = pt.TensorReference(pt.empty(4))
    address, allocation_id = reference._address, reference.describe().allocation_id
    with pytest.warns(ResourceWarning, match="without unref"):
        del reference
    assert is_live(allocation_id)
    pt.TensorReference.adopt(address).unref()


def test_a_reference_goes_to_c_and_comes_back():
    reference = pt.TensorReference(pt.empty(4))
    allocation_id = reference.describe().allocation_id
    address = reference.detach()
    del reference
    with pt.TensorReference.adopt(address) as back:
        assert back.describe().allocation_id == allocation_id
    assert not is_live(allocation_id)


def test_a_reference_to_no_buffer_is_harmless():
    reference = pt.TensorReference(pt.empty(0))
    assert (reference.describe(), reference.total_bytes, reference.detach()) == (None, 0, 0)
    reference.unref()


def test_a_reference_cannot_be_copied():
    with pt.TensorReference(pt.empty(1)) as reference, pytest.raises(TypeError):
        copy.copy(reference)


@pytest.mark.parametrize(("roots", "with_view"), [(2, False), (1, True), (5, True)])
def test_a_set_holds_one_reference_per_root(roots, with_view):
    with pt.memory.leak_check(), pt.ReferenceSet() as held:
        tensors = [pt.empty(10) for _ in range(roots)]
        tensors += [tensors[0][2:], pt.empty(0)] if with_view else []
        while tensors:
            held.add(tensors.pop())
        assert (len(held), held.total_bytes) == (roots, 40 * roots)


def test_a_tensor_goes_to_c_and_comes_back():
    with pt.memory.leak_check():
        with pt.zeros((2, 3), layout="HW") as t:
            address = pt.native.export(t[:, 1:])
        with pt.native.adopt(address) as back:
            assert (back.shape, back.layout, back.offset) == ((2, 2), "HW", 4)
