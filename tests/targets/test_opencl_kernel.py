"""The kernel gives the bits of the host's engine, which other tests hold to NumPy and ONNX."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytensor as pt
from pytensor.targets.opencl import kernels
from tests.exchange.samples import ALL, INTEGERS, dtype_named
from tests.targets.kits import NORMALISE, need_opencl, noise, values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on NaN and overflow


@pytest.fixture(autouse=True, scope="module")
def _opencl():
    need_opencl()


def hard_values(name):
    """Every value of a narrow type. Else random bits, and the neighbours of ties and limits."""
    dtype = dtype_named(name)
    if name == "bool":
        return np.array([False, True])
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
    if dtype.kind == "c":
        return np.tile(hard_values(f"float{dtype.itemsize * 4}"), 2).view(dtype)
    random = np.frombuffer(np.random.default_rng(0).bytes(8192), dtype)
    if dtype.kind == "f":
        powers = np.ldexp(1.0, np.r_[-150:-120, -26:66, 126:129])
        ties = np.outer(powers, 1 + np.ldexp(1.0, [-60, -24, -11, -8, -4, -3, -1])).ravel()
        near = np.r_[ties, np.arange(-300, 300) / 2, 464, 61440, 65520, 0, np.inf, np.nan]
        near = np.r_[near, -near].astype(dtype)
        return np.r_[random, near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)]
    shifts = itertools.product(range(65), (65, 24, 11, 8), (-1, 0, 1), (1, -1))
    near = [sign * ((1 << a) + (1 << a >> b) + step) for a, b, step, sign in shifts]
    limits = np.iinfo(dtype)
    return np.r_[random, np.array([n for n in near if limits.min <= n <= limits.max], dtype)]


def assert_as_on_host(source, dtype, target="opencl", **options):
    expected = source.to(dtype, **options).numpy().ravel()
    got = values(source.to(target=target).to(dtype, **options)).ravel()
    if expected.dtype.kind == "c":
        got, expected = got.view(got.real.dtype), expected.view(got.real.dtype)
    bits = f"u{got.itemsize}"
    wrong = (got.view(bits) != expected.view(bits)) & ((got == got) | (expected == expected))
    assert not wrong.any(), f"{source.dtype} to {dtype} at {wrong.argmax()}, with {options}"


def destinations(source):
    return [name for name in ALL if "complex" in name or "complex" not in source]


@pytest.mark.parametrize("name", ALL)
def test_every_pair_of_dtypes_converts_and_normalises(name):
    source = pt.as_tensor(hard_values(name))
    for dtype in destinations(name):
        assert_as_on_host(source, dtype)
        assert_as_on_host(source, dtype, scale=1 / 3, mean=0.7, std=0.11)


@pytest.mark.parametrize("name", INTEGERS)
def test_every_integer_dtype_is_quantized_and_dequantized(name):
    limits = np.iinfo(name)
    for zero_point in (3, limits.min, min(limits.max, 2**63 - 1)):
        quantization = pt.Quantization(0.37, zero_point)
        stored = pt.as_tensor(hard_values(name)[::7], quantization=quantization)
        for other in ("float32", "float64", "bfloat16", "int64"):
            assert_as_on_host(stored, other)
            assert_as_on_host(stored, other, mean=0.3)
            real = pt.as_tensor(hard_values(other)[::7])
            assert_as_on_host(real, name, quantization=quantization, scale=1)
        assert_as_on_host(stored, "uint8", quantization=pt.Quantization(1.5, 100))
        assert_as_on_host(stored, name)


@st.composite
def cases(draw):
    """A source with any order, steps and per-axis numbers, and what to make of it."""
    layout = "".join(draw(st.permutations("NCHW")))
    sizes = {letter: draw(st.sampled_from([1, 2, 3, 5, 9])) for letter in layout}
    steps = tuple(slice(None, None, draw(st.sampled_from([1, 1, -1, 2]))) for _ in layout)

    def per_axis(order):
        letter = draw(st.sampled_from(order))
        scales = 0.5 + np.arange(sizes[letter])
        return pt.Quantization(scales, np.arange(sizes[letter]), order.index(letter))

    shape = [sizes[letter] * abs(key.step) for letter, key in zip(layout, steps, strict=True)]
    new_layout = "".join(draw(st.permutations("NCHW")))
    options = {"layout": new_layout, "scale": 0.25 + np.arange(sizes["C"])}
    if draw(st.booleans()):
        options["quantization"] = per_axis(new_layout)
    return (
        noise(shape, "int16"),
        steps,
        layout,
        draw(st.none() | st.just(per_axis(layout))),
        options,
    )


def check_case(case, target):
    array, steps, layout, quantization, options = case

    def source(on):
        whole = pt.as_tensor(array).to(target=on)
        return pt.as_tensor(whole[steps], layout=layout, quantization=quantization)

    expected = source("cpu").to("int16", **options)
    for start, end in ((target, target), ("cpu", target), (target, "cpu")):
        assert (values(source(start).to("int16", target=end, **options)) == expected).all()


@settings(max_examples=60)
@given(cases())
def test_any_order_steps_and_per_axis_numbers(case):
    check_case(case, "opencl")


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float32", {"layout": "CHW"}),
        ("int8", {"quantization": pt.Quantization(0.0186, -14)}),
    ],
)
def test_a_large_frame_gets_a_kernel_of_its_own_with_the_same_results(dtype, options):
    frame = pt.as_tensor(noise((301, 299, 3)), layout="HWC")
    assert frame.size >= kernels.SPECIALISED_FROM
    assert_as_on_host(frame, dtype, **options, **NORMALISE)


def test_the_kernel_as_it_is_built_for_a_gpu_with_no_float64(cl, monkeypatch):
    """The same device, told that it is one. A row of 299 is shorter than some groups' share."""
    monkeypatch.setattr(kernels, "is_cpu", lambda device: False)
    monkeypatch.setattr(kernels, "has_doubles", lambda device: False)
    pt.opencl.use_queue(cl.CommandQueue(pt.opencl.queue().context), "opencl:40")
    for shape in ((7, 299, 3), (1, 200, 3)):
        frame = pt.as_tensor(noise(shape), layout="HWC")
        assert_as_on_host(frame, "float16", "opencl:40", layout="CHW", **NORMALISE)
    with pytest.raises(pt.TargetError, match="float64"):
        frame.to(target="opencl:40").to("float64")
    assert values(pt.as_tensor(np.ones(2)).to("float32", target="opencl:40")).tolist() == [1, 1]
