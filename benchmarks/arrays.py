"""Transposes, conversions and random permutations, on one thread.

All contenders write to the same memory, so that its place in the cache favours none.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import cv2
import ml_dtypes
import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, aligned
from benchmarks._copying import copier, noise, numpy_copier, time_case, use_one_thread
from benchmarks._drawing import draw_size, draw_skip, generator
from benchmarks._rows import summarize

DTYPES = ["uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
AXIS_SIZES = [2, 3, 5, 8, 17, 32, 60, 128, 333]


def _dtype(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def _in_torch(array: np.ndarray) -> "torch.Tensor":
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _contenders(out: np.ndarray, src: np.ndarray) -> tuple[Work, dict[str, Work]]:
    t_out, t_src = _in_torch(out), _in_torch(src)
    peers = {"NumPy": numpy_copier(out, src), "PyTorch": lambda: t_out.copy_(t_src)}
    return copier(pt.as_tensor(out), pt.as_tensor(src)), peers


def _transpose(rows: int, columns: int, skip: int = 0, speedup: float = 1) -> Row:
    src = noise((rows, columns), "float32", skip=skip)
    out = aligned((columns, rows), "float32", skip)
    ours, peers = _contenders(out, src.T)
    peers["OpenCV"] = lambda: cv2.transpose(src, out)
    name = f"{rows}x{columns}, {skip} bytes into a cache line"
    return time_case(name, ours, peers, (src.nbytes, out.nbytes), speedup=speedup)


def _transposes(count: int) -> Row:
    random = generator()
    cases = [_transpose(*shape) for shape in [(256, 256), (96, 2500), (1000, 1100)][:count]]
    while len(cases) < count:
        rows, columns = draw_size(random, 96, 2500), draw_size(random, 96, 2500)
        cases.append(_transpose(rows, columns, draw_skip(random)))
    return summarize(f"{count} float32 transposes, sides of 96 to 2500", cases, charted=True)


def _feature_maps(count: int) -> Row:
    random = generator()
    cases = [_transpose(64, 56 * 56), _transpose(56 * 56, 64)]
    while len(cases) < count:
        channels, pixels = 8 * draw_size(random, 2, 32), draw_size(random, 28, 112) ** 2
        skip = draw_skip(random)
        cases += [_transpose(channels, pixels, skip), _transpose(pixels, channels, skip)]
    return summarize(f"{count} float32 feature maps, NCHW to NHWC and back", cases)


def _quantizing(out: np.ndarray, src: np.ndarray) -> tuple[Work, dict[str, Work]]:
    scale, zero_point = 1 / 48, -70
    real = aligned(src.shape, "float32")
    t_src = torch.from_numpy(src)

    def numpy() -> object:
        np.add(np.rint(np.divide(src, scale, out=real), out=real), zero_point, out=real)
        np.copyto(out, np.clip(real, -128, 127, out=real), casting="unsafe")
        return out

    warnings.filterwarnings("ignore", ".*quantize_per_tensor")
    t_out = torch.quantize_per_tensor(t_src, scale, zero_point, torch.qint8)
    t_stored = torch.empty(0, dtype=torch.int8).set_(t_out.untyped_storage(), 0, t_out.shape)

    def pytorch() -> object:
        t_out.copy_(t_src)
        return t_stored

    dst = pt.as_tensor(out, quantization=pt.Quantization(scale, zero_point))
    return copier(dst, pt.as_tensor(src)), {
        "NumPy": numpy,
        "PyTorch": pytorch,
        "OpenCV": lambda: cv2.addWeighted(src, 1 / scale, src, 0, zero_point, out, cv2.CV_8S),
    }


def _conversions(count: int) -> Row:
    random = generator()
    cases = []
    for dtype in ["float16", "bfloat16", "int8"] * (count // 3):
        src = noise((draw_size(random, 500, 1500), draw_size(random, 500, 1500)), "float32", high=4)
        out = aligned(src.shape, _dtype(dtype))
        ours, peers = _quantizing(out, src) if dtype == "int8" else _contenders(out, src)
        name, moved = f"{src.size} to {dtype}", (src.nbytes, out.nbytes)
        cases.append(time_case(name, ours, peers, moved, tolerance=dtype == "int8"))
    name = f"{count} conversions of float32 to float16, bfloat16 or quantized int8"
    return summarize(name, cases, speedup=0.95)


def _permutation(random: np.random.Generator) -> Row:
    """Rank 2 to 6, with 1 to 16 MB on the larger side. Three in four also change the dtype."""
    src_dtype, dst_dtype = map(_dtype, random.choice(DTYPES, 2, replace=False))
    if random.random() < 0.25:
        dst_dtype = src_dtype
    shape: tuple[int, ...] = ()
    while not 1e6 <= math.prod(shape) * max(src_dtype.itemsize, dst_dtype.itemsize) <= 16e6:
        shape = tuple(random.choice(AXIS_SIZES, random.integers(2, 7)).tolist())
    axes = in_order = tuple(range(len(shape)))
    while axes == in_order:
        axes = tuple(random.permutation(len(shape)).tolist())
    skip = draw_skip(random)
    src = aligned(shape, src_dtype, skip)
    src[...] = noise(shape, "int8", high=100)
    src = src.transpose(axes)
    out = aligned(src.shape, dst_dtype, skip)
    name = f"{src_dtype}{list(shape)} by {axes} to {dst_dtype}".replace(", ", ",")
    return time_case(name, *_contenders(out, src), (src.nbytes, out.nbytes), speedup=0.9)


def _permutations(count: int) -> Row:
    random = generator()
    cases = [_permutation(random) for _ in range(count)]
    return summarize(f"{count} random permutations of 1 to 16 MB", cases, speedup=2, charted=True)


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    yield _transposes(2 if quick else 40)
    yield _feature_maps(2 if quick else 20)
    if not quick:
        yield replace(_transpose(4096, 4096, speedup=1.5), name="float32 transpose, 4096x4096")
    yield _conversions(3 if quick else 12)
    yield _permutations(3 if quick else 150)
