"""The pixels of a Pillow image: its own memory where Pillow lends it, and otherwise a copy."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from pytensor._core import Handle, copies
from pytensor.errors import DTypeError
from pytensor.tensors import importing, roots

# The channels to read. Pillow keeps every pixel but a grey one in four bytes.
_CHANNEL_COUNTS = {"L": 1, "LA": 1, "RGB": 3, "RGBA": 3, "RGBX": 3}

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _ArrowArray(ctypes.Structure):
    """The start of the struct in Arrow's C data interface."""

    _fields_ = (
        ("length", ctypes.c_int64),
        ("null_count", ctypes.c_int64),
        ("offset", ctypes.c_int64),
        ("buffer_count", ctypes.c_int64),
        ("child_count", ctypes.c_int64),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        ("children", ctypes.POINTER(ctypes.c_void_p)),
    )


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
    if borrowed := _borrow(image):
        return borrowed
    copies.allow(None, "this Pillow image does not lend its memory", "Give an array.")
    copied = importing.convert(image)
    copies.count(copied.nbytes, "a Pillow image that does not lend its memory")
    return copied


def _borrow(image: Any) -> Handle | None:
    from PIL import Image

    # Pillow's export assumes rows with no gaps, in memory that Pillow itself allocated.
    is_dense = not image.readonly and Image.core.get_alignment() == 1  # type: ignore[attr-defined]
    if not (is_dense and image.height * image.width and hasattr(image, "__arrow_c_array__")):
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:  # a large image is in several blocks
        return None
    exported = _ArrowArray.from_address(_capsule_pointer(capsule, b"arrow_array"))
    if exported.length != image.height * image.width:
        return None
    pixel_bytes = 4 if exported.child_count else 1
    values = _ArrowArray.from_address(exported.children[0]) if exported.child_count else exported
    return roots.wrap(
        values.buffers[1],
        (image.height, image.width, _CHANNEL_COUNTS[image.mode]),
        np.uint8,
        strides=(image.width * pixel_bytes, pixel_bytes, 1),
        readonly=True,
        owner=capsule,
    )
