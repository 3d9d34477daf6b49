import array
import ctypes
import gc
import mmap
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests.support import run_python

DTYPES = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "float32", "float64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e5m2",
]  # fmt: skip


@pytest.mark.parametrize("dtype", DTYPES)
def test_zeros_has_every_dtype_aligned_with_spare_bytes(dtype):
    t = pt.zeros((3, 5), dtype)
    assert t.dtype.name == dtype
    assert_array_equal(t.numpy(), np.zeros((3, 5), t.dtype), strict=True)
    assert (t.strides, t.nbytes, t.size, t.ndim) == (t.numpy().strides, t.numpy().nbytes, 15, 2)
    assert t.address % 64 == 0
    assert t.describe().allocated_bytes >= t.nbytes + 64


def test_zeros_clears_a_block_that_the_pool_reuses():
    pt.empty(1000).fill(7)
    assert not pt.zeros(1000).numpy().any()


def test_a_tensor_with_no_elements_has_no_buffer():
    t = pt.empty((4, 0, 3))
    assert (t.describe(), t.address, t.nbytes, t.numpy().shape) == (None, 0, 0, (4, 0, 3))
    assert not t.shares_buffer_with(t)


def test_quantized_zeros_hold_the_zero_point():
    per_axis = pt.Quantization([0.5, 0.25], [-3, 9], axis=0)
    assert pt.zeros((2, 2), "int8", quantization=per_axis).tolist() == [[-3, -3], [9, 9]]


def test_padding_puts_a_border_around_the_tensor():
    t = pt.zeros((3, 17, 23), padding=((0, 0), (2, 2), (1, 1)))
    assert (t.strides, t.offset) == ((2100, 100, 4), 204)
    assert pt.SubTensor(t, (1, 17, 23), (1, 0, 0)).offset == 2304
    t.fill(1)
    assert_array_equal(t.padded(), np.pad(np.ones((3, 17, 23)), ((0, 0), (2, 2), (1, 1))))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"shape": (2, -1)}, pt.ShapeError, "-1"),
        ({"shape": (2.5,)}, pt.ShapeError, "integers"),
        ({"shape": (1,) * 17}, pt.ShapeError, "16"),
        ({"shape": (2**40, 2**40)}, pt.ShapeError, "64"),
        ({"dtype": "U3"}, pt.DTypeError, "unsupported"),
        ({"dtype": ">f4"}, pt.DTypeError, "byte order"),
        ({"layout": "CHW"}, pt.ShapeError, "CHW"),
        ({"layout": "HH"}, pt.ShapeError, "HH"),
        ({"padding": [(1, 1)]}, pt.ShapeError, "padding"),
        ({"padding": [(1, 1), (-1, 0)]}, pt.ShapeError, "padding"),
        ({"minor_to_major": (0, 0)}, pt.ShapeError, "once"),
        ({"quantization": pt.Quantization(0.5)}, pt.DTypeError, "integer"),
        ({"allocator": "stack"}, pt.ArgumentError, "'pool'"),
        ({"target": "tpu"}, pt.TargetError, "opencl"),
    ],
)
def test_a_bad_description_is_refused_and_nothing_is_allocated(arguments, error, words):
    before = pt.memory.stats().num_allocs
    with pytest.raises(error, match=words):
        pt.empty(**{"shape": (2, 3), **arguments})
    assert pt.memory.stats().num_allocs == before


def test_as_tensor_shares_an_array_and_keeps_it_alive():
    base = np.arange(24, dtype="i4")
    alive = weakref.ref(base)
    t = pt.as_tensor(base.reshape(4, 6)[1:, ::-2], layout="HW")
    t[0, 0] = -1
    assert base[11] == -1
    assert (t.describe().requested_bytes, t.offset, t.layout) == (96, 44, "HW")
    del base
    gc.collect()
    assert alive() is not None
    t.release()
    assert alive() is None


def test_a_round_trip_through_numpy_finds_the_original_root():
    t = pt.empty((4, 4))
    for back in (pt.as_tensor(t.numpy()[1:].T), pt.as_tensor(memoryview(t)), pt.from_dlpack(t)):
        assert back.shares_buffer_with(t)


@pytest.mark.parametrize("lender", [bytearray(8), mmap.mmap(-1, 8), array.array("B", bytes(8))])
def test_a_buffer_is_shared_and_cannot_be_resized_meanwhile(lender):
    with pt.as_tensor(lender, copy=False) as t:
        t[3] = 9
        assert lender[3] == 9
        with pytest.raises(BufferError):
            lender.close() if isinstance(lender, mmap.mmap) else lender.append(0)


def test_read_only_memory_stays_read_only():
    t = pt.as_tensor(b"abc")
    assert t.readonly and t[1:].readonly and not t.numpy().flags.writeable
    with pytest.raises(pt.ReadOnlyError):
        t.fill(0)
    with pytest.raises(pt.ReadOnlyError):
        t[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        t.numpy().flags.writeable = True


@pytest.mark.parametrize("source", [[[1, 2], [3, 4]], np.array([[1, 2], [3, 4]], ">i8")])
def test_what_cannot_be_shared_is_a_counted_copy_that_can_be_refused(source):
    before = pt.memory.stats().bytes_copied
    assert pt.as_tensor(source).tolist() == [[1, 2], [3, 4]]
    assert pt.memory.stats().bytes_copied == before + 32
    with pytest.raises(pt.CopyRequiredError, match="copy=True"):
        pt.as_tensor(source, copy=False)
    with pt.memory.no_copies():
        with pytest.raises(pt.CopyRequiredError):
            pt.as_tensor(source)
        assert pt.as_tensor(source, copy=True).tolist() == [[1, 2], [3, 4]]
    assert pt.memory.stats().bytes_copied == before + 32


@pytest.mark.parametrize(
    ("source", "error"),
    [("text", pt.DTypeError), (None, pt.DTypeError), ([[1], [1, 2]], pt.ShapeError)],
)
def test_what_is_no_array_is_refused(source, error):
    with pytest.raises(error):
        pt.as_tensor(source)


def test_from_pointer_runs_its_deleter_once_after_the_last_holder():
    memory, calls = (ctypes.c_int16 * 6)(*range(6)), []
    last = ctypes.addressof(memory) + 10
    t = pt.from_pointer(last, (3,), "int16", strides=(-4,), deleter=lambda: calls.append(1))
    exported = t[1:].numpy()
    t.release()
    assert (exported.tolist(), calls) == ([3, 1], [])
    del exported
    assert calls == [1]


def test_a_refused_pointer_is_still_the_callers():
    calls = []
    with pytest.raises(pt.Error):
        pt.from_pointer(0, (3,), "int16", deleter=lambda: calls.append(1))
    assert calls == []


def test_statistics_count_requested_bytes():
    printed = run_python("""
        import pytensor as pt
        pt.empty(12, "uint8").release()
        kept = pt.empty(4, "uint8")
        s = pt.memory.stats()
        print(s.num_allocs, s.peak_bytes_in_use, s.bytes_in_use)
        kept = [kept.release()] + [pt.empty(size, "uint8") for size in range(1, 1024)]
        s = pt.memory.stats()
        print(s.bytes_in_use, s.largest_alloc_size)
    """)
    assert printed.split() == ["2", "12", "4", "523776", "1023"]
