"""From a file to the memory of one of a model's inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pytensor as pt
from pytensor._core import lib
from pytensor.cli._account import Account
from pytensor.cli._inputs import checks
from pytensor.cli._inputs.fitting import Fitting, fit_by_pillow, fit_by_recipe, size_of
from pytensor.cli._inputs.paths import is_image
from pytensor.cli._inputs.pictures import Picture, PictureForm, picture_layout, read_picture
from pytensor.cli._inputs.preprocessing import Preprocessing
from pytensor.cli._inputs.stored import read_array, read_strings
from pytensor.comparing.axes import shapes_could_match
from pytensor.comparing.values import Value, count_clipped, is_text
from pytensor.image import Recipe
from pytensor.tensors.info import Dimension, Shape, format_type

_LONGEST_SIDE = lib.PT_MAX_IMAGE_SIDE
_FITTING_OPTIONS = "--recipe, --fit, --filter, --short-side and --pad"


class FileNotes(NamedTuple):
    """What became of a file on its way into a port."""

    fitting: Fitting | None = None  # for an image
    warnings: tuple[str, ...] = ()
    clipped: float | None = None  # the share of values, if they were converted to integers

    def to_json(self) -> dict[str, Any]:
        return {"placement": self.fitting and self.fitting.to_json(), "clipped": self.clipped}


class OpenedFile(NamedTuple):
    """A file that suits its port."""

    shape: Shape
    is_one: bool  # its first axis is the batch's, and has size 1
    write: Callable[[Any], FileNotes]  # it takes what `Feed.allocate` gives, or a window of that
    source: Value | None = None  # the file's contents, unless it is an image


class Feed:
    """Opens files for one input. Any thread may use it."""

    def __init__(self, port: pt.TensorInfo, steps: Preprocessing, account: Account) -> None:
        self.port, self.name = port, str(port.name)
        self._steps, self._account = steps, account
        self.has_batch_axis = port.shape != () and (port.layout or "N")[0] == "N"
        first = port.shape[0] if port.shape and self.has_batch_axis else None
        self.fixed_batch = first if isinstance(first, int) else None

    def allocate(self, shape: Shape, dtype: str | None = None) -> Any:
        """Memory as the port takes it, or for real values in `dtype`."""
        if is_text(self.port):
            return np.empty(shape, object)
        quantization = None if dtype else self.port.quantization
        return pt.empty(shape, dtype or self.port.dtype, quantization=quantization, name=self.name)

    def open(self, path: str, *, in_batch: bool = False) -> OpenedFile:
        """An image of a size that is already known is not read until it is written."""
        if is_text(self.port):
            return self._open_strings(path)
        if not is_image(path):
            return self._open_array(path, in_batch)
        form = self.picture_form
        is_one = form.layout[0] == "N"
        if form.width and form.height:
            shape = form.shape_for((form.width, form.height), path)
            return OpenedFile(
                shape, is_one, lambda to: self._write_picture(path, self._read(path), to)
            )
        picture = self._read(path)
        shape = form.shape_for(picture.pixels.size, path)
        return OpenedFile(shape, is_one, partial(self._write_picture, path, picture))

    def fill(self, item: OpenedFile, dtype: str | None = None) -> tuple[Value, FileNotes]:
        """The input for a run on this file alone. A fixed batch has it in every place."""
        source = item.source
        is_ready = isinstance(source, pt.Tensor) and checks.is_usable_as(self.port, source)
        if source is not None and is_ready and self._steps == Preprocessing():
            return source, FileNotes()
        if not item.is_one:
            value = self.allocate(item.shape, dtype)
            return value, item.write(value)
        value = self.allocate((self.fixed_batch or 1, *item.shape[1:]), dtype)
        notes = item.write(value[:1])
        value[1:] = value[:1]
        return value, notes

    @cached_property
    def picture_form(self) -> PictureForm:
        """It raises what would be wrong for every image."""
        form, steps = PictureForm.of(self.port, self._steps), self._steps
        if steps.fitting and form.channels == 4:
            raise pt.ArgumentError(
                f"input {self.name!r} has 4 channels, and {_FITTING_OPTIONS} are for 1 or 3"
            )
        steps.check_channels(form.channels, f"input {self.name!r}")
        if not steps.normalisation:
            checks.check_takes_pixels(self.port)
        return form

    @cached_property
    def _recipes(self) -> tuple[Recipe, Recipe]:
        """One that only fits the pixels, and one that normalises them too."""
        make = partial(self._steps.make_recipe, self.picture_form.channels)
        return make(normalises=False), make(normalises=True)

    def _read(self, path: str) -> Picture:
        with self._account.stage("read"):
            takes_alpha = self.picture_form.channels == 4
            return read_picture(Path(path), self._steps.background, takes_alpha=takes_alpha)

    def _write_picture(self, path: str, picture: Picture, window: pt.TensorBase) -> FileNotes:
        form, image, clipped = self.picture_form, picture.pixels, None
        to = pt.as_tensor(window, layout=form.layout)
        with self._account.stage("convert"):
            if form.channels == 4 or max(*image.size, *size_of(to)) > _LONGEST_SIDE:
                if self._steps.fitting:
                    raise pt.ShapeError(
                        f"{path!r} or its input has a side above {_LONGEST_SIDE:,} pixels, "
                        f"the most for {_FITTING_OPTIONS}"
                    )
                pixels, fitting = fit_by_pillow(image, size_of(to), form.channels)
                clipped = self._convert(self._in_channel_order(pixels), to)
            elif self._steps.normalisation and to.dtype.kind in "iu":
                # Only from the pixels can the clipped ones be counted.
                pixels = pt.empty(to.shape, "uint8", layout=form.layout, name=self.name)
                fitting = fit_by_recipe(self._recipes[0], image, pixels)
                clipped = self._convert(pixels, to)
            else:
                fitting = fit_by_recipe(self._recipes[1], image, to)
        return FileNotes(fitting, picture.warnings, clipped)

    def _open_array(self, path: str, in_batch: bool) -> OpenedFile:
        port, steps = self.port, self._steps
        with self._account.stage("read"):
            stored = read_array(self.name, path)
        source = pt.as_tensor(stored.numpy(), quantization=stored.quantization)  # axes go by place
        dims = port.shape or ((None,) * len(port.layout or "") or port.shape)
        if dims is not None and self.has_batch_axis and source.ndim == len(dims) - 1:
            source = source[None]
        is_one = self.has_batch_axis and source.shape[:1] == (1,)
        if dims and in_batch and is_one:
            dims = (None, *dims[1:])
        self._check_shape(
            source.shape, dims, f"{path!r} holds {format_type(stored.dtype, stored.shape)}"
        )
        if not steps.normalisation:
            if source.dtype == port.dtype and source.quantization is None:
                source = pt.as_tensor(source, quantization=port.quantization)
            checks.check_converts(port, source, path)
        layout = None
        if steps.bgr or any(isinstance(value, tuple) for value in steps.normalisation.values()):
            layout = picture_layout(replace(port, shape=source.shape))
            channels = source.shape[layout.index("C")] if "C" in layout else 1
            steps.check_channels(channels, f"input {self.name!r}")

        def write(to: pt.TensorBase) -> FileNotes:
            with self._account.stage("convert"):
                values = self._in_channel_order(pt.as_tensor(source, layout=layout))
                return FileNotes(clipped=self._convert(values, pt.as_tensor(to, layout=layout)))

        return OpenedFile(source.shape, is_one, write, source)

    def _open_strings(self, path: str) -> OpenedFile:
        with self._account.stage("read"):
            strings, dims = read_strings(self.name, path), self.port.shape
        held = f"{path!r} holds strings of shape {list(strings.shape)}"
        if dims is not None and strings.ndim == 1 and (dims or len(strings) == 1):
            strings = strings.reshape([-1, *[1] * (len(dims) - 1)] if dims else ())
        self._check_shape(strings.shape, dims, held)

        def write(to: Any) -> FileNotes:
            to[...] = strings
            return FileNotes()

        return OpenedFile(strings.shape, False, write, strings)

    def _check_shape(self, shape: Shape, dims: Sequence[Dimension] | None, held: str) -> None:
        if dims is not None and not shapes_could_match(shape, dims):
            raise pt.ShapeError(f"input {self.name!r} expects {self.port}, but {held}")

    def _in_channel_order(self, source: pt.Tensor) -> pt.Tensor:
        if not self._steps.bgr or "C" not in (layout := source.layout or ""):
            return source
        axis = layout.index("C")
        if source.shape[axis] == 4:  # alpha stays last, which no view can express
            swapped = source.numpy().take([2, 1, 0, 3], axis)
            return pt.as_tensor(swapped, layout=layout, quantization=source.quantization)
        return source[(*[slice(None)] * axis, slice(None, None, -1))]

    def _convert(self, source: pt.Tensor, to: pt.Tensor) -> float | None:
        """Returns the share of the values that were clipped, where any could be."""
        normalisation = self._steps.normalisation
        to.copy_from(source, **normalisation)
        is_exact = not normalisation and (not to.quantization or checks.is_stored_as(to, source))
        if to.dtype.kind not in "iu" or is_exact:
            return None
        real = pt.empty(to.shape, "float32", layout=to.layout, name=self.name)
        real.copy_from(source, **normalisation)
        return count_clipped(to.info, real.numpy()) / max(real.size, 1)
