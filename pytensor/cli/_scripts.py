"""What the commands that run a user's script share."""

from collections.abc import Callable

import click


def runs_script(function: Callable[..., None]) -> click.Command:
    """The command `[OPTIONS] SCRIPT [ARGS]...`. Whatever follows the script is the script's."""
    arguments: list[click.Parameter] = [
        click.Argument(["script"], type=click.Path(exists=True, dir_okay=False)),
        click.Argument(["args"], nargs=-1, type=click.UNPROCESSED),
    ]
    settings = {"allow_interspersed_args": False}
    return click.command(params=arguments, context_settings=settings)(function)
