"""Large pictures into an input, and a model's map back to the picture, on one thread.

Pictures are drawn from the seed: 3 to 48 megapixels, in a camera's aspects, either way up.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, _resizing, aligned, best_times, compare, keep_freed_pages
from benchmarks._copying import NORMALISE, use_one_thread
from benchmarks._drawing import draw_size, generator
from benchmarks._memory import peak_growth
from pytensor.image import Recipe

FULL_HD = (1080, 1920)
CLASS_COUNT = 21
ROUNDING = 1e-5


def _writer(recipe: Recipe, picture: np.ndarray, side: int, region: Any = None) -> Work:
    dst = pt.as_tensor(aligned((3, side, side), "float32"), layout="CHW")

    def work() -> object:
        recipe.write(dst, picture, region=region)
        return dst

    return work


def _pictures(quick: bool) -> Iterator[np.ndarray]:
    """One for each doubling of the pixels."""
    random = generator()
    for megapixels in (3,) if quick else (3, 6, 12, 24):
        count = draw_size(random, megapixels * 10**6, megapixels * 2 * 10**6)
        aspect = random.choice([4 / 3, 3 / 2, 16 / 9]) ** random.choice([1, -1])
        shape = round((count / aspect) ** 0.5), round((count * aspect) ** 0.5), 3
        yield np.frombuffer(bytearray(random.bytes(int(np.prod(shape)))), np.uint8).reshape(shape)


def _reductions(picture: np.ndarray, side: int, mode: str) -> Iterator[Row]:
    name = f"torch-{mode} {picture.shape[1]}x{picture.shape[0]}"
    stretch = Recipe(filter=f"torch-{mode}", **NORMALISE)
    crop = Recipe(filter=f"torch-{mode}", fit="crop", short_side=256, **NORMALISE)

    out, ours = aligned((3, 224, 224), "float32"), _writer(crop, picture, 224)
    exact = {"PyTorch": _resizing.torch_crop(out, picture, mode)}
    compare(name, ours, exact, tolerance=ROUNDING, effort=0.01)
    peers: dict[str, Work | list[Work]] = {
        **exact,
        "PyTorch, cut first": _resizing.torch_cut_first(out, picture, mode),
    }
    yield compare(f"{name}, crop 224", ours, peers, speedup=2, tolerance=None, effort=0.4)

    whole = _resizing.torch_stretch(aligned((3, side, side), "float32"), picture, mode)
    ours = _writer(stretch, picture, side)
    yield compare(
        f"{name} to {side}", ours, {"PyTorch": whole}, speedup=2, tolerance=ROUNDING, effort=0.4
    )


def _unused_pixels() -> Iterator[Row]:
    """Each with a new recipe, so that making its tables counts."""

    def first_write(picture: np.ndarray, region: Any = None) -> None:
        _writer(Recipe(filter="torch-bicubic", fit="crop"), picture, 224, region)()

    box, line = best_times(
        [
            partial(first_write, np.ones((100, 100, 3), np.uint8), (-30000, -30000, 35535, 35535)),
            partial(first_write, np.ones((1, 65535, 3), np.uint8)),
        ]
    )
    yield Row("a box of 65,535 round 100x100", box, limit=0.02)
    yield Row("the crop of 65535x1", line, limit=0.002)


def _mask(side: int) -> Row:
    logits = generator().standard_normal((CLASS_COUNT, side, side), np.float32)
    place = Recipe().write(pt.empty((3, 8, 8), "uint8", layout="CHW"), np.ones(FULL_HD, np.uint8))
    mask = aligned(FULL_HD, "uint8")
    batch = torch.from_numpy(logits)[None]

    def enlarged(order: torch.memory_format) -> torch.Tensor:
        ordered = batch.contiguous(memory_format=order)
        return torch.nn.functional.interpolate(ordered, FULL_HD, mode="bilinear")[0]

    ours = partial(place.map_to_source, logits, argmax=True, out=mask)
    forms = [
        lambda: enlarged(torch.contiguous_format).max(0).indices.numpy(),
        lambda: enlarged(torch.channels_last).max(0).indices.numpy(),
        lambda: enlarged(torch.channels_last).permute(1, 2, 0).numpy().argmax(2),
    ]
    # Two classes that are within a rounding of each other may win either way.
    if np.mean(ours() != forms[0]()) > 1e-4:
        raise AssertionError("PyTorch gives another mask than pytensor")
    name = f"{CLASS_COUNT} classes' logits at {side} to a 1080p mask"
    return compare(name, ours, {"PyTorch": forms}, speedup=5, tolerance=None, effort=0.4)


def _mask_memory() -> Row:
    setup = f"""
import numpy as np, pytensor as pt
from pytensor.image import Recipe
logits = np.ones(({CLASS_COUNT}, 520, 520), "f4")
place = Recipe().write(pt.empty((3, 8, 8), "uint8", layout="CHW"), np.ones({FULL_HD}, "u1"))
"""
    grown = peak_growth(setup, "place.map_to_source(logits, argmax=True)")
    return Row("extra memory for that, with the mask", grown, unit="bytes", limit=5e6)


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    keep_freed_pages()
    random = generator()
    for picture in _pictures(quick):
        side = draw_size(random, 224, 1024)
        for mode in "bicubic", "bilinear":
            yield from _reductions(picture, side, mode)
    yield from _unused_pixels()
    for side in (128,) if quick else (128, 520):
        yield _mask(side)
    yield _mask_memory()
