"""One picture, saved in each of the ways that people's files are."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags, Image

GREY = np.random.default_rng(0).integers(0, 256, (6, 8), "u1")
PALETTE = np.random.default_rng(1).integers(0, 256, (256, 3), "u1")
RGB = PALETTE[GREY]
GREY_AS_RGB = np.dstack([GREY] * 3)
OPAQUE = np.full_like(GREY, 255)


def laid_over(rgba, colour=255):
    alpha = rgba[..., 3:] / 255
    return np.rint(rgba[..., :3] * alpha + np.asarray(colour) * (1 - alpha)).astype("u1")


def photograph(height, width):
    """Smooth colours, which a JPEG keeps well."""
    return Image.fromarray(RGB).resize((width, height), Image.Resampling.BICUBIC)


def encoded(image, kind="JPEG", orientation=None, **options):
    """The bytes of its file."""
    file = io.BytesIO()
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    image.save(file, kind, **options)
    return file.getvalue()


def write_png(path, bits, colour_type, row, transparent=()):
    """One row of four pixels, given in hexadecimal, in depths that Pillow does not write."""
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", 4, 1, bits, colour_type),
        *[b"tRNS" + struct.pack(f">{len(transparent)}H", *transparent)] * bool(transparent),
        b"IDAT" + zlib.compress(b"\0" + bytes.fromhex(row)),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_packed_tiff(path, values, bits, byteorder="<", photometric="minisblack", deflate=False):
    """[H, W] or [H, W, C], in samples that do not fill whole bytes, and strips of two rows."""
    digits = values.reshape(len(values), -1, 1) >> np.arange(bits)[::-1] & 1
    rows = np.packbits(digits.reshape(len(values), -1), axis=1)
    options = {"byteorder": byteorder, "photometric": photometric, "rowsperstrip": 2}
    # Only compressed strips can be given ready-made, so the tags are corrected afterwards.
    strips = np.split(rows, range(2, len(rows), 2))
    ready = ((zlib.compress if deflate else bytes)(strip.tobytes()) for strip in strips)
    options |= {"shape": values.shape, "dtype": "u2", "compression": "zlib", "metadata": None}
    tifffile.imwrite(path, ready, **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages.first
        page.tags["BitsPerSample"].overwrite([bits] * page.samplesperpixel)
        page.tags["Compression"].overwrite(8 if deflate else 1)


def _palette():
    image = Image.fromarray(GREY)
    image.putpalette(PALETTE.tobytes())
    return image


def _turned(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # turn it clockwise to see it upright
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, lossless=True)


def _cmyk(path):
    inks = np.dstack([255 - RGB, np.zeros_like(GREY)])
    Image.frombytes("CMYK", (8, 6), inks.tobytes()).save(path)


def _saving(array):
    return Image.fromarray(array).save


_DEEP = GREY.astype("u2") * 257
_ALPHAS = np.arange(256, dtype="u1")
# A file's name: how to write it, what `load` gives, and what it is in 8-bit RGB.
KINDS = {
    "été 画像.PNG": (_saving(RGB), RGB, RGB),
    "grey.png": (_saving(GREY), GREY, GREY_AS_RGB),
    "bilevel.png": (_saving(GREY > 99), (GREY > 99) * OPAQUE, (GREY_AS_RGB > 99) * np.uint8(255)),
    "palette.png": (_palette().save, RGB, RGB),
    "palette.gif": (_palette().save, RGB, RGB),
    "palette-alpha.png": (
        lambda path: _palette().save(path, transparency=_ALPHAS.tobytes()),
        np.dstack([RGB, GREY]),
        laid_over(np.dstack([RGB, GREY])),
    ),
    "alpha.png": (_saving(np.dstack([RGB, OPAQUE])), np.dstack([RGB, OPAQUE]), RGB),
    "grey-alpha.png": (_saving(np.dstack([GREY, OPAQUE])), np.dstack([GREY, OPAQUE]), GREY_AS_RGB),
    "cmyk.tiff": (_cmyk, RGB, RGB),
    "16-bit.png": (_saving(_DEEP), _DEEP, GREY_AS_RGB),
    "16-bit-big-endian.tiff": (_saving((_DEEP | 1).astype(">u2")), _DEEP | 1, GREY_AS_RGB),
    "turned.png": (_turned, RGB, RGB),
    "turned.tiff": (_turned, RGB, RGB),
    "turned.webp": (_turned, RGB, RGB),
    "really-a-png.jpg": (lambda path: Image.fromarray(RGB).save(path, "PNG"), RGB, RGB),
}
