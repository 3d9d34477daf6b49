"""`pytensor inspect`: a model's ports, or the tensors in a file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

import pytensor as pt
from pytensor.cli._inputs.paths import IMAGE_SUFFIXES
from pytensor.cli._options import model_options
from pytensor.cli._results.describing import Json, facts, labels, spelled
from pytensor.cli._text import plain_warnings, say, say_json, say_table
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of
from pytensor.memory.text import counted, size_text

_LONGEST_VALUE = 100  # some models keep all their class names in one entry of the metadata


@click.command()
@click.argument("path", metavar="MODEL|FILE", type=click.Path(path_type=Path))
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@plain_warnings()
def inspect(
    path: Path, service: str | None, options: tuple[tuple[str, Any], ...], as_json: bool
) -> None:
    """Print a model's ports, or the tensors in a file.

    FILE is .npy, .npz, .safetensors or an image.
    """
    if service is None and path.suffix.lower() in (*TENSOR_SUFFIXES, *IMAGE_SUFFIXES):
        found, say_text = _describe_file(path), _say_file
    else:
        found, say_text = _describe_model(path, service, dict(options)), _say_model
    (say_json if as_json else say_text)(found)


def _describe_file(path: Path) -> Json:
    kind = kind_of(path)
    tensors = [
        {"name": name if kind.has_names else None, **facts(info), "nbytes": info.nbytes}
        for name, info in kind.describe(path).items()
    ]
    return {"file": str(path), "tensors": tensors}


def _say_file(found: Json) -> None:
    tensors = found["tensors"]
    total = size_text(sum(tensor["nbytes"] for tensor in tensors))
    say(f"{found['file']}: {counted(len(tensors), 'tensor')}, {total}", bold=True)
    rows = [(t["name"] or "", spelled(t), size_text(t["nbytes"]), labels(t)) for t in tensors]
    say_table(rows, right=[2])


def _describe_model(path: Path, service: str | None, options: dict[str, Any]) -> Json:
    with pt.Computation.load(path, service, options=options) as model:
        shape = model.program_shape
        return {
            "model": str(path),
            "service": model.service,
            "inputs": [
                {"name": port.name, **facts(port), "optional": port.name in shape.optional}
                for port in shape.parameters
            ],
            "outputs": [{"name": port.name, **facts(port)} for port in shape.results],
            "metadata": model.metadata,
        }


def _say_model(found: Json) -> None:
    say(f"{found['model']}, in {found['service']}", bold=True)
    sections = {
        "Inputs": [_port_row(port) for port in found["inputs"]],
        "Outputs": [_port_row(port) for port in found["outputs"]],
        "Metadata": list(_metadata_rows(found["metadata"])),
    }
    for title, rows in sections.items():
        say()
        say(title, bold=True)
        say_table(rows or [("none",)])


def _port_row(port: Json) -> tuple[str, ...]:
    return port["name"], spelled(port), labels(port), "optional" if port.get("optional") else ""


def _metadata_rows(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, ...]]:
    for key, value in metadata.items():
        if isinstance(value, Mapping):
            yield from _metadata_rows(value, f"{prefix}{key}.")
            continue
        text = ", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
        if text and value is not None:
            yield f"{prefix}{key}", text[:_LONGEST_VALUE] + "..." * (len(text) > _LONGEST_VALUE)
