"""What a recipe does, as an expert would write it with each other library.

Every output and temporary is allocated beforehand. Each function returns the work to time, which
fills the whole of `out`, a float32 CHW array, and returns it.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks import Work, aligned
from benchmarks._copying import MEAN, STD

PAD = 114
FACTORS = [1 / 255 / std for std in STD]
OFFSETS = [-mean / std for mean, std in zip(MEAN, STD, strict=True)]


def normaliser(out: np.ndarray, *, swap: bool) -> Callable[[np.ndarray], None]:
    """OpenCV's fastest way from bytes to planes: `split`, and a scaled conversion of each."""
    planes = list(aligned(out.shape, "uint8"))
    steps = [
        (plane, FACTORS[c], plane, 0, OFFSETS[c], out[c], cv2.CV_32F)
        for c, plane in enumerate(planes[::-1] if swap else planes)
    ]

    def normalise(pixels: np.ndarray) -> None:
        cv2.split(pixels, planes)
        for step in steps:
            cv2.addWeighted(*step)

    return normalise


def letterboxed_size(source: tuple[int, ...], side: int) -> tuple[int, int]:
    ratio = side / max(source[:2])
    return round(source[0] * ratio), round(source[1] * ratio)


def letterbox(
    out: np.ndarray, size: tuple[int, int], resize: Callable[[np.ndarray], np.ndarray]
) -> list[Work]:
    """Two forms, for a wide picture. `resize` gives BGR pixels, in its argument if it can."""
    top = (out.shape[1] - size[0]) // 2
    rows = slice(top, top + size[0])
    canvas = np.full((*out.shape[1:], 3), PAD, np.uint8)
    content = canvas[rows]
    whole, part = normaliser(out, swap=True), normaliser(out[:, rows], swap=True)
    borders = [
        (border, PAD * FACTORS[c] + OFFSETS[c])
        for c in range(3)
        for border in (out[c, :top], out[c, rows.stop :])
    ]

    def on_a_padded_canvas() -> object:
        if (resized := resize(content)) is not content:
            content[...] = resized
        whole(canvas)
        return out

    def filling_the_borders() -> object:
        part(resize(content))
        for border, value in borders:
            border.fill(value)
        return out

    return [on_a_padded_canvas, filling_the_borders]


def crop_geometry(source: tuple[int, ...], side: int) -> tuple[int, int, tuple[slice, slice]]:
    """The size with a short side of 256, and its centre."""
    height, width = (int(256 * length / min(source[:2])) for length in source[:2])
    top, left = round((height - side) / 2), round((width - side) / 2)
    return height, width, np.s_[top : top + side, left : left + side]


def _kept_box(source: tuple[int, ...], side: int) -> tuple[float, float, float, float]:
    """The part of the source that the crop keeps, as x0, y0, x1, y1."""
    height, width, (rows, columns) = crop_geometry(source, side)
    across, down = source[1] / width, source[0] / height
    return columns.start * across, rows.start * down, columns.stop * across, rows.stop * down


def pillow_crop(out: np.ndarray, picture: np.ndarray) -> Work:
    image, normalise = Image.fromarray(picture), normaliser(out, swap=False)
    height, width, (rows, columns) = crop_geometry(picture.shape, out.shape[1])
    box = columns.start, rows.start, columns.stop, rows.stop

    def work() -> object:
        normalise(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC).crop(box)))
        return out

    return work


def pillow_box(out: np.ndarray, picture: np.ndarray, reducing_gap: float | None = None) -> Work:
    """Only the part that is kept. Its edges are float32, so a few pixels are off by a level."""
    image, normalise = Image.fromarray(picture), normaliser(out, swap=False)
    size, box = (out.shape[2], out.shape[1]), _kept_box(picture.shape, out.shape[1])

    def work() -> object:
        normalise(np.asarray(image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap)))
        return out

    return work


def _interpolate(pixels: np.ndarray, size: tuple[int, ...], mode: str) -> np.ndarray:
    """Channels last, which is what PyTorch's uint8 kernel is fastest on."""
    batch = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(batch, size, mode=mode, antialias=True)
    return np.asarray(resized[0].permute(1, 2, 0).numpy())


def torch_stretch(out: np.ndarray, picture: np.ndarray, mode: str) -> Work:
    normalise = normaliser(out, swap=False)

    def work() -> object:
        normalise(_interpolate(picture, out.shape[1:], mode))
        return out

    return work


def torch_crop(out: np.ndarray, picture: np.ndarray, mode: str = "bicubic") -> Work:
    normalise = normaliser(out, swap=False)
    height, width, centre = crop_geometry(picture.shape, out.shape[1])

    def work() -> object:
        normalise(_interpolate(picture, (height, width), mode)[centre])
        return out

    return work


def torch_cut_first(out: np.ndarray, picture: np.ndarray, mode: str = "bicubic") -> list[Work]:
    """Only the part that is kept, as a view and as a copy. Its pixels move by a fraction of one."""
    normalise = normaliser(out, swap=False)
    x0, y0, x1, y1 = map(round, _kept_box(picture.shape, out.shape[1]))
    view = picture[y0:y1, x0:x1]
    dense = view.copy()

    def from_the_view() -> object:
        normalise(_interpolate(view, out.shape[1:], mode))
        return out

    def from_a_copy() -> object:
        np.copyto(dense, view)
        normalise(_interpolate(dense, out.shape[1:], mode))
        return out

    return [from_the_view, from_a_copy]


def cykooz_resize(picture: np.ndarray, side: int) -> list[Work]:
    """The resize alone, of only the part that is kept, from pixels of three bytes and of four."""
    import cykooz_resizer as cykooz

    x0, y0, x1, y1 = _kept_box(picture.shape, side)
    options = cykooz.ResizeOptions(
        cykooz.ResizeAlg.convolution(cykooz.FilterType.catmull_rom),
        use_alpha=False,
        crop_box=cykooz.CropBox(x0, y0, x1 - x0, y1 - y0),
    )
    resizer = cykooz.Resizer()

    def form(pixels: np.ndarray, kind: Any) -> Work:
        src = cykooz.ImageData(pixels.shape[1], pixels.shape[0], kind, pixels.tobytes())
        dst = cykooz.ImageData(side, side, kind)
        return lambda: resizer.resize(src, dst, options)

    wide = np.dstack([picture, picture[..., 0]])
    return [form(picture, cykooz.PixelType.U8x3), form(wide, cykooz.PixelType.U8x4)]


def opencv_regions(out: np.ndarray, frame: np.ndarray, regions: np.ndarray) -> Work:
    """A loop over boxes or quadrilaterals, into an NCHW batch."""
    size = width, height = out.shape[3], out.shape[2]
    resized = aligned((height, width, 3), "uint8")
    normalisers = [normaliser(entry, swap=True) for entry in out]
    # OpenCV counts from the centre of a pixel.
    rectangle = np.array([(0, 0), (width, 0), size, (0, height)], np.float32) - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    def boxes() -> object:
        for (x0, y0, x1, y1), normalise in zip(regions.tolist(), normalisers, strict=True):
            normalise(cv2.resize(frame[y0:y1, x0:x1], size, resized))
        return out

    def quadrilaterals() -> object:
        for corners, normalise in zip(regions - 0.5, normalisers, strict=True):
            matrix = cv2.getPerspectiveTransform(rectangle, corners)
            normalise(cv2.warpPerspective(frame, matrix, size, resized, flags))
        return out

    return boxes if regions.ndim == 2 else quadrilaterals
