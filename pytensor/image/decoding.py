"""Files as a recipe's sources: planned from their headers, then decoded as small as it allows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Protocol, Self

import numpy as np

from pytensor._core import Handle, check, ffi, lib
from pytensor._core.calls import CData, tensor_of
from pytensor.errors import Error, ShapeError
from pytensor.formats.jpeg import REDUCTIONS
from pytensor.formats.picture_file import Picture, PictureFile
from pytensor.image.frame import NativeFrame, as_native_frame, frame_of_pixels, is_file
from pytensor.image.placement import Placement, placement_at, size_of_input, size_of_picture
from pytensor.tensors import roots
from pytensor.tensors.copying import get_num_threads

__all__ = ["PictureFile", "decode_for", "frame_of", "outline_of", "read_frame", "write_entries"]

_SLACK = 1e-9  # for the rounding in a placement


class Writer(Protocol):
    """What is used here of a Recipe, whose module imports this one."""

    @property
    def draft(self) -> bool: ...

    @property
    def _native(self) -> CData: ...

    def _read(self, source: object) -> NativeFrame: ...

    def _fill_device(
        self, dst: Handle, write: Callable[[Self, Handle], list[Placement]], count: int
    ) -> list[Placement]: ...


def outline_of(file: PictureFile) -> NativeFrame:
    """A blank frame of the file's size, which takes no memory."""
    return as_native_frame(np.broadcast_to(np.uint8(0), file.read_size()), with_alpha=False)


def _plan(recipe: Writer, frame: NativeFrame, part: CData, size: tuple[int, int]) -> Placement:
    """Where a write into an input of this (height, width) would put the picture."""
    placed = ffi.new("pt_placement[]", 1)
    check(lib.pt_recipe_calc_placement(recipe._native, frame.pointer, part, *size, placed))
    return placement_at(placed, 0, size, size_of_picture(frame.pointer))


def decode_for(
    recipe: Writer, file: PictureFile, parts: Iterable[CData], size: tuple[int, int]
) -> Picture:
    """For writing each of these regions into an input of this (height, width)."""
    if not recipe.draft:
        return file.read_picture()
    outline = outline_of(file)
    shrinking = min((_least_shrinking(_plan(recipe, outline, p, size)) for p in parts), default=1)
    return file.read_picture(next((d for d in REDUCTIONS if d <= shrinking + _SLACK), 1))


def _least_shrinking(placement: Placement) -> float:
    """How many of the picture's pixels go to one of the input's, on the edge with the fewest."""
    rows, columns = placement.content
    xs, ys = (columns.start, columns.stop), (rows.start, rows.stop)
    corners = np.array([(xs[x], ys[y]) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))])
    inner, outer = (
        np.hypot(*np.diff(c, axis=0).T) for c in (corners, placement.to_source(corners))
    )
    return float((outer / inner).min())


def frame_of(picture: Picture) -> NativeFrame:
    return frame_of_pixels(picture.pixels._view(), picture.orientation, picture.whole_size)


def read_frame(
    recipe: Writer, file: PictureFile, parts: Iterable[CData], size: tuple[int, int]
) -> NativeFrame:
    """As `decode_for`, with a warning for a picture of which 8 bits leave little."""
    picture = decode_for(recipe, file, parts, size)
    if picture.is_dark:
        warnings.warn(file.describe_darkness(), RuntimeWarning, stacklevel=4)
    return frame_of(picture)


def write_entries(
    recipe: Writer,
    dst: Handle,
    sources: Sequence[object],
    parts: Sequence[CData],
    size: tuple[int, int],
) -> list[Placement]:
    """Fill a batch from pictures of which some are files. All are checked before any is written."""
    layout, count = dst.layout or "", len(sources)
    if count > (room := dst.shape[layout.index("N")]):
        raise ShapeError(f"the pictures number {count}, and the batch holds only {room}")

    def entry(batch: Handle, index: int) -> Handle:
        return batch.index(
            tuple(slice(index, index + 1) if a == "N" else slice(None) for a in layout)
        )

    def checked(index: int) -> PictureFile | NativeFrame:
        with _naming_entry(index):
            if is_file(source := sources[index]):
                file = PictureFile(source)
                _plan(recipe, outline_of(file), parts[index], size)
                return file
            # Some refusals depend on the pixels, which only a write reads.
            frame, trial = recipe._read(source), roots.allocate(entry(dst, 0).shape, "f4", layout)
            _write(recipe, trial, frame, parts[index])
            return frame

    pictures = list(map(checked, range(count)))

    def write_one(writer: Writer, batch: Handle, index: int) -> Placement:
        with _naming_entry(index):
            picture, part = pictures[index], parts[index]
            if isinstance(picture, PictureFile):
                picture = read_frame(recipe, picture, [part], size)
            return _write(writer, entry(batch, index), picture, part)

    def write_all(writer: Writer, batch: Handle) -> list[Placement]:
        return _on_threads(partial(write_one, writer, batch), count)

    return write_all(recipe, dst) if dst.on_host else recipe._fill_device(dst, write_all, count)


def _write(recipe: Writer, dst: Handle, frame: NativeFrame, part: CData) -> Placement:
    placed = ffi.new("pt_placement[]", 1)
    check(lib.pt_recipe_write(recipe._native, tensor_of(dst), frame.pointer, part, placed))
    return placement_at(placed, 0, size_of_input(dst), size_of_picture(frame.pointer))


@contextmanager
def _naming_entry(index: int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"entry {index} of the batch: {error}") from None


def _on_threads(work: Callable[[int], Placement], count: int) -> list[Placement]:
    """For each index. What has not started when a failure is seen is left undone."""
    threads = min(count, get_num_threads())
    if threads <= 1:
        return list(map(work, range(count)))
    with ThreadPoolExecutor(threads, "pytensor-decoder") as pool:
        return list(pool.map(work, range(count)))
