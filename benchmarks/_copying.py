"""What the groups that time `copy_from` share."""

from typing import Any

import numpy as np

import pytensor as pt
from benchmarks._timing import Work, aligned

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
NORMALISE: dict[str, Any] = {"scale": 1 / 255, "mean": MEAN, "std": STD}


def noise(shape: tuple[int, ...], dtype: "np.typing.DTypeLike", high: float = 255) -> np.ndarray:
    array = aligned(shape, dtype)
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


def use_one_thread() -> None:
    import cv2
    import torch

    pt.set_num_threads(1)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
