"""open_clip_config.json, as open_clip's transform for evaluation applies it."""

from __future__ import annotations

from typing import Any

from pytensor.image.settings import Settings
from pytensor.image.transformers_classes import OPENAI_MEAN, OPENAI_STD

OWN_FILE = "open_clip_config.json"

_DEFAULTS = {
    "mode": "RGB",
    "mean": OPENAI_MEAN,
    "std": OPENAI_STD,
    "interpolation": "bicubic",
    "resize_mode": "shortest",
}
_FILTERS = {"bicubic": "pillow-bicubic", "bilinear": "pillow-bilinear", "random": "pillow-bicubic"}
_FITS = {"shortest": "crop", "squash": "stretch"}
_DEFAULT_SIDE = 224


def is_config(settings: Settings) -> bool:
    return "model_cfg" in settings.values


def fields(whole: Settings) -> dict[str, Any]:
    given = whole.section("preprocess_cfg")
    stated = {key: value for key, value in given.values.items() if value is not None}
    settings = Settings(given.label, _DEFAULTS | stated)
    vision = _vision_settings(whole.section("model_cfg"))

    # The size is the model's, whatever "preprocess_cfg" says.
    if isinstance(vision.values["image_size"], list):
        size = vision.lengths("image_size", 2)
    else:
        size = (vision.length("image_size"),) * 2
    fit = settings.choice("resize_mode", _FITS)
    if fit == "crop" and size[0] != size[1]:
        raise vision.refusal("image_size", "and a recipe crops as open_clip does only to a square")
    return {
        "size": size,
        "fit": fit,
        "filter": settings.choice("interpolation", _FILTERS),
        "channels": settings.choice("mode", {"RGB": "RGB"}),
        "scale": 1 / 255,
        "mean": settings.numbers("mean"),
        "std": settings.numbers("std"),
        "background": None,  # it calls Pillow's convert("RGB"), which drops the alpha
    }


def _vision_settings(model: Settings) -> Settings:
    vision = model.section("vision_cfg")
    if not vision.values:
        raise model.refusal("vision_cfg", "so the model takes no pictures")
    if "naflex" in str(model.values):  # in the name of its tower, or of a section
        raise model.refusal("vision_cfg", "and NaFlex cuts a picture into patches")
    return vision.with_defaults({"image_size": _DEFAULT_SIDE})
