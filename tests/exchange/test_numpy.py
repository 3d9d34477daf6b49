"""NumPy's three protocols, and the standard library's buffers."""

import array
import ctypes
import hashlib
import io
import mmap

import numpy as np
import pytest

import pytensor as pt
from tests.exchange.samples import (
    ALL,
    OF_ML_DTYPES,
    OF_NUMPY,
    VIEWS,
    assert_same,
    copied_bytes,
    ours,
    sample,
)

EVERY_VIEW = [*VIEWS.values(), lambda x: x[::-1, :, ::-2]]


def assert_shared(t, array):
    assert_same(t, array)
    if t.size:
        assert (t.address, t.strides) == (array.ctypes.data, array.strides)


@pytest.mark.parametrize("dtype", ALL)
def test_arrays_are_shared_both_ways(dtype):
    for view in EVERY_VIEW:
        given, t = view(sample(dtype)), view(ours(dtype))
        assert_shared(pt.as_tensor(given, copy=False), given)
        assert_shared(t, np.asarray(t))
        assert_same(t.numpy(), given)


@pytest.mark.parametrize("dtype", OF_NUMPY)
def test_dlpack_is_shared_both_ways(dtype):
    for view in VIEWS.values():
        given, t = view(sample(dtype)), view(ours(dtype))
        assert_shared(pt.from_dlpack(given.__dlpack__(max_version=(1, 0))), given)
        assert_shared(t, np.from_dlpack(t, copy=False))


@pytest.mark.parametrize("dtype", OF_NUMPY)
def test_buffers_are_shared_both_ways(dtype):
    for view in EVERY_VIEW:
        given, t = view(sample(dtype)), view(ours(dtype))
        assert_same(pt.as_tensor(memoryview(given), copy=False), given)
        assert_shared(t, np.asarray(memoryview(t)))
        assert memoryview(t).tobytes() == given.tobytes()


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview])
def test_a_round_trip_finds_the_root_and_keeps_read_only(export):
    t = pt.zeros((4, 4))
    assert pt.as_tensor(export(t[1:])).shares_buffer_with(t)
    assert pt.as_tensor(export(pt.as_tensor(b"abc"))).readonly


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview])
def test_an_export_outlives_the_tensor_and_then_frees_it(export):
    with pt.memory.leak_check():
        with ours("int32") as t:
            exported = export(t)
        pt.zeros((2, 3, 4), "int32")  # the pool would give it a block that was freed
        assert exported.tolist() == sample("int32").tolist()
        del exported


@pytest.mark.parametrize("dtype", OF_ML_DTYPES)
def test_the_buffer_protocol_says_which_dtypes_it_lacks(dtype):
    with pytest.raises(BufferError, match=dtype):
        memoryview(ours(dtype))


def test_readers_and_writers_of_plain_bytes_use_a_dense_tensor():
    t, data = pt.empty((2, 3, 4), "int16"), sample("int16").tobytes()
    assert io.BytesIO(data).readinto(t) == 48
    assert hashlib.sha256(t).digest() == hashlib.sha256(data).digest()


def test_plain_bytes_are_refused_of_a_strided_tensor():
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.sha256(pt.zeros((3, 3))[:, 1])


def test_a_read_only_tensor_cannot_be_read_into():
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"x").readinto(pt.as_tensor(b"abc"))


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: bytearray(3), "uint8"),
        (lambda: mmap.mmap(-1, 3), "uint8"),
        (lambda: array.array("d", [0, 0, 0]), "float64"),
        (lambda: (ctypes.c_int16 * 3)(), "int16"),
    ],
)
def test_writes_reach_the_standard_librarys_buffers(make, dtype):
    buffer = make()
    t = pt.as_tensor(buffer, copy=False)
    t[1] = 7
    assert (t.dtype, buffer[1]) == (dtype, 7)


def test_a_borrowed_bytearray_cannot_be_resized_until_it_is_let_go():
    buffer = bytearray(4)
    with pt.as_tensor(buffer), pytest.raises(BufferError):
        buffer.clear()
    buffer.clear()


def test_the_other_byte_order_is_a_counted_copy():
    swapped = sample("int32").astype(np.dtype("int32").newbyteorder())
    before = copied_bytes()
    assert_same(pt.as_tensor(swapped), sample("int32"))
    assert copied_bytes() == before + 96
    with pytest.raises(pt.CopyRequiredError, match="byte order"):
        pt.as_tensor(swapped, copy=False)


def test_masked_entries_are_refused_and_an_empty_mask_is_no_obstacle():
    readings = np.ma.masked_equal([1.0, -999.0], -999.0)
    for use in (
        pt.as_tensor,
        pt.empty(2).copy_from,
        pt.IOTensor(pt.TensorInfo([2], "f8")).set_tensor,
    ):
        with pytest.raises(pt.DTypeError, match=r"masked entries.*filled"):
            use(readings)
    with pytest.raises(pt.DTypeError, match="masked entries"):
        pt.as_tensor(readings.astype(">f8"))
    assert pt.as_tensor(readings[:1], copy=False).tolist() == [1]
