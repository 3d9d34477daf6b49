"""Seeded random inputs, for a model that is given none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from pytensor.comparing.axes import shapes_could_match
from pytensor.comparing.values import Array, is_text, real_range
from pytensor.errors import ShapeError, UnknownNameError
from pytensor.programs.batching import batch_axis
from pytensor.programs.shape import unknown_name
from pytensor.tensors.info import Dimension, Shape, TensorInfo

_BATCH = "batch"  # also stands for an open batch axis of any other name
_USUAL_CHANNELS, _USUAL_LENGTH = 3, 32
_WORDS = ("good", "bad", "the", "day", "food", "time", "very", "not", "and", "new")


def dimension_names(ports: Iterable[TensorInfo]) -> set[str]:
    """The names by which `choose_shape` can be given sizes for these ports."""
    sizes = [
        (size, axis == _axis_of_batch(port))
        for port in ports
        for axis, size in enumerate(port.shape or ())
        if not isinstance(size, int)
    ]
    names = {size for size, _ in sizes if size is not None}
    return names | {_BATCH for _, is_batch in sizes if is_batch}


def _axis_of_batch(port: TensorInfo) -> int:
    return batch_axis(port) or 0


def check_sizes_are_used(
    shapes: Iterable[str], dims: Iterable[str], inputs: Collection[str], known_dims: Collection[str]
) -> None:
    for name in shapes:
        if name not in inputs:
            raise unknown_name("input", name, inputs)
    for name in dims:
        if name not in known_dims:
            names = ", ".join(map(repr, sorted(known_dims))) or "none"
            raise UnknownNameError(f"no input has an open dimension {name!r}; they have {names}")


def choose_shapes(
    ports: Sequence[TensorInfo], shapes: Mapping[str, Sequence[int]], dims: Mapping[str, int]
) -> tuple[dict[str, Shape], list[str]]:
    """A shape for each port, and the ports where a length had to be guessed.

    A size that `shapes` gives to a named dimension holds for the other ports too. An open batch
    axis is 1 by default, which is not counted as a guess.
    """
    sizes = dict(dims)
    for port in ports:
        if (given := shapes.get(str(port.name))) is not None and port.shape is not None:
            if not shapes_could_match(given, port.shape):
                raise ShapeError(f"input {port.name!r} is {port}, so it cannot be {list(given)}")
            named = zip(port.shape, given, strict=True)
            sizes = {name: size for name, size in named if isinstance(name, str)} | sizes
    has_batch = any(_BATCH in (port.shape or ()) for port in ports)
    guessed = []

    def choose(port: TensorInfo, axis: int, size: Dimension) -> int:
        if isinstance(size, int):
            return size
        if size in sizes:
            return sizes[size]
        if axis == _axis_of_batch(port):
            chosen = 1 if size and has_batch else sizes.get(_BATCH, 1)
        else:
            chosen = _USUAL_CHANNELS if "channel" in str(size).lower() else _USUAL_LENGTH
            guessed.append(str(port.name))
        return sizes.setdefault(size, chosen) if size else chosen

    chosen = {}
    for port in ports:
        name = str(port.name)
        if name in shapes:
            chosen[name] = tuple(shapes[name])
        elif port.shape is None:
            raise ShapeError(f"input {name!r} takes any number of axes, so it needs a shape")
        else:
            chosen[name] = tuple(choose(port, *each) for each in enumerate(port.shape))
    return chosen, list(dict.fromkeys(guessed))


def random_values(generator: np.random.Generator, shape: Shape, *ports: TensorInfo) -> Array:
    """Real values that all of these ports can hold.

    Bytes and quantized ports get their whole range, and other real numbers 0 to 1. Wider integers
    are often indices, so they get 0 or 1, which any table has; a mask is all ones.
    """
    if is_text(ports[0]):
        texts = [" ".join(generator.choice(_WORDS, 3)) for _ in range(np.prod(shape, dtype=int))]
        return np.array(texts, object).reshape(shape)
    whole = [port for port in ports if port.dtype.kind in "biu" and not port.quantization]
    if any(port.dtype.kind == "b" or port.dtype.itemsize > 1 for port in whole):
        is_mask = any("mask" in str(port.name).lower() for port in ports)
        return np.asarray(generator.integers(int(is_mask), 2, shape))
    ranges = [real_range(port) for port in ports if port.dtype.kind in "iu"]
    low = max((float(each.max()) for each, _ in ranges), default=0.0)
    high = min((float(each.min()) for _, each in ranges), default=1.0)
    values = np.asarray(low + (high - low) * generator.random(shape, np.float32), np.float32)
    return np.asarray(np.rint(values)) if whole else values
