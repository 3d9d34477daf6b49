"""Frame, and everything else that a recipe reads as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from pytensor._core import Handle, check, fast, ffi, lib, origins
from pytensor._core.calls import CData, tensor_of
from pytensor.errors import ArgumentError, DTypeError
from pytensor.image import _pillow, _pyav
from pytensor.image._choices import code_of_choice
from pytensor.tensors import importing

_FRAME = ffi.typeof("pt_frame *")
_FRAME_BYTES = ffi.sizeof("pt_frame")
_MAX_PLANES = 3


class NativeFrame(NamedTuple):
    """A pt_frame, which is good for as long as its planes are held."""

    pointer: CData
    planes: Sequence[Handle]


class Frame:
    """A picture in memory, with the format that its bytes are in.

    It borrows the memory and copies nothing, so one Frame serves a buffer that a camera refills.

    Args:
        data: a uint8 array or tensor, with any strides. For I420, NV12 and NV21 it is one array
            of 3H/2 rows, or a tuple of planes: `(y, u, v)`, or `(y, uv)` where `uv` has a last
            axis of 2. A PyAV video frame needs no other argument.
        format: "RGB", "BGR", "RGBA", "BGRA", "GREY", "YUYV", "I420", "NV12" or "NV21".
        matrix: for YUV, "bt601" or "bt709".
        range: for YUV, "limited" (luma from 16 to 235) or "full".

    Raises:
        ArgumentError: a format, matrix or range is unknown, or the planes are too many or too few.
        DTypeError: the data is not uint8.
        ShapeError: a plane is empty, does not suit the format, or has a side past 65,535.

    Example:
        >>> import numpy as np
        >>> Frame(np.zeros((720, 640), np.uint8), "NV12")
        <Frame NV12, 480 high and 640 wide, bt601 limited>
    """

    __slots__ = ("_coding", "_native", "_size")

    def __init__(
        self, data: object, format: str = "RGB", *, matrix: str = "bt601", range: str = "limited"
    ) -> None:
        if _pyav.is_video_frame(data):
            data, *own = _pyav.read_planes(data)
            _refuse_other_coding((format, matrix, range), own)
            format, matrix, range = own
        planes = data if isinstance(data, tuple | list) else (data,)
        if len(planes) > _MAX_PLANES:
            raise ArgumentError(f"a frame is one array, or 2 or 3 planes, not {len(planes)}")
        self._coding = format, matrix, range
        self._native = _native_frame(
            [_share_plane(plane).clone() for plane in planes],
            code_of_choice("format", format),
            code_of_choice("matrix", matrix),
            code_of_choice("range", range),
        )
        size = ffi.new("int64_t[2]")
        check(lib.pt_frame_calc_size(self._native.pointer, size, size + 1))
        self._size: tuple[int, int] = size[0], size[1]

    @property
    def size(self) -> tuple[int, int]:
        """The picture's (height, width), in pixels."""
        return self._size

    @property
    def format(self) -> str:
        """How the pixels are stored, such as "NV12"."""
        return self._coding[0]

    @property
    def matrix(self) -> str:
        """The standard by which YUV becomes RGB: "bt601" or "bt709"."""
        return self._coding[1]

    @property
    def range(self) -> str:
        """The values that YUV uses: "limited" or "full"."""
        return self._coding[2]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Frame only borrows its memory, and cannot be pickled: send its arrays")

    def __repr__(self) -> str:
        is_yuv = self._native.pointer.format >= lib.PT_PIXELS_YUYV
        colours = f", {self.matrix} {self.range}" if is_yuv else ""
        return f"<Frame {self.format}, {self._size[0]} high and {self._size[1]} wide{colours}>"


def as_native_frame(source: object, with_alpha: bool) -> NativeFrame:
    """Take anything that a recipe reads. `with_alpha` says whether the recipe uses alpha."""
    if isinstance(source, Frame):
        return source._native
    plane = fast.borrow_array(source, origins.here() if origins.tracking.holders else None)
    if plane is None and _pyav.is_video_frame(source):
        return Frame(source)._native
    if plane is None and _pillow.is_pillow_image(source):
        pixels = _pillow.read_pixels(source, with_alpha)
        has_alpha = pixels.shape[2:] in ((2,), (4,))
        format = lib.PT_PIXELS_WITH_ALPHA if has_alpha else lib.PT_PIXELS_BY_CHANNELS
        return _native_frame((pixels,), format)
    return _native_frame((plane or _share_plane(source),), lib.PT_PIXELS_BY_CHANNELS)


def _native_frame(
    planes: Sequence[Handle], format: int, matrix: int = 0, range: int = 0
) -> NativeFrame:
    pointers = [tensor_of(plane) for plane in planes]
    return NativeFrame(ffi.new(_FRAME, (_FRAME_BYTES, pointers, format, matrix, range)), planes)


def _share_plane(source: object) -> Handle:
    if _pillow.is_pillow_image(source):
        return _pillow.read_pixels(source, with_alpha=False)
    if shared := importing.share(source):
        return shared
    if isinstance(source, list | tuple):
        hint = "For many pictures use write_batch, and for the planes of one use Frame"
    elif isinstance(source, str) or hasattr(source, "__fspath__"):
        hint = "Read a file with pytensor.load"
    else:
        hint = "Give a uint8 array or tensor, a Frame, a Pillow image or a PyAV frame"
    raise DTypeError(f"cannot read a picture: {importing.why_not_shared(source)}. {hint}")


def _refuse_other_coding(given: Sequence[str], own: Sequence[str]) -> None:
    for word, default, true in zip(given, ("RGB", "bt601", "limited"), own, strict=True):
        if word not in (default, true):
            raise ArgumentError(
                f"this video frame says that it is {true!r}, not {word!r}. If it is wrong, set its "
                "colorspace or color_range"
            )
