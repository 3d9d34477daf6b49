"""Transposes, conversions and random permutations, on one thread."""

import math
import statistics
import warnings
from collections.abc import Iterator

import cv2
import ml_dtypes
import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, aligned, compare
from benchmarks._copying import copier, noise, numpy_copier, use_one_thread

DTYPES = ["uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def _dtype(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def _in_torch(array: np.ndarray) -> "torch.Tensor":
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _contenders(src: np.ndarray, dtype: str) -> tuple[Work, dict[str, Work]]:
    """All three write to the same memory, so that its place in the cache favours none."""
    out = aligned(src.shape, _dtype(dtype))
    t_out, t_src = _in_torch(out), _in_torch(src)
    peers = {"NumPy": numpy_copier(out, src), "PyTorch": lambda: t_out.copy_(t_src)}
    return copier(pt.as_tensor(out), pt.as_tensor(src)), peers


def _transpose(name: str, rows: int, columns: int, speedup: float, limit: float | None) -> Row:
    src = noise((rows, columns), "float32")
    out = aligned((columns, rows), "float32")
    ours, peers = _contenders(src.T, "float32")
    return compare(
        f"float32 {name}",
        ours,
        {**peers, "OpenCV": lambda: cv2.transpose(src, out)},
        speedup=speedup,
        memcpy_bytes=src.nbytes,
        memcpy_limit=limit,
        charted=rows in (64, 4096),
    )


def _conversions() -> Iterator[Row]:
    src = noise((1024, 1024), "float32", high=4)
    for dtype in ("float16", "bfloat16"):
        ours, peers = _contenders(src, dtype)
        yield compare(f"1M float32 to {dtype}", ours, peers, speedup=0.95)

    scale, zero_point = 1 / 48, -70
    out, real = aligned(src.shape, "int8"), aligned(src.shape, "float32")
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
    yield compare(
        "1M float32 to quantized int8",
        copier(dst, pt.as_tensor(src)),
        {
            "NumPy": numpy,
            "PyTorch": pytorch,
            "OpenCV": lambda: cv2.addWeighted(src, 1 / scale, src, 0, zero_point, out, cv2.CV_8S),
        },
        speedup=0.95,
        tolerance=1,
    )


def random_permutation(random: np.random.Generator) -> Row:
    """Rank 2 to 6, with 1 to 16 MB on the larger side. Half of them also change the dtype."""
    src_dtype = str(random.choice(DTYPES))
    dst_dtype = str(random.choice(DTYPES)) if random.random() < 0.5 else src_dtype
    item_bytes = max(_dtype(src_dtype).itemsize, _dtype(dst_dtype).itemsize)
    rank = int(random.integers(2, 7))
    shape: tuple[int, ...] = ()
    while not 2**20 <= math.prod(shape) * item_bytes <= 2**24:
        count = 2 ** random.uniform(20, 24) / item_bytes
        shape = tuple(max(2, round(count**share)) for share in random.dirichlet([2] * rank))
    axes = tuple(range(rank))
    while axes == tuple(range(rank)):
        axes = tuple(random.permutation(rank).tolist())
    src = noise(shape, "int8", high=100)
    typed = aligned(shape, _dtype(src_dtype))
    typed[...] = src
    ours, peers = _contenders(typed.transpose(axes), dst_dtype)
    name = f"{src_dtype}{list(shape)} by {axes} to {dst_dtype}".replace(", ", ",")
    row = compare(name, ours, peers, effort=0.04)
    # A close case could be the worst, which one disturbed round must not decide.
    return row if (row.ratio or 0) > 1.2 else compare(name, ours, peers, effort=0.5)


def _permutations(count: int) -> Iterator[Row]:
    random = np.random.default_rng(0)
    cases = [random_permutation(random) for _ in range(count)]
    yield Row(
        f"{count} random permutations, geometric mean",
        statistics.geometric_mean(case.ours for case in cases),
        {"faster peer": statistics.geometric_mean(min(c.peers.values()) for c in cases)},
        speedup=2,
    )
    worst = min(cases, key=lambda case: case.ratio or 0)
    yield Row(f"the worst: {worst.name}", worst.ours, worst.peers, speedup=0.8)


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    yield _transpose("transpose, 256x256", 256, 256, 1, 2)
    yield _transpose("transpose, 1024x1024", 1024, 1024, 1, 2)
    yield _transpose("NCHW to NHWC, 64x56x56", 64, 56 * 56, 1, 2)
    yield _transpose("NHWC to NCHW, 64x56x56", 56 * 56, 64, 1, 2)
    if not quick:
        yield _transpose("transpose, 4096x4096", 4096, 4096, 3, None)
    yield from _conversions()
    yield from _permutations(4 if quick else 200)
