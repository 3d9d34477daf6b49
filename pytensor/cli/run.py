"""`pytensor run`: a model on images or arrays."""

from __future__ import annotations

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

import pytensor as pt
from pytensor.cli._inputs.feeds import Feed, Preprocessing, make_feeds
from pytensor.cli._inputs.paths import assign, expand, varying
from pytensor.cli._options import model_options, numbers, width_by_height
from pytensor.cli._results.describing import Json, labels, say_results, spelled
from pytensor.cli._results.saving import check_out
from pytensor.cli._running.account import Account, say_account
from pytensor.cli._running.cores import share_cores
from pytensor.cli._running.runner import Runner
from pytensor.cli._text import complain, plain_warnings, say, say_json, say_table
from pytensor.memory.text import counted

_LARGEST_BATCH, _MOST_JOBS = 65536, 256
_SOME_SKIPPED, _ALL_SKIPPED = 1, 2


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@click.option("--scale", type=numbers, metavar="S", help="Multiply pixels by this, such as 1/255.")
@click.option("--mean", type=numbers, metavar="A,B,C", help="Then subtract this.")
@click.option("--std", type=numbers, metavar="A,B,C", help="Then divide by this.")
@click.option("--bgr", is_flag=True, help="The model takes blue first. So do --mean and --std.")
@click.option(
    "--layout",
    "layouts",
    multiple=True,
    metavar="[NAME=]L",
    help="The input's axes, such as NCHW, where its shape leaves them in doubt.",
)
@click.option(
    "--size",
    type=width_by_height,
    metavar="WxH",
    help="Fit images to this, where the model leaves the size open.",
)
@click.option(
    "--batch",
    type=click.IntRange(1, _LARGEST_BATCH),
    metavar="N",
    help="Run this many files at a time.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, _MOST_JOBS),
    default=1,
    metavar="N",
    help="Run this many batches at once, each with its own working memory.",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="Print each output's K largest values."
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Save the outputs by name, as .npz or .safetensors; or the only one as .npy.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON: a line for each file.")
@click.option("--threads", type=int, metavar="N", help="How many threads the runtime may use.")
@model_options
@plain_warnings()
def run(
    model_path: Path,
    inputs: tuple[str, ...],
    layouts: tuple[str, ...],
    batch: int | None,
    jobs: int,
    top: int | None,
    out: Path | None,
    as_json: bool,
    threads: int | None,
    service: str | None,
    options: tuple[tuple[str, Any], ...],
    **preprocessing: Any,
) -> None:
    """Run a model on images or arrays.

    An INPUT is an image, a .npy, .npz or .safetensors file, or a folder. Write NAME=PATH if the
    model has several inputs. An image is turned upright and fitted to the input's size. The results
    are followed by an account of time and memory.

    \b
      pytensor run resnet.onnx cat.jpg --scale 1/255 --top 3
      pytensor run resnet.onnx photos/ --scale 1/255 --batch 8 --json
      pytensor run bert.onnx ids=ids.npy mask=mask.npy --out results.npz
    """
    steps = Preprocessing(**preprocessing)
    if 0 in (steps.std or ()):
        raise pt.ArgumentError("--std divides, so it cannot be 0")
    settings = dict(options)
    if batch or jobs > 1 or any(map(os.path.isdir, inputs)):
        threads, settings = share_cores(model_path, service, jobs, threads, settings)
    account = Account()
    with account.stage("load"):
        model = pt.Computation.load(model_path, service, threads=threads, options=settings)
    with model:
        shape = model.program_shape
        if out:
            check_out(out, shape.results)
        paths = assign(shape, inputs)
        many = varying(paths, insist=batch is not None)
        single = {name: given[0] for name, given in paths.items() if name != many}
        ignored = 0
        if many is not None:
            paths[many], ignored = expand(paths[many])
        feeds = make_feeds(shape, paths, steps, layouts, account)
        runner = Runner(model, feeds, account, top, out, as_json)
        if many is None:
            report = {"model": str(model_path), "service": model.service, **runner.once(single)}
        else:
            size = _batch_size(feeds[many], batch)
            skipped = runner.over(many, paths[many], single, size, jobs)
    figures = account.close()

    if many is not None:
        _conclude(len(paths[many]), skipped, ignored, figures, runner)
    elif as_json:
        say_json(report | {"account": figures})
    else:
        _say_report(report, figures, out)


def _batch_size(feed: Feed, wanted: int | None) -> int:
    forced = feed.fixed_batch if feed.has_batch_axis else 1
    if forced and wanted and wanted != forced:
        complain(f"Note: input {feed.name!r} is {feed.port}, so each batch is of {forced}")
    return forced or wanted or 1


def _say_report(report: Json, figures: Json, out: Path | None) -> None:
    say(f"{report['model']}, in {report['service']}", bold=True)
    say_table(
        (name, spelled(given), labels(given), _origin(given))
        for name, given in report["inputs"].items()
    )
    say_results(report["outputs"])
    _say_ending(figures, out)


def _origin(given: Json) -> str:
    conversion = "" if given["file_dtype"] == given["dtype"] else f" ({given['file_dtype']})"
    return f"from {given['file']}{conversion}"


def _say_ending(figures: Json, saved: Path | None) -> None:
    say_account(figures)
    if saved:
        say()
        say(f"Saved {saved}", bold=True)


def _conclude(count: int, skipped: int, ignored: int, figures: Json, runner: Runner) -> None:
    """With --json, standard output has only the files' lines."""
    if skipped == count:
        complain(f"Error: no file gave a result, of {count}")
        raise click.exceptions.Exit(_ALL_SKIPPED)
    parts = [f"{counted(count - skipped, 'file')} done"]
    parts += [f"{skipped} skipped"] * bool(skipped)
    parts += [f"{ignored} of other kinds left out"] * bool(ignored)
    with redirect_stdout(sys.stderr if runner.as_json else sys.stdout):
        say()
        say(", ".join(parts), bold=True)
        _say_ending(figures, runner.out)
    if skipped:
        raise click.exceptions.Exit(_SOME_SKIPPED)
