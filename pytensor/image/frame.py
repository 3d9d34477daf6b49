"""Frame, and everything else that a recipe reads as one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple, NoReturn, TypeGuard

from pytensor._core import Handle, check, fast, ffi, lib
from pytensor._core.calls import CData, tensor_of
from pytensor.errors import ArgumentError, DTypeError
from pytensor.image import pillow, pyav
from pytensor.image.choices import Coding, code_of_choice
from pytensor.tensors import importing

_FRAME = ffi.typeof("pt_frame *")
_FRAME_BYTES = ffi.sizeof("pt_frame")
_MAX_PLANES = 3
_FILE_TYPES = (str, bytes, bytearray)
_DEFAULT_CODING = Coding("RGB", "bt601", "limited", 1)


class NativeFrame(NamedTuple):
    """A pt_frame, which is good for as long as its planes are held."""

    pointer: CData
    planes: Sequence[Handle]


class Frame:
    """A picture in memory, with the format that its bytes are in, and which way is up.

    It borrows the memory and copies nothing, so one Frame serves a buffer that a camera refills.
    Any alpha is ignored, since cameras and screens leave that byte unset.

    Args:
        data: a uint8 array or tensor, with any strides. For I420, NV12 and NV21 it is one array
            of 3H/2 rows, or a tuple of planes: `(y, u, v)`, or `(y, uv)` where `uv` has a last
            axis of 2. It may also be a PyAV video frame, a Pillow image or a Frame. What those say
            of themselves stands for each argument that is not given.
        format: "RGB", which is the default, "BGR", "RGBA", "BGRA", "GREY", "YUYV", "I420", "NV12"
            or "NV21".
        matrix: for YUV, "bt601", which is the default, or "bt709".
        range: for YUV, "limited" (luma from 16 to 235), which is the default, or "full".
        orientation: one of EXIF's numbers, 1 to 8. The default, 1, is as it is stored, and 6 has
            to be turned a quarter clockwise. Sizes, regions and placements are upright.

    Raises:
        ArgumentError: a format, matrix, range or orientation is unknown, or the planes are too
            many or too few.
        DTypeError: the data is not uint8.
        ShapeError: a plane is empty, does not suit the format, or has a side past 65,535.

    Example:
        >>> import numpy as np
        >>> Frame(np.zeros((720, 640), np.uint8), "NV12")
        <Frame NV12, 480 high and 640 wide, bt601 limited>
        >>> Frame(np.zeros((480, 640, 3), np.uint8), "BGR", orientation=6).size
        (640, 480)
    """

    __slots__ = ("_coding", "_native", "_size")

    def __init__(
        self,
        data: object,
        format: str | None = None,
        *,
        matrix: str | None = None,
        range: str | None = None,
        orientation: int | None = None,
    ) -> None:
        planes, coding = _take_apart(data, Coding(format, matrix, range, orientation))
        if len(planes) > _MAX_PLANES:
            raise ArgumentError(f"a frame is one array, or 2 or 3 planes, not {len(planes)}")
        self._coding = coding = coding.or_else(_DEFAULT_CODING)
        self._native = _native_frame(
            [plane.clone() for plane in planes],
            code_of_choice("format", coding.format),
            code_of_choice("matrix", coding.matrix),
            code_of_choice("range", coding.range),
            _checked_orientation(coding.orientation),
        )
        size = ffi.new("int64_t[2]")
        check(lib.pt_frame_calc_size(self._native.pointer, size, size + 1))
        self._size: tuple[int, int] = size[0], size[1]

    @property
    def size(self) -> tuple[int, int]:
        """The upright picture's (height, width), in pixels."""
        return self._size

    @property
    def format(self) -> str:
        """How the pixels are stored, such as "NV12"."""
        return str(self._coding.format)

    @property
    def matrix(self) -> str:
        """The standard by which YUV becomes RGB: "bt601" or "bt709"."""
        return str(self._coding.matrix)

    @property
    def range(self) -> str:
        """The values that YUV uses: "limited" or "full"."""
        return str(self._coding.range)

    @property
    def orientation(self) -> int:
        """Which way is up, by EXIF's numbers: 1 is as it is stored."""
        return int(self._native.pointer.orientation)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Frame only borrows its memory, and cannot be pickled: send its arrays")

    def __repr__(self) -> str:
        is_yuv = self._native.pointer.format >= lib.PT_PIXELS_YUYV
        colours = f", {self.matrix} {self.range}" if is_yuv else ""
        turn = f", orientation {self.orientation}" if self.orientation > 1 else ""
        height, width = self._size
        return f"<Frame {self.format}, {height} high and {width} wide{colours}{turn}>"


