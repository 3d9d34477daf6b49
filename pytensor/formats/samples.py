"""An image's values as its file stores them, and how they become a picture of 8 bits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

WHITE_16 = 65535
_SIGNED_WHITE_16 = 32767


class Samples(NamedTuple):
    """Values that are wider than 8 bits, or that Pillow does not decode."""

    values: NDArray[Any]  # HWC, upright
    is_picture: bool  # whether the bands are grey or RGB, with or without alpha
    bits: int | None = None  # how many of each value are in use, if the file says
    is_negative: bool = False  # 0 is white
    is_premultiplied: bool = False  # the colours were multiplied by the alpha

    @property
    def full_scale(self) -> int | None:
        """The value of white and of opaque, unless the dtype leaves that open."""
        values = self.values
        if values.dtype.kind == "u" and values.itemsize <= 2:
            return (1 << (self.bits or 8 * values.itemsize)) - 1
        # 16-bit grey is int32 if it is signed or from a PGM, and Pillow may save it so.
        is_grey = values.dtype.name == "int32" and values.shape[2] == 1
        if is_grey and values.min() >= 0 and values.max() <= WHITE_16:
            return _SIGNED_WHITE_16 if self.bits == 16 else WHITE_16
        return None

    @property
    def colours(self) -> NDArray[Any]:
        """A picture's bands, without its alpha."""
        return self.values[..., : 1 if self.values.shape[2] < 3 else 3]

    def with_straight_alpha(self) -> NDArray[Any]:
        if not self.is_premultiplied:
            return self.values
        is_real = self.values.dtype.kind in "fc"
        opaque = 1 if is_real else self.full_scale or np.iinfo(self.values.dtype).max
        alpha = self.values[..., -1:]
        colours = self.colours * (opaque / np.where(alpha > 0, alpha, np.inf).astype("float64"))
        colours = colours if is_real else np.rint(colours).clip(max=opaque)
        return np.dstack([colours.astype(alpha.dtype), alpha])

    def to_8_bits(self) -> Image.Image:
        """A picture that has a `full_scale`, in mode L, LA, RGB or RGBA."""
        (height, width, count), full_scale = self.values.shape, self.full_scale
        assert full_scale is not None
        if full_scale == WHITE_16 and count >= 3:
            narrow = self.values >> 8  # as Pillow narrows the 16-bit colour that it decodes
        elif full_scale == 255:
            narrow = self.values
        else:
            narrow = np.rint(self.values * np.float32(255 / full_scale))
        mode = ("L", "LA", "RGB", "RGBA")[count - 1]
        stored_mode = mode.replace("A", "a") if self.is_premultiplied else mode
        image = Image.frombytes(stored_mode, (width, height), narrow.astype("uint8").tobytes())
        if self.is_premultiplied:
            image = image.convert(mode)
        if self.is_negative:
            image = image.point([*range(255, -1, -1), *range(256 * (count - 1))])  # not its alpha
        return image
