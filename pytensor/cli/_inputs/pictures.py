"""Reading an image file as 8-bit pixels, and what size a port wants them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pytensor import ArgumentError, FormatError, ShapeError, TensorInfo
from pytensor.cli._inputs.preprocessing import NO_BACKGROUND, Background, Preprocessing
from pytensor.comparing.axes import picture_layouts
from pytensor.formats.decoding import describe_darkness, reading
from pytensor.formats.samples import Samples
from pytensor.tensors.info import Shape

PILLOW_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # by the number of channels

_WHITE = (255, 255, 255)
_LARGEST_BLOCK_BYTES = 1 << 30


class Picture(NamedTuple):
    pixels: Image.Image  # upright, in mode L or RGB; or in LA or RGBA, if its alpha is kept
    warnings: tuple[str, ...]  # what a user should hear of the file


@contextmanager
def lendable_pictures() -> Iterator[None]:
    """Have Pillow keep each picture in one block, which a Recipe can read where it is."""
    core = Image.core  # type: ignore[attr-defined]
    block_bytes = core.get_block_size()
    core.set_block_size(_LARGEST_BLOCK_BYTES)
    try:
        yield
    finally:
        core.set_block_size(block_bytes)


def read_picture(
    path: Path, background: Background | None = None, *, takes_alpha: bool = False
) -> Picture:
    """With no `background`, alpha is laid over white, unless the input `takes_alpha`."""
    with reading(path) as reader:
        frame_count, decoded = reader.count_frames(), reader.decode()
    image, warnings = decoded.pixels, []
    if isinstance(image, Samples):
        image = _in_8_bits(image, path)
    if frame_count > 1:
        warnings.append(
            f"{str(path)!r} has {frame_count} pages or frames, and only the first is read. To run "
            "the others, save each as a file."
        )
    if decoded.is_dark:
        warnings.append(describe_darkness(path))
    if "A" not in image.mode or (takes_alpha and background is None):
        return Picture(image, tuple(warnings))
    if background == NO_BACKGROUND:
        return Picture(image.convert(image.mode.removesuffix("A")), tuple(warnings))
    if _is_wholly_hidden(image):
        warnings.append(
            f"{str(path)!r} is transparent everywhere, so the model sees only the background. For "
            "the colours that it hides, give --background none."
        )
    ground = Image.new("RGBA", image.size, background or _WHITE)
    laid_over = Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB")
    return Picture(laid_over, tuple(warnings))


def _in_8_bits(samples: Samples, path: Path) -> Image.Image:
    count, dtype = samples.values.shape[2], samples.values.dtype.name
    if not samples.is_picture:
        raise FormatError(
            f"{str(path)!r} holds {count} band{'s' * (count > 1)} of {dtype}, which it does not "
            "mark as a picture's grey or RGB: pytensor.load reads the values, to save as .npy"
        )
    if samples.full_scale is None:
        raise FormatError(
            f"{str(path)!r} has pixels of {dtype}, so it does not say which value is white: save "
            "it with 8 or 16 unsigned bits, or as .npy"
        )
    return samples.to_8_bits()


def _is_wholly_hidden(image: Image.Image) -> bool:
    """As when a program leaves the fourth byte of a BMP or a TGA unset."""
    if image.getbbox(alpha_only=True) is not None:
        return False
    return image.convert("RGB").getcolors(1) is None


def picture_layout(port: TensorInfo) -> str:
    """The port's own layout, or the only one that its shape allows."""
    if port.layout:
        return port.layout
    fitting = picture_layouts(port.shape)
    if fitting == ["CHW"] and port.shape and not isinstance(port.shape[0], int):
        fitting = ["CHW", "NHW"]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise ShapeError(
            f"input {port.name!r} is {port}, which could be {' or '.join(fitting)}: say which with "
            "--layout"
        )
    raise ShapeError(
        f"input {port.name!r} is {port}, which does not look like an image. If it is one, name its "
        "axes with --layout, such as NCHW or HW; if not, give a .npy file."
    )


class PictureForm(NamedTuple):
    """The picture that a port takes. A side that is None follows the file's aspect."""

    layout: str
    channels: int
    width: int | None
    height: int | None

    @classmethod
    def of(cls, port: TensorInfo, steps: Preprocessing) -> PictureForm:
        layout = picture_layout(port)
        dims = zip(layout, port.shape or [None] * len(layout), strict=True)
        fixed = {letter: length for letter, length in dims if isinstance(length, int)}
        said = f"input {port.name!r} is {port} {layout}"
        channels = fixed.get("C", 3 if "C" in layout and not steps.needs_grey else 1)
        extra = [letter for letter in layout.removeprefix("N") if letter not in "CHW"]
        if not {"H", "W"} <= set(layout) or any(fixed.get(letter, 1) != 1 for letter in extra):
            raise ShapeError(f"{said}, but an image needs H and W, and has only C besides")
        if channels not in PILLOW_MODES or 0 in fixed.values():
            raise ShapeError(
                f"{said}, but an image has pixels of 1, 3 or 4 channels: check --layout"
            )

        wanted = steps.size or (None, None)
        width, height = (side or fixed.get(axis) for side, axis in zip(wanted, "WH", strict=True))
        shown, most = f"{wanted[0] or ''}x{wanted[1] or ''}", Image.MAX_IMAGE_PIXELS
        if (fixed.get("W", width), fixed.get("H", height)) != (width, height):
            raise ArgumentError(f"{said}, so {steps.size_origin} cannot be {shown}")
        if steps.size and most and (width or 1) * (height or 1) > most:
            raise ArgumentError(f"{steps.size_origin} is {shown}, and the most is {most:,} pixels")
        if steps.cuts_out_centre and not (width or height):
            raise ArgumentError(f"{said}, so give --size: how much of the centre to cut out")
        return cls(layout, channels, width, height)

    def shape_for(self, source: tuple[int, int], path: str) -> Shape:
        """Of one picture in the port's order, for a file of this width and height."""
        width, height = source
        zoom = self.width / width if self.width else (self.height or height) / height
        width, height = self.width or round(width * zoom), self.height or round(height * zoom)
        most = Image.MAX_IMAGE_PIXELS
        if zoom > 1 and not (self.width and self.height) and most and width * height > most:
            raise ShapeError(f"{path!r} would become {width}x{height}; the most is {most:,} pixels")
        sizes = {"C": self.channels, "W": width or 1, "H": height or 1}
        return tuple(sizes.get(letter, 1) for letter in self.layout)
