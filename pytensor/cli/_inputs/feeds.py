"""From a file to the memory of one of a model's inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pytensor as pt
from pytensor.cli._inputs.paths import is_image, split_name
from pytensor.cli._inputs.pictures import Frame, frame_of, layout_of
from pytensor.cli._running.account import Account
from pytensor.programs.shape import by_name, unknown_name
from pytensor.tensors.info import Shape, spell


@dataclass(frozen=True)
class Preprocessing:
    """The options of these names."""

    scale: tuple[float, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    bgr: bool = False
    size: tuple[int, int] | None = None

    @property
    def normalisation(self) -> dict[str, Any]:
        """The arguments for `copy_from`, or none."""
        given = {"scale": self.scale, "mean": self.mean, "std": self.std}
        found = {key: each[0] if len(each) == 1 else each for key, each in given.items() if each}
        return found and {"scale": 1.0, **found}


class Item(NamedTuple):
    """A file that suits its port."""

    shape: Shape
    is_one: bool  # its first axis is the batch's, and has size 1
    write: Callable[[pt.TensorBase], None]
    source: pt.Tensor | None = None  # an array file's contents


class Feed:
    """Any thread may use it."""

    def __init__(self, port: pt.TensorInfo, steps: Preprocessing, account: Account) -> None:
        self.port, self.name, self.steps = port, str(port.name), steps
        self._who, self._account = f"input {port.name!r}", account
        self.has_batch_axis = port.shape != () and (port.layout or "N")[0] == "N"
        first = port.shape[0] if port.shape and self.has_batch_axis else None
        self.fixed_batch = first if isinstance(first, int) else None

    @cached_property
    def frame(self) -> Frame:
        frame = frame_of(self.port, self.steps.size)
        self._check_channels(frame.channels)
        if not self.steps.normalisation:
            self._check_takes_pixels()
        return frame

    def allocate(self, shape: Shape) -> pt.Tensor:
        port = self.port
        return pt.empty(shape, port.dtype, quantization=port.quantization, name=self.name)

    def open(self, path: str, *, in_batch: bool) -> Item:
        """An image of a size that is already known is not read until it is written."""
        if not is_image(path):
            return self._open_array(path, in_batch)
        frame = self.frame
        is_one = frame.layout[0] == "N"
        if frame.width and frame.height:
            shape = frame.shape(frame.width, frame.height)
            return Item(shape, is_one, lambda to: self._write_pixels(self._pixels(path), to))
        pixels = self._pixels(path)
        shape = frame.shape(pixels.shape[1], pixels.shape[0])
        return Item(shape, is_one, partial(self._write_pixels, pixels))

    def whole(self, item: Item) -> pt.Tensor:
        """The input for a run on this file alone. A fixed batch has it in every place."""
        source = item.source
        is_unchanged = self.steps == Preprocessing() and source is not None and source.is_contiguous
        if source is not None and is_unchanged and self._is_stored_as_port(source):
            return source
        if not item.is_one:
            tensor = self.allocate(item.shape)
            item.write(tensor)
            return tensor
        tensor = self.allocate((self.fixed_batch or 1, *item.shape[1:]))
        item.write(tensor[:1])
        tensor[1:] = tensor[:1]
        return tensor

    def _pixels(self, path: str) -> NDArray[np.uint8]:
        with self._account.stage("read"):
            return self.frame.read(Path(path))

    def _write_pixels(self, pixels: NDArray[np.uint8], to: pt.TensorBase) -> None:
        self._convert(
            pt.as_tensor(pixels, layout="HWC"), pt.as_tensor(to, layout=self.frame.layout)
        )

    def _open_array(self, path: str, in_batch: bool) -> Item:
        with self._account.stage("read"):
            stored = _array_for(self.name, path)
        source = pt.as_tensor(stored.numpy(), quantization=stored.quantization)  # axes go by place
        dims = self.port.shape or ((None,) * len(self.port.layout or "") or self.port.shape)
        if dims is not None and self.has_batch_axis and source.ndim == len(dims) - 1:
            source = source[None]
        is_one = self.has_batch_axis and source.shape[:1] == (1,)
        if dims is not None and not _fits(source.shape, dims, any_batch=in_batch and is_one):
            held = spell(stored.dtype, stored.shape)
            raise pt.ShapeError(f"{self._who} expects {self.port}, but {path!r} holds {held}")
        if not self.steps.normalisation:
            if source.dtype == self.port.dtype and source.quantization is None:
                source = pt.as_tensor(source, quantization=self.port.quantization)
            self._check_converts(source, path)
        layout = None
        if self.steps.bgr or any(isinstance(v, tuple) for v in self.steps.normalisation.values()):
            layout = layout_of(replace(self.port, shape=source.shape))
            self._check_channels(source.shape[layout.index("C")] if "C" in layout else 1)

        def write(to: pt.TensorBase) -> None:
            self._convert(pt.as_tensor(source, layout=layout), pt.as_tensor(to, layout=layout))

        return Item(source.shape, is_one, write, source)

    def _convert(self, source: pt.Tensor, to: pt.Tensor) -> None:
        with self._account.stage("convert"):
            if self.steps.bgr and "C" in (source.layout or ""):
                source = _blue_first(source)
            to.copy_from(source, **self.steps.normalisation)

    def _is_stored_as_port(self, source: pt.Tensor) -> bool:
        return (source.dtype, source.quantization) == (self.port.dtype, self.port.quantization)

    def _check_converts(self, source: pt.Tensor, path: str) -> None:
        """A conversion may round a real number to a narrower one, and lose nothing else."""
        port, kind = self.port, source.dtype.kind
        is_whole = kind in "biu" and source.quantization is None
        if self._is_stored_as_port(source):
            return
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
                f"{self._who} expects {wanted}, which cannot hold the {source.dtype.name} values "
                f"of {path!r}. Save it as {port.dtype.name}{advice}."
            )

    def _check_channels(self, channels: int) -> None:
        for key, values in self.steps.normalisation.items():
            if isinstance(values, tuple) and len(values) != channels:
                raise pt.ArgumentError(
                    f"--{key} has {len(values)} values, but {self._who} has "
                    f"{'1 channel' if channels == 1 else f'{channels} channels'}"
                )

    def _check_takes_pixels(self) -> None:
        """Values from 0 to 255, as they are."""
        dtype, quantization = self.port.dtype, self.port.quantization
        if quantization is not None:
            scale, point = np.max(quantization.scale), np.min(quantization.zero_point)
            limits = np.iinfo(dtype)
            low, high = (limits.min - point) * scale + 0.0, (limits.max - point) * scale
            raise pt.DTypeError(
                f"{self._who} is quantized, and holds values from {low:.4g} to {high:.4g}: say how "
                "pixels become those. To spread 0 to 255 over all of them, give "
                f"--scale {(high - low) / 255:.8g} --mean {0.0 - low:.8g}"
            )
        if dtype.name in ("int8", "bool"):
            raise pt.DTypeError(
                f"{self._who} is {self.port}, which cannot hold pixels from 0 to 255: bring them "
                "into its range with --scale or --mean"
            )


def _array_for(name: str, path: str) -> pt.Tensor:
    loaded = pt.load(path)
    tensors: dict[str, pt.Tensor] = loaded if isinstance(loaded, dict) else {name: loaded}
    if name not in tensors and len(tensors) != 1:
        held = ", ".join(map(repr, tensors)) or "none"
        raise pt.UnknownNameError(f"{path!r} has no tensor named {name!r}; it has {held}")
    return tensors[name] if name in tensors else tensors.popitem()[1]


def _fits(shape: Shape, dims: Sequence[object], *, any_batch: bool) -> bool:
    pairs = list(zip(shape, dims, strict=False))[1 if any_batch else 0 :]
    return len(shape) == len(dims) and all(a == b or not isinstance(b, int) for a, b in pairs)


def _blue_first(source: pt.Tensor) -> pt.Tensor:
    axis = (source.layout or "").index("C")
    if source.shape[axis] == 4:  # alpha stays last, which no view can express
        swapped = source.numpy().take([2, 1, 0, 3], axis)
        return pt.as_tensor(swapped, layout=source.layout, quantization=source.quantization)
    return source[(*[slice(None)] * axis, slice(None, None, -1))]


def make_feeds(
    shape: pt.ProgramShape,
    files: dict[str, list[str]],
    steps: Preprocessing,
    layouts: Sequence[str],
    account: Account,
) -> dict[str, Feed]:
    """Preprocessing is for the inputs that have images; with none, for the only input given."""
    ports = by_name(shape.parameters)
    with_images = [name for name, paths in files.items() if any(map(is_image, paths))]
    chosen = with_images or (list(files) if len(files) == 1 else [])
    named = [split_name(each, ports) for each in layouts]
    if not chosen and (steps != Preprocessing() or any(name is None for name, _ in named)):
        raise pt.ArgumentError(
            "cannot tell which input the preprocessing options are for: they apply to images, or "
            "to an array that is the only file given"
        )
    if steps.size and not with_images:
        raise pt.ArgumentError("--size is for images, and none is given")
    for name, layout in named:
        if name is None and "=" in layout:
            raise unknown_name("input", layout.partition("=")[0], ports)
        for each in chosen if name is None else [name]:
            try:
                ports[each] = replace(ports[each], layout=layout.upper())
            except pt.ShapeError as error:
                raise pt.ShapeError(f"--layout does not suit input {each!r}: {error}") from None
    for name in with_images:  # what is wrong for every image is found before the first is read
        ports[name] = replace(ports[name], layout=layout_of(ports[name]))
    feeds = {
        name: Feed(ports[name], steps if name in chosen else Preprocessing(), account)
        for name in files
    }
    for name in with_images:
        _ = feeds[name].frame
    return feeds
