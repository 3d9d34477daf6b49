"""Whether a file's values can go into a port as they are, with no normalisation."""

from __future__ import annotations

import numpy as np

import pytensor as pt
from pytensor.comparing.values import check_in_range, real_range, real_values

_LOUD, _SHORTEST_CLIP, _MOST_TRACKS = 100, 256, 8


def is_stored_as(port: pt.TensorInfo | pt.Tensor, source: pt.Tensor) -> bool:
    return (source.dtype, source.quantization) == (port.dtype, port.quantization)


def is_usable_as(port: pt.TensorInfo, source: pt.Tensor) -> bool:
    return source.is_contiguous and is_stored_as(port, source)


def check_converts(port: pt.TensorInfo, source: pt.Tensor, path: str) -> None:
    """A conversion may round a real number to a narrower one, and lose nothing else."""
    if is_stored_as(port, source):
        return
    kind = source.dtype.kind
    is_whole = kind in "biu" and source.quantization is None
    if kind == "c" or port.dtype.kind == "c":
        converts = port.dtype.kind == "c"
    elif port.quantization:
        converts = not is_whole
    elif port.dtype.kind in "biu":
        converts = is_whole and np.array_equal(source.to(port.dtype), source)
    else:
        converts = True
    if not converts:
        wanted = f"quantized {port}" if port.quantization else port
        advice = "" if kind == "c" else ", or give --scale to convert it all the same"
        raise pt.DTypeError(
            f"input {port.name!r} expects {wanted}, which cannot hold the {source.dtype.name} "
            f"values of {path!r}. Save it as {port.dtype.name}{advice}."
        )
    check_in_range(port, real_values(source), repr(path))


def note_about_sound(port: pt.TensorInfo, source: pt.Tensor, path: str) -> str | None:
    """For whole numbers that go in unscaled, where a model would expect samples from -1 to 1."""
    if source.dtype.kind not in "iu" or source.quantization or port.dtype.kind in "biu":
        return None
    length = max(source.shape, default=0)
    if not source.size or not length or source.size // length > max(_MOST_TRACKS, length // 100):
        return None
    values = source.numpy()
    centre = 128 if source.dtype.name == "uint8" else 0  # as in a WAV file of 8 bits
    peak = max(int(values.max()) - centre, centre - int(values.min()))
    swings = length >= _SHORTEST_CLIP and abs(values.mean() - centre) < values.std() / 4
    if not (peak >= _LOUD and (swings or source.dtype.name == "int16")):
        return None
    full = next(each for each in (128 if centre else 2**15, 2**23, 2**31, 2**63) if peak <= each)
    options = f"--scale {port.name}=1/{full}" + f" --mean {port.name}=1" * bool(centre)
    return (
        f"Note: {path!r} holds whole numbers that look like sound, and input {port.name!r} gets "
        f"them as they are. If the model takes samples from -1 to 1, give {options}."
    )


def check_takes_pixels(port: pt.TensorInfo) -> None:
    """Values from 0 to 255."""
    if port.quantization is not None:
        lows, highs = real_range(port)
        low, high = float(lows.min()) + 0.0, float(highs.max())
        raise pt.DTypeError(
            f"input {port.name!r} is quantized, and holds values from {low:.4g} to {high:.4g}: say "
            "how pixels become those. To spread 0 to 255 over all of them, give "
            f"--scale {(high - low) / 255:.8g} --mean {0.0 - low:.8g}"
        )
    if port.dtype.name in ("int8", "bool"):
        raise pt.DTypeError(
            f"input {port.name!r} is {port}, which cannot hold pixels from 0 to 255: bring them "
            "into its range with --scale or --mean"
        )
