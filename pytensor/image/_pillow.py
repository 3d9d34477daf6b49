"""The pixels of a Pillow image: its own memory where Pillow lends it, and otherwise a copy."""

from __future__ import annotations

from typing import Any

from pytensor._core import Handle, copies
from pytensor.errors import DTypeError
from pytensor.formats.pillow_memory import borrow_pixels
from pytensor.tensors import importing

# The channels to read: alpha is ignored.
_CHANNEL_COUNTS = {"L": 1, "LA": 1, "RGB": 3, "RGBA": 3, "RGBX": 3}


def is_pillow_image(source: object) -> bool:
    return hasattr(source, "getbands")


def read_pixels(image: Any) -> Handle:
    """As [H, W] or [H, W, C]."""
    if image.mode[0] in "IF":
        raise DTypeError(
            f"this Pillow image has the mode {image.mode!r}, and a picture must have 8 bits in "
            "each channel. Scale its values to uint8 first"
        )
    image.load()
    if image.mode not in _CHANNEL_COUNTS:
        copies.allow(
            None, f"a Pillow image of mode {image.mode!r} needs converting", 'Call convert("RGB").'
        )
        image = image.convert("RGB")
        copies.count(3 * image.height * image.width, "a Pillow image's mode")
    if borrowed := borrow_pixels(image, _CHANNEL_COUNTS[image.mode]):
        return borrowed
    copies.allow(None, "this Pillow image does not lend its memory", "Give an array.")
    copied = importing.convert(image)
    copies.count(copied.nbytes, "a Pillow image that does not lend its memory")
    return copied
