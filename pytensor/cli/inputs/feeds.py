"""From a file to the memory of one of a model's inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import pytensor as pt
from pytensor._core import ffi
from pytensor.cli.account import Account
from pytensor.cli.inputs import checks
from pytensor.cli.inputs.array_files import read_array, read_strings
from pytensor.cli.inputs.fitting import Fitting
from pytensor.cli.inputs.foreign import check_readable
from pytensor.cli.inputs.paths import is_image
from pytensor.cli.inputs.pictures import PictureForm, has_alpha, picture_layout, warnings_about
from pytensor.cli.inputs.preprocessing import NO_BACKGROUND, Preprocessing
from pytensor.cli.text import complain
from pytensor.comparing.axes import shapes_could_match
from pytensor.comparing.values import Value, check_in_range, count_clipped, count_too_large, is_text
from pytensor.formats.picture_file import Picture, PictureFile
from pytensor.image import Recipe
from pytensor.image.decoding import decode_for, frame_of, outline_of
from pytensor.image.ports import with_fixed_sides
from pytensor.programs.batching import along, batch_axis, batch_dimension
from pytensor.tensors.info import Dimension, Shape, format_type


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
    is_one: bool  # it has the port's batch axis, with size 1
    write: Callable[[Any], FileNotes]  # it takes what `Feed.allocate` gives, or a window of that
    source: Value | None = None  # the file's contents, unless it is an image


class Feed:
    """Opens files for one input. Any thread may use it."""

    def __init__(
        self, port: pt.TensorInfo, steps: Preprocessing, account: Account, *, can_batch: bool
    ) -> None:
        self.port, self.name = port, str(port.name)
        self._steps, self._account = steps, account
        self.batch_axis = batch_axis(port) if can_batch else None
        size = batch_dimension(port)
        self.fixed_batch = size if isinstance(size, int) else None
        self._notes: dict[str, str] = {}  # the first of each kind

    def allocate_batch(self, one: Shape, count: int, dtype: str | None = None) -> list[Any]:
        """Memory for `count` files of that shape, and then a window for each."""
        axis = self.batch_axis or 0
        memory = self.allocate((*one[:axis], count, *one[axis + 1 :]), dtype)
        return [memory, *(memory[along(axis, slice(at, at + 1))] for at in range(count))]

    def allocate(self, shape: Shape, dtype: str | None = None) -> Any:
        """Memory as the port takes it, or for real values in `dtype`."""
        if is_text(self.port):
            return np.empty(shape, object)
        quantization = None if dtype else self.port.quantization
        return pt.empty(shape, dtype or self.port.dtype, quantization=quantization, name=self.name)

    def open(self, path: str, *, in_batch: bool = False) -> OpenedFile:
        """An image is not read until it is written, but for its header if its size is needed."""
        check_readable(self.port, path)
        if is_text(self.port):
            return self._open_strings(path)
        if not is_image(path):
            return self._open_array(path, in_batch)
        form, file = self.picture_form, None
        if form.height and form.width:
            size = form.height, form.width
        else:
            file = PictureFile(path)
            size = self._size_for(file)

        def write(to: pt.TensorBase) -> FileNotes:
            return self._write_picture(file or PictureFile(path), size, to)

        return OpenedFile(form.shape_for(size), self.batch_axis is not None, write)

    def fill(self, item: OpenedFile, dtype: str | None = None) -> tuple[Value, FileNotes]:
        """The input for a run on this file alone. A fixed batch has it in every place."""
        source = item.source
        is_ready = isinstance(source, pt.Tensor) and checks.is_usable_as(self.port, source)
        if source is not None and is_ready and self._steps == Preprocessing():
            return source, FileNotes()
        if not item.is_one:
            value = self.allocate(item.shape, dtype)
            return value, item.write(value)
        value, first, *rest = self.allocate_batch(item.shape, self.fixed_batch or 1, dtype)
        notes = item.write(first)
        for window in rest:
            window.copy_from(first)
        return value, notes

    @cached_property
    def picture_form(self) -> PictureForm:
        """It raises what would be wrong for every image."""
        form, steps = PictureForm.of(self.port, self._steps), self._steps
        steps.check_channels(form.channels, f"input {self.name!r}")
        if not steps.normalisation:
            checks.check_takes_pixels(self.port)
        return form

    @cached_property
    def recipe(self) -> Recipe:
        """It too raises what would be wrong for every image."""
        form = self.picture_form
        return with_fixed_sides(self._steps.make_recipe(form.channels), form.height, form.width)

    @cached_property
    def _pixels_recipe(self) -> Recipe:
        return replace(self.recipe, scale=1, mean=0, std=1)

    @cached_property
    def _may_overflow(self) -> bool:
        """Whether some pixel, once normalised, would be too large for the port's floats."""
        given: dict[str, Any] = {"mean": 0, "std": 1} | self._steps.normalisation
        scale, mean, std = (np.asarray(given[key]) for key in ("scale", "mean", "std"))
        with np.errstate(over="ignore"):
            extremes = (np.array([[0.0], [255.0]]) * scale - mean) / std
        return count_too_large(self.port, extremes) > 0

    def _size_for(self, file: PictureFile) -> tuple[int, int]:
        with self._account.stage("read"), _naming(file):
            outline = outline_of(file)
            height, width = self.recipe.size_for(outline)
        most = Image.MAX_IMAGE_PIXELS
        if most and height * width > max(most, outline.planes[0].size):
            raise pt.ShapeError(
                f"{file.label} would become {width}x{height}; the most is {most:,} pixels"
            )
        return height, width

    def _write_picture(
        self, file: PictureFile, size: tuple[int, int], window: pt.TensorBase
    ) -> FileNotes:
        form, steps, clipped = self.picture_form, self._steps, None
        to = pt.as_tensor(window, layout=form.layout)
        with self._account.stage("read"), _naming(file):
            picture = decode_for(self.recipe, file, [ffi.NULL], size)
            takes_alpha = form.channels == 4
            warnings = warnings_about(file, picture, steps.background, takes_alpha=takes_alpha)
        with self._account.stage("convert"), _naming(file):
            frame = frame_of(self._over_background(picture))
            if steps.normalisation and (to.dtype.kind in "iu" or self._may_overflow):
                # Only from the pixels can those that do not fit be found.
                pixels = pt.empty(to.shape, "uint8", layout=form.layout, name=self.name)
                place = self._pixels_recipe.write(pixels, frame)
                if self.recipe.zero_padding:
                    to.fill(0)
                    sides = dict(zip("HW", place.content, strict=True))
                    content = tuple(sides.get(axis, slice(None)) for axis in form.layout)
                    pixels, to = pixels[content], to[content]
                clipped = self._convert(pixels, to, file.label)
            else:
                place = self.recipe.write(to, frame)
        return FileNotes(Fitting.of(self.recipe, place, picture.size, size), warnings, clipped)

    def _over_background(self, picture: Picture) -> Picture:
        """A recipe lays alpha over a colour only if it makes three channels."""
        given, channels = self._steps.background, self.picture_form.channels
        if given is None or channels == 3 or not has_alpha(picture):
            return picture
        flatten = Recipe(background=None if given == NO_BACKGROUND else given)
        return Picture(flatten.apply(frame_of(picture), "uint8", layout="HWC"), orientation=1)

    def _open_array(self, path: str, in_batch: bool) -> OpenedFile:
        port, steps = self.port, self._steps
        with self._account.stage("read"):
            stored = read_array(self.name, path)
        source = pt.as_tensor(stored.numpy(), quantization=stored.quantization)  # axes go by place
        dims = port.shape or ((None,) * len(port.layout or "") or port.shape)
        axis = self.batch_axis
        takes_new_axis = bool(dims) and (axis is not None or "N" in (port.layout or "N"))
        if takes_new_axis and source.ndim == len(dims or ()) - 1:
            source = source[(*[slice(None)] * (axis or 0), None)]
        is_one = axis is not None and source.shape[axis:][:1] == (1,)
        if dims and in_batch and is_one:
            dims = tuple(None if at == axis else size for at, size in enumerate(dims))
        self._check_shape(
            source.shape, dims, f"{path!r} holds {format_type(stored.dtype, stored.shape)}"
        )
        if not steps.normalisation:
            if source.dtype == port.dtype and source.quantization is None:
                source = pt.as_tensor(source, quantization=port.quantization)
            checks.check_converts(port, source, path)
            note = "sound" not in self._notes and checks.note_about_sound(port, source, path)
            if note and self._notes.setdefault("sound", note) is note:  # one thread wins
                complain(note)
        layout = None
        if steps.bgr or any(isinstance(value, tuple) for value in steps.normalisation.values()):
            layout = picture_layout(replace(port, shape=source.shape))
            channels = source.shape[layout.index("C")] if "C" in layout else 1
            steps.check_channels(channels, f"input {self.name!r}")

        def write(to: pt.TensorBase) -> FileNotes:
            with self._account.stage("convert"):
                values = self._in_channel_order(pt.as_tensor(source, layout=layout))
                clipped = self._convert(values, pt.as_tensor(to, layout=layout), repr(path))
                return FileNotes(clipped=clipped)

        return OpenedFile(source.shape, is_one, write, source)

    def _open_strings(self, path: str) -> OpenedFile:
        with self._account.stage("read"):
            strings, dims = read_strings(self.name, path), self.port.shape
        held = f"{path!r} holds strings of shape {list(strings.shape)}"
        if dims is not None and strings.ndim == 1 and (dims or len(strings) == 1):
            axis = self.batch_axis or 0
            strings = strings.reshape([-1 if at == axis else 1 for at in range(len(dims))])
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

    def _convert(self, source: pt.Tensor, to: pt.Tensor, label: str) -> float | None:
        """Returns the share of the values that were clipped, where any could be."""
        normalisation, is_whole = self._steps.normalisation, to.dtype.kind in "iu"
        to.copy_from(source, **normalisation)
        is_exact = not normalisation and (not to.quantization or checks.is_stored_as(to, source))
        is_wide = not is_whole and to.dtype.itemsize > 2
        if is_exact or (is_wide and np.isfinite(to.numpy()).all()):
            return None
        real = pt.empty(to.shape, "float64" if is_wide else "float32", layout=to.layout)
        real.copy_from(source, **normalisation)
        if is_whole:
            return count_clipped(to.info, real.numpy()) / max(real.size, 1)
        check_in_range(self.port, real.numpy(), f"{label}, once scaled,")
        return None


@contextmanager
def _naming(file: PictureFile) -> Iterator[None]:
    """A recipe's refusal of a picture's size does not say which file it is."""
    try:
        yield
    except pt.ShapeError as error:
        raise pt.ShapeError(f"{file.label}: {error}") from None
