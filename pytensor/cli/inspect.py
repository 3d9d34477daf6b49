"""`pytensor inspect`: what is in a model, or in a file of tensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import pytensor as pt
from pytensor.cli import flags
from pytensor.cli.inputs.paths import IMAGE_SUFFIXES
from pytensor.cli.results.describing import (
    describe_other_type,
    describe_type,
    format_labels,
    format_type_of,
)
from pytensor.cli.running.loading import ModelSpec
from pytensor.cli.text import (
    Json,
    complain,
    format_error,
    plain_warnings,
    say,
    say_heading,
    say_json,
    say_table,
)
from pytensor.display import counted, size_text
from pytensor.formats.entries import Unreadable
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of
from pytensor.formats.picture_file import PictureFile
from pytensor.image import Recipe
from pytensor.image.c_text import as_c_source
from pytensor.image.rust_text import as_rust_source
from pytensor.services.facts import DeclaredPort, Facts, read_facts

_LONGEST_VALUE = 100  # some models keep all their class names in one entry of the metadata
_FACT_KEYS = ("format", "opset", "parameters", "operators", "external_data", "is_stateful")


@click.command()
@click.argument("path", metavar="MODEL|FILE", type=click.Path(path_type=Path))
@flags.service
@flags.loading
@flags.as_json
@click.option(
    "--c",
    "as_c",
    is_flag=True,
    help="FILE is a recipe, such as preprocessor_config.json: print it for C and C++.",
)
@click.option("--rust", "as_rust", is_flag=True, help="The same, for the Rust crate.")
@plain_warnings()
def inspect(
    path: Path,
    service: str | None,
    options: tuple[tuple[str, Any], ...],
    cache: Path | None,
    as_json: bool,
    as_c: bool,
    as_rust: bool,
) -> None:
    """Show what is in a model, or in a file of tensors.

    For a model: its inputs and outputs, parameters, operators and metadata. Of one that cannot be
    loaded it shows what the file says, and then the reason. FILE is .npy, .npz, .safetensors or an
    image; or, with --c or --rust, a published or saved recipe.
    """
    if as_c or as_rust:
        if as_json or service or options or cache or as_c == as_rust:
            raise pt.ArgumentError("--c and --rust print a recipe file, and take no other option")
        as_source = as_c_source if as_c else as_rust_source
        click.echo(as_source(asdict(Recipe.from_file(path))), nl=False)
        return
    if service is None and path.suffix.lower() in (*TENSOR_SUFFIXES, *IMAGE_SUFFIXES):
        (say_json if as_json else _say_file)(_describe_file(path))
        return
    found, failure = _describe_model(ModelSpec(path, service, None, dict(options), cache))
    (say_json if as_json else _say_model)(found)
    if failure is not None:
        raise failure


def _describe_file(path: Path) -> Json:
    kind, tensors = kind_of(path), []
    for name, entry in kind.describe(path).items():
        if isinstance(entry, Unreadable):
            found = describe_other_type(entry.type, entry.shape) | {
                "error": format_error(entry.error)
            }
        else:
            found = describe_type(entry)
        tensors.append({"name": name if kind.has_names else None, **found, "nbytes": entry.nbytes})
    return {"file": str(path), "tensors": tensors, "frames": _count_frames(path)}


def _count_frames(path: Path) -> int | None:
    if path.suffix.lower() in TENSOR_SUFFIXES:
        return None
    return PictureFile(path).count_frames()


def _say_file(found: Json) -> None:
    tensors = found["tensors"]
    total = size_text(sum(tensor["nbytes"] for tensor in tensors))
    say(f"{found['file']}: {counted(len(tensors), 'tensor')}, {total}", bold=True)
    rows = []
    for each in tensors:
        note = "pytensor.load cannot read it" if "error" in each else format_labels(each)
        rows.append((each["name"] or "", format_type_of(each), size_text(each["nbytes"]), note))
    say_table(rows, right=[2])
    if (found["frames"] or 1) > 1:
        say(f"It has {found['frames']} pages or frames, of which this is the first.")


def _describe_model(spec: ModelSpec) -> tuple[Json, pt.Error | None]:
    """With the error of loading it, if the file itself could still be read."""
    loaded, failure, facts = Json(), None, None
    try:
        with spec.load() as model:
            loaded = _describe_loaded(model)
    except (pt.ArgumentError, pt.UnknownNameError):  # the command line is at fault
        raise
    except pt.Error as error:
        failure = error
    try:
        facts = read_facts(spec.service_name, spec.path, spec.options)
    except (pt.Error, OSError) as error:
        if failure is None:
            complain(f"Note: its parameters and operators are unknown: {format_error(error)}")
    if failure is not None and facts is None:
        raise failure
    found: Json = {"model": str(spec.path), "service": spec.service_name}
    found |= _describe_facts(facts) if facts else dict.fromkeys(_FACT_KEYS)
    return found | {"metadata": {}} | loaded | {"error": failure and format_error(failure)}, failure


def _describe_loaded(model: pt.Computation) -> Json:
    shape = model.program_shape
    return {
        "inputs": [
            {"name": port.name, **describe_type(port), "optional": port.name in shape.optional}
            for port in shape.parameters
        ],
        "outputs": [{"name": port.name, **describe_type(port)} for port in shape.results],
        "metadata": model.metadata,
        "is_stateful": model.is_stateful,
    }


def _describe_facts(facts: Facts) -> Json:
    def describe_port(port: DeclaredPort) -> Json:
        return {"name": port.name, **describe_other_type(port.type, port.shape)}

    counts, sizes = facts.parameter_counts, facts.parameter_bytes
    by_dtype = {name: {"count": counts[name], "nbytes": size} for name, size in sizes.most_common()}
    return {
        "inputs": [describe_port(port) | {"optional": False} for port in facts.inputs],
        "outputs": [describe_port(port) for port in facts.outputs],
        "format": facts.format,
        "opset": facts.opsets,
        "parameters": {"count": counts.total(), "nbytes": sizes.total(), "by_dtype": by_dtype},
        "operators": dict(sorted(facts.operators.items(), key=lambda each: (-each[1], each[0]))),
        "external_data": [{"file": name, "nbytes": n} for name, n in facts.external_files.items()],
        "is_stateful": facts.is_stateful,
    }


def _say_model(found: Json) -> None:
    state = f"which {found['service']} cannot load" if found["error"] else f"in {found['service']}"
    say(f"{found['model']}, {state}", bold=True)
    for title, ports in (("Inputs", found["inputs"]), ("Outputs", found["outputs"])):
        if ports or not found["error"]:
            say_heading(title)
            say_table([_port_row(port) for port in ports] or [("none",)])
    say_heading("Model")
    say_table(_model_rows(found))
    if parameters := found["parameters"]:
        say_heading(f"Parameters: {parameters['count']:,}, in {size_text(parameters['nbytes'])}")
        by_dtype = parameters["by_dtype"].items()
        rows = [(name, f"{each['count']:,}", size_text(each["nbytes"])) for name, each in by_dtype]
        say_table(rows, right=[1, 2])
        say_heading(f"Operators: {sum(found['operators'].values()):,}")
        say_table(found["operators"].items(), right=[1])
    if not found["error"]:
        say_heading("Metadata")
        say_table(list(_metadata_rows(found["metadata"])) or [("none",)])


def _port_row(port: Json) -> tuple[str, ...]:
    optional = "optional" if port.get("optional") else ""
    return port["name"], format_type_of(port), format_labels(port), optional


def _model_rows(found: Json) -> Iterator[tuple[str, str]]:
    if found["format"]:
        yield "format", found["format"]
    if found["opset"]:
        yield "opset", ", ".join(f"{domain} {n}" for domain, n in found["opset"].items())
    for each in found["external_data"] or ():
        size = "missing" if each["nbytes"] is None else size_text(each["nbytes"])
        yield "external data", f"{each['file']} ({size})"
    if found["is_stateful"] is not None:
        yield "keeps state", "yes" if found["is_stateful"] else "no"


def _metadata_rows(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, ...]]:
    for key, value in metadata.items():
        if isinstance(value, Mapping):
            yield from _metadata_rows(value, f"{prefix}{key}.")
            continue
        text = ", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
        if text and value is not None:
            yield f"{prefix}{key}", text[:_LONGEST_VALUE] + "..." * (len(text) > _LONGEST_VALUE)
