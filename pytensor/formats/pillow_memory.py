"""The memory in which Pillow keeps an image, which `np.asarray` would copy twice."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from pytensor._core import Handle
from pytensor.tensors import copying, importing, roots
from pytensor.tensors.creation import empty
from pytensor.tensors.tensor import Tensor

_STRIP_PIXELS = 1 << 18  # well within one of Pillow's blocks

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


def copy_pixels(image: Any, name: str) -> Tensor:
    """An HWC tensor of an image in mode L, LA, RGB or RGBA, with no third copy on the way."""
    count = len(image.mode)
    pixels = empty((image.height, image.width, count), "uint8", layout="HWC", name=name)
    step = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, step):
        bottom = min(top + step, image.height)
        strip = image.crop((0, top, image.width, bottom))
        lent = image.mode != "LA" and borrow_pixels(strip, count)
        copying.copy(pixels[top:bottom]._view(), lent or importing.convert(np.atleast_3d(strip)))
    return pixels


def copy_memory(image: Any) -> Handle:
    """What `borrow_pixels` would lend, with all its bytes, in one copy."""
    from PIL import Image

    mode = "L" if image.mode == "L" else "RGBA"
    pixels = empty((image.height, image.width, len(mode)), "uint8", layout="HWC")
    if pixels.size:
        over = Image.frombuffer(mode, image.size, pixels.numpy(), "raw", mode, 0, 1)
        over.im.paste(image.im, (0, 0, *image.size))  # `Image.paste` would first copy `over`
    return pixels._view()


def borrow_pixels(image: Any, channel_count: int) -> Handle | None:
    """A read-only [H, W, C] view of the first channels, or None if Pillow does not lend them.

    The image is loaded, and has 8 bits in each channel. Every pixel but a grey one takes four
    bytes, and the alpha of "LA" is in the last.
    """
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
        (image.height, image.width, channel_count),
        np.uint8,
        strides=(image.width * pixel_bytes, pixel_bytes, 1),
        readonly=True,
        owner=capsule,
    )
