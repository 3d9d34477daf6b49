"""The chance that each chunk of 512 samples holds speech."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt


def main(chunks: Iterator[np.ndarray], model: Path) -> Iterator[float]:
    io = pt.Computation.load(model, threads=1).bind()
    io["sr"], io["state"] = np.array(16_000), pt.zeros((2, 1, 128))
    io.carry({"stateN": "state"})
    window = np.zeros((1, 576), np.float32)
    for chunk in chunks:
        window[0, :64], window[0, 64:] = window[0, -64:], chunk
        yield io.run({"input": window})["output"].item()
