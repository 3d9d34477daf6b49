"""`pytensor compare`: whether a converted model still gives the reference's answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import pytensor as pt
from pytensor.cli import flags
from pytensor.cli.account import Account
from pytensor.cli.inputs.paths import split_name
from pytensor.cli.inputs.sources import Sources, read_layouts
from pytensor.cli.inputs.steps import Steps
from pytensor.cli.results.comparisons import describe_comparison, say_comparison
from pytensor.cli.results.describing import note_unusable_outputs
from pytensor.cli.results.plots import check_plot, draw_errors
from pytensor.cli.running.loading import ModelSpec, share_settings
from pytensor.cli.running.side_by_side import add_files, add_random_samples
from pytensor.cli.text import complain, plain_warnings, say_json
from pytensor.comparing.models import RANDOM_SAMPLES
from pytensor.comparing.pairing import Pairing
from pytensor.comparing.tally import Limits, Tally
from pytensor.comparing.values import is_text
from pytensor.display import counted
from pytensor.programs.shape import by_name, with_layouts

_FAILED = 1


@click.command()
@click.argument("reference", type=click.Path(path_type=Path))
@click.argument("other", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option(
    "--atol",
    type=flags.number_from(0, math.inf),
    metavar="E",
    help="Fail if any value is further than this from the reference's.",
)
@click.option(
    "--min-cosine",
    type=flags.number_from(-1, 1),
    metavar="C",
    help="Fail if the cosine between the two results of any file is below this.",
)
@click.option(
    "--min-agreement",
    type=flags.number_from(0, 1),
    metavar="A",
    help="Fail if the top class is the same for a smaller share than this, such as 0.98.",
)
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME[=OTHER]",
    help="Compare only these outputs of the reference, each with the one named after it, if any.",
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Draw the spread of the errors.",
)
@flags.as_json
@flags.preprocessing
@flags.random_sizes
@click.option(
    "--samples",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many random samples to use. The default is {RANDOM_SAMPLES}.",
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Their seed. The default is 0.")
@flags.threads
@flags.service
@flags.loading
@click.option("--other-service", metavar="NAME", help="As --service, for OTHER alone.")
@click.option(
    "--other-option",
    "other_options",
    type=flags.key_and_value,
    multiple=True,
    metavar="KEY=VALUE",
    help="As --option, for OTHER alone.",
)
@click.option(
    "--other-layout",
    "other_layouts",
    multiple=True,
    metavar="[NAME=]L",
    help="The axes of OTHER's port. --layout gives the reference's. Either may name an output.",
)
@plain_warnings()
def compare(
    reference: Path,
    other: Path,
    inputs: tuple[str, ...],
    atol: float | None,
    min_cosine: float | None,
    min_agreement: float | None,
    outputs: tuple[str, ...],
    plot: Path | None,
    as_json: bool,
    layouts: tuple[str, ...],
    shapes: tuple[tuple[str, tuple[int, ...]], ...],
    dims: tuple[tuple[str, int], ...],
    samples: int | None,
    seed: int | None,
    threads: int | None,
    service: str | None,
    options: tuple[tuple[str, Any], ...],
    cache: Path | None,
    other_service: str | None,
    other_options: tuple[tuple[str, Any], ...],
    other_layouts: tuple[str, ...],
    **preprocessing: Any,
) -> None:
    """Check that two models give the same answers.

    Both get the same real values, each in its own layout and quantization. INPUTs are as for `run`,
    by the reference's names; with none, the values are seeded random ones. The exit status is 1
    past a limit, and always after a skipped file, a NaN or shapes that differ.

    \b
      pytensor compare model.onnx model_int8.tflite photos/ --scale 1/255 --min-cosine 0.99
      pytensor compare model.tflite model.tflite --other-service onert --atol 1e-4
    """
    limits = Limits(atol, min_cosine, min_agreement)
    steps = Steps.from_options(**preprocessing)
    if inputs and (shapes or dims or samples or seed is not None):
        raise pt.ArgumentError("--shape, --dim, --samples and --seed are for random inputs")
    if not inputs and steps:
        complain("Note: no INPUT is given, so the preprocessing options have no effect")
    if plot:
        check_plot(plot)
        if plot.resolve() in (Path(each).resolve() for each in inputs):
            raise pt.ArgumentError(f"the plot would replace {str(plot)!r}: give another --plot")
    specs = [
        ModelSpec(reference, service, cache=cache),
        ModelSpec(other, other_service or service, options=dict(other_options), cache=cache),
    ]
    specs = share_settings(specs, threads, dict(options))

    with ExitStack() as stack:
        first, second = (stack.enter_context(spec.load()) for spec in specs)
        ours, theirs = (
            _shape_with_layouts(first, layouts),
            _shape_with_layouts(second, other_layouts),
        )
        pairing = Pairing(ours, theirs, _read_outputs(outputs, ours))
        if not outputs:
            note_unusable_outputs(ours)
        tally = Tally(pairing, keeps_spread=plot is not None)
        if inputs:
            sources = Sources.find(
                reference, pairing.shape, inputs, steps, (), Account(), always_varies=True
            )
            skipped = add_files(tally, (first, second), sources)
        else:
            seed, skipped, count = seed or 0, 0, samples or RANDOM_SAMPLES
            add_random_samples(tally, (first, second), dict(shapes), dict(dims), count, seed)
        sides = {
            side: {"model": str(spec.path), "service": model.service, "options": spec.options}
            for side, spec, model in zip(
                ("reference", "other"), specs, (first, second), strict=True
            )
        }

    found = tally.conclude(limits)
    if skipped:
        found = replace(found, failures=(*found.failures, f"{counted(skipped, 'file')} skipped"))
    report = sides | {"seed": seed, "skipped": skipped} | describe_comparison(pairing, found)
    if as_json:
        say_json(report)
    else:
        say_comparison(report)
    if plot:
        noun = "file" if inputs else "sample"
        draw_errors(plot, f"{other.name} against {reference.name}", tally.outputs, noun, atol)
    if found.failures:
        raise click.exceptions.Exit(_FAILED)


def _shape_with_layouts(model: pt.Computation, layouts: Sequence[str]) -> pt.ProgramShape:
    """A layout with no name is for the inputs that have as many axes, or else for the only one."""
    shape = model.program_shape
    inputs = {name: port for name, port in by_name(shape.parameters).items() if not is_text(port)}
    labels: dict[str, str] = {}
    for layout in layouts:
        fitting = [name for name, port in inputs.items() if len(port.shape or ()) == len(layout)]
        labels |= read_layouts([layout], by_name(shape.results) | inputs, fitting or [*inputs][:1])
    return with_layouts(shape, labels)


def _read_outputs(arguments: Sequence[str], shape: pt.ProgramShape) -> dict[str, str | None]:
    names = by_name(shape.results)
    pairs = ((None, each) if each in names else split_name(each, names) for each in arguments)
    return {name or rest: rest if name else None for name, rest in pairs}
