"""Images as a model takes them: 8-bit pixels, in the port's size and with its channels."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pytensor import ArgumentError, FormatError, ShapeError, TensorInfo
from pytensor.formats.images import decode
from pytensor.tensors.info import Dimension, Shape

_WHITE_16 = 65535
_MODES: dict[Dimension, str] = {1: "L", 3: "RGB", 4: "RGBA"}
_USUAL_LAYOUTS = {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC")}


def read_picture(path: Path, mode: str) -> Image.Image:
    """Upright, in Pillow's mode "L", "RGB" or "RGBA"."""
    image = decode(path)
    if image.mode[0] in "IF":
        # Pillow's own conversion would turn everything above 255 white.
        grey = np.asarray(image)
        if image.mode == "F" or grey.min() < 0 or grey.max() > _WHITE_16:
            raise FormatError(
                f"{str(path)!r} has pixels of {grey.dtype.name}, so it does not say which value is "
                "white: save it with 8 or 16 bits, or as .npy"
            )
        image = Image.fromarray(np.rint(grey * np.float32(255 / _WHITE_16)).astype(np.uint8))
    return image if image.mode == mode else image.convert(mode)


def layout_of(port: TensorInfo) -> str:
    """The port's own, or the only one that its shape allows."""
    if port.layout:
        return port.layout
    shape = port.shape or ()
    channels = {each: shape[each.index("C")] for each in _USUAL_LAYOUTS.get(len(shape), ())}
    fitting = (
        [each for each, size in channels.items() if size in _MODES]
        or [each for each, size in channels.items() if "channel" in str(size).lower()]
        or [each for each, size in channels.items() if not isinstance(size, int)]
    )
    if fitting == ["CHW"] and not isinstance(shape[0], int):
        fitting = ["CHW", "NHW"]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise ShapeError(
            f"input {port.name!r} is {port}, which could be {' or '.join(fitting)}: say which with "
            "--layout"
        )
    raise ShapeError(
        f"input {port.name!r} is {port}, which does not look like an image. If it is one, name its "
        "axes with --layout, such as NCHW or HW; if not, give a .npy file."
    )


class Frame(NamedTuple):
    """The picture that a port takes. A side that is None follows the file's."""

    layout: str
    channels: int
    width: int | None
    height: int | None

    def shape(self, width: int, height: int) -> Shape:
        """Of one picture, in the port's order."""
        sizes = {"C": self.channels, "W": width, "H": height}
        return tuple(sizes.get(letter, 1) for letter in self.layout)

    def read(self, path: Path) -> NDArray[np.uint8]:
        """As HWC: scaled to cover the frame, and cropped about the centre."""
        image = read_picture(path, _MODES[self.channels])
        width, height = image.size
        if self.width or self.height:
            zoom = self.width / width if self.width else (self.height or height) / height
            size = self.width or round(width * zoom) or 1, self.height or round(height * zoom) or 1
            image = image if size == image.size else ImageOps.fit(image, size)
        return np.atleast_3d(np.asarray(image))


def frame_of(port: TensorInfo, size: tuple[int, int] | None) -> Frame:
    layout = layout_of(port)
    dims = zip(layout, port.shape or [None] * len(layout), strict=True)
    fixed = {letter: length for letter, length in dims if isinstance(length, int)}
    who = f"input {port.name!r} is {port} {layout}"
    channels = fixed.get("C", 3 if "C" in layout else 1)
    extra = [letter for letter in layout.removeprefix("N") if letter not in "CHW"]
    if not {"H", "W"} <= set(layout) or any(fixed.get(letter, 1) != 1 for letter in extra):
        raise ShapeError(f"{who}, but an image needs H and W, and has only C besides")
    if channels not in _MODES or 0 in fixed.values():
        raise ShapeError(f"{who}, but an image has pixels of 1, 3 or 4 channels: check --layout")
    width, height = size or (fixed.get("W"), fixed.get("H"))
    if (fixed.get("W", width), fixed.get("H", height)) != (width, height):
        raise ArgumentError(f"{who}, so --size cannot be {width}x{height}")
    most = Image.MAX_IMAGE_PIXELS
    if size and most and size[0] * size[1] > most:
        raise ArgumentError(f"--size is {width}x{height}, and the most is {most:,} pixels")
    return Frame(layout, channels, width, height)
