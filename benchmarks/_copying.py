"""What the groups that time `copy_from` share."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import pytensor as pt
from benchmarks._rows import Row
from benchmarks._timing import Work, aligned, compare

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
NORMALISE: dict[str, Any] = {"scale": 1 / 255, "mean": MEAN, "std": STD}


def noise(
    shape: tuple[int, ...], dtype: "np.typing.DTypeLike", high: float = 255, skip: int = 0
) -> np.ndarray:
    array = aligned(shape, dtype, skip)
    values = np.random.default_rng(0).random(min(array.size, 100_003), np.float32) * high
    array.reshape(-1)[:] = np.resize(values.astype(dtype), array.size)
    return array


def copier(
    dst: pt.Tensor, src: pt.Tensor, scale: Any = None, mean: Any = None, std: Any = None
) -> Work:
    def work() -> object:
        dst.copy_from(src, scale=scale, mean=mean, std=std)
        return dst

    return work


def numpy_copier(dst: np.ndarray, src: np.ndarray) -> Work:
    def work() -> object:
        np.copyto(dst, src, casting="unsafe")
        return dst

    return work


def time_case(
    name: str,
    ours: Work,
    peers: Mapping[str, Work | Sequence[Work]],
    moved_bytes: tuple[int, int],
    *,
    speedup: float | None = None,
    tolerance: float = 0,
) -> Row:
    """One of many cases, timed briefly. One disturbed round must not make it miss its target."""
    timed = partial(compare, name, ours, peers, speedup=speedup, moved_bytes=moved_bytes)
    row = timed(tolerance=tolerance, effort=0.06)
    return timed(tolerance=None, effort=0.5) if row.met is False else row


def use_one_thread() -> None:
    import cv2
    import torch

    pt.set_num_threads(1)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
