"""The chance of speech in each call that is ready. `windows` has each call's samples."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt


def main(ticks: Iterator[list[int]], path: Path, windows: np.ndarray) -> Iterator[list[float]]:
    model = pt.Computation.load(path, threads=1)
    streams = model.streams(
        {"stateN": "state"}, {"state": (2, 1, 128)}, slots=64, axes={"state": 1}
    )
    calls = [streams.open() for _ in windows]
    for ready in ticks:
        results = streams.run({calls[n]: {"input": windows[n], "sr": 16_000} for n in ready})
        yield [each["output"].numpy().item() for each in results.values()]
