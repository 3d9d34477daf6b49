"""`pytensor run` over a folder of JPEGs with ResNet-18, from the command's start to its exit.

The peers are Pillow, NumPy and ONNX Runtime: in the usual loop, with a thread for each core, and
with `draft()` as well. Each gets the better of two batch sizes. All use every core, print a line
for each photo and save all the logits. Those must agree, or be alike after `draft()`.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import Row
from benchmarks._contest import require_alike
from benchmarks._copying import MEAN, STD
from examples.classify import SAMPLE_PHOTO
from examples.models.resnet import export_resnet18

_USUAL_LOOP = Path(__file__).with_name("_usual_loop.py")
_WAYS = {
    "the usual loop": "loop",
    "threads": "threads",
    "threads and draft(): other pixels": "draft",
}


def _write_photos(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Each is another part of the sample photograph."""
    folder.mkdir()
    corners = np.random.default_rng(0).integers(0, (112, 300), (count, 2))
    with Image.open(SAMPLE_PHOTO) as photo:
        for number, (left, top) in enumerate(corners):
            part = photo.resize(size, box=(left, top, left + 400, top + 300))
            part.save(folder / f"{number:03}.jpg", quality=90)


def _seconds(*arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def time_folder(
    model: Path, photos: Path, name: str, speedup: float, rounds: int, ways: Mapping[str, str]
) -> Iterator[Row]:
    """A row for each number of jobs. `ways` are those of `_usual_loop.py`, by their names."""
    mean, std = (",".join(map(str, values)) for values in (MEAN, STD))
    ours: dict[int, list[float]] = {os.cpu_count() or 1: [], 1: []}  # by the number of jobs
    peers: dict[str, list[float]] = {peer: [] for peer in ways}
    answers = {}
    with tempfile.TemporaryDirectory() as scratch:
        our_out, usual_out = Path(scratch, "ours.npy"), Path(scratch, "usual.npy")
        command = ["-m", "pytensor", "run", model, photos, "--top", 1]
        command += ["--scale", "1/255", "--mean", mean, "--std", std, "--out", our_out]
        for _ in range(rounds):
            for batch in (4, 8):  # a batch of 1 is slower on both sides
                for jobs, times in ours.items():
                    times.append(_seconds(*command, "--batch", batch, "--jobs", jobs))
                    answers[jobs] = np.load(our_out)
                for peer, way in ways.items():
                    peers[peer].append(_seconds(_USUAL_LOOP, model, photos, batch, usual_out, way))
                    for logits in answers.values():
                        if way == "draft":
                            require_alike(np.load(usual_out), logits, "draft() gives other answers")
                        else:
                            np.testing.assert_allclose(np.load(usual_out), logits, atol=1e-4)
    best = {peer: min(times) for peer, times in peers.items()}
    for jobs, times in ours.items():
        yield Row(f"{name}, --jobs {jobs}", min(times), best, speedup=speedup, against="threads")


def _rows(count: int, size: tuple[int, int], speedup: float, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        photos, name = Path(scratch, "in"), f"{count} JPEGs of {size[0]}x{size[1]}"
        _write_photos(photos, count, size)
        yield from time_folder(export_resnet18(), photos, name, speedup, rounds, _WAYS)


def rows(quick: bool) -> Iterator[Row]:
    if quick:
        yield from _rows(9, (500, 375), speedup=1.05, rounds=1)
        return
    yield from _rows(256, (500, 375), speedup=1.05, rounds=2)  # the commonest size in ImageNet
    yield from _rows(256, (1600, 1200), speedup=1.6, rounds=1)
