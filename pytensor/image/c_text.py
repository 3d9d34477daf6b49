"""A recipe as C source, so that a native program need not retype a published one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor._core import ffi
from pytensor._core.calls import CData
from pytensor.image.recipe_fields import NORMALISATION, native_spec

_TEXT = """\
/* From `pytensor inspect --c`. Give &recipe_spec to pt_recipe_create. */
#include <pytensor/image.h>

{arrays}
static const pt_recipe_spec recipe_spec = {{
{members}
}};
"""


def as_c_source(fields: Mapping[str, Any]) -> str:
    """The `pt_recipe_spec` that Python makes of a recipe's fields, as `recipe_spec`.

    Its members go by position, since C++17 has no designators.
    """
    spec = native_spec(fields)
    arrays = []
    for name in NORMALISATION:
        # A float's repr is the shortest text that reads back as the same double.
        values = ffi.unpack(getattr(spec, name), getattr(spec, f"{name}_count"))
        arrays.append(f"static const double recipe_{name}[] = {{{', '.join(map(repr, values))}}};")
    members = [
        f"    /* {name} */ {_initialiser(spec, name, member.type)},"
        for name, member in ffi.typeof("pt_recipe_spec").fields
    ]
    return _TEXT.format(arrays="\n".join(arrays), members="\n".join(members))


def _initialiser(spec: CData, name: str, ctype: Any) -> str:
    value = getattr(spec, name)
    if name == "struct_size":
        return "sizeof(pt_recipe_spec)"
    if name in NORMALISATION:
        return f"recipe_{name}"
    if ctype.kind == "enum":
        return str(ctype.elements[value])
    if ctype.kind == "array":
        return f"{{{', '.join(map(str, value))}}}"
    return str(value).lower()  # a bool is written as in C
