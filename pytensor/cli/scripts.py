"""What the commands that run a user's script or module share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_SCRIPT = click.Path(exists=True, dir_okay=False)


def runs_script(function: Callable[..., None]) -> click.Command:
    """The command `[OPTIONS] (SCRIPT | -m MODULE) [ARGS]...`. What follows either is its own.

    `function` is given `program`, the arguments that make Python run it, and `args`.
    """

    @wraps(function)
    def with_program(script: str, is_module: bool, **others: Any) -> None:
        if not is_module:
            _SCRIPT.convert(script, arguments[0], click.get_current_context())
        function(program=["-m" if is_module else "--", script], **others)

    arguments: list[click.Parameter] = [
        click.Argument(["script"]),
        click.Argument(["args"], nargs=-1, type=click.UNPROCESSED),
        click.Option(
            ["-m", "is_module"], is_flag=True, help="SCRIPT is a module, as in python -m."
        ),
    ]
    settings = {"allow_interspersed_args": False}
    return click.command(params=list(arguments), context_settings=settings)(with_program)
