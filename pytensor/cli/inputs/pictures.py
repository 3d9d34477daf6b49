"""What a user should hear of an image file, and what form a port wants its pixels in."""

from __future__ import annotations

from typing import NamedTuple

from PIL import Image

from pytensor import ArgumentError, ShapeError, TensorInfo
from pytensor.cli.inputs.preprocessing import NO_BACKGROUND, Background, Preprocessing
from pytensor.comparing.axes import PICTURE_CHANNELS, picture_layouts
from pytensor.formats.picture_file import Picture, PictureFile
from pytensor.tensors.info import Shape


def has_alpha(picture: Picture) -> bool:
    return picture.pixels.shape[2] in (2, 4)


def warnings_about(
    file: PictureFile, picture: Picture, background: Background | None, *, takes_alpha: bool = False
) -> tuple[str, ...]:
    warnings = []
    if (count := file.count_frames()) > 1:
        warnings.append(
            f"{file.label} has {count} pages or frames, and only the first is read. To run the "
            "others, save each as a file."
        )
    if picture.is_dark:
        warnings.append(file.describe_darkness())
    is_laid_over = background != NO_BACKGROUND and (background or not takes_alpha)
    if is_laid_over and has_alpha(picture) and _is_wholly_hidden(picture):
        warnings.append(
            f"{file.label} is transparent everywhere, so the model sees only the background. For "
            "the colours that it hides, give --background none."
        )
    return tuple(warnings)


def _is_wholly_hidden(picture: Picture) -> bool:
    """As when a program leaves the fourth byte of a BMP or a TGA unset."""
    values = picture.pixels.numpy()
    return not values[..., -1].any() and bool((values != values[0, 0]).any())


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
    """The picture that a port takes. A side that is None follows the file."""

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
        channels = fixed.get("C", (steps.channels or 3) if "C" in layout else 1)
        extra = [letter for letter in layout.removeprefix("N") if letter not in "CHW"]
        if not {"H", "W"} <= set(layout) or any(fixed.get(letter, 1) != 1 for letter in extra):
            raise ShapeError(f"{said}, but an image needs H and W, and has only C besides")
        if channels not in PICTURE_CHANNELS or 0 in fixed.values():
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

    def shape_for(self, size: tuple[int, int]) -> Shape:
        """Of one picture of this height and width, in the port's order."""
        sizes = {"C": self.channels, "H": size[0], "W": size[1]}
        return tuple(sizes.get(letter, 1) for letter in self.layout)
