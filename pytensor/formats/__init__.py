"""Tensors in files: .npy, .npz, .safetensors and images. The suffix picks the format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from pytensor.formats.kinds import read, read_encoded, write

__all__ = ["load", "save"]


def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes],
    *,
    mmap: bool = False,
    names: Iterable[str] | None = None,
) -> Any:
    """Read the tensor or tensors in a file.

    Args:
        path: a .npy, .npz or .safetensors file, or an image. An image may also be given as its
            bytes, or as an open binary file, which is read to its end and left open.
        mmap: map the file instead of reading it. The tensors are then read-only views of it, and
            it must not be rewritten in place while they live. What cannot be mapped is read
            instead, which counts as an implicit copy.
        names: the entries to read from an .npz or .safetensors file. The others are not read, so
            they may be of any size or type. The default is all of them.

    Returns:
        A dict of tensors by name for .npz and .safetensors, in the order of `names` if that is
        given. One tensor for .npy or an image; an image's layout is "HWC".

    Raises:
        FormatError: the file is damaged, is of an unknown format, or holds pickled objects.
        DTypeError: an entry's type is not one that a tensor can have, such as text.
        UnknownNameError: the file has no entry with one of the `names`.
        ArgumentError: `names` is given for a file that holds one tensor.
        CopyRequiredError: the file cannot be mapped, and implicit copies are forbidden.
        OSError: the file cannot be read.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.savez(f"{folder}/batch.npz", ids=[4, 5], words=["cat", "dog"])
        ...     load(f"{folder}/batch.npz", names=["ids"])["ids"].tolist()
        [4, 5]
    """
    if isinstance(path, str | os.PathLike):
        return read(Path(path), mmap, names)
    return read_encoded(path, mmap, names)


def save(path: str | os.PathLike[str], tensor_or_dict: object | Mapping[str, object]) -> None:
    """Write one tensor, or several by name, to a file. A failure leaves the old file whole.

    Only .safetensors keeps layout, quantization, bfloat16 and float8.

    Args:
        path: its suffix picks the format: .npy, .npz, .safetensors, or an image's, such as .png.
        tensor_or_dict: a tensor or anything that `as_tensor` takes. For .npz and .safetensors it
            may be a dict of them by name.

    Raises:
        DTypeError: the format cannot hold a tensor's dtype or quantization.
        ShapeError: the path is an image's, and the tensor is not one picture.
        FormatError: the suffix is unknown, or the image format cannot hold these channels.
        ArgumentError: a name is not text, or a dict is given for a file that holds one tensor.
        OSError: the file cannot be written, as on Windows while a tensor maps it.

    Example:
        >>> import pytensor as pt, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(f"{folder}/x.safetensors", {"image": pt.zeros((3, 8, 8), layout="CHW")})
        ...     load(f"{folder}/x.safetensors")["image"].layout
        'CHW'
    """
    write(Path(path), tensor_or_dict)
