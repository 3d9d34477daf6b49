"""Images as a model takes them: 8-bit pixels, whatever the file has."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from pytensor.errors import FormatError
from pytensor.formats.images import decode

_WHITE_16 = 65535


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
