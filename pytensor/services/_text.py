"""Strings, for runtimes that hold them as bytes of any kind."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytensor._core import Handle
from pytensor.tensors import roots

Texts = NDArray[Any]  # of objects, each a str or bytes


def encode_texts(texts: Texts) -> list[bytes]:
    return [x if isinstance(x, bytes) else x.encode(errors="surrogateescape") for x in texts.flat]


def decode_texts(data: memoryview, bounds: Iterable[int], shape: Sequence[int]) -> Texts:
    """Each lies between two `bounds`. One that is not UTF-8, such as an image file, stays bytes."""
    texts = np.empty(shape, object)
    flat = texts.reshape(-1)
    for place, (start, end) in enumerate(pairwise(bounds)):
        try:
            flat[place] = str(data[start:end], "utf-8")
        except UnicodeDecodeError:
            flat[place] = bytes(data[start:end])
    return texts


def join_in_pool(parts: Iterable[bytes], model: str) -> Handle:
    whole = b"".join(parts)
    memory = roots.allocate(len(whole), "uint8", name=f"{model}: strings")
    memoryview(memory)[:] = whole
    return memory
