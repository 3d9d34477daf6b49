"""The kinds of value that options take, and the options that several commands share."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from pytensor.image.choices import CHOICES

_Command = TypeVar("_Command", bound=Callable[..., Any])

_LONGEST_SECONDS = 86400


def numbers(text: str) -> tuple[float, ...]:
    """Such as "0.485,0.456,0.406" or "1/255"."""
    try:
        return tuple(map(_number, text.split(",")))
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(
            f"{text!r} is not a number (0.5), a fraction (1/255), or one for each channel "
            "(0.5,0.4,0.3)"
        ) from None


def _name_and_numbers(text: str) -> tuple[str | None, tuple[float, ...]]:
    name, equals, values = text.rpartition("=")
    return name if equals else None, numbers(values)


def _number(text: str) -> float:
    above, slash, below = text.partition("/")
    value = float(above) / (float(below) if slash else 1)
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def number_from(low: float, high: float) -> Callable[[str], float]:
    """Unlike click's ranges, it refuses NaN."""

    def number(text: str) -> float:
        if not low <= float(text) <= high:
            wanted = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise click.BadParameter(f"{text} is not {wanted}")
        return float(text)

    return number


seconds = number_from(0.001, _LONGEST_SECONDS)


def _whole_numbers(text: str, example: str, least: int = 0) -> tuple[int, ...]:
    parts = re.split(r"[,x]", text) if text else []
    if not all(re.fullmatch(r" *[0-9]{1,12} *", part) and int(part) >= least for part in parts):
        raise click.BadParameter(f"{text!r} is not valid: give whole numbers, such as {example}")
    return tuple(map(int, parts))


def thread_counts(text: str) -> tuple[int, ...]:
    return _whole_numbers(text, "2 or 1,2,4", least=1)


def _name_and_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, equals, shape = text.rpartition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not NAME=SHAPE, such as input_ids=1,128")
    return name, _whole_numbers(shape, "1,128")


def _name_and_size(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(.+)=([0-9]{1,12})", text)
    if found is None:
        raise click.BadParameter(f"{text!r} is not NAME=SIZE, such as batch=8")
    return found[1], int(found[2])


def _width_by_height(text: str) -> tuple[int | None, int | None]:
    found = re.fullmatch(r"([1-9]\d{0,8})?([xX]([1-9]\d{0,8})?)?", text)
    if found is None or not (found[1] or found[3]):
        raise click.BadParameter(
            f"{text!r} is not WIDTHxHEIGHT, such as 640x480 or x48, or one number for both"
        )
    width, height = found[1], found[3] if found[2] else found[1]
    return int(width) if width else None, int(height) if height else None


def _pixel_values(text: str) -> tuple[int, ...]:
    values = _whole_numbers(text, "114 or 124,116,104")
    if not values or max(values) > 255:
        raise click.BadParameter(f"{text!r} is not from 0 to 255")
    return values


def _colour(text: str) -> tuple[int, ...] | str:
    from PIL import ImageColor

    if text.lower() == "none":
        return "none"
    try:
        colour = ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() else text)
    except ValueError:
        colour = None
    if colour is None or len(colour) != 3 or max(colour) > 255:
        raise click.BadParameter(f"{text!r} is not a colour, such as white, #808080 or 255,255,0")
    return colour


def key_and_value(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE")
    try:
        is_json = re.match(r"[\[{]|(\d+|true|false)$", value)
        return key, json.loads(value) if is_json else value
    except ValueError as error:
        raise click.BadParameter(f"{value!r} is not JSON: {error}") from None


def _combine_options(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _for_each_input(flag: str, values: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(
        flag, type=_name_and_numbers, multiple=True, metavar=f"[NAME=]{values}", help=meaning
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
service = click.option(
    "--service", metavar="NAME", help="The runtime, if not the usual one for the file's suffix."
)
threads = click.option(
    "--threads", type=int, metavar="N", help="How many threads the runtime may use."
)
loading = _combine_options(
    click.option(
        "--option",
        "options",
        type=key_and_value,
        multiple=True,
        metavar="KEY=VALUE",
        help="An option of the runtime, such as signature=predict. A list or dict is JSON.",
    ),
    click.option(
        "--cache",
        type=click.Path(path_type=Path),
        metavar="FOLDER",
        help="Keep the prepared model here, so that later loads are quick and share its weights.",
    ),
)
random_sizes = _combine_options(
    click.option(
        "--shape",
        "shapes",
        type=_name_and_shape,
        multiple=True,
        metavar="NAME=1,128",
        help="The shape of a random input, where the model leaves it open.",
    ),
    click.option(
        "--dim",
        "dims",
        type=_name_and_size,
        multiple=True,
        metavar="NAME=N",
        help="The size of an open dimension, in every random input. 'batch' is any batch axis.",
    ),
)
# A command takes these as **preprocessing, and passes them to `Steps.from_options`.
preprocessing = _combine_options(
    click.option(
        "--recipe",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Prepare images as this file says, such as the model's preprocessor_config.json. "
        "The next options override it.",
    ),
    _for_each_input(
        "--scale", "S", "Multiply values by this, such as 1/255. NAME= picks an input."
    ),
    _for_each_input("--mean", "A,B,C", "Then subtract this."),
    _for_each_input("--std", "A,B,C", "Then divide by this."),
    click.option(
        "--bgr", is_flag=True, help="The model takes blue first. So do --mean, --std and --pad."
    ),
    click.option(
        "--size",
        type=_width_by_height,
        metavar="WxH",
        help="Fit images to this, where the model leaves the size open. x48 keeps the aspect.",
    ),
    click.option(
        "--fit",
        type=click.Choice(list(CHOICES["fit"])),
        help="What to do with an image of another aspect. The default, cover, crops it.",
    ),
    click.option(
        "--filter",
        type=click.Choice(list(CHOICES["filter"])),
        metavar="NAME",
        help=f"Whose resizing to match: {', '.join(CHOICES['filter'])}. The default is "
        "pillow-bicubic.",
    ),
    click.option(
        "--short-side",
        type=click.IntRange(1),
        metavar="N",
        help="Resize the short side to this, then cut out the centre. It implies --fit crop.",
    ),
    click.option(
        "--pad", type=_pixel_values, metavar="V", help="The pixel value of padding, or A,B,C."
    ),
    click.option(
        "--background",
        type=_colour,
        metavar="COLOUR",
        help="Lay transparent images over this, such as black or 255,255,0. The default is white, "
        "and none drops the alpha.",
    ),
    click.option(
        "--draft",
        is_flag=True,
        help="Decode JPEGs as small as the resize allows. It is faster, and pixels move a little.",
    ),
    click.option(
        "--layout",
        "layouts",
        multiple=True,
        metavar="[NAME=]L",
        help="The input's axes, such as NCHW, where its shape leaves them in doubt.",
    ),
)
