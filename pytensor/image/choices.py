"""The words that a recipe and a frame accept, and the C constants that they stand for."""

from __future__ import annotations

from typing import Any, NamedTuple

from pytensor._core import lib
from pytensor.errors import ArgumentError


def _codes(prefix: str, words: str) -> dict[str, int]:
    return {word: getattr(lib, prefix + word.upper().replace("-", "_")) for word in words.split()}


CHOICES = {
    "fit": _codes("PT_FIT_", "stretch letterbox pad crop cover squash"),
    "filter": _codes(
        "PT_FILTER_",
        "pillow-nearest pillow-box pillow-bilinear pillow-bicubic pillow-lanczos "
        "torch-bilinear torch-bicubic opencv-nearest opencv-linear",
    ),
    "crop_rounding": _codes("PT_CROP_", "even down"),
    "channels": _codes("PT_CHANNELS_", "RGB BGR GREY RGBA BGRA"),
    "size_rule": _codes(
        "PT_SIZE_", "detr detr-max yolos vilt sam janus dpt glpn pixtral ultralytics paddleocr"
    ),
    "format": _codes("PT_PIXELS_", "RGB BGR RGBA BGRA GREY YUYV I420 NV12 NV21"),
    "matrix": _codes("PT_YUV_", "bt601 bt709"),
    "range": _codes("PT_YUV_", "limited full"),
}


class Coding(NamedTuple):
    """What is said of a frame's bytes, by its caller or by itself. None is not said."""

    format: str | None = None
    matrix: str | None = None
    range: str | None = None
    orientation: int | None = None

    def or_else(self, other: Coding) -> Coding:
        pairs: Any = zip(self, other, strict=True)
        return Coding._make([second if first is None else first for first, second in pairs])


def code_of_choice(argument: str, word: object) -> int:
    codes = CHOICES[argument]
    if isinstance(word, str) and word in codes:
        return codes[word]
    raise ArgumentError(f"{argument!r} is {word!r}, but must be one of {', '.join(codes)}")
