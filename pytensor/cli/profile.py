"""`pytensor profile`: what a script's memory did."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from pytensor._core import system
from pytensor.cli.children import environment_with_hook
from pytensor.cli.results.plots import check_plot
from pytensor.cli.scripts import runs_script
from pytensor.cli.text import say
from pytensor.errors import ArgumentError
from pytensor.profiler.summary import read_profiles, summary

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_PACKAGE = "pytensor.profiler"


@runs_script
@click.option("--plot", type=_OUTPUT, metavar="FILE.png", help="Draw memory over time, by owner.")
@click.option("--trace", type=_OUTPUT, metavar="FILE.json", help="Write a trace for Perfetto.")
def profile(
    program: list[str], args: tuple[str, ...], plot: Path | None, trace: Path | None
) -> None:
    """Run a script or a module, and show where its memory went.

    It names the lines that grow, with their callers, in every Python that the program starts, even
    after Ctrl-C or a crash. Options go before the script. The exit status is the script's.
    """
    _check_outputs(Path(program[-1]), plot, trace)
    for option, given in (("--plot", plot), ("--trace", trace)):
        if given is None and any(arg.partition("=")[0] == option for arg in args):
            click.echo(f"{option} follows the script, so it is passed to the script.", err=True)
    with tempfile.TemporaryDirectory(prefix="pytensor-", ignore_cleanup_errors=True) as folder:
        status = _run([sys.executable, *program, *args], _environment(folder, trace))
        profiles, process_count = read_profiles(Path(folder))
    if status != system.INTERRUPTED and (cause := system.cause_of_death(status)):
        click.echo(f"The script was killed: {cause}.", err=True)
    if profiles:
        for line in ["", *summary(profiles, process_count)]:
            say(line)
        if plot:
            from pytensor.profiler.plotting import draw

            process = f", process {profiles[0].process_id}" if process_count > 1 else ""
            draw(profiles[0].history, Path(program[-1]).name + process, plot)
    click.get_current_context().exit(system.status_for_shell(status))


def _environment(folder: str, trace: Path | None) -> dict[str, str]:
    settings = {"folder": folder, "trace_path": trace and str(trace.absolute())}
    for_sessions = environment_with_hook(
        "profile_sessions", f"{_PACKAGE}.sessions:watch", {}, after_importing="onnxruntime"
    )
    return for_sessions | environment_with_hook("profile", f"{_PACKAGE}.process:start", settings)


def _check_outputs(script: Path, plot: Path | None, trace: Path | None) -> None:
    """Before the script runs, since that may take hours."""
    taken = [script.resolve()]
    for path in filter(None, (plot, trace)):
        if not path.parent.is_dir():
            raise ArgumentError(f"cannot write {str(path)!r}: there is no such folder")
        if path.resolve() in taken or path.suffix == ".py":
            raise ArgumentError(f"{str(path)!r} is a script, or the other output: name a new file")
        taken.append(path.resolve())
    if plot:
        check_plot(plot)


def _run(command: list[str], environment: dict[str, str]) -> int:
    """Outlives the script, however that is stopped. A terminal sends it Ctrl-C by itself."""
    with subprocess.Popen(command, env=environment, close_fds=False) as child:
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: child.terminate()),
        }
        try:
            return child.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
