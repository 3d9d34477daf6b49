"""Quantized tensors, bit for bit against ONNX Runtime's QuantizeLinear and DequantizeLinear."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from tests.copy.reference import assert_same, normalise, scattered, seeds, shapes, values
from tests.support import need

onnx = need("onnx")
ort = need("onnxruntime")

FLOAT32 = np.dtype("float32")
dtypes = st.sampled_from(["int8", "uint8", "int16", "uint16"]).map(np.dtype)


@functools.cache
def session(operator, dtype, axis):
    stored, real = onnx.helper.np_dtype_to_tensor_dtype(dtype), onnx.TensorProto.FLOAT
    given, result = (real, stored) if operator == "QuantizeLinear" else (stored, real)
    kinds = {"x": given, "scale": real, "zero": stored, "y": result}
    *inputs, output = (onnx.helper.make_tensor_value_info(*port, None) for port in kinds.items())
    node = onnx.helper.make_node(operator, ["x", "scale", "zero"], ["y"], axis=axis)
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], operator, inputs, [output]),
        opset_imports=[onnx.helper.make_opsetid("", 21)],
        ir_version=10,
    )
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options)


def by_onnx(operator, array, dtype, quantization):
    inputs = {
        "x": array.copy(),
        "scale": np.array(quantization.scale, "f4"),
        "zero": np.array(quantization.zero_point, dtype),
    }
    return session(operator, np.dtype(dtype), quantization.axis or 0).run(None, inputs)[0]


def random_quantization(random, shape, dtype):
    axis = int(random.integers(len(shape))) if shape and random.random() < 0.5 else None
    size = () if axis is None else shape[axis]
    # Powers of two make many exact ties.
    powers = random.uniform(-9, 3, size) if random.random() < 0.7 else random.integers(-2, 3, size)
    limits = np.iinfo(dtype)
    zero_point = random.integers(limits.min, limits.max + 1, size)
    return pt.Quantization(2.0**powers, zero_point, axis)


def near_ties(random, shape, quantization):
    """Where multiplying by the reciprocal of the scale would round otherwise than dividing."""
    along = [-1 if axis == quantization.axis else 1 for axis in range(len(shape))]
    ties = (random.integers(-300, 300, shape) + 0.5) * np.reshape(quantization.scale, along)
    return np.asarray(np.float32(ties).view("i4") + random.integers(-2, 3, shape, "i4")).view("f4")


@settings(max_examples=200)
@given(seeds, shapes(max_rank=4), dtypes)
def test_writing_equals_quantize_linear(random, shape, dtype):
    quantization = random_quantization(random, shape, dtype)
    anything = np.nan_to_num(values(random, shape, FLOAT32))
    for real in near_ties(random, shape, quantization), np.asarray(anything):
        dst, _ = scattered(random, np.zeros(shape, dtype))
        pt.as_tensor(dst, quantization=quantization).copy_from(scattered(random, real)[0])
        assert_same(dst, by_onnx("QuantizeLinear", real, dtype, quantization))


@settings(max_examples=200)
@given(seeds, shapes(max_rank=4), dtypes)
def test_reading_equals_dequantize_linear(random, shape, dtype):
    quantization = random_quantization(random, shape, dtype)
    src, _ = scattered(random, values(random, shape, dtype))
    real = pt.as_tensor(src, quantization=quantization).to("float32")
    assert_same(real.numpy(), by_onnx("DequantizeLinear", src, dtype, quantization))


def test_an_int32_bias_is_read_as_dequantize_linear_reads_it():
    src = values(np.random.default_rng(0), (3, 500), np.dtype("int32"))
    quantization = pt.Quantization([1e-4, 0.3, 7], axis=0)
    real = pt.as_tensor(src, quantization=quantization).to("float32")
    assert_same(real.numpy(), by_onnx("DequantizeLinear", src, "int32", quantization))


@given(seeds, shapes(1, 4), dtypes, dtypes)
def test_requantizing_goes_through_the_real_values(random, shape, src_dtype, dtype):
    first, second = (random_quantization(random, shape, kind) for kind in (src_dtype, dtype))
    src = values(random, shape, src_dtype)
    dst = pt.as_tensor(src, quantization=first).to(dtype, quantization=second)
    real = by_onnx("DequantizeLinear", src, src_dtype, first)
    assert_same(dst.numpy(), by_onnx("QuantizeLinear", real, dtype, second))


@given(seeds, st.sampled_from(["int8", "uint8"]), st.integers(1, 4), st.booleans())
def test_pixels_are_normalised_and_then_quantized(random, dtype, channel_count, is_round):
    frame = random.integers(0, 256, (120, 301, channel_count), np.uint8)
    mean, std = random.uniform(0.2, 0.6, (2, channel_count))
    options = {"scale": 1 / 255} if is_round else {"scale": 1 / 255, "mean": mean, "std": std}
    scale = 2 / 255 if is_round else random.uniform(0.005, 0.03)
    quantization = pt.Quantization(scale, random.integers(0, 128))
    dst = pt.empty((channel_count, 120, 301), dtype, layout="CHW", quantization=quantization)
    dst.copy_from(frame, src_layout="HWC", **options)
    expected = by_onnx("QuantizeLinear", normalise(frame, "f4", **options), dtype, quantization)
    assert_same(dst.numpy(), expected.transpose(2, 0, 1))


def test_quantized_input_rounds_and_saturates():
    dst = pt.empty((4,), "int8", quantization=pt.Quantization(0.5, -3))
    dst.copy_from(np.array([-100, -0.8, 0.3, 100], "f4"))
    assert dst.numpy().tolist() == [-128, -5, -2, 127]


def test_nan_is_stored_as_the_zero_point_and_infinities_saturate():
    dst = pt.empty((99,), "int8", quantization=pt.Quantization(0.5, -3))
    dst.copy_from(np.array([np.nan, np.inf, -np.inf] * 33, "f4"))
    assert dst.numpy().tolist() == [-3, 127, -128] * 33


def test_equal_quantization_copies_bits_that_float32_could_not_hold():
    stored = np.array([2**31 - 1, 2**24 + 1], "i4")
    dst = pt.empty((2,), "int32", quantization=pt.Quantization(0.1))
    dst.copy_from(pt.as_tensor(stored, quantization=pt.Quantization(0.1)))
    assert_same(dst.numpy(), stored)


def test_per_axis_quantization_follows_its_letter():
    quantization = pt.Quantization([1, 10, 100], [0, 1, 2], axis=1)
    src = pt.as_tensor(np.full((2, 3), 3, "i1"), layout="WC", quantization=quantization)
    assert src.to("float32", layout="CW").tolist() == [[3, 3], [20, 20], [100, 100]]


def test_plain_integers_need_a_scale_and_the_error_points_to_the_raw_bits():
    dst = pt.zeros((2,), "int8", quantization=pt.Quantization(0.5, -3))
    with pytest.raises(pt.DTypeError, match=r'scale=.*dst\.view\("int8"\)'):
        dst.copy_from(np.array([1, 2], "u1"))
    assert dst.numpy().tolist() == [-3, -3]
    dst.copy_from(np.array([1, 2], "u1"), scale=1)
    assert dst.numpy().tolist() == [-1, 1]
    dst.view("int8").copy_from(np.array([1, 2], "u1"))
    assert dst.numpy().tolist() == [1, 2]


def test_a_python_number_is_a_real_value():
    dst = pt.zeros((2, 2), "uint8", quantization=pt.Quantization([0.5, 2], [10, 20], axis=1))
    assert dst.numpy().tolist() == [[10, 20], [10, 20]]
    dst[0] = 4
    dst[1].fill(-2.0)
    assert dst.numpy().tolist() == [[18, 22], [6, 19]]
