"""What `compare` found, as JSON and as text."""

from __future__ import annotations

from dataclasses import asdict

from pytensor.cli.results.describing import describe_type, format_labels, format_type_of
from pytensor.cli.text import Json, format_share, say, say_heading, say_table
from pytensor.comparing.pairing import Pairing
from pytensor.comparing.report import Comparison
from pytensor.display import counted

_SIDES = ("reference", "other")
_WORST_SHOWN = 3


def describe_comparison(pairing: Pairing, found: Comparison) -> Json:
    inputs = {}
    for name, pair in pairing.inputs.items():
        clipped = found.clipped.get(name, (None, None))
        inputs[name] = {"reordered": pair.order is not None} | {
            side: {"name": port.name, **describe_type(port), "clipped": share}
            for side, port, share in zip(_SIDES, (pair.reference, pair.other), clipped, strict=True)
        }
    outputs = {
        name: asdict(output) | {"worst": [each._asdict() for each in output.worst]}
        for name, output in found.outputs.items()
    }
    return {
        "passed": found.passed,
        "failures": list(found.failures),
        "samples": found.samples,
        "inputs": inputs,
        "outputs": outputs,
    }


def say_comparison(report: Json) -> None:
    noun = "file" if report["seed"] is None else "random sample"
    seed = "" if report["seed"] is None else f", from seed {report['seed']}"
    say(f"Two models on {counted(report['samples'], noun)}{seed}", bold=True)
    say_table((side, f"{report[side]['model']}, in {report[side]['service']}") for side in _SIDES)

    say_heading("Inputs")
    rows = [_input_row(side, pair) for pair in report["inputs"].values() for side in _SIDES]
    say_table(rows or [("none",)])

    say_heading("Outputs")
    table = [("reference", "other", "largest error", "least cosine", "top-1 agreement")]
    for name, output in report["outputs"].items():
        other = output["other"] + " (reordered)" * output["reordered"]
        measures = output["max_abs_error"], output["min_cosine"], output["top1_agreement"]
        table.append((name, other, *_format_measures(*measures)))
    say_table(table, right=[2, 3, 4])

    for name, output in report["outputs"].items():
        if output["worst"] and report["samples"] > 1:
            say_heading(f"Worst for {name}")
            table = [(noun, "largest error", "cosine", "top-1 agreement", "")]
            for worst in output["worst"][:_WORST_SHOWN]:
                measures = worst["max_abs_error"], worst["cosine"], worst["top1_agreement"]
                table.append((worst["sample"], *_format_measures(*measures), ""))
            say_table(table, right=[1, 2, 3])

    if report["failures"]:
        say_heading("Failed")
        say_table((line,) for failure in report["failures"] for line in failure.splitlines())
    elif report["passed"]:
        say_heading("Passed")
    else:
        say()
        say("No limit was set: --atol, --min-cosine or --min-agreement makes this a check.")


def _input_row(side: str, pair: Json) -> tuple[str, ...]:
    port = pair[side]
    notes = [format_labels(port), "reordered" * (side == "other" and pair["reordered"])]
    notes += [] if port["clipped"] is None else [f"{format_share(port['clipped'])} clipped"]
    return side, port["name"], format_type_of(port), ", ".join(filter(None, notes))


def _format_measures(
    error: float | None, cosine: float | None, agreement: float | None
) -> tuple[str, str, str]:
    return (
        "-" if error is None else f"{error:.4g}",
        "-" if cosine is None else f"{cosine:.6f}",
        "-" if agreement is None else format_share(agreement),
    )
