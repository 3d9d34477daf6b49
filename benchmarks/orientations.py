"""Turned, mirrored and transparent sources, to normalised float32 CHW on one thread.

A turned or mirrored source is to cost at most twice the same picture stored upright, whose values
it must have. So each such target is a half.
"""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from PIL import Image

import pytensor as pt
from benchmarks import Row, Work, _resizing, aligned, compare, keep_freed_pages
from benchmarks._copying import NORMALISE, noise, use_one_thread
from benchmarks._drawing import generator
from benchmarks._rows import summarize
from pytensor.image import Frame, Recipe

FILTERS = "opencv-nearest", "opencv-linear", "pillow-bilinear", "torch-bicubic"
FORMATS = "RGB", "BGRA", "GREY", "NV12", "I420"
FULL_HD = (1080, 1920)
ROUNDING = 1e-5
# By EXIF's number, the view that is upright.
TURNS: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: np.fliplr,
    3: partial(np.rot90, k=2),
    6: partial(np.rot90, k=-1),
    8: np.rot90,
}
# The stored picture's size, the input's, and the fit.
RESIZES = {
    "1080p into 640x640": (FULL_HD, (640, 640), "letterbox"),
    "500x376 to a crop of 224x224": ((376, 500), (224, 224), "crop"),
    "160x120 up to 384x384": ((120, 160), (384, 384), "stretch"),
}
# In parts of the upright picture's width and height.
BOX = np.array([0.1, 0.2, 0.8, 1.1])
QUADRILATERAL = np.array([(0.1, 0.1), (0.9, 0.15), (0.85, 0.9), (0.05, 0.8)])


def _planes(format: str, height: int, width: int) -> list[np.ndarray]:
    half = height // 2, width // 2
    shapes: dict[str, list[tuple[int, ...]]] = {
        "NV12": [(height, width), (*half, 2)],
        "I420": [(height, width), half, half],
        "GREY": [(height, width)],
    }
    return [noise(shape, "uint8") for shape in shapes.get(format, [(height, width, len(format))])]


def _writer(
    recipe: Recipe, dst: pt.Tensor, source: object, region: np.ndarray | None = None
) -> Work:
    def work() -> object:
        recipe.write(dst, source, region=region)
        return dst

    return work


def _input(height: int, width: int) -> pt.Tensor:
    return pt.as_tensor(aligned((3, height, width), "float32"), layout="CHW")


def _beside_upright(
    resize: str, format: str, filter: str, orientation: int, region: np.ndarray | None = None
) -> Row:
    """Each has a recipe of its own, so that neither replaces the other's tables."""
    stored, size, fit = RESIZES[resize]
    planes, recipe = _planes(format, *stored), partial(Recipe, fit=fit, filter=filter, **NORMALISE)
    upright = Frame([TURNS[orientation](plane).copy() for plane in planes], format)
    if region is not None:
        region = (region.reshape(-1, 2) * upright.size[::-1]).reshape(region.shape)
    return compare(
        f"{format}, {filter}, orientation {orientation}",
        _writer(recipe(), _input(*size), Frame(planes, format, orientation=orientation), region),
        {"upright": _writer(recipe(), _input(*size), upright, region)},
        speedup=0.5,
        effort=0.05,
    )


def _views() -> Iterator[Row]:
    picture = noise((*FULL_HD, 3), "uint8")
    recipe = partial(Recipe, fit="letterbox", filter="opencv-linear", **NORMALISE)
    for name, view in ("[:, ::-1]", picture[:, ::-1]), ("rot90", np.rot90(picture)):
        yield compare(
            f"a {name} view of 1080p into 640x640",
            _writer(recipe(), _input(640, 640), view),
            {"upright": _writer(recipe(), _input(640, 640), view.copy())},
            speedup=0.5,
        )


