"""The planes of a PyAV video frame, where they lie, how they are coded, and which way is up."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytensor.errors import ArgumentError
from pytensor.image.choices import Coding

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
# EXIF's number, by the signs in a display matrix that shows (x, y) at (a x + c y, b x + d y).
_ORIENTATIONS: dict[tuple[int, ...], int] = {
    (0, 0, 0, 0): 1,  # never filled in
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def is_video_frame(source: object) -> bool:
    return hasattr(source, "planes") and hasattr(source, "colorspace")


def read_planes(frame: Any, given: Coding) -> tuple[tuple[NDArray[np.uint8], ...], Coding]:
    """The planes, and their coding: what is `given`, and for the rest what the frame says."""
    name = frame.format.name
    if name not in _FORMATS:
        raise ArgumentError(
            f"this video frame's format is {name!r}, and only {', '.join(_FORMATS)} can be read. "
            'Give frame.reformat(format="rgb24")'
        )
    format, pixel_sizes = _FORMATS[name]
    if given.format not in (None, format):
        raise ArgumentError(f"this video frame says that it is {format!r}, not {given.format!r}")
    is_full = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    own = Coding(
        format,
        _read_matrix(frame) if given.matrix is None and format in _YUV_FORMATS else None,
        "full" if is_full else "limited",
        _read_orientation(frame) if given.orientation is None else None,
    )
    return tuple(map(_as_array, frame.planes, pixel_sizes)), given.or_else(own)


def _read_matrix(frame: Any) -> str:
    if frame.colorspace not in _MATRICES:
        raise ArgumentError(
            f"this video frame's colorspace is {int(frame.colorspace)}, which is neither BT.601 "
            'nor BT.709. Give frame.reformat(format="rgb24")'
        )
    return _MATRICES[frame.colorspace]


def _read_orientation(frame: Any) -> int:
    """From the display matrix, since `frame.rotation` takes a mirror for a turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", matrix)
    # A degree off a quarter turn counts as that turn.
    slack = max(abs(a), abs(b), abs(c), abs(d)) / 57
    signs = tuple((value > slack) - (value < -slack) for value in (a, b, c, d))
    if signs not in _ORIENTATIONS:
        raise ArgumentError(
            f"this video frame is to be shown turned by {frame.rotation} degrees, and only quarter "
            "turns can be read. Frame(frame, orientation=1) reads it as it is stored"
        )
    return _ORIENTATIONS[signs]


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
