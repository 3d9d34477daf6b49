"""A phone's 12-megapixel JPEG to a normalised 224x224 input, and the recipes that are read.

The photos are the sample photograph, enlarged, with a camera's grain. One photo is timed on one
thread, from its file into existing memory, and each peer must give pytensor's values. A folder of
them goes through MobileNetV3 as in `folder`, on every core.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

import pytensor as pt
from benchmarks import Row, Work, _resizing, aligned, compare, keep_freed_pages
from benchmarks._copying import NORMALISE, use_one_thread
from benchmarks._memory import peak_growth
from benchmarks.folder import time_folder
from benchmarks.programs import grainy_pictures
from examples.models.mobilenet import export_mobilenet
from pytensor.image import Recipe

_SIZE = (224, 224)
_ROUNDING, _FEW_LEVELS = 1e-5, 0.1
_LEAST_CLASSES = 45

_SETUP = """
import cv2, numpy as np, pytensor as pt
from PIL import Image, ImageOps
pt.set_num_threads(1)
cv2.setNumThreads(1)
batch = pt.zeros((3, 224, 224), "float32", layout="CHW")
recipe = pt.image.Recipe(fit="cover", filter="pillow-bicubic", draft={draft})

def ours(path):
    recipe.write(batch, path)

def pillow(path):
    with Image.open(path) as photo:
        if {draft}:
            photo.draft("RGB", (224, 224))
        ImageOps.fit(photo, (224, 224))

def opencv(path):
    cv2.resize(cv2.imread(path), (224, 224))

{way}({small!r})  # so that imports are not counted
"""


def _ours(path: Path, filter: str, *, draft: bool = False) -> Work:
    recipe = Recipe(fit="cover", filter=filter, draft=draft, **NORMALISE)
    dst = pt.as_tensor(aligned((3, *_SIZE), "float32"), layout="CHW")

    def work() -> object:
        recipe.write(dst, path)
        return dst

    return work


def _times(path: Path) -> Iterator[Row]:
    out = aligned((3, *_SIZE), "float32")
    from_rgb, from_bgr = (_resizing.normaliser(out, swap=swap) for swap in (False, True))
    with Image.open(path) as photo:
        width, height = photo.size
    decoded, margin = aligned((height, width, 3), "uint8"), (width - height) // 2

    def with_pillow(*, draft: bool = False) -> object:
        """It resizes only the part that is kept."""
        with Image.open(path) as photo:
            if draft:
                photo.draft("RGB", _SIZE)
            ImageOps.exif_transpose(photo, in_place=True)
            from_rgb(np.asarray(ImageOps.fit(photo, _SIZE)))
        return out

    def with_opencv(*into: np.ndarray) -> object:
        photo = cv2.imread(str(path), *into)
        from_bgr(cv2.resize(photo[:, margin : margin + height], _SIZE))
        return out

    yield compare(
        "exact, bicubic",
        _ours(path, "pillow-bicubic"),
        {"Pillow": with_pillow},
        speedup=2.5,
        tolerance=_ROUNDING,
    )
    yield compare(
        "exact, OpenCV's linear",
        _ours(path, "opencv-linear"),
        {"OpenCV": with_opencv, "OpenCV, into one array": partial(with_opencv, decoded)},
        speedup=1.7,
        tolerance=_ROUNDING,
    )
    yield compare(
        "draft",
        _ours(path, "pillow-bicubic", draft=True),
        {"Pillow": partial(with_pillow, draft=True)},
        speedup=1.1,
        tolerance=_FEW_LEVELS,
    )


def _peaks(path: Path, small: Path) -> Iterator[Row]:
    def peak(way: str, *, draft: bool = False) -> int:
        setup = _SETUP.format(draft=draft, way=way, small=str(small))
        return peak_growth(setup, f"{way}({str(path)!r})")

    peers = {"Pillow": peak("pillow"), "OpenCV": peak("opencv")}
    yield Row("exact, extra peak", peak("ours"), peers, "bytes", limit=45e6)
    peers = {"Pillow": peak("pillow", draft=True)}
    yield Row("draft, extra peak", peak("ours", draft=True), peers, "bytes", limit=8e6)


def _classes(scratch: Path) -> Row:
    """Each is tried with its defaults."""
    names = {
        name.removesuffix("Pil")
        for backends in IMAGE_PROCESSOR_MAPPING_NAMES.values()
        for name in backends.values()
        if name
    }
    path, read = scratch / "preprocessor_config.json", 0
    for name in names:
        path.write_text(json.dumps({"image_processor_type": name}))
        with suppress(pt.FormatError):
            Recipe.from_file(path)
            read += 1
    label = f"refused, of transformers' {len(names)} classes ({read} are read)"
    return Row(label, len(names) - read, unit="classes", limit=len(names) - _LEAST_CLASSES)


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    keep_freed_pages()
    size, count = ((1792, 1344), 2) if quick else ((4032, 3024), 96)
    with tempfile.TemporaryDirectory() as scratch:
        folder, small = Path(scratch, "photos"), Path(scratch, "small.jpg")
        folder.mkdir()
        paths = [folder / f"{number:03}.jpg" for number in range(count)]
        distinct = min(count, 4)
        for path, picture in zip(paths, grainy_pictures(distinct, size), strict=False):
            picture.save(path, quality=90)
        for number, path in enumerate(paths[distinct:]):
            path.hardlink_to(paths[number % distinct])
        Image.new("RGB", (64, 48)).save(small)

        yield from _times(paths[0])
        yield from _peaks(paths[0], small)
        name = f"{count} of them, MobileNetV3"
        yield from time_folder(export_mobilenet(), folder, name, 2.3, 1, {"threads": "threads"})
        yield _classes(Path(scratch))
