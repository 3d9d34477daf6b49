"""TIFFs: which page is the picture, and which library is to decode it.

Pillow is made for pictures. It also opens many files of signed, wide or floating-point values, or
of bands that are not colours, but gives wrong values or leaves out bands, with no error. So it gets
only the kinds that it reads rightly, and tifffile reads the rest.
"""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    PLANARCONFIG,
    PREDICTOR,
    TiffFrame,
    TiffPage,
)

from pytensor.formats.opening import ORIENTATIONS_ON_SIDE, turn_upright
from pytensor.formats.samples import Samples

_COLOUR_BANDS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
_NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"
_BYTE_COMPRESSIONS = (
    COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
)  # fmt: skip
_INKS_OTHER_THAN_CMYK = 2
_MOST_BANDS_AT_PIXEL_LIMIT = 4


class PageForPillow(NamedTuple):
    """A page that Pillow is to decode, with what it would overlook."""

    file: IO[bytes]  # in which the page comes first
    bits: int
    is_negative: bool  # Pillow inverts it only if it has at most 8 bits
    inherited_orientation: int | None


def read_main_page(file: IO[bytes]) -> Samples | PageForPillow:
    with tifffile.TiffFile(file) as tiff:
        page, own, inherited = _find_main_page(tiff)
        first = tiff.pages.first
        if _suits_pillow(page):
            source = file if page.offset == first.offset else _starting_at(page, file)
            return PageForPillow(source, page.bitspersample, _is_negative(page), inherited)
        _check_readable(page, tiff.filehandle.size)
        planes = _read_planes(page)

    # The bands are on the first axis or on the last, and the other of the two has length 1.
    values = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    if values.dtype == "int16" and values.shape[2] == 1:
        values = values.astype("int32")  # as Pillow gives it, so the dtype is one for every file
    is_picture = _has_picture_bands(page)
    return Samples(
        turn_upright(values, own or inherited or 1),
        is_picture,
        bits=page.bitspersample if isinstance(page.bitspersample, int) else None,
        is_negative=_is_negative(page),
        is_premultiplied=is_picture and _is_premultiplied(page),
    )


def read_upright_size(file: IO[bytes]) -> tuple[int, int]:
    """The (height, width) of the page that `read_main_page` reads."""
    with tifffile.TiffFile(file) as tiff:
        page, own, inherited = _find_main_page(tiff)
    size = page.imagelength, page.imagewidth
    return size[::-1] if (own or inherited) in ORIENTATIONS_ON_SIDE else size


def count_pictures(file: IO[bytes]) -> int:
    """The pages that are not thumbnails or masks, and the slices of any volumes among them."""
    count = 0
    with tifffile.TiffFile(file, is_ome=False) as tiff, suppress(Exception):  # as far as is sound
        for page in _full_pages(tiff):
            count += page.imagedepth
        # These may list only a stack's first page, and keep the rest after its pixels.
        is_truncated = '"truncated": true' in (tiff.pages.first.shaped_description or "")
        if count == 1 and (tiff.is_imagej or tiff.is_stk or is_truncated):
            count = tiff.series[0].size // tiff.series[0].keyframe.size
    return max(count, 1)


def _find_main_page(tiff: tifffile.TiffFile) -> tuple[TiffPage, int | None, int | None]:
    """The first page that is not a thumbnail or a mask or, if all are, the largest.

    With it come its own orientation, and the one that it inherits.
    """
    if not tiff.pages:
        raise ValueError("it is a TIFF with no pages, or it is cut short")
    page = next(_full_pages(tiff), None) or max(_pages(tiff), key=lambda each: each.size)
    own = page.tags.valueof("Orientation")
    # Cameras state it once, in the thumbnail whose child the picture is.
    is_heir = page.is_subifd and not own
    return page, own, tiff.pages.first.tags.valueof("Orientation") if is_heir else None


def _pages(tiff: tifffile.TiffFile) -> Iterator[TiffPage]:
    """With a thumbnail's children, where TIFF/EP and DNG keep the picture."""
    for page in _once_each(tiff.pages):
        yield page
        if page.is_reduced and page.subifds:
            yield from _once_each(page.pages or ())