def _lines_of_text() -> Row:
    """On their side, these are many short rows."""
    random, picture = generator(), noise((*FULL_HD, 3), "uint8")
    sizes = random.uniform((80, 20), (600, 70), (32, 2))
    centres = random.uniform((320, 150), (760, 1770), (32, 2))
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])

    def writer(source: object) -> Work:
        recipe = Recipe(filter="opencv-linear", **NORMALISE)
        batch = pt.as_tensor(aligned((32, 3, 48, 320), "float32"), layout="NCHW")

        def work() -> object:
            recipe.write_batch(batch, source, regions=boxes)
            return batch

        return work

    return compare(
        "on its side, 32 lines of text to 320x48",
        writer(Frame(picture, orientation=6)),
        {"upright": writer(TURNS[6](picture).copy())},
        speedup=0.5,
    )


def _at_full_size() -> Iterator[Row]:
    """With nothing to resize, turning is most of the work."""
    picture = noise((*FULL_HD, 3), "uint8")
    upright = TURNS[6](picture).copy()
    for name, fields, make in (
        ("float32 CHW", NORMALISE, partial(_input, *upright.shape[:2])),
        ("uint8 HWC", {}, partial(pt.zeros, upright.shape, "uint8", layout="HWC")),
    ):
        yield compare(
            f"1080p turned at full size, to {name}",
            _writer(Recipe(**fields), make(), Frame(picture, orientation=6)),
            {"upright": _writer(Recipe(**fields), make(), upright)},
            speedup=0.5,
        )


def _phone_video() -> Row:
    data, out = noise((1620, 1920), "uint8"), aligned((3, 640, 360), "float32")
    converted, resized = aligned((*FULL_HD, 3), "uint8"), aligned((360, 640, 3), "uint8")
    turned, normalise = aligned((640, 360, 3), "uint8"), _resizing.normaliser(out, swap=False)

    def with_opencv() -> object:
        """It turns the small picture. At a third of the size, that changes no value."""
        cv2.resize(cv2.cvtColor(data, cv2.COLOR_YUV2RGB_NV12, converted), (640, 360), resized)
        normalise(cv2.rotate(resized, cv2.ROTATE_90_CLOCKWISE, turned))
        return out

    recipe = Recipe(filter="opencv-linear", **NORMALISE)
    return compare(
        "a phone's 1080p NV12, turned, to 360x640",
        _writer(recipe, _input(640, 360), Frame(data, "NV12", orientation=6)),
        {"OpenCV": with_opencv},
        tolerance=ROUNDING,
    )


def _transparent() -> Row:
    picture, out = noise((512, 512, 4), "uint8"), aligned((3, 224, 224), "float32")
    image, white = Image.fromarray(picture), Image.new("RGBA", (512, 512), "white")
    ground, normalise = Image.new("RGB", (512, 512)), _resizing.normaliser(out, swap=False)

    def finish(laid: Image.Image) -> object:
        normalise(np.asarray(laid.resize((224, 224), Image.Resampling.BILINEAR)))
        return out

    def by_pasting() -> object:
        ground.paste("white", (0, 0, 512, 512))
        ground.paste(image, mask=image)
        return finish(ground)

    return compare(
        "512x512 RGBA over white, to 224x224",
        _writer(Recipe(**NORMALISE), _input(224, 224), picture),
        {
            "Pillow": [
                by_pasting,
                lambda: finish(Image.alpha_composite(white, image).convert("RGB")),
            ]
        },
        tolerance=ROUNDING,
    )


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    keep_freed_pages()
    formats, filters = (FORMATS[-1:], FILTERS[1:2]) if quick else (FORMATS, FILTERS)
    for kind, orientations in ("mirrored or upside down", (2, 3)), ("on its side", (6, 8)):
        sources = [(format, orientation) for format in formats for orientation in orientations]
        for resize in RESIZES:
            cases = [
                _beside_upright(resize, f, filter, o) for f, o in sources for filter in filters
            ]
            yield summarize(f"{kind}, {resize}", cases, speedup=0.5)
        for name, region in ("a box", BOX), ("a quadrilateral", QUADRILATERAL):
            cases = [
                _beside_upright("1080p into 640x640", format, "opencv-linear", orientation, region)
                for format, orientation in sources
            ]
            yield summarize(f"{kind}, {name} of 1080p into 640x640", cases, speedup=0.5)
    yield _lines_of_text()
    yield from _views()
    yield from _at_full_size()
    yield _phone_video()
    yield _transparent()
