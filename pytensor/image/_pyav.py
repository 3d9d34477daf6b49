"""The planes of a PyAV video frame, where they lie, and how its colours are coded."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytensor.errors import ArgumentError

# FFmpeg's name for a format: ours, and the bytes of a pixel in each plane.
_FORMATS = {
    "yuv420p": ("I420", (1, 1, 1)),
    "yuvj420p": ("I420", (1, 1, 1)),
    "yuva420p": ("I420", (1, 1, 1)),
    "nv12": ("NV12", (1, 2)),
    "nv21": ("NV21", (1, 2)),
    "yuyv422": ("YUYV", (2,)),
    "rgb24": ("RGB", (3,)),
    "bgr24": ("BGR", (3,)),
    "rgba": ("RGBA", (4,)),
    "rgb0": ("RGBA", (4,)),
    "bgra": ("BGRA", (4,)),
    "bgr0": ("BGRA", (4,)),
    "gray": ("GREY", (1,)),
}
_YUV_FORMATS = ("I420", "NV12", "NV21", "YUYV")
# By AVColorSpace, which follows ITU-T H.273. FFmpeg's scaler takes an unspecified one as BT.601.
_MATRICES = {0: "bt601", 1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601"}
_FULL_RANGE = 2


class VideoPlanes(NamedTuple):
    planes: tuple[NDArray[np.uint8], ...]
    format: str
    matrix: str
    range: str


def is_video_frame(source: object) -> bool:
    return hasattr(source, "planes") and hasattr(source, "colorspace")


def read_planes(frame: Any) -> VideoPlanes:
    name = frame.format.name
    if name not in _FORMATS:
        raise ArgumentError(
            f"this video frame's format is {name!r}, and only {', '.join(_FORMATS)} can be read. "
            'Give frame.reformat(format="rgb24")'
        )
    format, pixel_sizes = _FORMATS[name]
    matrix = _MATRICES.get(frame.colorspace) if format in _YUV_FORMATS else "bt601"
    if matrix is None:
        raise ArgumentError(
            f"this video frame's colorspace is {int(frame.colorspace)}, which is neither BT.601 "
            'nor BT.709. Give frame.reformat(format="rgb24")'
        )
    is_full = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    planes = tuple(map(_as_array, frame.planes, pixel_sizes))
    return VideoPlanes(planes, format, matrix, "full" if is_full else "limited")


class _PlaneMemory:
    """Describes a plane to NumPy by its address, since its rows may run upwards."""

    def __init__(self, plane: Any, pixel_bytes: int) -> None:
        self.plane = plane
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "data": (plane.buffer_ptr, True),
            "shape": (plane.height, plane.width, pixel_bytes),
            "strides": (plane.line_size, pixel_bytes, 1),
        }


def _as_array(plane: Any, pixel_bytes: int) -> NDArray[np.uint8]:
    return np.asarray(_PlaneMemory(plane, pixel_bytes))
