"""`pytensor bench`: how fast each model runs, and whether the difference is more than noise."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pytensor._core import system
from pytensor.cli import flags
from pytensor.cli.inputs.paths import split_name
from pytensor.cli.inputs.steps import Steps
from pytensor.cli.results.describing import format_type_of
from pytensor.cli.running.loading import ModelSpec, share_settings
from pytensor.cli.text import complain, progress_bar, say_json
from pytensor.cli.timing.contender import Contender
from pytensor.cli.timing.report import describe_timings, say_timings
from pytensor.comparing.samples import check_sizes_are_used
from pytensor.errors import ArgumentError

# Six is the fewest that can show a difference with 95% confidence.
_ROUNDS, _FEWEST_ROUNDS = 16, 6
_WARMING_ROUNDS = 2
_MOST_ROWS = 64
_SOME_FAILED, _ALL_FAILED = 1, 2


@click.command()
@click.argument(
    "paths", metavar="MODEL...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@flags.random_sizes
@click.option(
    "--input",
    "files",
    multiple=True,
    metavar="[NAME=]PATH",
    help="A file for an input, in place of random values. It is prepared as by `run`.",
)
@click.option(
    "--threads",
    type=flags.thread_counts,
    multiple=True,
    metavar="N[,N...]",
    help="How many threads the runtime may use. Each value gets a row.",
)
@click.option(
    "--service",
    "services",
    multiple=True,
    metavar="NAME",
    help="The runtime, if not the usual one. Repeat it for a row in each.",
)
@flags.loading
@click.option(
    "--seconds",
    type=flags.seconds,
    default="8",
    show_default=True,
    metavar="S",
    help="How long to run the models, all together.",
)
@click.option(
    "--timeout",
    type=flags.seconds,
    default="300",
    show_default=True,
    metavar="S",
    help="Give up on a model that takes longer to load, or for one run.",
)
@click.option("--operators", is_flag=True, help="List where the time goes (ONNX Runtime).")
@flags.as_json
@flags.preprocessing
def bench(
    paths: tuple[Path, ...],
    shapes: tuple[tuple[str, tuple[int, ...]], ...],
    dims: tuple[tuple[str, int], ...],
    files: tuple[str, ...],
    threads: tuple[tuple[int, ...], ...],
    services: tuple[str, ...],
    options: tuple[tuple[str, Any], ...],
    cache: Path | None,
    seconds: float,
    timeout: float,
    operators: bool,
    as_json: bool,
    layouts: tuple[str, ...],
    **preprocessing: Any,
) -> None:
    """Time models side by side.

    Each runs in a process of its own, on seeded random inputs. After warming up they take turns, so
    that a busy machine slows all alike. A difference that may be noise is called that.

    \b
      pytensor bench model.onnx model_int8.tflite --threads 2
      pytensor bench model.onnx --threads 1,2,4 --dim batch=8
      pytensor bench model.tflite --service litert --service onert
    """
    steps = Steps.from_options(**preprocessing)
    if not files and (steps or layouts):
        complain("Note: no --input is given, so the preprocessing options have no effect")
    counts = [count for each in threads for count in each]
    found = [Path(each) for path in paths for each in system.expand_wildcards(str(path))]
    specs = _list_rows(found, services, counts, dict(options), cache)
    with ExitStack() as closing:
        contenders = []
        with progress_bar(len(specs) + _WARMING_ROUNDS + _ROUNDS) as advance:
            for spec in specs:  # one at a time, so that each has the machine to itself
                contenders.append(Contender(spec, timeout, closing))
                contenders[-1].ask("load", spec=spec)
                advance()
            _check_names(contenders, dict(shapes), dict(dims))
            for each in contenders:
                if own_files := _files_for(each, contenders, files):
                    foreign = _foreign_inputs(each, contenders)
                    named = {name: own for name, own in steps.named.items() if name not in foreign}
                    own_steps = replace(steps, named=named)
                    each.ask("read_files", arguments=own_files, steps=own_steps, layouts=layouts)
                each.ask("fill_the_rest", shapes=dict(shapes), dims=dict(dims))
                each.ask("first_run")
            _take_turns(contenders, seconds, advance)
            for each in contenders:
                each.ask("memory")
                if operators:
                    each.ask("operators")
        _pass_on_remarks(contenders)
    rows = describe_timings(contenders)
    if as_json:
        say_json({"models": rows})
    else:
        say_timings(rows, with_operators=operators)
    if failed := sum(each.error is not None for each in contenders):
        raise click.exceptions.Exit(_ALL_FAILED if failed == len(rows) else _SOME_FAILED)


def _list_rows(
    paths: Sequence[Path],
    services: Sequence[str | None],
    counts: Sequence[int | None],
    options: dict[str, Any],
    cache: Path | None,
) -> list[ModelSpec]:
    models = [ModelSpec(path, name, cache=cache) for path in paths for name in services or [None]]
    if (total := len(models) * max(len(counts), 1)) > _MOST_ROWS:
        raise ArgumentError(f"that is {total} rows, each a process, and the most is {_MOST_ROWS}")
    by_count = [share_settings(models, count, options) for count in counts or [None]]
    # A service with no setting for threads gets one row.
    return [
        spec
        for variants in zip(*by_count, strict=True)
        for spec in (variants if variants[0].threads else variants[:1])
    ]


def _names_in_any_model(contenders: Sequence[Contender], key: str) -> set[str]:
    return {name for each in contenders for name in each.found.get(key, ())}


def _check_names(
    contenders: Sequence[Contender], shapes: Iterable[str], dims: Iterable[str]
) -> None:
    if not any(each.error for each in contenders):  # or the name may be the failed model's
        inputs, known_dims = (
            _names_in_any_model(contenders, k) for k in ("input_names", "dimension_names")
        )
        check_sizes_are_used(shapes, dims, sorted(inputs), known_dims)


def _foreign_inputs(one: Contender, everyone: Sequence[Contender]) -> set[str]:
    """Those that only other models have."""
    return _names_in_any_model(everyone, "input_names") - _names_in_any_model([one], "input_names")


def _files_for(one: Contender, everyone: Sequence[Contender], files: Sequence[str]) -> list[str]:
    foreign = _foreign_inputs(one, everyone)
    return [each for each in files if split_name(each, foreign)[0] is None]


def _take_turns(contenders: list[Contender], seconds: float, advance: Callable[[], None]) -> None:
    end = time.perf_counter() + seconds
    for number in range(-_WARMING_ROUNDS, _ROUNDS):
        running = [each for each in contenders if each.error is None]
        if not running or (number >= _FEWEST_ROUNDS and time.perf_counter() > end):
            return
        share = seconds / (_WARMING_ROUNDS + _ROUNDS) / len(running)
        for each in running[:: -1 if number % 2 else 1]:  # so that no model is always first
            each.take_turn(share * 0.85, is_timed=number >= 0)  # the rest goes on changing over
        advance()


def _pass_on_remarks(contenders: Sequence[Contender]) -> None:
    lines = []
    for each in contenders:
        lines += each.remarks()
        names, inputs = each.found.get("guessed", ()), each.found.get("inputs", {})
        if guessed := ", ".join(f"{name} {format_type_of(inputs[name])}" for name in names):
            lines.append(
                f"Note: {str(each.spec.path)!r} has open dimensions, so it was given {guessed}. "
                "--shape or --dim sets them."
            )
    for line in dict.fromkeys(lines):
        complain(line)