def is_file(source: object) -> TypeGuard[str | os.PathLike[str] | bytes | bytearray | memoryview]:
    """Whether it is a file's path or bytes. A memoryview of several axes holds pixels."""
    if isinstance(source, memoryview):
        return source.ndim == 1
    return isinstance(source, _FILE_TYPES) or hasattr(source, "__fspath__")


def as_native_frame(source: object, with_alpha: bool) -> NativeFrame:
    """Take any source but a file. `with_alpha` says whether the recipe uses alpha."""
    if isinstance(source, Frame):
        return source._native
    plane = fast.borrow_array(source)
    if plane is None and isinstance(source, NativeFrame):
        return source
    if plane is None and pyav.is_video_frame(source):
        return Frame(source)._native
    if plane is None and pillow.is_pillow_image(source):
        return frame_of_pixels(*pillow.read_picture(source, with_alpha))
    return _native_frame((plane or _share_plane(source),), lib.PT_PIXELS_BY_CHANNELS)


def frame_of_pixels(
    pixels: Handle, orientation: int, whole_size: tuple[int, int] | None = None
) -> NativeFrame:
    """Of a decoded picture, whose alpha is meant even if it is 0 everywhere."""
    has_alpha = pixels.shape[2:] in ((2,), (4,))
    format = lib.PT_PIXELS_WITH_ALPHA if has_alpha else lib.PT_PIXELS_BY_CHANNELS
    frame = _native_frame((pixels,), format, orientation=orientation)
    if whole_size:
        frame.pointer.whole_height, frame.pointer.whole_width = whole_size
    return frame


def _native_frame(
    planes: Sequence[Handle], format: int, matrix: int = 0, range: int = 0, orientation: int = 1
) -> NativeFrame:
    pointers = [tensor_of(plane) for plane in planes]
    fields = _FRAME_BYTES, pointers, format, matrix, range, orientation
    return NativeFrame(ffi.new(_FRAME, fields), planes)


def _take_apart(data: object, given: Coding) -> tuple[Sequence[Handle], Coding]:
    """The planes, and the caller's word, with the source's own where the caller says nothing."""
    if isinstance(data, Frame):
        return data._native.planes, given.or_else(data._coding)
    if pillow.is_pillow_image(data):
        pixels, orientation = pillow.read_picture(data, with_alpha=given.format in ("RGBA", "BGRA"))
        format = "RGB" if pixels.shape[2:] == (3,) else "GREY"
        return (pixels,), given.or_else(Coding(format, orientation=orientation))
    if pyav.is_video_frame(data):
        data, given = pyav.read_planes(data, given)
    planes = data if isinstance(data, tuple | list) else (data,)
    return [_share_plane(plane) for plane in planes], given


def _checked_orientation(given: Any) -> int:
    if isinstance(given, bool) or not (hasattr(given, "__index__") and 1 <= index(given) <= 8):
        raise ArgumentError(
            f"'orientation' is {given!r}, but must be one of EXIF's numbers, 1 to 8. A picture "
            "that has to be turned 90, 180 or 270 degrees clockwise is 6, 3 or 8"
        )
    return index(given)


def _share_plane(source: object) -> Handle:
    if pillow.is_pillow_image(source):
        return pillow.read_picture(source, with_alpha=False)[0]
    if shared := importing.share(source):
        return shared
    if isinstance(source, list | tuple):
        hint = "For many pictures use write_batch, and for the planes of one use Frame"
    elif is_file(source) or hasattr(source, "read"):
        hint = "Give a recipe the file's path or bytes, or read it with pytensor.load"
    else:
        hint = "Give a uint8 array or tensor, a Frame, a Pillow image or a PyAV frame"
    raise DTypeError(f"cannot read a picture: {importing.why_not_shared(source)}. {hint}")
