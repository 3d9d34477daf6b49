"""The names of a model's classes, from the config.json that it was published with."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from pytensor.cli.text import complain, format_error
from pytensor.errors import FormatError
from pytensor.image.settings import Settings

_PLACEHOLDER = re.compile(r"LABEL_\d+")  # what transformers saves for a class with no name


def find_class_names(folders: Iterable[Path]) -> list[str]:
    """By index, from the first of these folders that has any."""
    for path in dict.fromkeys(folder / "config.json" for folder in folders):
        try:
            if path.is_file() and (names := _read_names(Settings.read(path))):
                return names
        except (FormatError, OSError) as error:
            complain(f"Note: classes are not named, since {format_error(error)}")
    return []


def _read_names(config: Settings) -> list[str]:
    given = config.section("id2label")
    keys = [str(index) for index in range(len(given.values))]
    if given.values.keys() != set(keys):
        raise config.refusal("id2label", "where the keys must count up from 0")
    names = [given.text(key) for key in keys]
    return [] if all(map(_PLACEHOLDER.fullmatch, names)) else names
