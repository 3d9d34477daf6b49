"""A recipe as Rust source, so that a program on the crate need not retype a published one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor._core import ffi, lib
from pytensor.image.recipe_fields import NORMALISATION, native_spec

_ENUMS = {"fit": "Fit", "filter": "Filter", "crop_rounding": "CropRounding", "channels": "Channels"}
_TEXT = """\
// From `pytensor inspect --rust`. Give &RECIPE to pytensor::Recipe::new.
const RECIPE: pytensor::RecipeOptions = pytensor::RecipeOptions {{
{members}
}};
"""


def as_rust_source(fields: Mapping[str, Any]) -> str:
    """The `pt_recipe_spec` that Python makes of a recipe's fields, as the constant `RECIPE`."""
    spec = native_spec(fields)
    members = {name: getattr(spec, name) for name in ("height", "width", "short_side")}
    for name, enum in _ENUMS.items():
        members[name] = _variant(enum, fields[name])
    members["pad"] = list(spec.pad)
    for name in NORMALISATION:
        members[name] = f"&{ffi.unpack(getattr(spec, name), getattr(spec, f'{name}_count'))}"
    has_colour = spec.background == lib.PT_BACKGROUND_COLOUR
    background = f"Colour({list(spec.background_colour)})" if has_colour else "None"
    members["background"] = f"pytensor::Background::{background}"
    members["pad_alpha"] = spec.pad_alpha
    members["zero_padding"] = str(spec.zero_padding).lower()
    members["size_rule"] = _variant("SizeRule", fields["size_rule"] or "by-fit")
    for name in "long_side", "target_height", "target_width", "multiple_of":
        members[name] = getattr(spec, name)
    return _TEXT.format(members="\n".join(f"    {name}: {text}," for name, text in members.items()))


def _variant(enum: str, word: str) -> str:
    return f"pytensor::{enum}::{word.title().replace('-', '')}"
