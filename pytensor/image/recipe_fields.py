"""A recipe's fields: from what a user gives to plain values, and from those to a pt_recipe."""

from __future__ import annotations

from collections.abc import Mapping
from operator import index
from typing import Any

import numpy as np

from pytensor._core import check, ffi, lib
from pytensor._core.calls import CData, struct
from pytensor.errors import ArgumentError, ShapeError
from pytensor.image.choices import code_of_choice

NORMALISATION = ("scale", "mean", "std")
_WORDS = ("fit", "filter", "crop_rounding", "channels")
_LENGTHS = ("short_side", "long_side", "multiple_of")
_FLAGS = ("zero_padding", "draft")


def channel_count(channels: str) -> int:
    return 1 if channels == "GREY" else 4 if channels in ("RGBA", "BGRA") else 3


def plain_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same fields as numbers, tuples and strings, which compare, hash and go into JSON."""
    background, count = given["background"], channel_count(given["channels"])
    return {
        **given,
        "size": _size("size", given["size"]),
        "target_size": _size("target_size", given["target_size"]),
        **{name: _checked_side(name, given[name]) for name in _LENGTHS},
        **{name: _flag(name, given[name]) for name in _FLAGS},
        "pad": _pixel("pad", given["pad"], count),
        "background": (
            None if background is None else _pixel("background", background, min(count, 3))
        ),
        **{name: _per_channel(name, given[name]) for name in NORMALISATION},
    }


def create_native_recipe(fields: Mapping[str, Any]) -> CData:
    out = ffi.new("pt_recipe **")
    check(lib.pt_recipe_create(native_spec(fields), out))
    return ffi.gc(out[0], lib.pt_recipe_release)


def native_spec(fields: Mapping[str, Any]) -> CData:
    height, width = fields["size"] or (None, None)
    values = {name: np.ravel(fields[name]).tolist() for name in NORMALISATION}
    target_height, target_width = fields["target_size"] or (None, None)
    background, rule = fields["background"], fields["size_rule"]
    pad = np.resize(fields["pad"], 4).tolist()
    return struct(
        "pt_recipe_spec",
        height=height,
        width=width,
        size_rule=lib.PT_SIZE_BY_FIT if rule is None else code_of_choice("size_rule", rule),
        target_height=target_height,
        target_width=target_width,
        **{name: fields[name] for name in _LENGTHS},
        pad=pad[:3],
        pad_alpha=pad[3] if channel_count(fields["channels"]) == 4 else 0,
        zero_padding=fields["zero_padding"],
        background=lib.PT_BACKGROUND_NONE if background is None else lib.PT_BACKGROUND_COLOUR,
        background_colour=np.broadcast_to(background or 0, 3).tolist(),
        **{name: code_of_choice(name, fields[name]) for name in _WORDS},
        **{name: ffi.new("double[]", each) for name, each in values.items()},
        **{f"{name}_count": len(each) for name, each in values.items()},
    )


def _checked_side(name: str, given: Any) -> int | None:
    if given is None:
        return None
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise ArgumentError(f"a recipe's {name} is a whole number of pixels or None, not {given!r}")
    if not 1 <= index(given) <= lib.PT_MAX_IMAGE_SIDE:
        limit = f"1 to {lib.PT_MAX_IMAGE_SIDE} pixels"
        raise ShapeError(f"a recipe's {name} is {given}, outside the limit of {limit}")
    return index(given)


def _flag(name: str, given: object) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise ArgumentError(f"{name!r} is True or False, not {given!r}")
    return bool(given)


def _size(name: str, given: Any) -> tuple[int | None, int | None] | None:
    if given is None:
        return None
    try:
        height, width = given
    except (TypeError, ValueError):
        raise ArgumentError(f"{name!r} is (height, width) or None, not {given!r}") from None
    size = _checked_side("height", height), _checked_side("width", width)
    return size if any(size) else None


def _per_channel(name: str, given: object) -> float | tuple[float, ...]:
    try:
        values = np.asarray(given)
    except ValueError:  # ragged
        values = np.array(None)
    if not (values.size and np.can_cast(values.dtype, np.float64, "same_kind")):
        raise ArgumentError(f"{name!r} is a number, or one for each channel, not {given!r}")
    numbers: list[float] = values.astype(np.float64).ravel().tolist()
    return numbers[0] if len(numbers) == 1 else tuple(numbers)


def _pixel(name: str, given: object, count: int) -> int | tuple[int, ...]:
    values = np.ravel(_per_channel(name, given)).tolist()
    if not all(value.is_integer() and 0 <= value <= 255 for value in values):
        raise ArgumentError(
            f"{name!r} is {given!r}, but it is a pixel before normalisation: a whole number from 0 "
            "to 255"
        )
    if len(values) not in (1, count):
        raise ShapeError(
            f"{name!r} has {len(values)} values. Give one number, or one per channel ({count})"
        )
    return int(values[0]) if len(values) == 1 else tuple(map(int, values))
