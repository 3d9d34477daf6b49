"""Strings, as users give them and as they pass through a run. csrc/run/text.h has that form."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pytensor._core import Handle, fast
from pytensor.errors import DTypeError, ShapeError
from pytensor.programs.shape import TextInfo
from pytensor.tensors import roots
from pytensor.tensors.info import Shape, TensorInfo
from pytensor.tensors.matching import contract_of

Texts: TypeAlias = NDArray[Any]  # of objects, each a str or bytes


def checked(contract: fast.Contract, info: TensorInfo, given: object) -> Texts:
    """A dense array whose shape fits the port."""
    expects = f"{contract.label} expects {info}"
    try:
        array = np.array(given, object, order="C")
    except ValueError as error:
        raise ShapeError(f"{expects}, and this is not an array: {error}") from None
    for kind in set(map(type, array.flat)):
        if issubclass(kind, (list, tuple, np.ndarray)):
            raise ShapeError(f"{expects}, got rows of different lengths")
        if not issubclass(kind, (str, bytes)):
            raise DTypeError(f"{expects}, but an item is of type {kind.__name__}")
    if isinstance(given, (str, bytes)) and info.shape:
        raise ShapeError(f"{expects}, got one string: put it in a list")
    contract.check_shape(contract_of(TextInfo(array.shape)))
    return array


def pack(texts: Texts, label: str) -> Handle:
    """`label` names the port, in an error and in the ledger."""
    try:
        strings = [
            x if isinstance(x, bytes) else x.encode(errors="surrogateescape") for x in texts.flat
        ]
    except UnicodeEncodeError as error:
        raise DTypeError(f"{label} has a string that is not valid Unicode: {error}") from None
    return pack_joined(texts.shape, map(len, strings), strings, label)


def pack_joined(
    shape: Shape, sizes: Iterable[int], parts: Iterable[bytes | memoryview], owner: str
) -> Handle:
    """Strings of these sizes, whose bytes are those of `parts` in a row."""
    header = np.array([len(shape), *shape, *sizes], np.int64)
    return join_in_pool([header.tobytes(), *parts], owner)


def read_packed(packed: Handle) -> tuple[Shape, NDArray[np.int64]]:
    """The shape, and the offsets at which each string starts and the last one ends."""
    numbers = np.frombuffer(memoryview(packed), np.int64, packed.nbytes // 8)
    sizes_at = 1 + int(numbers[0])
    shape = tuple(numbers[1:sizes_at].tolist())
    strings_at = sizes_at + prod(shape)
    return shape, np.cumsum(np.append(8 * strings_at, numbers[sizes_at:strings_at]))


def unpack(packed: Handle) -> Texts:
    """A string that is not UTF-8, such as an image file, stays bytes."""
    (shape, bounds), data = read_packed(packed), memoryview(packed)
    texts = np.empty(shape, object)
    flat = texts.reshape(-1)
    for place, (start, end) in enumerate(pairwise(bounds.tolist())):
        try:
            flat[place] = str(data[start:end], "utf-8")
        except UnicodeDecodeError:
            flat[place] = bytes(data[start:end])
    return texts


def join_in_pool(parts: Iterable[bytes | memoryview], owner: str) -> Handle:
    whole = b"".join(parts)
    memory = roots.allocate(len(whole), "uint8", name=f"{owner}: strings")
    memoryview(memory)[:] = whole
    return memory
