"""Resizing a picture into a port's memory, and the record of where it went."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

import pytensor as pt
from pytensor.cli._inputs.pictures import PILLOW_MODES
from pytensor.image import Recipe

Pair = tuple[float, float]  # for x, and for y


class Fitting(NamedTuple):
    """The point p of the file, once upright, is at p * scale + offset in the input."""

    fit: str
    filter: str
    source_size: tuple[int, int]  # width and height
    input_size: tuple[int, int]
    scale: Pair
    offset: Pair

    @property
    def input_box(self) -> list[float]:
        """The part of the input that is not padding, as x0, y0, x1, y1."""
        corners = np.array([(0, 0), self.source_size]) * self.scale + self.offset
        return _rounded(corners.clip(0, self.input_size))

    @property
    def source_box(self) -> list[float]:
        """The part of the file that the model sees."""
        corners = (np.array([(0, 0), self.input_size]) - self.offset) / self.scale
        return _rounded(corners.clip(0, self.source_size))

    def to_json(self) -> dict[str, Any]:
        sizes = {"source_size": self.source_size, "input_size": self.input_size}
        return (
            self._asdict()
            | {key: {"width": width, "height": height} for key, (width, height) in sizes.items()}
            | {"source_box": self.source_box, "input_box": self.input_box}
        )

    def __str__(self) -> str:
        source, result = ("{}x{}".format(*size) for size in (self.source_size, self.input_size))
        if source == result and self.scale == (1, 1):
            return f"{source}, not resized"
        losses = {
            "cropped": _share_outside(self.source_box, self.source_size),
            "padding": _share_outside(self.input_box, self.input_size),
        }
        parts = [f"{share:.0%} {word}" for word, share in losses.items() if share > 0.005]
        return ", ".join([f"{source} to {result} by {self.fit}", *parts])


def _rounded(corners: Any) -> list[float]:
    return [round(float(value), 6) + 0.0 for value in corners.flat]


def _share_outside(box: list[float], size: tuple[int, int]) -> float:
    return 1 - (box[2] - box[0]) * (box[3] - box[1]) / (size[0] * size[1])


def size_of(picture: pt.Tensor) -> tuple[int, int]:
    """The width and height of a tensor that has a layout."""
    sizes = dict(zip(picture.layout or "", picture.shape, strict=True))
    return sizes["W"], sizes["H"]


def fit_by_recipe(recipe: Recipe, image: Image.Image, to: pt.Tensor) -> Fitting:
    # A picture that Pillow cannot lend is copied as part of decoding it, and not as a hidden copy.
    can_lend = hasattr(image, "__arrow_c_array__") and not image.readonly
    place = recipe.write(to, image if can_lend else np.asarray(image))
    (x0, y0), (x1, y1) = place.to_input([(0, 0), image.size]).tolist()
    scale = (x1 - x0) / image.width, (y1 - y0) / image.height
    return Fitting(recipe.fit, recipe.filter, image.size, size_of(to), scale, (x0, y0))


def fit_by_pillow(
    image: Image.Image, size: tuple[int, int], channels: int
) -> tuple[pt.Tensor, Fitting]:
    """The default fit, for what a Recipe does not take. The pixels are HWC."""
    zoom = max(size[0] / image.width, size[1] / image.height)
    offset = (size[0] - zoom * image.width) / 2, (size[1] - zoom * image.height) / 2
    fitting = Fitting("cover", "pillow-bicubic", image.size, size, (zoom, zoom), offset)
    image = image.convert(PILLOW_MODES[channels])
    image = image if size == image.size else ImageOps.fit(image, size)
    return pt.as_tensor(np.atleast_3d(np.asarray(image)), layout="HWC"), fitting
