"""A JSON object whose values are checked as they are taken, with errors that name the key."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pytensor.errors import FormatError

_T = TypeVar("_T")

_MOST_BYTES = 16 << 20  # a config.json with ImageNet-21k's labels has about 2 MB
_LONGEST_SHOWN = 80
_LONGEST_SIDE = 2**31 - 1  # only so that arithmetic is safe: a recipe has its own, lower limit


class Settings:
    """A key that is absent is taken as null."""

    def __init__(self, label: str, values: Mapping[str, Any]) -> None:
        self.label, self.values = label, values

    @classmethod
    def read(cls, path: Path) -> Settings:
        label = repr(str(path))
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise FormatError(f"{label} is over {_MOST_BYTES >> 20} MiB, too large for a recipe")
        try:
            values = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{label} is not valid JSON: {error}") from None
        if not isinstance(values, dict):
            raise FormatError(
                f"{label} holds {_quote_briefly(values)}, where a JSON object is needed"
            )
        return cls(label, values)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Settings:
        return Settings(self.label, {**defaults, **self.values})

    def refusal(self, key: str, reason: str) -> FormatError:
        return FormatError(
            f"{self.label} has {key!r}: {_quote_briefly(self.values.get(key))}, {reason}"
        )

    def section(self, key: str) -> Settings:
        """The object under `key`, which is empty if there is none."""
        value = self.values.get(key)
        if not isinstance(value, dict | None):
            raise self.refusal(key, "where an object is needed")
        return Settings(f"{key!r} in {self.label}", value or {})

    def flag(self, key: str) -> bool:
        value = self.values.get(key)
        if not isinstance(value, bool | None):
            raise self.refusal(key, "where true or false is needed")
        return bool(value)

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if not isinstance(value, str):
            raise self.refusal(key, "where text is needed")
        return value

    def choice(self, key: str, meanings: Mapping[Any, _T]) -> _T:
        value = self.values.get(key)
        if type(value) not in (int, float, str) or value not in meanings:
            raise self.refusal(
                key, f"and a recipe has only {', '.join(map(_quote_briefly, meanings))}"
            )
        return meanings[value]

    def number(self, key: str) -> float:
        if not _is_number(self.values.get(key)):
            raise self.refusal(key, "where a number is needed")
        return float(self.values[key])

    def numbers(self, key: str) -> float | tuple[float, ...]:
        """One for all channels, or one for each. Whole numbers stay whole."""
        value: Any = self.values.get(key)
        if not all(map(_is_number, value if isinstance(value, list) and value else [value])):
            raise self.refusal(key, "where a number or a list of numbers is needed")
        return tuple(value) if isinstance(value, list) else value

    def length(self, key: str) -> int:
        value: Any = self.values.get(key)
        if not _is_length(value):
            raise self.refusal(key, "where a whole number of pixels is needed")
        return int(value)

    def lengths(self, key: str, count: int) -> tuple[int, ...]:
        value = self.values.get(key)
        if not (isinstance(value, list) and len(value) == count and all(map(_is_length, value))):
            raise self.refusal(key, f"where a list of {count} whole numbers is needed")
        return tuple(map(int, value))

    def length_before_crop(self, length: int) -> int:
        """The length of which the setting `crop_pct` keeps `length`."""
        share = self.number("crop_pct")
        if not length / _LONGEST_SIDE < share <= 1:
            raise self.refusal("crop_pct", "where a share above 0 and at most 1 is needed")
        return int(length / share)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_length(value: Any) -> bool:
    return _is_number(value) and value == int(value) and 0 < value <= _LONGEST_SIDE


def _quote_briefly(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
