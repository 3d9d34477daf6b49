"""PictureFile: an encoded picture, by its path or in memory, and which decoder gets it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

from PIL import UnidentifiedImageError

from pytensor.errors import FormatError
from pytensor.formats import decoding
from pytensor.formats.dense import ledger_name
from pytensor.formats.jpeg import decode_jpeg
from pytensor.formats.opening import (
    ORIENTATIONS_ON_SIDE,
    open_image,
    orientation_of,
    read_upright_size,
    upright_size,
)
from pytensor.formats.pillow_memory import copy_pixels
from pytensor.formats.samples import Samples
from pytensor.tensors.tensor import Tensor

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF's


class Picture(NamedTuple):
    """A file's first picture, in 8 bits."""

    pixels: Tensor  # HWC: grey or RGB, and then any alpha
    orientation: int  # EXIF's number, for the turn that is still to be made
    whole_size: tuple[int, int] | None = None  # upright, if the pixels are of a smaller draft
    is_dark: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """The whole picture's (height, width), once it is upright."""
        height, width, _ = self.pixels.shape
        is_on_side = self.orientation in ORIENTATIONS_ON_SIDE
        return self.whole_size or ((width, height) if is_on_side else (height, width))


class PictureFile:
    """Nothing is held open, and any thread may use it. Damage raises FormatError."""

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self._source: Path | bytes
        self._size: tuple[int, int] | None = None
        self._is_known_still = False  # from the header that `decode` read
        if isinstance(source, str | os.PathLike):
            self._source = path = Path(source)
            self.label, self.name = repr(str(path)), ledger_name(path)
            self._other_formats = ", and its name does not end in .npy, .npz or .safetensors"
            if path.is_fifo():  # which can be read only once
                self._source = path.read_bytes()
        else:
            self._source = bytes(source)
            self.label, self.name = f"the file of {len(self._source):,} bytes", "picture"
            self._other_formats = ". A .npy, .npz or .safetensors file is read only by its path"

    def read_size(self) -> tuple[int, int]:
        """The upright (height, width), from the header. It is read once."""
        if self._size is None:
            with self._reading() as file:
                if _is_tiff(file):
                    from pytensor.formats import tiff  # which is slow to import

                    self._size = tiff.read_upright_size(file)
                else:
                    self._size = read_upright_size(file)
        return self._size

    def count_frames(self) -> int:
        """Its pages, frames or slices. Thumbnails, masks and layers are not among them."""
        if self._is_known_still:
            return 1
        with self._reading() as file:
            if not _is_tiff(file):
                return decoding.count_frames(file)
            from pytensor.formats import tiff

            return tiff.count_pictures(file)

    def decode(self, reduction: int = 1) -> Picture | decoding.Decoded:
        """The first page or frame that is not a thumbnail. A JPEG's sides may be reduced."""
        with self._reading() as file:
            if _is_tiff(file):
                return decoding.decode_tiff(file)
            header = open_image(file)
            if header.format in ("JPEG", "PNG"):  # whose headers say, unlike a GIF's
                self._is_known_still = not getattr(header, "is_animated", False)
            pixels = decode_jpeg(header, file, reduction, self.name)
            if pixels is None:
                return decoding.decode_by_pillow(header, file)
            whole_size = upright_size(header) if reduction > 1 else None
            return Picture(pixels, orientation_of(header), whole_size)

    def read_picture(self, reduction: int = 1) -> Picture:
        """As `decode`, with wider values brought to 8 bits."""
        decoded = self.decode(reduction)
        if isinstance(decoded, Picture):
            return decoded
        image = decoded.pixels
        if isinstance(image, Samples):
            self._check_is_picture(image)
            image = image.to_8_bits()
        return Picture(copy_pixels(image, self.name), 1, is_dark=decoded.is_dark)

    def describe_darkness(self) -> str:
        """The warning for a picture that `is_dark`."""
        return (
            f"{self.label} has 16-bit values that all lie under 4,096, and states no white, so "
            "next to nothing is left of it in 8 bits. If it holds 12 bits, multiply its values by "
            "16."
        )

    def _check_is_picture(self, samples: Samples) -> None:
        count, dtype = samples.values.shape[2], samples.values.dtype.name
        if not samples.is_picture:
            raise FormatError(
                f"{self.label} holds {count} band{'s' * (count > 1)} of {dtype}, which it does not "
                "mark as a picture's grey or RGB: pytensor.load reads the values, to save as .npy"
            )
        if samples.full_scale is None:
            raise FormatError(
                f"{self.label} has pixels of {dtype}, so it does not say which value is white: "
                "save it with 8 or 16 unsigned bits, or as .npy"
            )

    @contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        """Whatever damage the block meets becomes a FormatError."""
        source = self._source
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as opened:
            file = opened if opened.seekable() else BytesIO(opened.read())
            if not file.read(1):
                raise FormatError(f"{self.label} is empty")
            try:
                yield file
            except UnidentifiedImageError:
                if _is_tiff(file):
                    raise FormatError(
                        f"{self.label} is a TIFF whose pixels are not supported"
                    ) from None
                raise FormatError(
                    f"{self.label} is not an image that Pillow reads{self._other_formats}"
                ) from None
            except MemoryError:
                raise
            except Exception as error:  # each decoder has its own
                raise FormatError(f"{self.label} cannot be decoded: {error}") from None


def _is_tiff(file: IO[bytes]) -> bool:
    """It leaves the file at its start."""
    file.seek(0)
    signature = file.read(4)
    file.seek(0)
    return signature in _TIFF_SIGNATURES
