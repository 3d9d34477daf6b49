"""The kinds of value that options take, and the options that say how to load a model."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])


def numbers(text: str) -> tuple[float, ...]:
    """Such as "0.485,0.456,0.406" or "1/255"."""
    try:
        return tuple(map(_number, text.split(",")))
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(
            f"{text!r} is not a number (0.5), a fraction (1/255), or one for each channel "
            "(0.5,0.4,0.3)"
        ) from None


def _number(text: str) -> float:
    above, slash, below = text.partition("/")
    value = float(above) / (float(below) if slash else 1)
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def width_by_height(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,8})(?:[xX]([1-9]\d{0,8}))?", text)
    if found is None:
        raise click.BadParameter(
            f"{text!r} is not WIDTHxHEIGHT, such as 640x480, or one number for both"
        )
    return int(found[1]), int(found[2] or found[1])


def _key_and_value(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE")
    try:
        return key, json.loads(value) if re.match(r"[\[{]|\d+$", value) else value
    except ValueError as error:
        raise click.BadParameter(f"{value!r} is not JSON: {error}") from None


def model_options(command: _Command) -> _Command:
    service = click.option(
        "--service", metavar="NAME", help="The runtime, if not the usual one for MODEL's suffix."
    )
    option = click.option(
        "--option",
        "options",
        type=_key_and_value,
        multiple=True,
        metavar="KEY=VALUE",
        help="An option of the service, such as signature=predict. A list or dict is JSON.",
    )
    return service(option(command))
