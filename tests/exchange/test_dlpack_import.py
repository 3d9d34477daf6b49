import numpy as np
import pytest

import pytensor as pt
from tests.exchange import capsules
from tests.exchange.capsules import OldProducer, Producer
from tests.exchange.samples import copied_bytes


@pytest.fixture
def data():
    return np.arange(12, dtype="f4")


def test_a_byte_offset_moves_the_first_element(data):
    t = pt.from_dlpack(Producer(data, (2, 2), strides=(4, 1), byte_offset=20))
    assert t.tolist() == [[5, 6], [9, 10]]
    assert t.address == data.ctypes.data + 20


def test_null_strides_are_row_major(data):
    t = pt.from_dlpack(Producer(data, (3, 4)))
    assert t.strides == (16, 4)
    assert t.tolist() == data.reshape(3, 4).tolist()


def test_negative_and_zero_strides_are_followed(data):
    t = pt.from_dlpack(Producer(data, (2, 3), strides=(0, -2), byte_offset=16))
    assert t.tolist() == [[4, 2, 0], [4, 2, 0]]


def test_the_read_only_flag_is_kept(data):
    t = pt.from_dlpack(Producer(data, (12,), flags=capsules.READ_ONLY))
    with pytest.raises(pt.ReadOnlyError):
        t.fill(0)
    assert not t.numpy().flags.writeable
    assert not pt.from_dlpack(Producer(data, (12,))).readonly


def test_bools_are_one_byte_each():
    t = pt.from_dlpack(Producer(np.array([1, 0, 1], "u1"), (3,), "bool"))
    assert (t.dtype, t.tolist()) == (bool, [True, False, True])


def test_no_elements_need_no_data_and_hold_nothing():
    producer = Producer(None, (2, 0, 3))
    t = pt.from_dlpack(producer)
    assert (t.shape, t.describe(), producer.deletions) == ((2, 0, 3), None, 1)


def test_a_scalar_needs_no_shape(data):
    producer = Producer(data, (), byte_offset=28)
    producer.described.shape = None
    assert pt.from_dlpack(producer).item() == 7


def test_the_deleter_runs_once_after_the_last_view_and_export(data):
    producer = Producer(data, (12,))
    t = pt.from_dlpack(producer)
    view, array = t[2:], t.numpy()
    t.release()
    view.release()
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


def test_a_producer_is_asked_for_version_1_and_no_copy(data):
    producer = Producer(data, (12,))
    pt.from_dlpack(producer)
    (request,) = producer.requests
    assert (request["max_version"][0], request["copy"], request["stream"]) == (1, False, None)


def test_a_producer_from_before_version_1_is_shared_as_read_only(data):
    t = pt.from_dlpack(OldProducer(data, (12,)), copy=False)
    assert (t.address, t.readonly) == (data.ctypes.data, True)


def test_copy_true_gives_writable_memory_of_its_own_and_is_not_counted(data):
    before = copied_bytes()
    t = pt.from_dlpack(Producer(data, (12,), flags=capsules.READ_ONLY), copy=True)
    t.fill(0)
    assert (data[5], copied_bytes()) == (5, before)


def test_a_copy_that_the_producer_makes_is_counted_or_refused(data):
    producer = Producer(data, (12,), flags=capsules.IS_COPIED)
    before = copied_bytes()
    assert pt.from_dlpack(producer).tolist() == data.tolist()
    assert copied_bytes() == before + 48
    with pytest.raises(BufferError, match="exported a copy"):
        pt.from_dlpack(producer, copy=False)
    assert producer.deletions == len(producer.requests)


@pytest.mark.parametrize("versioned", [True, False])
def test_a_bare_capsule_can_be_imported_once(data, versioned):
    capsule = Producer(data, (12,), flags=capsules.IS_COPIED).capsule(versioned=versioned)
    assert pt.from_dlpack(capsule, copy=False).address == data.ctypes.data
    assert capsules.name_of(capsule).startswith(b"used_dltensor")
    with pytest.raises(pt.ArgumentError, match="only once"):
        pt.from_dlpack(capsule)


def test_pinned_memory_is_the_hosts(data):
    t = pt.from_dlpack(Producer(data, (12,), device_type=capsules.PINNED))
    assert (t.target, t[3].item()) == ("cpu", 3)


@pytest.mark.parametrize(
    ("shape", "fields", "error", "words"),
    [
        ((12,), {"major": 2}, pt.ArgumentError, "DLPack 2.0"),
        ((3,), {"lanes": 4}, pt.DTypeError, "4 lanes"),
        ((12,), {"device_type": capsules.ROCM}, pt.TargetError, "10"),
        ((-1,), {}, pt.ShapeError, "negative"),
        ((1,) * 17, {}, pt.ShapeError, "17"),
        ((3,), {"strides": (2**62,)}, pt.ShapeError, "overflow"),
    ],
)
def test_a_refused_capsule_is_still_its_owners(data, shape, fields, error, words):
    producer = Producer(data, shape, **fields)
    capsule = producer.capsule()
    with pytest.raises(error, match=words):
        pt.from_dlpack(capsule)
    assert (capsules.name_of(capsule), producer.deletions) == (b"dltensor_versioned", 0)


def test_elements_at_a_null_address_are_refused():
    with pytest.raises(pt.ArgumentError, match="NULL"):
        pt.from_dlpack(Producer(None, (3,)))


def test_from_dlpack_takes_only_producers():
    with pytest.raises(AttributeError, match="as_tensor"):
        pt.from_dlpack([1, 2])
