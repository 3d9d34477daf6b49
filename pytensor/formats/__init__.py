"""Tensors in files: .npy, .npz, .safetensors and images. The suffix picks the format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytensor.formats.kinds import kind_of, write

__all__ = ["load", "save"]


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """A dict of Tensors from .npz or .safetensors; a Tensor from .npy or an image (layout HWC).

    With `mmap=True` the tensors are read-only views of the file, which must not be rewritten in
    place while they live. What cannot be mapped is read instead, as an implicit copy.
    """
    kind = kind_of(Path(path))
    tensors = kind.read(Path(path), mmap)
    return tensors if kind.has_names else tensors.popitem()[1]


def save(path: str | os.PathLike[str], tensor_or_dict: object | Mapping[str, object]) -> None:
    """Write a tensor or an array, or a dict of them by name. A failure leaves the old file whole.

    Only .safetensors keeps layout, quantization, bfloat16 and float8.
    """
    write(Path(path), tensor_or_dict)
