"""The pixels of a Pillow image: its own memory where Pillow lends it, and otherwise a copy."""

from __future__ import annotations

from typing import Any

from pytensor._core import Handle, copies
from pytensor.errors import DTypeError
from pytensor.formats.pillow_memory import borrow_pixels, copy_memory

# Where each mode's channels are in Pillow's pixels, which have four bytes unless they are grey.
_BYTES = {"L": (0,), "LA": (0, 3), "RGB": (0, 1, 2), "RGBX": (0, 1, 2), "RGBA": (0, 1, 2, 3)}


def is_pillow_image(source: object) -> bool:
    return hasattr(source, "getbands")


def read_picture(image: Any, with_alpha: bool) -> tuple[Handle, int]:
    """The pixels, and their orientation by EXIF's numbers.

    They are [H, W] or [H, W, C]: grey or RGB, and then alpha if that is wanted and there is any.
    """
    from pytensor.formats.opening import orientation_of

    if image.mode[0] in "IF":
        raise DTypeError(
            f"this Pillow image has the mode {image.mode!r}, and a picture must have 8 bits in "
            "each channel. Scale its values to uint8 first"
        )
    is_unread_png = image.format == "PNG" and image.tile and image.tell() == 0
    if with_alpha and is_unread_png and image.mode in ("L", "RGB") and "transparency" in image.info:
        image = _add_alpha_of_png(image)
    _load(image)
    return _read_pixels(image, with_alpha), orientation_of(image)


def _read_pixels(image: Any, with_alpha: bool) -> Handle:
    is_transparent = image.has_transparency_data
    mode = "L" if image.mode in ("L", "LA", "La") else "RGB"
    has_alpha = with_alpha and is_transparent
    if image.mode not in _BYTES or (has_alpha and image.mode[-1] != "A"):
        image = _convert(image, mode + "A" * is_transparent)
    channel_count = len(mode) + has_alpha
    places = _BYTES[image.mode][:channel_count]
    pixels = borrow_pixels(image, places[-1] + 1)
    if pixels is None:
        copies.allow(None, "this Pillow image does not lend its memory", "Give an array.")
        pixels = copy_memory(image)
        copies.count(pixels.nbytes, "a Pillow image that does not lend its memory")
    return pixels.index((..., slice(0, places[-1] + 1, 3 if places == (0, 3) else 1)))


def _load(image: Any) -> None:
    if image.format != "TIFF":
        image.load()
        return
    # Given a name, Pillow maps the file, and scrambles a picture that is stored on its side.
    name, image.filename = image.filename, ""
    try:
        image.load()
    finally:
        image.filename = name


def _add_alpha_of_png(image: Any) -> Any:
    """Pillow misses a transparent colour of 2, 4 or 16 bits, and loading forgets the depth.

    So the file is opened again, and `image` gives the same answer the next time.
    """
    from PIL import Image

    from pytensor.formats.decoding import alpha_of_transparent_colour

    reopened = Image.open(image.fp)
    reopened.info["transparency"] = image.info["transparency"]
    alpha: Any = alpha_of_transparent_colour(reopened)
    with_alpha = _convert(reopened, f"{reopened.mode}A")
    with_alpha.putalpha(alpha)
    return with_alpha


def _convert(image: Any, mode: str) -> Any:
    copies.allow(
        None, f"a Pillow image of mode {image.mode!r} needs converting", f'Call convert("{mode}").'
    )
    copies.count(len(mode) * image.height * image.width, "a Pillow image's mode")
    return image.convert(mode)
