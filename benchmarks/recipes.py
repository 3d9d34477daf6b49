"""From a frame to normalised float32 CHW with a recipe, on one thread.

Peers with the same filter must give the same values. Those with a filter of their own (kornia-rs,
swscale and cykooz.resizer), and shortcuts that give other pixels, are only timed.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import av
import cv2
import kornia_rs
import numpy as np

import pytensor as pt
from benchmarks import Row, Work, _resizing, aligned, best_times, compare, keep_freed_pages
from benchmarks._copying import MEAN, NORMALISE, STD, noise, use_one_thread
from benchmarks._drawing import generator
from benchmarks._memory import peak_growth
from pytensor.image import Frame, Recipe

LETTERBOX = Recipe(fit="letterbox", filter="opencv-linear", pad=_resizing.PAD, **NORMALISE)
CROP = Recipe(fit="crop", short_side=256, filter="pillow-bicubic", **NORMALISE)
FULL_HD = (1080, 1920)
ROUNDING = 1e-5


def _writer(recipe: Recipe, source: object, side: int) -> Work:
    dst = pt.as_tensor(aligned((3, side, side), "float32"), layout="CHW")

    def work() -> object:
        recipe.write(dst, source)
        return dst

    return work


def _name(size: Sequence[int]) -> str:
    return f"{size[0]}p" if size[0] in (720, 1080) else f"{size[1]}x{size[0]}"


def _beside(
    name: str,
    ours: Work,
    exact: Mapping[str, Work | Sequence[Work]],
    others: Mapping[str, Work | Sequence[Work]],
    speedups: Mapping[str, float],
) -> Row:
    """One row, with a target against each peer."""
    compare(name, ours, exact, tolerance=ROUNDING, effort=0.01)
    row = compare(name, ours, {**exact, **others}, tolerance=None, effort=0.7)
    (peer, speedup), *rest = speedups.items()
    return dataclasses.replace(row, against=peer, speedup=speedup, further_speedups=dict(rest))


def _letterbox_bgr(size: tuple[int, int], side: int) -> Row:
    picture, out = noise((*size, 3), "uint8"), aligned((3, side, side), "float32")
    inner = _resizing.letterboxed_size(size, side)
    kornia = kornia_rs.Preprocessor(format="bgr", mean=MEAN, std=STD, pad_value=_resizing.PAD)
    return _beside(
        f"letterbox {_name(size)} BGR to {side}",
        _writer(LETTERBOX, Frame(picture, "BGR"), side),
        {"OpenCV": _resizing.letterbox(out, inner, partial(cv2.resize, picture, inner[::-1]))},
        {"kornia-rs": partial(kornia.run, picture.ravel(), *size[::-1], side, side)},
        {"OpenCV": 2, "kornia-rs": 1},
    )


def _planes(data: np.ndarray, format: str) -> list[np.ndarray]:
    height, width = len(data) * 2 // 3, data.shape[1]
    if format == "NV12":
        return [data[:height], data[height:].reshape(height // 2, width // 2, 2)]
    return [data[:height], *data[height:].reshape(2, height // 2, width // 2)]


def _letterbox_yuv(format: str, side: int) -> Row:
    data, out = noise((1620, 1920), "uint8"), aligned((3, side, side), "float32")
    height, width = inner = _resizing.letterboxed_size(FULL_HD, side)
    code, converted = getattr(cv2, f"COLOR_YUV2BGR_{format}"), aligned((*FULL_HD, 3), "uint8")
    video = av.VideoFrame.from_ndarray(data, "yuv420p" if format == "I420" else "nv12")
    scaler = av.video.reformatter.VideoReformatter()

    def with_opencv(into: np.ndarray) -> np.ndarray:
        cv2.resize(cv2.cvtColor(data, code, converted), (width, height), into)
        return into

    small = aligned((height * 3 // 2, width), "uint8")
    planes = list(zip(_planes(data, format), _planes(small, format), strict=True))

    def planes_first(into: np.ndarray) -> np.ndarray:
        for plane, resized in planes:
            cv2.resize(plane, resized.shape[1::-1], resized)
        cv2.cvtColor(small, code, into)
        return into

    def with_swscale(_: np.ndarray) -> np.ndarray:
        scaled = scaler.reformat(video, width, height, "bgr24", interpolation="BILINEAR", threads=1)
        return np.asarray(scaled.to_ndarray())

    return _beside(
        f"letterbox 1080p {format} to {side}",
        _writer(LETTERBOX, Frame(data, format), side),
        {"OpenCV": _resizing.letterbox(out, inner, with_opencv)},
        {
            "OpenCV, planes first": _resizing.letterbox(out, inner, planes_first),
            "swscale": _resizing.letterbox(out, inner, with_swscale),
        },
        {"OpenCV": 2, "swscale": 3},
    )


def _crops(size: tuple[int, int]) -> Iterator[Row]:
    picture, out = noise((*size, 3), "uint8"), aligned((3, 224, 224), "float32")
    yield _beside(
        f"pillow-bicubic {_name(size)} to 256, crop 224",
        _writer(CROP, picture, 224),
        {"Pillow": _resizing.pillow_crop(out, picture)},
        {
            "Pillow, box": _resizing.pillow_box(out, picture),
            "Pillow, reducing_gap": _resizing.pillow_box(out, picture, reducing_gap=2),
            "cykooz": _resizing.cykooz_resize(picture, 224),
        },
        {"Pillow, box": 8, "cykooz": 1},
    )
    yield _beside(
        f"torch-bicubic {_name(size)} to 256, crop 224",
        _writer(dataclasses.replace(CROP, filter="torch-bicubic"), picture, 224),
        {"PyTorch": _resizing.torch_crop(out, picture)},
        {"PyTorch, cut first": _resizing.torch_cut_first(out, picture)},
        {"PyTorch, cut first": 2.5},
    )


def _regions(count: int) -> Iterator[Row]:
    """Lines of text of many sizes: upright, and then turned and in perspective."""
    random, picture = generator(), noise((*FULL_HD, 3), "uint8")
    sizes = random.uniform((80, 20), (600, 70), (count, 2))
    centres = random.uniform((320, 150), (1600, 930), (count, 2))
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).astype(int)
    upright = sizes[:, None] / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    turned = (upright @ [1, 1j]) * np.exp(1j * random.uniform(-0.25, 0.25, (count, 1)))
    corners = np.dstack([turned.real, turned.imag]) + random.uniform(-3, 3, (count, 4, 2))
    quadrilaterals = (centres[:, None] + corners).astype(np.float32)

    recipe, frame = Recipe(filter="opencv-linear", **NORMALISE), Frame(picture, "BGR")
    out = aligned((count, 3, 48, 320), "float32")
    dst = pt.as_tensor(aligned(out.shape, "float32"), layout="NCHW")

    def ours(regions: np.ndarray) -> object:
        recipe.write_batch(dst, frame, regions=regions)
        return dst

    one_level = max(_resizing.FACTORS) + ROUNDING
    for kind, regions in ("boxes", boxes), ("quadrilaterals", quadrilaterals):
        yield compare(
            f"{count} {kind} of 1080p to 48x320",
            partial(ours, regions),
            {"OpenCV": _resizing.opencv_regions(out, picture, regions)},
            speedup=2,
            tolerance=ROUNDING if kind == "boxes" else one_level,
        )


def _growth(filter: str, shrink: int) -> Row:
    """The frame and the input both have ten times the pixels. Both frames are past the cache."""
    recipe = dataclasses.replace(LETTERBOX, filter=filter)
    small, large = best_times(
        [
            _writer(recipe, noise((height // shrink, width // shrink, 3), "uint8"), side // shrink)
            for height, width, side in ((3000, 4000, 1200), (9487, 12649, 3795))
        ]
    )
    name = f"{filter}, ten times 12 megapixels"
    return Row(name, large, {"10 x a tenth": 10 * small}, speedup=0.9)


def _extra_memory() -> Row:
    setup = """
import numpy as np, pytensor as pt
from pytensor.image import Frame, Recipe
frames = Frame(np.ones((4320, 7680, 3), "u1")), Frame(np.ones((6480, 7680), "u1"), "NV12")
dst = pt.as_tensor(np.ones((3, 640, 640), "f4"), layout="CHW")
"""
    work = """
for filter in "opencv-linear", "torch-bicubic", "pillow-lanczos":
    for frame in frames:
        Recipe(fit="letterbox", filter=filter).write(dst, frame)
"""
    return Row("extra memory for 8K frames", peak_growth(setup, work), unit="bytes", limit=2e6)


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    keep_freed_pages()
    sides = (416,) if quick else (640, 416)
    for size in (375, 500), (720, 1280), (1200, 1600), FULL_HD:
        yield from (_letterbox_bgr(size, side) for side in sides)
    for format in "NV12", "I420":
        yield from (_letterbox_yuv(format, side) for side in sides)
    for size in [(375, 500), FULL_HD, (1536, 2048), (3000, 4000)][: 1 if quick else None]:
        yield from _crops(size)
    yield from _regions(64)
    for filter in "opencv-linear", "pillow-bicubic":
        yield _growth(filter, 10 if quick else 1)
    yield _extra_memory()
