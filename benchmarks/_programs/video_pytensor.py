"""The logits of each I420 frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt
from pytensor import image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def main(frames: Iterator[np.ndarray], model: Path) -> Iterator[np.ndarray]:
    pt.set_num_threads(1)
    recipe = image.Recipe(filter="opencv-linear", scale=1 / 255, mean=MEAN, std=STD)
    io = pt.Computation.load(model, threads=1).bind()
    batch = io.allocate("image", (1, 3, 224, 224), layout="NCHW")
    for frame in frames:
        recipe.write(batch, image.Frame(frame, "I420"))
        yield io.run()["logits"].numpy()
