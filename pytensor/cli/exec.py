"""`pytensor exec`: a command whose ONNX Runtime sessions take their memory from pytensor."""

import os
from pathlib import Path

import click

from pytensor._core import system
from pytensor.cli.children import environment_with_hook

_CANNOT_RUN, _NOT_FOUND = 126, 127  # as a shell reports them


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep prepared models here, so that all processes share one copy of the weights.",
)
@click.option(
    "--memory-limit",
    type=click.IntRange(0, 2**63 - 1),
    metavar="BYTES",
    help="The most that each session's runs and results may hold.",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def exec(cache: Path | None, memory_limit: int | None, command: tuple[str, ...]) -> None:
    """Run a program that uses onnxruntime, unchanged, on pytensor's memory.

    Its sessions have the speed of an arena, and give memory back when idle. This reaches every
    Python that COMMAND starts. Options go before COMMAND, and the exit status is its own.
    """
    settings = {"cache": cache and os.fspath(cache.absolute()), "memory_limit": memory_limit}
    environment = environment_with_hook(
        "exec", "pytensor.onnxruntime:_install_at_import", settings, after_importing="onnxruntime"
    )
    try:
        status = system.become(command, environment)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        click.echo(f"Error: cannot run {command[0]!r}: {reason}", err=True)
        status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
    click.get_current_context().exit(status)
