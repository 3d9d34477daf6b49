"""From the steps that a processor of transformers takes to a recipe's fields."""

from __future__ import annotations

from typing import Any

import numpy as np

from pytensor.image import transformers_classes as classes
from pytensor.image.settings import Settings
from pytensor.image.transformers_resizing import Resize, Size, lone_short_side, read_size

_FILTERS = {
    classes.NEAREST: "pillow-nearest",
    classes.LANCZOS: "pillow-lanczos",
    classes.BILINEAR: "pillow-bilinear",
    classes.BICUBIC: "pillow-bicubic",
    classes.BOX: "pillow-box",
}
_STEPS_FOR_LABELS = ("do_reduce_labels", "do_convert_annotations")  # which leave the pixels alone
_CUTTING_STEPS = ("crop_to_patches", "do_pan_and_scan", "do_split_image")
_KEYS_OF_SOME = ("rescale_offset", "include_top")  # which the other classes pass over


def fields_of(processor: classes.Processor, given: Settings) -> dict[str, Any]:
    settings = _as_the_class_reads(processor, given)
    if not settings.flag("do_resize"):
        raise settings.refusal("do_resize", "and a recipe always resizes")
    resize, crop = processor.resize(settings), _crop(processor, settings)
    if crop not in (None, resize):
        placed = _cropped(settings, resize, crop or ())
    else:
        placed = {"size": resize} if isinstance(resize, tuple) else resize
    if settings.flag("do_pad"):
        placed = placed | _padding(processor, settings, placed)
    return placed | {"filter": settings.choice("resample", _FILTERS)} | _colours(settings)


def _as_the_class_reads(processor: classes.Processor, given: Settings) -> Settings:
    defaults = {**classes.COMMON_DEFAULTS, **processor.defaults, **processor.always}
    for key in given.values:
        if key in _CUTTING_STEPS and given.flag(key):
            raise given.refusal(key, "which cuts a picture into patches or tiles")
        is_known = key in defaults or key in _STEPS_FOR_LABELS
        if key.startswith("do_") and not is_known and given.flag(key):
            raise given.refusal(key, "and a recipe has no such step")
    values = {k: v for k, v in given.values.items() if k in defaults or k not in _KEYS_OF_SOME}
    values |= processor.translate(given.values)
    return Settings(given.label, {**defaults, **values, **processor.always})


def _square_or_fixed(settings: Settings, key: str) -> Size:
    size = read_size(settings, key)
    if isinstance(size, tuple):
        return size
    if side := lone_short_side(size):
        return side, side
    raise settings.refusal(key, "where a 'height' and 'width' are needed")


def _crop(processor: classes.Processor, settings: Settings) -> Size | None:
    own = processor.own_crop(settings) if processor.own_crop else None
    if not settings.flag("do_center_crop"):
        return own
    crop = _square_or_fixed(settings, "crop_size")
    if own not in (None, crop):
        raise settings.refusal("do_center_crop", "and a recipe cannot crop a second time")
    return crop


def _cropped(settings: Settings, resize: Resize, crop: Size) -> dict[str, Any]:
    """Round a picture that is too small, transformers puts an odd pixel of padding first."""
    cut: dict[str, Any] = {"size": crop, "fit": "crop", "crop_rounding": "down"}
    if isinstance(resize, tuple):
        if len(set(resize)) > 1:
            raise settings.refusal(
                "size", "with a 'crop_size': a recipe stretches only to a square"
            )
        cut |= {"fit": "squash", "short_side": resize[0]}
    elif side := lone_short_side(resize):
        cut |= {"short_side": side}
    elif not any(length % 2 for length in (resize.get("multiple_of", 1), *crop)):
        return resize | cut
    else:
        raise settings.refusal("size", "with a 'crop_size' that may be larger than the picture")
    if max(crop) > cut["short_side"]:
        raise settings.refusal("crop_size", "which is larger than the picture that 'size' makes")
    return cut


def _padding(
    processor: classes.Processor, settings: Settings, placed: dict[str, Any]
) -> dict[str, Any]:
    if processor.padding == "other":
        raise settings.refusal("do_pad", "and a recipe cannot pad as this class does")
    if processor.padding == "mean":
        colour = tuple(int(mean * 255) for mean in np.ravel(settings.numbers("image_mean")))
        return {"size": (placed["long_side"],) * 2, "fit": "letterbox", "pad": colour}
    if processor.padding == "black":
        side = placed.get("long_side")
        if side is None or side != placed["short_side"]:
            raise settings.refusal("size", "where 'do_pad' needs equal edges")
        return {"size": (side, side), "fit": "pad"}
    has_size = settings.values.get("pad_size") is not None
    size = _square_or_fixed(settings, "pad_size") if has_size else None
    if "size" not in placed:
        return {"size": size, "fit": "pad", "zero_padding": True}
    if size not in (None, placed["size"]):
        raise settings.refusal("pad_size", "and a recipe pads only a size that follows the picture")
    return {}


def _colours(settings: Settings) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if settings.flag("do_normalize"):
        given = {key: settings.numbers(key) for key in ("image_mean", "image_std")}
        counts = {key: len(values) for key, values in given.items() if isinstance(values, tuple)}
        # With lists of one value, transformers takes only grey pictures.
        is_grey = set(counts.values()) == {1} and not settings.flag("do_convert_rgb")
        for key, count in counts.items():
            if count != 3 and not is_grey:
                raise settings.refusal(key, "where RGB needs 3 values")
        found |= {"mean": given["image_mean"], "std": given["image_std"]}
        found["channels"] = "GREY" if is_grey else "RGB"
    if settings.flag("do_rescale"):
        found["scale"] = settings.number("rescale_factor")
        if settings.flag("rescale_offset"):  # which takes 1 from the rescaled value
            found["mean"] = np.add(found.get("mean", 0), 1).tolist()
    if settings.flag("include_top"):  # which divides a second time
        again = settings.numbers("image_std")
        found["std"] = np.multiply(found.get("std", 1), again).tolist()
    if settings.flag("do_flip_channel_order"):  # only in classes that do not normalise
        found["channels"] = "BGR"
    return found
