"""JPEGs by simplejpeg, which decodes into the caller's memory with the GIL released."""

from __future__ import annotations

from typing import IO

from PIL import Image

from pytensor.formats.opening import open_image
from pytensor.formats.pillow_memory import copy_pixels
from pytensor.tensors.creation import empty
from pytensor.tensors.tensor import Tensor

try:
    import simplejpeg
except ModuleNotFoundError:  # it has no wheel for free-threaded Python
    simplejpeg = None

REDUCTIONS = (8, 4, 2, 1)  # by which the decoder can divide the sides, at a saving

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB"}  # by Pillow's mode


def decode_jpeg(header: Image.Image, file: IO[bytes], reduction: int, name: str) -> Tensor | None:
    """The pixels as they are stored, HWC; or None if the file is left to Pillow.

    `header` is the file as Pillow opened it, which has checked its size against the limit.
    """
    if header.format not in ("JPEG", "MPO") or header.mode not in _COLOUR_SPACES:
        return None
    width, height = (-(-side // reduction) for side in header.size)
    if not simplejpeg:
        return _draft_by_pillow(file, reduction, (width, height), name) if reduction > 1 else None
    pixels = empty((height, width, len(header.mode)), "uint8", layout="HWC", name=name)
    least = {"min_height": height, "min_width": width} if reduction > 1 else {}
    file.seek(0)
    try:
        decoded = simplejpeg.decode_jpeg(
            file.read(), _COLOUR_SPACES[header.mode], buffer=pixels.numpy(), strict=True, **least
        )
    except ValueError:  # Pillow reads past stray bytes, and says what is wrong with the rest
        return None
    return pixels if decoded.shape == pixels.shape else None


def _draft_by_pillow(
    file: IO[bytes], reduction: int, size: tuple[int, int], name: str
) -> Tensor | None:
    """The bytes that simplejpeg would give, so that a recipe means the same on every Python."""
    image = open_image(file)
    image.draft(None, (max(image.width // reduction, 1), max(image.height // reduction, 1)))
    return copy_pixels(image, name) if image.size == size else None
