"""TIFFs of measurements: signed, wide or floating-point values, and bands that are not colours.

Pillow is made for pictures. It opens many of these files too, but gives wrong values or leaves out
bands, with no error. So it gets only the kinds that it reads rightly, and tifffile reads the rest.
"""

from __future__ import annotations

import math
import sys
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, TiffPage

_COLOUR_BANDS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
_NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"
_INKS_OTHER_THAN_CMYK = 2
_MOST_BANDS_AT_PIXEL_LIMIT = 4

# For each value of the Orientation tag: whether to swap the axes, then the step along each.
_TURNS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


class Bands(NamedTuple):
    """The values that a TIFF stores."""

    values: NDArray[Any]  # HWC, upright
    is_picture: bool  # whether the bands are grey or RGB, with or without alpha


def read_bands(file: IO[bytes]) -> Bands | None:
    """The first page's stored values, or None for a page that Pillow is to decode."""
    with tifffile.TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it is a TIFF with no pages, or it is cut short")
        page = tiff.pages.first
        if _suits_pillow(page):
            return None
        _check_readable(page, tiff.filehandle.size)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # the first slice of a volume
        turn = _TURNS.get(page.tags.valueof("Orientation"), (False, 1, 1))

    # The bands are on the first axis or on the last, and the other of the two has length 1.
    values = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    if values.dtype == "int16" and values.shape[2] == 1:
        values = values.astype("int32")  # as Pillow gives it, so the dtype is one for every file
    swapped, row_step, column_step = turn
    values = (values.swapaxes(0, 1) if swapped else values)[::row_step, ::column_step]
    return Bands(values, _has_picture_bands(page))


def _has_picture_bands(page: TiffPage) -> bool:
    if page.photometric not in _COLOUR_BANDS:
        return False
    extra = page.samplesperpixel - _COLOUR_BANDS[PHOTOMETRIC(page.photometric)]
    return extra == 0 or (extra == 1 and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples)


def _needs_conversion(page: TiffPage) -> bool:
    """Whether the stored values are not what `load` promises: a palette's indices, inks, bits."""
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return bool(page.tags.valueof("InkSet") != _INKS_OTHER_THAN_CMYK)
    if page.photometric not in _COLOUR_BANDS or page.dtype == "bool":
        return True
    is_negative = page.photometric == PHOTOMETRIC.MINISWHITE and page.bitspersample == 8
    is_grey = page.samplesperpixel == 1 and page.dtype == "uint8"
    return is_grey and (is_negative or page.bitspersample != 8)


def _suits_pillow(page: TiffPage) -> bool:
    if page.imagedepth > 1 or not all(page.dataoffsets):  # a volume, or a sparse file
        return False
    if page.compression == COMPRESSION.PACKBITS and page.predictor != PREDICTOR.NONE:
        return False
    if page.parent.is_bigtiff and page.parent.byteorder == ">":  # which Pillow cannot open
        return False
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE
    is_compressed = page.compression != COMPRESSION.NONE
    # Pillow takes each uncompressed plane for plain bytes, whatever it holds.
    if is_planar and not is_compressed:
        is_plain = page.bitspersample == 8 and page.photometric != PHOTOMETRIC.MINISWHITE
        if not (is_plain and page.fillorder == 1):
            return False
    if _needs_conversion(page):
        return is_compressed or page.subsampling in (None, (1, 1))
    if not _has_picture_bands(page):
        return False
    if page.samplesperpixel == 1:
        # Pillow swaps the bytes of the other dtypes a second time, after libtiff has.
        is_native = page.parent.byteorder == _NATIVE_ORDER
        return page.dtype in ("uint8", "uint16") or (
            is_native and page.dtype in ("int16", "int32", "float32")
        )
    if page.dtype == "uint16":
        return page.photometric == PHOTOMETRIC.RGB and page.bitspersample == 16 and not is_planar
    return page.dtype == "uint8" and (page.photometric == PHOTOMETRIC.RGB or not is_planar)


def _check_readable(page: TiffPage, file_bytes: int) -> None:
    if page.dtype is None or _needs_conversion(page):
        kind = getattr(page.photometric, "name", page.photometric)
        raise ValueError(
            f"its {page.bitspersample}-bit {kind} pixels are stored in a way that is not "
            "supported: save it again as interleaved grey or RGB"
        )
    # The same limit as for other images, past which a small file could fill the memory.
    if Image.MAX_IMAGE_PIXELS is not None:
        most = 2 * Image.MAX_IMAGE_PIXELS
        pixels = page.imagedepth * page.imagelength * page.imagewidth
        if pixels > most or page.size > most * _MOST_BANDS_AT_PIXEL_LIMIT:
            raise ValueError(
                f"its size, {pixels} pixels and {page.size} values, exceeds the limit of {most} "
                f"pixels or {most * _MOST_BANDS_AT_PIXEL_LIMIT} values"
            )
    # tifffile would put zeros in place of what is missing.
    ends = [sum(part) for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
    if not page.size or len(ends) < math.prod(page.chunked) or max(ends) > file_bytes:
        raise ValueError("it is cut short, or its table of strips or tiles is damaged")
