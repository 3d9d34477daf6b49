"""The record of where a picture went in a model's input."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pytensor.image import Placement, Recipe

Pair = tuple[float, float]  # for x, and for y


class Fitting(NamedTuple):
    """The point p of the file, once upright, is at p * scale + offset in the input."""

    fit: str
    filter: str
    source_size: tuple[int, int]  # width and height
    input_size: tuple[int, int]
    scale: Pair
    offset: Pair

    @classmethod
    def of(
        cls, recipe: Recipe, place: Placement, source: tuple[int, int], result: tuple[int, int]
    ) -> Fitting:
        """The two sizes are (height, width)."""
        height, width = source
        (x0, y0), (x1, y1) = place.to_input([(0, 0), (width, height)]).tolist()
        scale = (x1 - x0) / width, (y1 - y0) / height
        return cls(recipe.fit, recipe.filter, (width, height), result[::-1], scale, (x0, y0))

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
