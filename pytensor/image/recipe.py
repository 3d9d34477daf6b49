"""Recipe: how a model wants its pictures, and the calls that prepare them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pytensor._core import Handle, check, fast, ffi, lib
from pytensor._core.calls import CData, tensor_of
from pytensor.errors import ArgumentError, FormatError, ShapeError
from pytensor.image import recipe_fields
from pytensor.image.frame import NativeFrame, as_native_frame, is_file
from pytensor.image.placement import Placement, placement_at, size_of_input, size_of_picture
from pytensor.image.regions import native_region, native_regions
from pytensor.tensors import copying, importing, roots
from pytensor.tensors.tensor import Tensor, TensorBase, tensor_of_handle

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

_T = TypeVar("_T")
_PLACEMENTS = ffi.typeof("pt_placement[]")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a model wants its pictures: fitted, resized, padded and normalised, in one pass.

    A recipe is a frozen value, which can be pickled and used from many threads. It keeps the tables
    of the last sizes that it resized, so make it once. `dataclasses.replace` gives a changed one.

    Args:
        size: the input's (height, width). A side that is None is the destination's or, in `apply`,
            follows `size_rule`, or else the picture's aspect.
        fit: "stretch"; "letterbox" (centred in padding); "pad" (the same, at the top left); "crop"
            (resized to `short_side`, then the centre); "cover" (the largest centred box); or
            "squash" (a crop that resizes both sides to `short_side`).
        filter: the library and method whose pixels to give: "pillow-nearest", "pillow-box",
            "pillow-bilinear", "pillow-bicubic", "pillow-lanczos", "torch-bilinear",
            "torch-bicubic", "opencv-nearest" or "opencv-linear".
        short_side: for a size rule, or for "crop" and "squash", where by default it is the input's
            longer side.
        crop_rounding: where a crop starts if an odd number of pixels is spare: "even", as in
            torchvision and timm, or "down", as in transformers.
        pad: the padding, as a pixel value from 0 to 255, or one per channel.
        channels: what the model takes: "RGB", "BGR", "GREY", or "RGBA" or "BGRA", which keep the
            alpha. Values per channel are in this order.
        scale: with `mean` and `std`, a pixel becomes `(pixel * scale - mean) / std`.
        mean: one number, or one per channel.
        std: likewise.
        background: what a picture with alpha is laid over before it is resized, as a pixel value
            from 0 to 255, or one per channel. It is white unless given, and None drops the alpha.
        size_rule: the library whose arithmetic gives the size that a picture is resized to: "detr",
            "detr-max", "yolos", "vilt", "sam", "janus", "dpt", "glpn", "pixtral", "ultralytics" or
            "paddleocr". The fit then only places it: "stretch" needs an input of that very size,
            "pad" and "letterbox" take a larger one too, and "crop" cuts out the centre.
        long_side: for a size rule, the longer side, or the limit on it.
        target_size: for a size rule, the (height, width) that it scales towards.
        multiple_of: for a size rule, what each side is a multiple of: a patch size or a stride.
        zero_padding: whether the fit pads with 0 after normalising, instead of with `pad`.
        draft: whether a JPEG file may be decoded at a half, a quarter or an eighth of its size.
            That is faster, and pixels move a little.

    Raises:
        ArgumentError: a word is unknown, or a number is not allowed.
        ShapeError: a side is outside 1 to 65,535, or values are not one per channel.

    Example:
        >>> import numpy as np
        >>> recipe = Recipe(size=(224, 224), fit="crop", short_side=256, scale=1 / 255)
        >>> recipe.apply(np.zeros((375, 500, 3), np.uint8)).shape
        (3, 224, 224)
    """

    size: tuple[int | None, int | None] | None = None
    fit: str = "stretch"
    filter: str = "pillow-bilinear"
    short_side: int | None = None
    crop_rounding: str = "even"
    pad: int | Sequence[int] = 0
    channels: str = "RGB"
    scale: float | Sequence[float] = 1
    mean: float | Sequence[float] = 0
    std: float | Sequence[float] = 1
    background: int | Sequence[int] | None = 255
    size_rule: str | None = None
    long_side: int | None = None
    target_size: tuple[int, int] | None = None
    multiple_of: int | None = None
    zero_padding: bool = False
    draft: bool = False

    if TYPE_CHECKING:
        _native: CData = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        self.__setstate__(self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Recipe)}

    def __setstate__(self, given: dict[str, Any]) -> None:
        # A pickle lacks the fields that were added after it was made.
        fields = recipe_fields.plain_fields(_DEFAULTS | given)
        vars(self).update(fields, _native=recipe_fields.create_native_recipe(fields))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Recipe:
        """Read a recipe as a model was published with it, or as `save` wrote it.

        Args:
            path: Hugging Face's preprocessor_config.json, timm's config.json,
                open_clip_config.json, or our own JSON.

        Returns:
            The recipe that gives that library's pixels.

        Raises:
            FormatError: the file is damaged, or asks for what a recipe cannot reproduce.
            OSError: it cannot be read.
        """
        from pytensor.image import recipe_files

        fields = recipe_files.read_fields(path)
        try:
            return cls(**fields)
        except (ArgumentError, ShapeError) as error:
            raise FormatError(f"{os.fspath(path)!r} is not a usable recipe: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe as JSON, which `from_file` and `pytensor run --recipe` read.

        Args:
            path: the file to write or replace.

        Raises:
            OSError: it cannot be written. An older file is then left whole.
        """
        from pytensor.image import recipe_files

        recipe_files.write_fields(path, self.__getstate__())

    def size_for(self, src: object, *, region: ArrayLike | None = None) -> tuple[int, int]:
        """Work out the size of the input for one picture, without resizing it or decoding a file.

        Args:
            src: as for `write`.
            region: as for `write`.

        Returns:
            The (height, width) that `apply` makes. If the recipe has a size rule and pads, `write`
            takes any larger destination too, so that a batch can share one shape.

        Raises:
            ShapeError: a side would be 0, or past 65,535.
            Error: whatever `write` raises for `src` and `region`.
        """
        if is_file(src):
            from pytensor.image import decoding

            src = decoding.outline_of(decoding.PictureFile(src))
        return self._size_for(self._read(src), native_region(region))

    def write(self, dst: TensorBase, src: object, *, region: ArrayLike | None = None) -> Placement:
        """Prepare one picture, straight into a model's input.

        Args:
            dst: a writable tensor, window or port, of any strides, dtype and target. Its layout
                has H and W, and C unless the recipe is grey. Its other axes have size 1.
            src: a picture's path or the bytes of its file, a `Frame`, a Pillow image, a PyAV frame,
                or a uint8 array or tensor, which is grey, grey with alpha, RGB or RGBA by its
                channels. One that says which way is up is read upright, and one with alpha is laid
                over `background`.
            region: the part of `src` to use: a box (x0, y0, x1, y1), or four corners (x, y),
                clockwise from the top left. What lies outside the picture is `pad`.

        Returns:
            Where the picture went, for mapping the model's answers back.

        Raises:
            ShapeError: `dst` does not suit the recipe, or `src` is not the shape of a picture.
            DTypeError: `src` is not uint8, or the recipe is unscaled and `dst` cannot hold 0 to
                255.
            ArgumentError: the region is empty, crossed or not finite, or an array's alpha is 0
                everywhere.
            FormatError: a file is damaged, or is not a picture.
            OSError: it cannot be read.
            ReadOnlyError: `dst` is read-only. After any error it is unchanged.
        """
        target, part = _destination(dst), native_region(region)
        if is_file(src):
            from pytensor.image import decoding

            size = self._size_of(target, is_batch=False)
            src = decoding.read_frame(self, decoding.PictureFile(src), [part], size)
        frame = self._read(src)
        placed = ffi.new(_PLACEMENTS, 1)
        self._fill(lib.pt_recipe_write, target, frame.pointer, part, placed)
        return placement_at(placed, 0, size_of_input(target), size_of_picture(frame.pointer))

    def write_batch(
        self, dst: TensorBase, sources: object, *, regions: object = None
    ) -> list[Placement]:
        """Prepare many pictures, or many regions of one, into the first entries of a batch.

        Args:
            dst: as for `write`, with an axis N. Its later entries are left alone.
            sources: a list or tuple of pictures. Anything else is one picture. Files are decoded on
                up to `get_num_threads()` threads, each of which holds one picture at a time.
            regions: one for each picture, or any number for a lone one. None among them stands
                for a whole picture.

        Returns:
            A placement for each entry that was written.

        Raises:
            ShapeError: they are more than the batch holds, or the regions are not one for each.
            Error: whatever `write` raises, naming the entry. No entry is then written, unless a
                file turns out to be damaged as it is decoded.
        """
        target = _destination(dst)
        is_many = isinstance(sources, list | tuple)
        pictures: Any = sources if is_many else (sources,)
        parts = ffi.NULL if regions is None else native_regions(regions)
        count = len(pictures) if regions is None else len(parts)
        if is_many and count != len(pictures):
            raise ShapeError(
                f"the sources number {len(pictures)}, and the regions {count}. Give one region for "
                "each, or a lone source that is not in a list"
            )
        if any(map(is_file, pictures)):
            from pytensor.image import decoding

            size = self._size_of(target, is_batch=True)
            each_part = [parts + i if parts else parts for i in range(count)]
            if is_many:
                return decoding.write_entries(self, target, pictures, each_part, size)
            pictures = [decoding.read_frame(self, decoding.PictureFile(*pictures), each_part, size)]
        frames = [self._read(picture) for picture in pictures]
        pointers = [frame.pointer for frame in frames] * (1 if is_many else count)
        placed = ffi.new(_PLACEMENTS, count)
        self._fill(lib.pt_recipe_write_batch, target, pointers, parts, count, placed, count=count)
        size, sizes = size_of_input(target), [size_of_picture(frame.pointer) for frame in frames]
        return [placement_at(placed, i, size, sizes[i if is_many else 0]) for i in range(count)]

    def apply(
        self,
        src: object,
        dtype: DTypeLike = "float32",
        *,
        layout: str = "CHW",
        region: ArrayLike | None = None,
    ) -> Tensor:
        """Prepare one picture as a new tensor.

        Args:
            src: as for `write`.
            dtype: the result's.
            layout: the result's axes, such as "HWC" or "NCHW". Those but C, H and W have size 1.
            region: as for `write`.

        Returns:
            A tensor of the size that `size_for` gives.

        Raises:
            Error: whatever `write` raises.
        """
        part = native_region(region)
        if is_file(src):
            from pytensor.image import decoding

            file = decoding.PictureFile(src)
            size = self._size_for(decoding.outline_of(file), part)
            src = decoding.read_frame(self, file, [part], size)
        frame = self._read(src)
        height, width = self._size_for(frame, part)
        sides = {"H": height, "W": width, "C": recipe_fields.channel_count(self.channels)}
        result = roots.allocate([sides.get(letter, 1) for letter in layout], dtype, layout)
        self._fill(lib.pt_recipe_write, result, frame.pointer, part, ffi.NULL)
        return tensor_of_handle(result)

    def _read(self, source: object) -> NativeFrame:
        with_alpha = self.background is not None or recipe_fields.channel_count(self.channels) == 4
        return as_native_frame(source, with_alpha)

    def _size_for(self, frame: NativeFrame, part: CData) -> tuple[int, int]:
        size = ffi.new("int64_t[2]")
        check(lib.pt_recipe_calc_size(self._native, frame.pointer, part, size, size + 1))
        return size[0], size[1]

    def _size_of(self, dst: Handle, *, is_batch: bool) -> tuple[int, int]:
        """The (height, width) of a destination, which is checked before a file is decoded."""
        check(lib.pt_recipe_check_destination(self._native, tensor_of(dst), is_batch))
        return size_of_input(dst)

    def _fill(
        self, write: Callable[..., int], dst: Handle, *arguments: object, count: int | None = None
    ) -> None:
        """Call a C function that writes. `count` is the number of entries, if it is a batch's."""
        if dst.on_host:
            check(write(self._native, tensor_of(dst), *arguments))
            return
        check(lib.pt_recipe_check_destination(self._native, tensor_of(dst), count is not None))
        self._fill_device(
            dst, lambda recipe, to: check(write(recipe._native, tensor_of(to), *arguments)), count
        )

    def _fill_device(
        self, dst: Handle, write: Callable[[Recipe, Handle], _T], count: int | None
    ) -> _T:
        """`write` fills a tensor on the host, by the recipe that it is given."""
        # Pixels cross to a device as bytes, and are normalised there. But no byte stands for a zero
        # that comes after normalising.
        as_bytes = not self.zero_padding
        on_host = self._without_normalisation if as_bytes else self
        pixels = roots.allocate(dst.shape, np.uint8 if as_bytes else np.float32, dst.layout)
        result = write(on_host, pixels)
        if count is not None:
            written = tuple(slice(count if axis == "N" else None) for axis in dst.layout or "")
            dst, pixels = dst.index(written), pixels.index(written)
        left_to_do = (self.scale, self.mean, self.std) if as_bytes else (None, None, None)
        copying.copy(dst, pixels, None, *left_to_do)
        return result

    @cached_property
    def _without_normalisation(self) -> Recipe:
        return dataclasses.replace(self, scale=1, mean=0, std=1)


_DEFAULTS = {field.name: field.default for field in dataclasses.fields(Recipe)}


def _destination(dst: object) -> Handle:
    if isinstance(dst, fast.BufferExporter) and (handle := importing.share(dst)):
        return handle
    raise TypeError(
        f"a picture is written into a tensor, whose layout names its axes, not into a "
        f'{type(dst).__name__}. Give pytensor.as_tensor(array, layout="CHW"), or the like'
    )
