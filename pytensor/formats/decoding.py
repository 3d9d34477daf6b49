"""A file's first picture, by Pillow or tifffile: upright, and with any transparency as alpha."""

from __future__ import annotations

from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

import numpy as np
from PIL import Image, ImageFile, ImageSequence

from pytensor.formats.opening import open_image, orientation_of
from pytensor.formats.samples import WHITE_16, Samples

_JPEG_2000_START = b"\xff\x4f\xff\x51"
_JPEG_2000_DEPTH_OFFSET = 38  # from the end of that, to the first band's number of bits less one
_JPEG_2000_HEADER_BYTES = 1 << 16
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA")
_FULL_SCALE_12 = 4095
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Decoded(NamedTuple):
    pixels: Image.Image | Samples  # an image is in mode L, LA, RGB or RGBA
    dark_up_to: int | None = None  # what a stored 4,095 became, if the file has 16 bits or more

    @property
    def is_dark(self) -> bool:
        """Whether it uses at most 12 of its 16 bits, as a sensor's raw values do."""
        pixels = self.pixels
        if self.dark_up_to is None:
            return False
        if isinstance(pixels, Samples):
            return int(pixels.colours.max()) <= self.dark_up_to
        colours = [pixels.getchannel(band) for band in pixels.getbands() if band != "A"]
        return not any(any(band.histogram()[self.dark_up_to + 1 :]) for band in colours)


def decode_tiff(file: IO[bytes]) -> Decoded:
    from pytensor.formats import tiff  # which is slow to import

    page = tiff.read_main_page(file)
    if not isinstance(page, Samples):
        image = Image.open(page.file)
        pixels, dark_up_to = decode_by_pillow(image, page.file, page.inherited_orientation)
        if isinstance(pixels, Samples):
            pixels = pixels._replace(bits=page.bits, is_negative=page.is_negative)
        return Decoded(pixels, dark_up_to)
    if page.is_picture and page.values.dtype == "uint8":
        return Decoded(page.to_8_bits())
    return Decoded(page, _FULL_SCALE_12 if (page.bits or 0) >= 16 else None)


def alpha_of_transparent_colour(image: Image.Image) -> Image.Image | None:
    """The opacity, in mode L, of a grey or RGB image that marks one colour as transparent.

    Pillow brings a PNG's pixels to 8 bits, but leaves that colour in the file's own depth. It
    forgets the depth on loading, so call this first. It loads the image, and does not turn it.
    """
    colour, storage = image.info.get("transparency"), _storage(image)
    if colour is None or image.mode in ("P", "PA", "LA", "RGBA"):
        return None
    if storage == "RGB;16B":
        # Read in the other byte order, the same file gives the bytes that Pillow drops.
        low_bytes = Image.open(cast(Any, image).fp)
        low_bytes.tile = [ImageFile._Tile(*low_bytes.tile[0][:3], "RGB;16L")]
        pixels = np.asarray(low_bytes) | np.asarray(image).astype("uint16") << 8
    else:
        pixels = np.atleast_3d(np.asarray(image))
    if image.mode == "1":
        colour = bool(colour)
    elif white := {"L;2": 3, "L;4": 15}.get(storage):
        colour = (colour & white) * 255 // white
    return Image.fromarray((pixels != colour).any(axis=2) * np.uint8(255))


def decode_by_pillow(
    image: Image.Image, file: IO[bytes], orientation: int | None = None
) -> Decoded:
    """`image` is the file, just opened. `orientation` is for one that does not state its own."""
    storage, dark_up_to = _storage(image), _dark_up_to(image, file)
    alpha = alpha_of_transparent_colour(image)
    image.load()
    orientation = orientation or orientation_of(image)
    if image.mode[0] in "IF":
        values = np.atleast_3d(np.asarray(_upright(image, orientation)))
        if alpha is not None:
            opacity = np.asarray(_upright(alpha, orientation)).astype("uint16") * (WHITE_16 // 255)
            values = np.dstack([values.astype("uint16"), opacity])
        return Decoded(Samples(values, is_picture=True), dark_up_to)
    plain = _in_plain_mode(image, storage)
    if alpha is not None:
        plain = Image.merge(f"{plain.mode}A", (*plain.split(), alpha))
    return Decoded(_upright(plain, orientation), dark_up_to)


def _storage(image: Image.Image) -> str:
    """What the decoder of an image that is not yet loaded is told, such as "RGB;16B"."""
    tiles = getattr(image, "tile", None)
    return str(tiles[0][3]) if tiles else ""


def _dark_up_to(image: Image.Image, file: IO[bytes]) -> int | None:
    storage, is_wide = _storage(image), image.mode[0] == "I"
    if image.format == "JPEG2000":
        file.seek(0)
        header = file.read(_JPEG_2000_HEADER_BYTES).partition(_JPEG_2000_START)[2]
        has_16_bits = header[_JPEG_2000_DEPTH_OFFSET:].startswith(b"\x0f")
    elif image.format == "PPM":
        has_16_bits = ";16" in storage or str(WHITE_16) in storage
    else:
        is_narrowed = image.format in ("PNG", "TIFF") and ";16" in storage
        has_16_bits = is_narrowed or (is_wide and ";12" not in storage)
    if not has_16_bits:
        return None
    if is_wide:
        return _FULL_SCALE_12
    # Of colour, some decoders round to 8 bits, and the others keep the high byte.
    return (_FULL_SCALE_12 >> 8) + (image.format in ("JPEG2000", "PPM"))


def _in_plain_mode(image: Image.Image, storage: str) -> Image.Image:
    if image.mode == "La" or storage == "LA;16B":  # Pillow decodes the latter as RGBA
        return image.convert("LA")
    if image.mode in _PLAIN_MODES:
        return image
    if image.mode == "1":
        return image.convert("L")
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    """With no orientation or transparent colour left for a recipe to apply again."""
    upright = image.transpose(_TURNS[orientation]) if orientation in _TURNS else image
    upright.info = {}
    return upright


def count_frames(file: IO[bytes]) -> int:
    image = open_image(file)
    if image.format == "PSD":  # its "frames" are the layers of the one picture
        return 1
    with suppress(Exception):  # if a later frame is damaged, they are counted one by one
        if image.format != "MPO":
            return getattr(image, "n_frames", 1)
    image, sizes = open_image(file), []
    with suppress(Exception):
        for frame in ImageSequence.Iterator(image):
            sizes.append(frame.size)
    # The previews, depth maps and gain maps that cameras append to a JPEG have other sizes.
    return sizes.count(sizes[0]) if sizes else 1
