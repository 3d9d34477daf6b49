"""The logits of each photo, prepared as the model's `config.json` says."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt
from pytensor import image


def main(photos: Iterator[Path], model: Path, config: Path) -> Iterator[np.ndarray]:
    pt.set_num_threads(1)
    recipe = image.Recipe.from_file(config)
    io = pt.Computation.load(model, threads=1).bind()
    batch = io.allocate("image", (1, 3, 224, 224), layout="NCHW")
    for path in photos:
        recipe.write(batch, path)
        yield io.run()["logits"].numpy()
