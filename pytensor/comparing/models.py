"""Running two models side by side."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TypeAlias

import numpy as np

from pytensor.comparing.pairing import Pairing
from pytensor.comparing.report import Comparison
from pytensor.comparing.samples import (
    check_sizes_are_used,
    choose_shapes,
    dimension_names,
    random_values,
)
from pytensor.comparing.tally import Limits, Tally
from pytensor.comparing.values import Array, Value, real_values
from pytensor.errors import ArgumentError
from pytensor.programs.computation import Computation
from pytensor.programs.snapshot import Snapshot
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import Shape

Model: TypeAlias = Computation | str | os.PathLike[str] | bytes | Snapshot

RANDOM_SAMPLES = 8


def compare(
    reference: Model,
    other: Model,
    inputs: object = None,
    *,
    atol: float | None = None,
    min_cosine: float | None = None,
    min_agreement: float | None = None,
    outputs: Iterable[str] | Mapping[str, str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
) -> Comparison:
    """Run two models on the same values, and measure how far their outputs are apart.

    Each model gets the values in its own layout, dtype and quantization. Ports pair by name, and
    else by order. A model that keeps state is restarted before each sample.

    Args:
        reference: the model that is taken to be right: a Computation, or what `load` takes.
        other: the model to check, likewise.
        inputs: one sample, or a list or any other iterable of them, which is read one at a time.
            A sample is a dict of arrays by the reference's input names, or one array if it has one
            input. Arrays have the reference's order of axes. By default, 8 seeded random samples.
        atol: the largest absolute error that passes.
        min_cosine: the least cosine that passes, for any sample.
        min_agreement: the least top-1 agreement that passes, from 0 to 1.
        outputs: the reference's outputs to compare, by default all. A dict pairs each with one of
            the other's.
        shapes: for random samples, shapes by input name.
        dims: for random samples, sizes by the name of an open dimension.
        seed: for random samples.

    Returns:
        The measures, in an object that is true if they are within the limits. A NaN, or shapes
        that differ, make it false whatever the limits. Otherwise its truth needs a limit.

    Raises:
        ArgumentError: a limit is out of range, there is no sample, or the inputs do not pair.
        DTypeError: a model has no output to compare, or an input cannot hold a sample's values.
        ShapeError: no shape suits an input of both models, or a sample's does not.
        UnknownNameError: a name is not one of the model's.
        ServiceError: a model failed.

    Example:
        >>> import numpy as np
        >>> from onnx.parser import parse_model
        >>> text = '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) {%s}'
        >>> right = parse_model(text % "y = Abs(x)").SerializeToString()
        >>> wrong = parse_model(text % "y = Relu(x)").SerializeToString()
        >>> compare(right, wrong, np.array([-2.0, 3.0]), atol=0.1).failures
        ("output 'y': the largest error is 2, above 0.1",)
    """
    limits = Limits(atol, min_cosine, min_agreement)
    if inputs is not None and (shapes or dims):
        raise ArgumentError("'shapes' and 'dims' are for random samples, and inputs are given")
    if isinstance(outputs, str):
        outputs = [outputs]
    chosen = outputs if isinstance(outputs, Mapping) else dict.fromkeys(outputs or ())
    with ExitStack() as stack:
        first, second = (
            each if isinstance(each, Computation) else stack.enter_context(Computation.load(each))
            for each in (reference, other)
        )
        pairing = Pairing(first.program_shape, second.program_shape, chosen)
        if inputs is None:
            closed, _ = random_shapes(pairing, shapes or {}, dims or {})
            samples = random_samples(pairing, closed, RANDOM_SAMPLES, seed)
        else:
            is_one = not isinstance(inputs, Iterable) or isinstance(inputs, (Mapping, str))
            given = [inputs] if is_one or hasattr(inputs, "shape") else inputs
            assert isinstance(given, Iterable)
            samples = (_real_sample(pairing, each) for each in given)
        tally = Tally(pairing)
        for number, sample in enumerate(samples):
            tally.add(number, sample, *run_both(pairing, (first, second), sample))
    if not tally.samples:
        raise ArgumentError("'inputs' has no sample, so nothing was compared")
    return tally.conclude(limits)


def run_both(
    pairing: Pairing, models: tuple[Computation, Computation], sample: Mapping[str, Array]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each model's results, as real values."""

    def run(side: int, inputs: dict[str, Value]) -> dict[str, Array]:
        model = models[side]
        if model.is_stateful:
            model.restart()
        results = model.run(inputs, pairing.wanted()[side])
        return {name: real_values(result) for name, result in results.items()}

    ours, theirs = pairing.store(sample)
    return run(0, ours), run(1, theirs)


def random_shapes(
    pairing: Pairing, shapes: Mapping[str, Sequence[int]], dims: Mapping[str, int]
) -> tuple[dict[str, Shape], list[str]]:
    """As `choose_shapes`, for the inputs that have no default or are given a shape."""
    common = pairing.shape
    ports = [p for p in common.parameters if p.name not in common.optional or p.name in shapes]
    check_sizes_are_used(shapes, dims, pairing.inputs, dimension_names(ports))
    return choose_shapes(ports, shapes, dims)


def random_samples(
    pairing: Pairing, shapes: Mapping[str, Shape], count: int, seed: int
) -> Iterator[dict[str, Array]]:
    generator, pairs = np.random.default_rng(seed), pairing.inputs
    for _ in range(count):
        yield {
            name: random_values(generator, shape, pairs[name].reference, pairs[name].other)
            for name, shape in shapes.items()
        }


def _real_sample(pairing: Pairing, sample: object) -> dict[str, Array]:
    if not isinstance(sample, Mapping):
        needed = [name for name in pairing.inputs if name not in pairing.shape.optional]
        if len(needed) != 1:
            raise ArgumentError(f"a sample must be a dict, with the keys {needed}")
        sample = {needed[0]: sample}
    found = {}
    for name, value in sample.items():
        port = pairing.inputs[name].reference if name in pairing.inputs else None
        is_stored = port and port.quantization and getattr(value, "dtype", None) == port.dtype
        if port and is_stored and getattr(value, "quantization", None) is None:
            value = as_tensor(value, quantization=port.quantization)
        found[name] = real_values(value)
    return found
