"""timm's config.json, as its transform for evaluation applies it."""

from __future__ import annotations

from typing import Any

from pytensor.image.settings import Settings

_DEFAULTS = {
    "input_size": [3, 224, 224],
    "interpolation": "bicubic",
    "crop_pct": 0.875,
    "crop_mode": "center",
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}
_FILTERS = {name: f"pillow-{name}" for name in ("nearest", "box", "bilinear", "bicubic", "lanczos")}
_FITS = {"center": "crop", "squash": "squash"}
_CHANNELS = {1: "GREY", 3: "RGB"}


def is_config(settings: Settings) -> bool:
    """Older files have the settings at the top level, beside "architecture"."""
    keys = settings.values.keys()
    return "pretrained_cfg" in keys or ("architecture" in keys and bool(keys & _DEFAULTS))


def fields(whole: Settings) -> dict[str, Any]:
    given = whole.section("pretrained_cfg") if "pretrained_cfg" in whole.values else whole
    stated = {key: value for key, value in given.values.items() if value is not None}
    settings = Settings(whole.label, _DEFAULTS | stated)

    count, height, width = settings.lengths("input_size", 3)
    _check_model_arguments(whole.section("model_args"), settings, (count, height, width))
    if count not in _CHANNELS:
        raise settings.refusal("input_size", "and a recipe gives 1 or 3 channels")
    found = {
        "size": (height, width),
        "fit": settings.choice("crop_mode", _FITS),
        "filter": settings.choice("interpolation", _FILTERS),
        "channels": _CHANNELS[count],
        "scale": 1 / 255,
        "background": None,  # its loaders call Pillow's convert("RGB"), which drops the alpha
    }
    for key in "mean", "std":
        values = found[key] = settings.numbers(key)
        if isinstance(values, tuple) and len(values) != count:
            if len(values) != 1:
                raise settings.refusal(key, f"and 'input_size' has {count} channels")
            found[key] = values[0]

    resized = settings.length_before_crop(height), settings.length_before_crop(width)
    if found["fit"] == "squash" and resized == (height, width):
        return found | {"fit": "stretch"}
    if height != width:
        raise settings.refusal("input_size", "and a recipe crops as timm does only to a square")
    return found | {"short_side": resized[0]}


def _check_model_arguments(arguments: Settings, settings: Settings, shape: tuple[int, ...]) -> None:
    """timm's releases differ over which wins when these disagree with "input_size"."""
    count, height, width = shape
    agreeing: dict[str, list[Any]] = {"in_chans": [None, count]}
    if settings.flag("fixed_input_size"):
        agreeing["img_size"] = [None, [height, width], height if height == width else None]
    for key, values in agreeing.items():
        if arguments.values.get(key) not in values:
            raise arguments.refusal(key, f"which disagrees with 'input_size': {list(shape)}")
