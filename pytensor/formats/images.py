"""Images as tensors. `picture_file` reads the files, and Pillow writes them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from pytensor.errors import DTypeError, FormatError, ShapeError
from pytensor.formats.decoding import Decoded
from pytensor.formats.dense import copy_instead_of_map
from pytensor.formats.opening import turn_upright
from pytensor.formats.picture_file import Picture, PictureFile
from pytensor.formats.pillow_memory import copy_pixels
from pytensor.formats.samples import Samples
from pytensor.tensors.creation import empty
from pytensor.tensors.info import TensorInfo, format_type
from pytensor.tensors.tensor import Tensor

has_names = False
keeps_quantization = False

# Pillow narrows these silently for any other format.
_WIDE_GREY = {"uint16": ("PNG", "TIFF"), "int32": ("TIFF",), "float32": ("TIFF",)}
_FAITHFUL_KINDS = ("PNG", "TIFF", "JPEG")  # which keep the size and the alpha, or raise
_LOSSLESS_OPTIONS = {"WEBP": {"lossless": True, "exact": True}}
_CALLER_OF_LOAD = 4  # as a warning's stack level


def describe(path: Path) -> dict[str, TensorInfo]:
    file = PictureFile(path)
    return {"": _as_tensor(file.decode(), file.name).info}


def read(path: Path | bytes, mapped: bool, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    file = PictureFile(path)
    decoded = file.decode()
    if isinstance(decoded.pixels, Image.Image) and decoded.is_dark:
        warnings.warn(file.describe_darkness(), RuntimeWarning, stacklevel=_CALLER_OF_LOAD)
    tensor = _as_tensor(decoded, file.name)
    if mapped:
        tensor = copy_instead_of_map(file.label, "an image has to be decoded", tensor)
    return {"": tensor}


def _as_tensor(decoded: Picture | Decoded, name: str) -> Tensor:
    if isinstance(decoded, Picture):
        if decoded.orientation == 1:
            return decoded.pixels
        upright = turn_upright(decoded.pixels.numpy(), decoded.orientation)
        tensor = empty(upright.shape, "uint8", layout="HWC", name=name)
        tensor.copy_from(upright)
        return tensor
    if not isinstance(decoded.pixels, Samples):
        return copy_pixels(decoded.pixels, name)
    values = decoded.pixels.with_straight_alpha()
    tensor = empty(values.shape, values.dtype.name, layout="HWC", name=name)
    tensor.numpy()[...] = values  # NumPy's copy, since a TIFF's may be big-endian
    return tensor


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
        image = Image.fromarray(dense.numpy())
        try:
            image.save(scratch, kind, **_LOSSLESS_OPTIONS.get(kind, {}))
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):
                raise
            raise FormatError(f"cannot save {label}: {error}") from None
        if kind not in _FAITHFUL_KINDS:
            _check_nothing_dropped(label, image, scratch)

    return write


def _check_nothing_dropped(label: str, image: Image.Image, saved: Path) -> None:
    """For some formats, Pillow shrinks the picture or leaves out its alpha with no error."""
    try:
        with Image.open(saved) as found:
            size, keeps_alpha = found.size, found.has_transparency_data
    except (UnidentifiedImageError, Image.DecompressionBombError):  # a PDF, or a vast picture
        return
    if size != image.size:
        raise FormatError(f"{label} cannot hold {image.width}x{image.height} pixels: use .png")
    if not keeps_alpha and "A" in image.mode and any(image.getchannel("A").histogram()[:255]):
        raise FormatError(f"{label} cannot hold transparency: use .png, or leave out the alpha")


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
