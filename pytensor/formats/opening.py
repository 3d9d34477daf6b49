"""What a picture's header says, before any pixel is decoded: its size, and which way is up."""

from __future__ import annotations

import os
import struct
from io import BytesIO
from typing import IO, Any

from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

ORIENTATIONS_ON_SIDE = (5, 6, 7, 8)

# For each orientation, once the axes of a picture on its side are swapped: the step along each.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}
_HEIC_BRANDS = (
    b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1",
)  # fmt: skip
_PNG_SIGNATURE_BYTES, _PNG_CHECKSUM_BYTES = 8, 4
_PNG_CHUNK = struct.Struct(">I4s")  # the length of its contents, and its kind
_PNG_KINDS_WITH_EXIF = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")


def open_image(file: IO[bytes]) -> Image.Image:
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        file.seek(4)
        if file.read(4) != b"ftyp" or file.read(4) not in _HEIC_BRANDS:
            raise
        return _open_heic(file)
    if image.format == "EPS":
        raise ValueError("it is a PostScript program")  # which Pillow would run
    return image


def _open_heic(file: IO[bytes]) -> Image.Image:
    """Pillow's plugin is not registered, since that would change the whole program's Pillow."""
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise ValueError(
            "it is HEIC, which needs the extra 'heif': run `pip install \".[heif]\"` in pytensor's "
            "checkout"
        ) from None
    file.seek(0)
    image: Image.Image = HeifImageFile(file)
    count, most = image.width * image.height, 2 * (Image.MAX_IMAGE_PIXELS or 0)
    if most and count > most:
        raise ValueError(f"its size, {count} pixels, exceeds the limit of {most} pixels")
    return image


def orientation_of(image: Image.Image) -> int:
    """EXIF's number, from 1 to 8."""
    try:
        # The base class's method, since that of a PNG decodes the pixels.
        stated: Any = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        return int(stated) if stated in range(1, 9) else 1
    except Exception:  # the pixels are sound, and viewers show such a file as it is stored
        return 1


def turn_upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view of an HWC array."""
    row_step, column_step = _STEPS.get(orientation, (1, 1))
    swapped = values.swapaxes(0, 1) if orientation in ORIENTATIONS_ON_SIDE else values
    return swapped[::row_step, ::column_step]


def read_upright_size(file: IO[bytes]) -> tuple[int, int]:
    """The (height, width) of anything but a TIFF."""
    image = open_image(file)
    if image.format == "PNG":
        image = Image.open(_without_png_pixels(file))
    elif image.format == "ICNS":  # whose header has only a nominal size
        image.load()
    return upright_size(image)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The (height, width)."""
    return image.size if orientation_of(image) in ORIENTATIONS_ON_SIDE else image.size[::-1]


def _without_png_pixels(file: IO[bytes]) -> BytesIO:
    """A PNG's EXIF may follow its pixels, where Pillow finds it only by decoding them."""
    file.seek(0)
    kept = [file.read(_PNG_SIGNATURE_BYTES)]
    while len(start := file.read(_PNG_CHUNK.size)) == _PNG_CHUNK.size:
        length, kind = _PNG_CHUNK.unpack(start)
        if kind == b"IEND":
            break
        if kind == b"IHDR" or kind in _PNG_KINDS_WITH_EXIF:
            kept += start, file.read(length + _PNG_CHECKSUM_BYTES)
        else:
            file.seek(length + _PNG_CHECKSUM_BYTES, os.SEEK_CUR)
    return BytesIO(b"".join([*kept, _PNG_CHUNK.pack(0, b"IDAT")]))
