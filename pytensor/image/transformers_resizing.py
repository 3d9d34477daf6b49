"""How transformers' processors choose the resized picture's size, before any crop or padding."""

from __future__ import annotations

from typing import Any, TypeAlias

from pytensor.image.settings import Settings

Size: TypeAlias = tuple[int, ...]  # height and width
Resize: TypeAlias = Size | dict[str, Any]  # one size for all pictures, or a recipe's size rule

_YOLOS_MULTIPLE = 16
_CONVNEXT_STRETCHES_FROM = 384
_DETR_LONG_SIDE, _DETR_SHORT_SIDE = 1333, 800


def by_short_side(side: int) -> dict[str, Any]:
    return {"size_rule": "detr", "short_side": side}


def read_size(settings: Settings, key: str, *, is_square: bool = True) -> Resize:
    """Any form of a size but a lone 'longest_edge'. `is_square` is for a bare number."""
    value = settings.values.get(key)
    if isinstance(value, list):
        return settings.lengths(key, 2)
    if not isinstance(value, dict):
        side = settings.length(key)
        return (side, side) if is_square else by_short_side(side)
    sides = settings.section(key)
    stated = {name: sides.length(name) for name, length in value.items() if length is not None}
    if stated.keys() == {"height", "width"}:
        return stated["height"], stated["width"]
    if stated.keys() == {"shortest_edge"}:
        return by_short_side(stated["shortest_edge"])
    if stated.keys() == {"shortest_edge", "longest_edge"}:
        return by_short_side(stated["shortest_edge"]) | {"long_side": stated["longest_edge"]}
    if stated.keys() == {"max_height", "max_width"}:
        return {"size_rule": "detr-max", "target_size": (stated["max_height"], stated["max_width"])}
    raise settings.refusal(key, "which is not a size that this class takes")


def lone_short_side(resize: Resize) -> int | None:
    is_lone = isinstance(resize, dict) and resize.keys() == by_short_side(1).keys()
    return int(resize["short_side"]) if isinstance(resize, dict) and is_lone else None


def plain(settings: Settings) -> Resize:
    return read_size(settings, "size", is_square=settings.flag("default_to_square"))


def _short_side(settings: Settings) -> int:
    if side := lone_short_side(plain(settings)):
        return side
    raise settings.refusal("size", "where this class needs a 'shortest_edge' alone")


def _fixed(settings: Settings) -> Size:
    if isinstance(size := plain(settings), tuple):
        return size
    raise settings.refusal("size", "where this class needs a 'height' and 'width'")


def fixed_or_short_side(settings: Settings) -> Resize:
    size = plain(settings)
    return size if isinstance(size, tuple) else by_short_side(_short_side(settings))


def clip(settings: Settings) -> Resize:
    if not settings.flag("use_square_size"):
        return plain(settings)
    # transformers 4 took the file's size, and 5 does not.
    if plain(settings) not in (by_short_side(224), (224, 224)):
        raise settings.refusal("use_square_size", "which has a sure meaning only at size 224")
    return 224, 224


def convnext(settings: Settings) -> Resize:
    side = _short_side(settings)
    if side >= _CONVNEXT_STRETCHES_FROM:
        return side, side
    return by_short_side(settings.length_before_crop(side))


def convnext_crop(settings: Settings) -> Size | None:
    side = _short_side(settings)
    return (side, side) if side < _CONVNEXT_STRETCHES_FROM else None


def levit(settings: Settings) -> Resize:
    size = plain(settings)
    return (
        size if isinstance(size, tuple) else by_short_side(int(256 / 224 * _short_side(settings)))
    )


def poolformer(settings: Settings) -> Resize:
    size = plain(settings)
    if settings.values.get("crop_pct") is None:
        return size
    sides = size if isinstance(size, tuple) else (_short_side(settings),)
    larger = tuple(map(settings.length_before_crop, sides))
    return by_short_side(larger[0]) if len(set(sides)) == 1 else larger


def detr(settings: Settings) -> Resize:
    """Older files give the two sides as the numbers 'size' and 'max_size'."""
    if isinstance(settings.values.get("size"), dict | list):
        return plain(settings)
    return by_short_side(settings.length("size")) | {"long_side": settings.length("max_size")}


def yolos(settings: Settings) -> Resize:
    size = detr(settings)
    if isinstance(size, dict) and "short_side" in size:
        return size | {"size_rule": "yolos", "multiple_of": _YOLOS_MULTIPLE}
    return size


def maskformer(settings: Settings) -> Resize:
    size = detr(settings)
    if settings.values.get("size_divisor") == 0:
        return size
    multiple = settings.length("size_divisor")
    if isinstance(size, tuple):
        return tuple(side + -side % multiple for side in size)
    return size | {"multiple_of": multiple}


def textnet(settings: Settings) -> Resize:
    return by_short_side(_short_side(settings)) | {"multiple_of": settings.length("size_divisor")}


def vilt(settings: Settings) -> Resize:
    side = _short_side(settings)
    return {
        "size_rule": "vilt",
        "short_side": side,
        "long_side": int(_DETR_LONG_SIDE / _DETR_SHORT_SIDE * side),
        "multiple_of": settings.length("size_divisor"),
    }


def sam(settings: Settings) -> dict[str, Any]:
    return {"size_rule": "sam", "long_side": settings.section("size").length("longest_edge")}


def janus(settings: Settings) -> Resize:
    (height, width), least = _fixed(settings), settings.length("min_size")
    if height != width or least > height:
        raise settings.refusal("size", "where this class needs a square of at least 'min_size'")
    return {"size_rule": "janus", "long_side": height, "short_side": least}


def dpt(settings: Settings) -> Resize:
    size, multiple = _fixed(settings), settings.length("ensure_multiple_of")
    if settings.flag("keep_aspect_ratio"):
        return {"size_rule": "dpt", "target_size": size, "multiple_of": multiple}
    if any(2 * (side % multiple) == multiple for side in size):
        raise settings.refusal(
            "size", "midway between two of 'ensure_multiple_of', where transformers takes either"
        )
    return tuple(round(side / multiple) * multiple for side in size)


def pixtral(settings: Settings) -> Resize:
    patch = read_size(settings, "patch_size")
    if not isinstance(patch, tuple) or len(set(patch)) > 1:
        raise settings.refusal("patch_size", "where a recipe needs a square")
    return sam(settings) | {"size_rule": "pixtral", "multiple_of": patch[0]}


def glpn(settings: Settings) -> Resize:
    return {"size_rule": "glpn", "multiple_of": settings.length("size_divisor")}
