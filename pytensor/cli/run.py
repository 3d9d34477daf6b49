"""`pytensor run`: a model on images, arrays or text."""

from __future__ import annotations

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

import pytensor as pt
from pytensor.cli import flags
from pytensor.cli.account import Account, say_account
from pytensor.cli.inputs.feeds import Feed
from pytensor.cli.inputs.paths import by_number
from pytensor.cli.inputs.preprocessing import folders_of
from pytensor.cli.inputs.sources import Sources
from pytensor.cli.inputs.steps import Steps
from pytensor.cli.results.class_names import find_class_names
from pytensor.cli.results.describing import note_unusable_outputs
from pytensor.cli.results.saving import check_out
from pytensor.cli.running.loading import ModelSpec
from pytensor.cli.running.runner import Runner
from pytensor.cli.text import Json, complain, format_share, plain_warnings, say_heading, say_json
from pytensor.comparing.values import require_usable_outputs, usable_ports
from pytensor.display import counted
from pytensor.programs.batching import why_rows_mix

_LARGEST_BATCH, _MOST_JOBS = 65536, 256
_SOME_SKIPPED, _ALL_SKIPPED = 1, 2
_FIRST_RUN = "a first run, which is slower: `pytensor bench` times warm ones"


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@flags.preprocessing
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
    "--restart",
    is_flag=True,
    help="Restart a model that keeps state, before each file. This is the default.",
)
@click.option("--keep-state", is_flag=True, help="Let its state pass from one file to the next.")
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
@flags.threads
@flags.service
@flags.loading
@plain_warnings()
def run(
    model_path: Path,
    inputs: tuple[str, ...],
    layouts: tuple[str, ...],
    batch: int | None,
    jobs: int,
    restart: bool,
    keep_state: bool,
    top: int | None,
    out: Path | None,
    as_json: bool,
    threads: int | None,
    service: str | None,
    options: tuple[tuple[str, Any], ...],
    cache: Path | None,
    **preprocessing: Any,
) -> None:
    """Run a model on images, arrays or text.

    An INPUT is an image, a .npy, .npz or .safetensors file, a text file, or a folder. Write
    NAME=PATH if the model has several inputs. An image is turned upright and fitted to the input's
    size. Classes are named from a config.json beside the recipe or the model. The results are
    followed by an account of time and memory.

    \b
      pytensor run resnet.onnx cat.jpg --scale 1/255 --top 3
      pytensor run resnet.onnx photos/ --recipe preprocessor_config.json --batch 8
      pytensor run bert.onnx ids=ids.npy mask=mask.npy --out results.npz
    """
    if restart and keep_state:
        raise pt.ArgumentError("give --restart or --keep-state, not both")
    steps = Steps.from_options(**preprocessing)
    spec = ModelSpec(model_path, service, threads, dict(options), cache)
    if batch or jobs > 1 or any(map(os.path.isdir, inputs)):
        spec = spec.tuned_for_many_files(jobs)
    account = Account()
    with account.stage("load"):
        model = spec.load()
    with model:
        shape = model.program_shape
        require_usable_outputs(shape)
        note_unusable_outputs(shape)
        if out:
            check_out(out, usable_ports(shape.results))
        sources = Sources.find(
            model_path, shape, inputs, steps, layouts, account, always_varies=batch is not None
        )
        recipe = preprocessing["recipe"]
        names = find_class_names([*([recipe.parent] if recipe else []), *folders_of(model_path)])
        runner = Runner(model, sources, account, top, out, as_json, names)
        if sources.varying is None:
            report = {"model": str(model_path), "service": model.service, **runner.run_once()}
        else:
            size = _batch_size(sources.feeds[sources.varying], batch)
            keeps_state = model.is_stateful and len(sources.files) > 1
            if keeps_state:
                _explain_state(model, sources.files, restart, keep_state, max(batch or 1, jobs))
                size = jobs = 1
            elif size > 1 and len(sources.files) > 1:
                _warn_of_mixing(model, model_path, sources.feeds[sources.varying])
            skipped = runner.run_each(size, jobs, restarts=keeps_state and not keep_state)
    figures = account.close()

    runner.losses.warn_of_clipping()
    if sources.varying is not None:
        _conclude(runner, skipped, figures)
    elif as_json:
        say_json(report | {"account": figures})
    else:
        _say_ending(figures, _FIRST_RUN, out)


def _batch_size(feed: Feed, wanted: int | None) -> int:
    forced = feed.fixed_batch if feed.batch_axis is not None else 1
    if forced and wanted and wanted != forced:
        complain(f"Note: input {feed.name!r} is {feed.port}, so each batch is of {forced}")
    return forced or wanted or 1


def _explain_state(
    model: pt.Computation, files: list[str], restart: bool, keep_state: bool, at_once: int
) -> None:
    if not (restart or keep_state):
        complain(
            f"Warning: {model.name!r} keeps state between runs, so it is restarted before each "
            "file, as by --restart. Give --keep-state if the files are one sequence."
        )
    if at_once > 1:
        complain(f"Note: {model.name!r} keeps state, so files run one at a time")
    if keep_state and files == sorted(files) != sorted(files, key=by_number):
        complain(
            "Warning: the files run in the order given, in which 10 comes before 2, as a shell "
            "sorts them. Give their folder to run them by number."
        )


def _warn_of_mixing(model: pt.Computation, path: Path, feed: Feed) -> None:
    if reason := why_rows_mix(model, path):
        way_out = "Run one file at a time" if feed.fixed_batch else "Use --batch 1"
        complain(
            f"Warning: with {model.name!r}, each file's results depend on the others in its "
            f"batch, since {reason}. {way_out} for results that do not."
        )


def _say_ending(figures: Json, run_note: str, saved: Path | None) -> None:
    say_account(figures, run_note)
    if saved:
        say_heading(f"Saved {saved}")


def _conclude(runner: Runner, skipped: int, figures: Json) -> None:
    """With --json, standard output has only the files' lines."""
    count, ignored, losses = len(runner.sources.files), runner.sources.ignored, runner.losses
    if skipped == count:
        complain(f"Error: no file gave a result, of {count}")
        raise click.exceptions.Exit(_ALL_SKIPPED)
    parts = [f"{counted(count - skipped, 'file')} done"]
    parts += [f"{skipped} skipped"] * bool(skipped)
    parts += [f"{ignored} of other kinds left out"] * bool(ignored)
    parts += [
        f"{format_share(share)} of {name!r} clipped" for name, share in losses.clipped.items()
    ]
    with redirect_stdout(sys.stderr if runner.as_json else sys.stdout):
        say_heading(", ".join(parts))
        _say_ending(figures, f"with {_FIRST_RUN}", runner.out)
    if skipped:
        raise click.exceptions.Exit(_SOME_SKIPPED)
