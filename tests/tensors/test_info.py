import dataclasses
import pickle

import pytest

import pytensor as pt


@pytest.mark.parametrize(
    ("shape", "order", "coords", "offset"),
    [
        ((10, 20), None, (3, 5), 65),
        ((10, 20), (0, 1), (3, 5), 53),
        ((10, 20, 30), None, (3, 5, 7), 1957),
        ((10, 20, 30), (1, 2, 0), (3, 5, 7), 1945),
        ((10, 20, 30, 40), None, (3, 5, 7, 9), 78289),
    ],
)
def test_offsets_are_the_worked_figures(shape, order, coords, offset):
    info = pt.TensorInfo(shape, "uint8", minor_to_major=order)
    t = pt.empty(shape, "uint8", minor_to_major=order)
    assert info.calc_offset(coords) == t.calc_offset(coords) == t[coords].offset == offset
    assert t.info == info


def test_offsets_are_64_bit_and_need_no_memory():
    before = pt.memory.stats().num_allocs
    assert pt.TensorInfo((70000, 70000), "float32").calc_offset((69999, 69999)) == 19599999996
    assert pt.memory.stats().num_allocs == before


@pytest.mark.parametrize("coords", [(2, 0), (0, -1)])
def test_an_offset_outside_the_shape_is_refused(coords):
    with pytest.raises(pt.BoundsError):
        pt.TensorInfo((2, 3), "uint8").calc_offset(coords)


def test_open_dimensions_have_no_size():
    info = pt.TensorInfo(("batch", -1, None, 3), "float16")
    assert (info.shape, str(info)) == (("batch", None, None, 3), "f16[batch,?,?,3]")
    assert str(pt.TensorInfo(None, "bool")) == "bool[...]"
    with pytest.raises(pt.ShapeError, match="open dimensions"):
        _ = info.nbytes


def test_info_is_a_frozen_value():
    quantization = pt.Quantization([0.1, 0.2], 3, axis=1)
    info = pt.TensorInfo((1, 2), "int8", layout="NC", quantization=quantization, name="x")
    assert pickle.loads(pickle.dumps(info)) == info
    assert len({info, dataclasses.replace(info)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        info.shape = (2, 2)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: pt.TensorInfo((2**40, 2**40)), pt.ShapeError),
        (lambda: pt.TensorInfo((-2,)), pt.ShapeError),
        (lambda: pt.TensorInfo((1, 2), layout="nc"), pt.ShapeError),
        (lambda: pt.Quantization(0), pt.DTypeError),
        (lambda: pt.Quantization(float("nan")), pt.DTypeError),
        (lambda: pt.Quantization(1, 0.5), pt.DTypeError),
        (lambda: pt.Quantization([1, 2]), pt.ShapeError),
        (lambda: pt.TensorInfo(2, "int8", quantization=pt.Quantization(1, 200)), pt.DTypeError),
        (lambda: pt.empty(3, "int8", quantization=pt.Quantization([1, 2], 0, 0)), pt.ShapeError),
    ],
)
def test_a_description_that_makes_no_sense_is_refused(make, error):
    with pytest.raises(error):
        make()


@pytest.mark.parametrize(
    ("built_in", "names"),
    [
        (ValueError, "Shape Capacity ReadOnly Format Target Argument"),
        (TypeError, "DType"),
        (IndexError, "Bounds"),
        (KeyError, "UnknownName"),
        (BufferError, "CopyRequired"),
        (MemoryError, "OutOfMemory"),
        (RuntimeError, "State Service"),
        (AssertionError, "Leak"),
    ],
)
def test_each_error_is_also_the_built_in_that_a_user_would_catch(built_in, names):
    for name in names.split():
        error = pickle.loads(pickle.dumps(getattr(pt, f"{name}Error")("it's 'x'")))
        assert isinstance(error, built_in) and isinstance(error, pt.Error)
        assert str(error) == "it's 'x'"