def _once_each(chain: Iterable[TiffPage | TiffFrame]) -> Iterator[TiffPage]:
    """A damaged file's pages may form a ring, which tifffile would follow for ever."""
    seen = set()
    for page in chain:
        if page.offset in seen:
            return
        seen.add(page.offset)
        yield page.aspage()


def _full_pages(tiff: tifffile.TiffFile) -> Iterator[TiffPage]:
    return (page for page in _pages(tiff) if not (page.is_reduced or page.is_mask))


def _starting_at(page: TiffPage, file: IO[bytes]) -> BytesIO:
    """A copy whose header points to this page. Pillow opens no file whose first it cannot read."""
    layout = page.parent.tiff
    file.seek(0)
    copy = BytesIO(file.read())
    copy.seek(layout.offsetsize)  # the header's two halves are of one length
    copy.write(struct.pack(layout.offsetformat, page.offset))
    return copy


def _read_planes(page: TiffPage) -> NDArray[Any]:
    """[plane, row, column, band] of the page, or of a volume's first slice."""
    is_packed = page.dtype == "uint16" and page.bitspersample in range(9, 16)
    is_plain = page.predictor == PREDICTOR.NONE and page.fillorder == 1 and not page.is_tiled
    if is_packed and is_plain and page.compression in _BYTE_COMPRESSIONS:
        return _unpack_strips(page)
    return np.asarray(page.asarray(squeeze=False, maxworkers=1)[:, 0])


def _unpack_strips(page: TiffPage) -> NDArray[Any]:
    """Samples of 9 to 15 bits, as cameras write them. tifffile would need imagecodecs."""
    planes, _, height, width, bands = page.shaped
    bits, stream = page.bitspersample, page.parent.filehandle
    row_bytes = math.ceil(width * bands * bits / 8)
    rows = []
    for offset, nbytes in zip(page.dataoffsets, page.databytecounts, strict=True):
        stream.seek(offset)
        strip = bytes(tifffile.TIFF.DECOMPRESSORS[page.compression](stream.read(nbytes)))
        rows.append(strip[: len(strip) - len(strip) % row_bytes])
    packed = np.frombuffer(b"".join(rows), "uint8").reshape(planes, -1, row_bytes)[:, :height]
    if packed.shape[1] < height:
        raise ValueError("it is cut short")
    first_byte, first_bit = np.divmod(np.arange(width * bands, dtype="uint32") * bits, 8)
    three_bytes = np.zeros((planes, height, width * bands), "uint32")  # which hold any sample
    for step in range(3):
        three_bytes = (three_bytes << 8) | packed.take(first_byte + step, axis=2, mode="clip")
    values: NDArray[Any] = (three_bytes >> (24 - bits - first_bit)) & (2**bits - 1)
    return values.astype("uint16").reshape(planes, height, width, bands)


def _is_negative(page: TiffPage) -> bool:
    return bool(page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE)


def _is_premultiplied(page: TiffPage) -> bool:
    return EXTRASAMPLE.ASSOCALPHA in page.extrasamples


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
    return page.samplesperpixel == 1 and page.dtype == "uint8" and page.bitspersample != 8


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
        if not (is_plain and page.fillorder == 1) or _is_premultiplied(page):
            return False
    if _needs_conversion(page):
        return is_compressed or page.subsampling in (None, (1, 1))
    if not _has_picture_bands(page):
        return False
    if page.samplesperpixel == 1 and page.dtype == "uint16":
        if page.parent.byteorder == ">":
            return page.bitspersample == 16 and not _is_negative(page)
        return page.bitspersample == 16 or (page.bitspersample == 12 and not _is_negative(page))
    if page.samplesperpixel == 1:
        # Pillow swaps the bytes of the other dtypes a second time, after libtiff has.
        is_native = page.parent.byteorder == _NATIVE_ORDER
        return page.dtype == "uint8" or (is_native and page.dtype in ("int16", "int32", "float32"))
    if page.dtype == "uint16":
        return page.photometric == PHOTOMETRIC.RGB and page.bitspersample == 16 and not is_planar
    is_plain_grey = page.photometric == PHOTOMETRIC.MINISBLACK and not is_planar
    if _is_premultiplied(page) and page.compression in _BYTE_COMPRESSIONS:
        is_plain_grey = False  # older releases of Pillow cannot open it
    return page.dtype == "uint8" and (page.photometric == PHOTOMETRIC.RGB or is_plain_grey)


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
