"""`pytensor profile`: what a script's memory did."""

import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from pytensor.cli._results.plots import check_plot
from pytensor.cli._scripts import runs_script
from pytensor.cli._text import say
from pytensor.errors import ArgumentError
from pytensor.memory.summary import summary

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_START = "from pytensor.memory.profiling import main; main()"


@runs_script
@click.option("--plot", type=_OUTPUT, metavar="FILE.png", help="Draw memory over time, by owner.")
@click.option("--trace", type=_OUTPUT, metavar="FILE.json", help="Write a trace for Perfetto.")
def profile(script: str, args: tuple[str, ...], plot: Path | None, trace: Path | None) -> None:
    """Run a script, and show where its memory went.

    It prints the peak, growth by source line, implicit copies and leaks, even after Ctrl-C or a
    crash. Options go before the script. The exit status is the script's.
    """
    _check_outputs(Path(script), plot, trace)
    for option, given in (("--plot", plot), ("--trace", trace)):
        if given is None and any(arg.partition("=")[0] == option for arg in args):
            click.echo(f"{option} follows the script, so it is passed to the script.", err=True)
    with tempfile.TemporaryDirectory(prefix="pytensor-") as folder:
        result = Path(folder, "profile")
        status = _run([sys.executable, "-P", "-c", _START, result, trace or "", script, *args])
        found = pickle.loads(result.read_bytes()) if result.exists() else None
    if status < 0:
        click.echo(f"The script was killed: {signal.strsignal(-status)}.", err=True)
    if found is not None:
        for line in ["", *summary(found)]:
            say(line)
        if plot:
            from pytensor.memory.plotting import draw

            draw(found.history, Path(script).name, plot)
    click.get_current_context().exit(status if status >= 0 else 128 - status)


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


def _run(command: list[str | Path]) -> int:
    """Outlives the script, however that is stopped. A terminal sends it Ctrl-C by itself."""
    with subprocess.Popen(command, close_fds=False) as child:
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: child.terminate()),
        }
        try:
            return child.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
