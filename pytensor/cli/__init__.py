"""The `pytensor` command. Each subcommand is the click command NAME in the module NAME."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from pytensor import Error, __version__
from pytensor._core import system
from pytensor.cli.text import format_error

__all__ = ["main"]

_COMMANDS = ("demo", "inspect", "run", "compare", "bench", "exec", "profile", "valgrind", "config")
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a command when it is asked for, and turns what it raises into an exit status."""

    def main(self, *arguments: Any, **named: Any) -> Any:
        """Click would expand wildcards and variables on Windows, even in a program's arguments."""
        return super().main(*arguments, windows_expand_args=False, **named)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if find_spec(f"{__name__}.{name}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except (Error, OSError, MemoryError) as error:
            if not (isinstance(error, OSError) and system.is_closed_pipe(error)):
                raise _BadInput(format_error(error)) from error
            # Python flushes stdout again as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_PIPE_CLOSED)
        return result


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="pytensor %(version)s")
def main() -> None:
    """Run models on your files, and see or limit the memory of your programs."""
