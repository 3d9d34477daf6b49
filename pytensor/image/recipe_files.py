"""Recipes in files: pytensor's own JSON, and the configurations that models are published with."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytensor.errors import FormatError
from pytensor.formats.atomic import replacing
from pytensor.image import open_clip, timm, transformers
from pytensor.image.settings import Settings

_FORMAT = "pytensor-recipe"
_VERSION = 1
_SIDES = ("height", "width")
_SIZES = ("size", "target_size")


def read_fields(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the keyword arguments of a `Recipe` from a file, whose contents say what kind it is.

    Their types are checked here, and their values are left to `Recipe`.

    Raises:
        FormatError: the file is damaged, or it asks for what a recipe cannot reproduce.
        OSError: it cannot be read.
    """
    settings = Settings.read(Path(path))
    if settings.values.get("format") == _FORMAT:
        return _own_fields(settings)
    if timm.is_config(settings):
        return timm.fields(settings)
    if open_clip.is_config(settings):
        return open_clip.fields(settings)
    if transformers.is_config(settings, Path(path)):
        return transformers.fields(settings, Path(path))
    raise FormatError(
        f"{settings.label} does not say how to prepare images. Give Hugging Face's "
        f"preprocessor_config.json, timm's config.json, {open_clip.OWN_FILE}, or a recipe with "
        f'"format": "{_FORMAT}".'
    )


def find_published(folder: Path) -> Path | None:
    """The file in a model's folder that its library would take, if there is one."""
    names = transformers.PROCESSORS_FILE, transformers.OWN_FILE, open_clip.OWN_FILE
    for name in *names, "config.json":
        path = folder / name
        with suppress(FormatError, OSError):
            settings = Settings.read(path) if path.is_file() else None
            if settings and (
                timm.is_config(settings)
                or open_clip.is_config(settings)
                or transformers.is_config(settings, path)
            ):
                return path
    return None


def write_fields(path: str | os.PathLike[str], fields: Mapping[str, Any]) -> None:
    """Write the keyword arguments of a `Recipe` as JSON. A failure leaves the old file whole."""
    values = {"format": _FORMAT, "version": _VERSION, **fields}
    for key in _SIZES:
        if size := fields.get(key):
            values[key] = dict(zip(_SIDES, size, strict=True))
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items()]
    with replacing(Path(path)) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _optional_length(settings: Settings, key: str) -> int | None:
    return None if settings.values.get(key) is None else settings.length(key)


def _optional_text(settings: Settings, key: str) -> str | None:
    return None if settings.values[key] is None else settings.text(key)


def _optional_numbers(settings: Settings, key: str) -> Any:
    return None if settings.values[key] is None else settings.numbers(key)


def _size(settings: Settings, key: str) -> tuple[int | None, ...] | None:
    given = settings.values[key]
    if given is None:
        return None
    if not isinstance(given, dict) or given.keys() - _SIDES:
        raise settings.refusal(key, 'where {"height": ..., "width": ...} is needed')
    return tuple(_optional_length(settings.section(key), side) for side in _SIDES)


_READERS: dict[str, Callable[[Settings, str], Any]] = {
    "size": _size,
    "fit": Settings.text,
    "filter": Settings.text,
    "short_side": _optional_length,
    "crop_rounding": Settings.text,
    "pad": Settings.numbers,
    "channels": Settings.text,
    "scale": Settings.numbers,
    "mean": Settings.numbers,
    "std": Settings.numbers,
    "background": _optional_numbers,
    "size_rule": _optional_text,
    "long_side": _optional_length,
    "target_size": _size,
    "multiple_of": _optional_length,
    "zero_padding": Settings.flag,
    "draft": Settings.flag,
}


def _own_fields(settings: Settings) -> dict[str, Any]:
    if settings.number("version") != _VERSION:
        raise settings.refusal("version", f"and this pytensor reads only version {_VERSION}")
    keys = [key for key in settings.values if key not in ("format", "version")]
    for key in keys:
        if key not in _READERS:
            raise settings.refusal(key, f"but a recipe's keys are {', '.join(_READERS)}")
    return {key: _READERS[key](settings, key) for key in keys}
