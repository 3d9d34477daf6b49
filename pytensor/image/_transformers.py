"""Hugging Face's preprocessor_config.json, as transformers' Pillow processors apply it.

A key that is left out has its class's default, and one that is null is off. No class drops the
alpha: one that converts to RGB lays it over white, a recipe's default, and the others raise.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pytensor.errors import FormatError
from pytensor.image._settings import Settings

OWN_FILE = "preprocessor_config.json"
PROCESSORS_FILE = "processor_config.json"  # which has it as a section, beside a tokenizer's
_SECTION = "image_processor"
_MODELS_FILE = "config.json"

_BILINEAR, _BICUBIC = 2, 3
_FILTERS = {
    0: "pillow-nearest",
    1: "pillow-lanczos",
    _BILINEAR: "pillow-bilinear",
    _BICUBIC: "pillow-bicubic",
    4: "pillow-box",
}

_COMMON = {
    "do_resize": True,
    "default_to_square": True,
    "resample": _BICUBIC,
    "do_center_crop": False,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
    "do_convert_rgb": False,
}
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_OPENAI = {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
    "do_convert_rgb": True,
}
_CROPPED = {"do_center_crop": True, "crop_size": 224}


def _square_size(side: int) -> dict[str, Any]:
    return {"size": {"height": side, "width": side}}


def _short_side(side: int) -> dict[str, Any]:
    return {"size": {"shortest_edge": side}, "default_to_square": False}


# Each class's defaults, where they differ from the common ones.
_CLASSES: dict[str, dict[str, Any]] = {
    "Beit": _square_size(224) | {"crop_size": 224},
    "Bit": _short_side(224) | _CROPPED | _OPENAI,
    "Blip": _square_size(384) | _OPENAI,
    "ChineseCLIP": _short_side(224) | _CROPPED | _OPENAI,
    "CLIP": _short_side(224) | _CROPPED | _OPENAI,
    "ConvNext": _short_side(384) | {"crop_pct": 0.875},
    "DeiT": _square_size(256) | _CROPPED,
    "MobileNetV1": _short_side(256) | _CROPPED | {"resample": _BILINEAR},
    "MobileNetV2": _short_side(256) | _CROPPED | {"resample": _BILINEAR},
    "Pvt": _square_size(224) | _IMAGENET,
    "Segformer": _square_size(512) | _IMAGENET | {"resample": _BILINEAR},
    "Siglip": _square_size(224) | {"default_to_square": False, "do_convert_rgb": True},
    "ViT": _square_size(224) | {"resample": _BILINEAR},
}
_MODEL_TYPES = {
    "Beit": "beit data2vec-vision",
    "Bit": "bit dinov2 focalnet hiera pixio",
    "Blip": "blip blip-2",
    "ChineseCLIP": "chinese_clip",
    "CLIP": "aimv2 aimv2_vision_model altclip clip git groupvit metaclip_2 mlcd xclip",
    "ConvNext": "convnext convnextv2 cvt regnet resnet",
    "DeiT": "deit",
    "MobileNetV1": "mobilenet_v1",
    "MobileNetV2": "mobilenet_v2",
    "Pvt": "pvt pvt_v2",
    "Segformer": "segformer upernet",
    "Siglip": "siglip",
    "ViT": "clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit vit_mae vit_msn",
}
_CLASS_KEYS = ("image_processor_type", "feature_extractor_type")
_CLASS_SUFFIX = re.compile(r"(ImageProcessor(Fast|Pil)?|FeatureExtractor)$")
_FIRST_VIT_KEYS = ("do_resize", "do_normalize", "size", "image_mean", "image_std")
_KNOWN_STEPS = {*_COMMON, "do_reduce_labels"}  # the last is for a training set's masks
_CONVNEXT_STRETCHES_FROM = 384


def is_config(settings: Settings, path: Path) -> bool:
    keys = settings.values.keys()
    if path.name == OWN_FILE or _has_section(settings):
        return True
    has_class, has_steps = bool(keys & _CLASS_KEYS), bool(keys & {*_COMMON, "size"})
    if "model_type" in keys:  # a model's own configuration may name a class, and has no steps
        return path.name != _MODELS_FILE and has_class and has_steps
    return path.name != PROCESSORS_FILE and (has_class or has_steps)


def fields(given: Settings, path: Path) -> dict[str, Any]:
    found = _fields(given, path)
    if path.name == OWN_FILE:
        _check_not_superseded(found, path)
    return found


def _has_section(settings: Settings) -> bool:
    return settings.values.get(_SECTION) is not None


def _check_not_superseded(found: dict[str, Any], path: Path) -> None:
    """transformers now saves to the other file and prefers it, but leaves an older one in place."""
    preferred = path.with_name(PROCESSORS_FILE)
    if not (preferred.is_file() and _has_section(settings := Settings.read(preferred))):
        return
    try:
        other = _fields(settings, preferred)
    except FormatError as error:
        raise FormatError(
            f"transformers passes over {str(path)!r} for {str(preferred)!r} beside it, and {error}"
        ) from None
    keys = [key for key in found | other if _spread(found.get(key)) != _spread(other.get(key))]
    if keys:
        raise FormatError(
            f"{str(path)!r} disagrees with {str(preferred)!r} beside it, in the recipe's "
            f"{', '.join(keys)}. transformers takes the latter: give that, or remove the stale one"
        )


def _spread(value: object) -> object:
    """One number means the same as that number for each channel."""
    return (value,) * 3 if isinstance(value, int | float) else value


def _fields(given: Settings, path: Path) -> dict[str, Any]:
    if _has_section(given):
        given = given.section(_SECTION)
    _check_no_own_code(given, "AutoImageProcessor", "AutoFeatureExtractor")
    name = _class_of(given, path)
    for key in given.values:
        if key.startswith("do_") and key not in _KNOWN_STEPS and given.flag(key):
            raise given.refusal(key, "and a recipe has no such step")
    settings = given.with_defaults(_COMMON | _CLASSES[name])
    return _geometry(name, settings) | _normalisation_fields(settings)


def _check_no_own_code(settings: Settings, *loaders: str) -> None:
    if settings.section("auto_map").values.keys() & loaders:
        raise settings.refusal("auto_map", "and a recipe cannot run the model's own code")


def _class_of(settings: Settings, path: Path) -> str:
    """Its key in `_CLASSES`."""
    if name := _named_class(settings, *_CLASS_KEYS):
        return name
    beside = path.with_name(_MODELS_FILE)
    if beside.is_file():
        # Here transformers ignores the keys that speak of a feature extractor.
        model = Settings.read(beside)
        _check_no_own_code(model, "AutoImageProcessor")
        if name := _named_class(model, "image_processor_type"):
            return name
        if model.values.get("model_type") is not None:
            for name, types in _MODEL_TYPES.items():
                if model.text("model_type") in types.split():
                    return name
            raise model.refusal("model_type", _unknown_class_reason())
    others = [key for key in settings.values if key not in _FIRST_VIT_KEYS]
    if others or not settings.values:
        raise FormatError(
            f"{settings.label} names no class, so {repr(others[0]) if others else 'it'} has no "
            "sure meaning: add 'image_processor_type', or put the model's config.json beside it"
        )
    return "ViT"


def _named_class(settings: Settings, *keys: str) -> str | None:
    for key in keys:
        if settings.values.get(key) is not None:
            name = _CLASS_SUFFIX.sub("", settings.text(key))
            if name not in _CLASSES:
                raise settings.refusal(key, _unknown_class_reason())
            return name
    return None


def _unknown_class_reason() -> str:
    return (
        f"whose processor a recipe is not known to reproduce. Those of {', '.join(_CLASSES)} are "
        "read; for another, write the recipe yourself"
    )


def _geometry(name: str, settings: Settings) -> dict[str, Any]:
    if not settings.flag("do_resize"):
        raise settings.refusal("do_resize", "and a recipe always resizes")
    resized = _size(settings, "size", is_square=settings.flag("default_to_square"))
    if name == "CLIP" and settings.flag("use_square_size"):
        if resized not in (224, (224, 224)):  # transformers 4 took the file's size, and 5 does not
            raise settings.refusal("use_square_size", "which has a sure meaning only at size 224")
        resized = (224, 224)

    crops: list[int | tuple[int, ...]] = []
    if name == "ConvNext":
        if not isinstance(resized, int):
            raise settings.refusal("size", "where ConvNext needs a 'shortest_edge'")
        if resized < _CONVNEXT_STRETCHES_FROM:
            crops.append((resized, resized))
            resized = settings.length_before_crop(resized)
        else:
            resized = (resized, resized)
    if name != "Segformer" and settings.flag("do_center_crop"):  # that class never crops
        crops.append(_size(settings, "crop_size", is_square=True))
    if len(set(crops)) > 1:
        raise settings.refusal("do_center_crop", "and a recipe cannot crop a second time")
    fitted = _fit(settings, resized, crops[0] if crops else None)
    return fitted | {"filter": settings.choice("resample", _FILTERS)}


def _size(settings: Settings, key: str, *, is_square: bool) -> int | tuple[int, ...]:
    """The short side alone, or the height and width."""
    value = settings.values.get(key)
    if isinstance(value, list):
        return settings.lengths(key, 2)
    if not isinstance(value, dict):
        side = settings.length(key)
        return (side, side) if is_square else side
    sides = settings.section(key)
    stated = {name for name, length in value.items() if length is not None}
    if stated == {"height", "width"}:
        return sides.length("height"), sides.length("width")
    if stated == {"shortest_edge"}:
        return sides.length("shortest_edge")
    raise settings.refusal(key, "and a recipe takes a 'height' and 'width', or a 'shortest_edge'")


def _fit(
    settings: Settings, resized: int | tuple[int, ...], crop: int | tuple[int, ...] | None
) -> dict[str, Any]:
    if isinstance(crop, int):
        raise settings.refusal("crop_size", "where a 'height' and 'width' are needed")
    if not isinstance(resized, int) and crop in (None, resized):
        return {"size": resized, "fit": "stretch"}
    if crop is None:
        raise settings.refusal(
            "size", "as the short side, with no 'do_center_crop': a recipe cannot give that shape"
        )
    fit, sides = ("crop", {resized}) if isinstance(resized, int) else ("squash", set(resized))
    if len(sides) > 1:
        raise settings.refusal("size", "with a 'crop_size': a recipe stretches only to a square")
    if max(crop) > min(sides):
        raise settings.refusal("crop_size", "which is larger than the picture that 'size' makes")
    return {"size": crop, "fit": fit, "short_side": min(sides), "crop_rounding": "down"}


def _normalisation_fields(settings: Settings) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if settings.flag("do_rescale"):
        found["scale"] = settings.number("rescale_factor")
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
    return found
