"""Images, through Pillow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pytensor.errors import DTypeError, FormatError, ShapeError
from pytensor.formats.stored import in_place_of_map, ledger_name
from pytensor.tensors.creation import empty
from pytensor.tensors.info import TensorInfo, spell
from pytensor.tensors.tensor import Tensor

has_names = False
keeps_quantization = False

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "I;16N", "F")
# Pillow narrows these silently for any other format.
_WIDE_GREY = {"uint16": ("PNG", "TIFF"), "int32": ("TIFF",), "float32": ("TIFF",)}


def decode(path: Path) -> Image.Image:
    """The first frame, upright, as grey or RGB with or without alpha."""
    who = repr(str(path))
    with path.open("rb") as file:
        if not file.peek(1):
            raise FormatError(f"{who} is empty")
        try:
            image: Image.Image = Image.open(file)
            if image.format == "EPS":
                raise ValueError("it is a PostScript program")  # which Pillow would run
            image.load()
            _turn_upright(image)
            if image.mode in _PLAIN_MODES:
                return image
            if image.mode == "1":
                return image.convert("L")
            return image.convert("RGBA" if image.has_transparency_data else "RGB")
        except UnidentifiedImageError:
            raise FormatError(
                f"{who} is not an image that Pillow reads, and its name does not end in .npy, "
                ".npz or .safetensors"
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # each of Pillow's decoders has its own
            raise FormatError(f"{who} cannot be decoded: {error}") from None


def _turn_upright(image: Image.Image) -> None:
    try:
        image.getexif()
    except SyntaxError as error:
        raise ValueError(f"its EXIF data is damaged: {error}") from None
    # Pillow would write the tags back there, and fails on one that a camera gave the wrong type.
    image.info.pop("exif", None)
    ImageOps.exif_transpose(image, in_place=True)


def describe(path: Path) -> dict[str, TensorInfo]:
    return {"": read(path, mapped=False)[""].info}


def read(path: Path, mapped: bool) -> dict[str, Tensor]:
    pixels = np.atleast_3d(np.asarray(decode(path)))
    tensor = empty(pixels.shape, pixels.dtype.name, layout="HWC", name=ledger_name(path))
    tensor.numpy()[...] = pixels  # NumPy's copy, since a TIFF's may be big-endian
    if mapped:
        tensor = in_place_of_map(repr(str(path)), "an image has to be decoded", tensor)
    return {"": tensor}


def writer(path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
    who, kind = repr(str(path)), Image.registered_extensions().get(path.suffix.lower(), "")
    if kind not in Image.SAVE:
        raise FormatError(
            f"cannot tell what format {who} is to have: end its name in .npy, .npz, .safetensors "
            "or an image's suffix, such as .png"
        )
    pixels = _rows_of_pixels(who, tensors[""])
    is_grey = pixels.ndim == 2
    if pixels.dtype != "uint8" and not (is_grey and kind in _WIDE_GREY.get(pixels.dtype.name, ())):
        raise DTypeError(
            f"{who} cannot hold {'grey' if is_grey else 'colour'} pixels of {pixels.dtype.name}. "
            'Save to("uint8", scale=...), or use .safetensors.'
        )

    def write(scratch: Path) -> None:
        dense = pixels if pixels.is_contiguous else pixels.to()
        try:
            Image.fromarray(dense.numpy()).save(scratch, kind)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):
                raise
            raise FormatError(f"cannot save {who}: {error}") from None

    return write


def _rows_of_pixels(who: str, tensor: Tensor) -> Tensor:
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
            f"{who} holds one picture with 1 to 4 channels, not {spell(tensor.dtype, tensor.shape)}"
            f" {layout or 'with no layout (taken as HW or HWC)'}"
        )
    return pixels
