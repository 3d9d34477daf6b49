"""Hugging Face's preprocessor_config.json, as transformers' Pillow processors apply it.

A key that is left out has its class's default, and one that is null is off. No class drops the
alpha: one that converts to RGB lays it over white, a recipe's default, and the others raise.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pytensor.errors import FormatError
from pytensor.image.settings import Settings
from pytensor.image.transformers_classes import CLASSES, COMMON_DEFAULTS, CUTTING_CLASSES
from pytensor.image.transformers_steps import fields_of

OWN_FILE = "preprocessor_config.json"
PROCESSORS_FILE = "processor_config.json"  # which has it as a section, beside a tokenizer's
_SECTION = "image_processor"
_MODELS_FILE = "config.json"

_CUTS = "which cuts a picture into patches or tiles, where a recipe makes one picture"
_UNKNOWN = (
    "whose processor a recipe is not known to reproduce. docs/images.md lists those that are read; "
    "for another, write the recipe yourself"
)
_CLASS_KEYS = ("image_processor_type", "feature_extractor_type")
_CLASS_SUFFIX = re.compile(r"(ImageProcessor(Fast|Pil)?|FeatureExtractor)$")
_FIRST_VIT_KEYS = ("do_resize", "do_normalize", "size", "image_mean", "image_std")
# These have GotOcr2's class, and turn its tiles on whatever the file says.
_CUTTING_PROCESSORS = ("AyaVisionProcessor", "InternVLProcessor", "QianfanOCRProcessor")


def is_config(settings: Settings, path: Path) -> bool:
    keys = settings.values.keys()
    if path.name == OWN_FILE or _has_section(settings):
        return True
    has_class, has_steps = bool(keys & _CLASS_KEYS), bool(keys & {*COMMON_DEFAULTS, "size"})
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
    if given.values.get("processor_class") in _CUTTING_PROCESSORS:
        raise given.refusal("processor_class", _CUTS)
    if _has_section(given):
        given = given.section(_SECTION)
    _check_no_own_code(given, "AutoImageProcessor", "AutoFeatureExtractor")
    return fields_of(CLASSES[_class_of(given, path)], given)


def _check_no_own_code(settings: Settings, *loaders: str) -> None:
    if settings.section("auto_map").values.keys() & loaders:
        raise settings.refusal("auto_map", "and a recipe cannot run the model's own code")


def _class_of(settings: Settings, path: Path) -> str:
    """Its key in `CLASSES`."""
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
            for name, processor in CLASSES.items():
                if model.text("model_type") in processor.model_types.split():
                    return name
            raise model.refusal("model_type", _UNKNOWN)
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
            if name not in CLASSES:
                raise settings.refusal(key, _CUTS if name in CUTTING_CLASSES else _UNKNOWN)
            return name
    return None
