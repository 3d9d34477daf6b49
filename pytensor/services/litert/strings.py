"""Strings as LiteRT holds them: a count, where each starts and the last ends, and their bytes."""

from __future__ import annotations

import numpy as np

from pytensor._core import Handle
from pytensor.errors import ShapeError
from pytensor.services._text import Texts, decode_texts, encode_texts, join_in_pool
from pytensor.services._tflite.running import Room
from pytensor.tensors.info import Shape

_NUMBER = np.dtype("<i4")


def pack(texts: Texts, model: str) -> Handle:
    strings = encode_texts(texts)
    bounds = np.cumsum([_NUMBER.itemsize * (len(strings) + 2), *map(len, strings)])
    if bounds[-1] > np.iinfo(_NUMBER).max:
        raise ShapeError(f"an input of {model!r} has 2 GiB of text or more, and LiteRT takes less")
    header = np.append(len(strings), bounds).astype(_NUMBER)
    return join_in_pool([header.tobytes(), *strings], model)


def unpack(room: Room, shape: Shape) -> Texts:
    count = int(np.prod(shape))
    bounds = np.frombuffer(room, _NUMBER, count + 1, offset=_NUMBER.itemsize)
    return decode_texts(room.data, bounds.tolist(), shape)
