"""Images, through Pillow; see `tiff` for the TIFFs that are not pictures."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from pytensor.errors import DTypeError, FormatError, ShapeError
from pytensor.formats.pillow_memory import borrow_pixels
from pytensor.formats.stored import copy_instead_of_map, ledger_name
from pytensor.tensors import copying
from pytensor.tensors.creation import empty
from pytensor.tensors.info import TensorInfo, format_type
from pytensor.tensors.tensor import Tensor

if TYPE_CHECKING:
    from pytensor.formats.tiff import Bands

has_names = False
keeps_quantization = False

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF's
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "I;16N", "F")
# Pillow narrows these silently for any other format.
_WIDE_GREY = {"uint16": ("PNG", "TIFF"), "int32": ("TIFF",), "float32": ("TIFF",)}


def decode(path: Path) -> Image.Image:
    """The first frame, upright, as grey or RGB with or without alpha.

    A colour that the file marks as transparent adds no channel: see `alpha_of`.
    """
    decoded = _decode(path)
    if isinstance(decoded, Image.Image):
        return decoded
    values, count = decoded.values, decoded.values.shape[2]
    if decoded.is_picture and count == 1 and values.dtype.name in ("uint8", *_WIDE_GREY):
        return Image.fromarray(values[..., 0])
    if decoded.is_picture and values.dtype.name in ("uint8", "uint16"):
        # The high byte, as Pillow keeps of all other 16-bit colour.
        return Image.fromarray((values >> 8).astype("uint8") if values.itemsize > 1 else values)
    raise FormatError(
        f"{str(path)!r} holds {count} band{'s' * (count > 1)} of {values.dtype.name}, which it "
        "does not mark as a picture's grey or RGB: pytensor.load reads the values, to save as .npy"
    )


def alpha_of(image: Image.Image) -> Image.Image | None:
    """The opacity of what `decode` gave, in mode "L", or None if the file has no transparency."""
    if "A" in image.getbands():
        return image.getchannel("A")
    if (colour := image.info.get("transparency")) is None:
        return None
    is_opaque = (np.atleast_3d(np.asarray(image)) != colour).any(axis=2)
    return Image.fromarray(is_opaque * np.uint8(255))


def _decode(path: Path) -> Image.Image | Bands:
    label = repr(str(path))
    with path.open("rb") as file:
        if not file.peek(1):
            raise FormatError(f"{label} is empty")
        is_tiff = file.peek(4).startswith(_TIFF_SIGNATURES)
        stream = file if file.seekable() else BytesIO(file.read())
        try:
            if is_tiff:
                from pytensor.formats import tiff  # which is slow to import

                if bands := tiff.read_bands(stream):
                    return bands
            return _decode_picture(stream)
        except UnidentifiedImageError:
            if is_tiff:
                raise FormatError(f"{label} is a TIFF whose pixels are not supported") from None
            raise FormatError(
                f"{label} is not an image that Pillow reads, and its name does not end in .npy, "
                ".npz or .safetensors"
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # each decoder has its own
            raise FormatError(f"{label} cannot be decoded: {error}") from None


def _decode_picture(file: IO[bytes]) -> Image.Image:
    image = Image.open(file)
    if image.format == "EPS":
        raise ValueError("it is a PostScript program")  # which Pillow would run
    if image.format == "PNG" and "transparency" in image.info:
        _scale_transparent_colour(image)
    image.load()
    _turn_upright(image)
    if image.mode in _PLAIN_MODES:
        return image
    if image.mode == "1":
        return image.convert("L")
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _scale_transparent_colour(image: ImageFile.ImageFile) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves this colour in the file's own depth."""
    stored_mode, colour = image.tile[0][3], image.info["transparency"]
    if stored_mode == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in colour)
    elif white := {"1": 1, "L;2": 3, "L;4": 15}.get(str(stored_mode)):
        image.info["transparency"] = (colour & white) * 255 // white


def _turn_upright(image: Image.Image) -> None:
    try:
        image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # the pixels are sound, and viewers show such a file as it is stored
        return
    # Pillow would write the tags back there, and fails on one that a camera gave the wrong type.
    image.info.pop("exif", None)
    image.info.pop("Raw profile type exif", None)
    ImageOps.exif_transpose(image, in_place=True)


def describe(path: Path) -> dict[str, TensorInfo]:
    return {"": read(path, mapped=False)[""].info}


def read(path: Path, mapped: bool, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    decoded, name = _decode(path), ledger_name(path)
    lent = None
    if isinstance(decoded, Image.Image) and decoded.mode in ("L", "RGB", "RGBA"):
        lent = borrow_pixels(decoded, len(decoded.getbands()))
    if lent:
        tensor = empty(lent.shape, "uint8", layout="HWC", name=name)
        copying.copy(tensor._view(), lent)
    else:
        values = np.asarray(decoded) if isinstance(decoded, Image.Image) else decoded.values
        pixels = np.atleast_3d(values)
        tensor = empty(pixels.shape, pixels.dtype.name, layout="HWC", name=name)
        tensor.numpy()[...] = pixels  # NumPy's copy, since a TIFF's may be big-endian
    if mapped:
        tensor = copy_instead_of_map(repr(str(path)), "an image has to be decoded", tensor)
    return {"": tensor}


def writer(path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
    label, kind = repr(str(path)), Image.registered_extensions().get(path.suffix.lower(), "")
    if kind not in Image.SAVE:
        raise FormatError(
            f"cannot tell what format {label} is to have: end its name in .npy, .npz, .safetensors "
            "or an image's suffix, such as .png"
        )
    pixels = _rows_of_pixels(label, tensors[""])
    is_grey = pixels.ndim == 2
    if pixels.dtype != "uint8" and not (is_grey and kind in _WIDE_GREY.get(pixels.dtype.name, ())):
        raise DTypeError(
            f"{label} cannot hold {'grey' if is_grey else 'colour'} pixels of {pixels.dtype.name}. "
            'Save to("uint8", scale=...), or use .safetensors.'
        )

    def write(scratch: Path) -> None:
        dense = pixels if pixels.is_contiguous else pixels.to()
        try:
            Image.fromarray(dense.numpy()).save(scratch, kind)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):
                raise
            raise FormatError(f"cannot save {label}: {error}") from None

    return write


def _rows_of_pixels(label: str, tensor: Tensor) -> Tensor:
    """As HW, or HWC with 2 to 4 channels."""
    pixels = tensor
    if layout := tensor.layout:
        lengths = dict(zip(layout, tensor.shape, strict=True))
        key = tuple(0 if n == 1 and c not in "HW" else slice(None) for c, n in lengths.items())
        pixels = tensor[key]
        if set(pixels.layout or "") in ({"H", "W"}, {"H", "W", "C"}):
            pixels = pixels.transpose("HWC"[: pixels.ndim])
    elif tensor.shape[2:] == (1,):
        pixels = tensor[..., 0]
    is_picture = pixels.ndim >= 2 and pixels.shape[2:] in ((), (2,), (3,), (4,)) and pixels.size
    if not is_picture or pixels.layout not in (None, "HW", "HWC"):
        raise ShapeError(
            f"{label} holds one picture with 1 to 4 channels, not "
            f"{format_type(tensor.dtype, tensor.shape)} "
            f"{layout or 'with no layout (taken as HW or HWC)'}"
        )
    return pixels
