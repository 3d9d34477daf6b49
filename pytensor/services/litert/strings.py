"""Strings as LiteRT holds them: a count, where each starts and the last ends, and their bytes."""

from __future__ import annotations

import numpy as np

from pytensor._core import Handle
from pytensor.errors import ShapeError
from pytensor.programs import text
from pytensor.services.tflite.running import Room
from pytensor.tensors.info import Shape

_NUMBER = np.dtype("<i4")


def for_runtime(packed: Handle, model: str) -> Handle:
    _, ours = text.read_packed(packed)
    bounds = ours - ours[0] + _NUMBER.itemsize * (len(ours) + 1)
    if bounds[-1] > np.iinfo(_NUMBER).max:
        raise ShapeError(f"an input of {model!r} has 2 GiB of text or more, and LiteRT takes less")
    header = np.append(len(bounds) - 1, bounds).astype(_NUMBER)
    return text.join_in_pool([header.tobytes(), memoryview(packed)[ours[0] :]], model)


def from_runtime(room: Room, shape: Shape, model: str) -> Handle:
    bounds = np.frombuffer(room, _NUMBER, int(np.prod(shape)) + 1, offset=_NUMBER.itemsize)
    return text.pack_joined(
        shape, np.diff(bounds).tolist(), [room.data[bounds[0] : bounds[-1]]], model
    )
