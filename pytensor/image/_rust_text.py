"""A recipe as Rust source, so that a program on the crate need not retype a published one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor._core import ffi, lib
from pytensor.image._fields import NORMALISATION, native_spec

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
        members[name] = f"pytensor::{enum}::{fields[name].title().replace('-', '')}"
    members["pad"] = list(spec.pad)
    for name in NORMALISATION:
        members[name] = f"&{ffi.unpack(getattr(spec, name), getattr(spec, f'{name}_count'))}"
    has_colour = spec.background == lib.PT_BACKGROUND_COLOUR
    background = f"Colour({list(spec.background_colour)})" if has_colour else "None"
    members["background"] = f"pytensor::Background::{background}"
    return _TEXT.format(members="\n".join(f"    {name}: {text}," for name, text in members.items()))
