"""What a copy must give, worked out by NumPy, and the seeded data to try it on."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

INTEGERS = [np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu"]
FLOATS = [
    np.dtype(kind)
    for kind in (
        *(np.float16, np.float32, np.float64),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
    )
]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
COMPLEXES = [np.dtype("complex64"), np.dtype("complex128")]

# Ties, the ends of each type's range, and the places where the narrow floats become subnormal.
_EDGES = np.array(
    [
        *(0, 0.5, 1.5, 2.5, 126.5, 127.5, 128.5, 254.5, 255.5, 448, 464, 32767.5, 57344, 61440),
        *(65504, 65520, 65535.5, 2**31 - 0.5, 2**32 - 0.5, 2**51 + 0.5, np.inf, np.nan),
        *(1 + 2.0**-bit for bit in (3, 4, 8, 11, 24)),
        *(2.0**power for power in (-150, -134, -25, -17, -10, 17, 24, 31, 32, 53, 63, 64, 128)),
    ]
)

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def values(random, shape, dtype):
    """Stretches of random bits, of ties, of plain numbers, and of edges with their neighbours."""
    count = int(np.prod(shape))
    if dtype.kind == "b":
        return random.integers(0, 2, shape).astype(bool)
    if dtype.kind == "c":
        return values(random, (2 * count,), np.finfo(dtype).dtype).view(dtype).reshape(shape)
    bits = np.dtype(f"u{dtype.itemsize}")
    edges = convert(random.choice(_EDGES, count) * random.choice([-1, 1], count), dtype)
    kinds = [
        np.frombuffer(random.bytes(count * dtype.itemsize), bits),
        convert(random.integers(-600, 600, count) / 2, dtype).view(bits),
        convert(random.normal(size=count) * 10 ** random.uniform(0, 8), dtype).view(bits),
        edges.view(bits) + random.integers(-1, 2, count).astype(bits),
    ]
    stretches = random.integers(0, 4, count // 137 + 1).repeat(137)[:count]
    return np.choose(stretches, kinds).view(dtype).reshape(shape)


def convert(array, dtype):
    """NumPy's conversion, but into integers it rounds half to even and saturates, with NaN as 0."""
    array, dtype = np.asarray(array), np.dtype(dtype)
    with np.errstate(all="ignore"):
        if dtype not in INTEGERS or array.dtype == bool:
            return array.astype(dtype)
        limits = np.iinfo(dtype)
        if array.dtype in INTEGERS:
            own = np.iinfo(array.dtype)
            return array.clip(max(own.min, limits.min), min(own.max, limits.max)).astype(dtype)
        whole = np.rint(np.nan_to_num(array.astype(np.float64)))
        too_large = whole >= float(limits.max)
        result = np.where(too_large, 0, np.maximum(whole, float(limits.min))).astype(dtype)
        return np.where(too_large, dtype.type(limits.max), result)


def normalise(array, dtype, scale=1.0, mean=0.0, std=1.0):
    """The values must already broadcast against the array."""
    sides = array.dtype, np.dtype(dtype)
    wide = any(side == np.float64 or (side in INTEGERS and side.itemsize >= 4) for side in sides)
    working = np.float64 if wide else np.float32
    factor = (np.float64(scale) / np.float64(std)).astype(working)
    offset = (-np.float64(mean) / np.float64(std)).astype(working)
    with np.errstate(all="ignore"):
        return convert(array.astype(working) * factor + offset, dtype)


def scattered(random, array):
    """An equal array with its axes stored in any order and direction, with gaps, maybe unaligned.

    It is returned with the bytes that it lies in.
    """
    order = random.permutation(array.ndim) if random.random() < 0.7 else np.arange(array.ndim)
    steps = random.choice([1, 1, 1, 1, 1, 1, -1, -1, 2, -3], array.ndim)
    margins = random.choice([0, 0, 0, 1, 5], array.ndim)
    extents = np.array(array.shape, int) * abs(steps) + margins
    start = int(random.choice([0, 0, 1, array.itemsize]))
    room = np.full(start + int(extents.prod()) * array.itemsize, 0x5A, np.uint8)
    whole = room[start:].view(array.dtype).reshape(extents[order]).transpose(np.argsort(order))
    stepped = whole[(*(slice(None, None, step) for step in steps), ...)]
    view = stepped[(*(slice(size) for size in array.shape), ...)]
    view[...] = array
    return view, room


@st.composite
def shapes(draw, min_rank=0, max_rank=6, max_count=6000):
    """Sizes around those of channels, vectors and tiles."""
    sizes = st.integers(1, 5) | st.integers(6, 70) | st.sampled_from([64, 128, 257, 700])
    shape = draw(st.lists(sizes, min_size=min_rank, max_size=max_rank))
    while np.prod(shape) > max_count:
        shape[int(np.argmax(shape))] //= 2
    return tuple(shape)


def assert_same(actual, expected):
    """Bit for bit, but any NaN stands for a NaN."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.kind == "c":
        assert_same(actual.real, expected.real)
        assert_same(actual.imag, expected.imag)
        return
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    differs = (actual.view(bits) != expected.view(bits)) & ~both_nan
    assert not differs.any(), f"got {actual[differs][:5]}, expected {expected[differs][:5]}"
