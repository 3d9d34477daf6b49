"""The chance of speech in each call that is ready, by a run for each."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime


def main(ticks: Iterator[list[int]], path: Path, windows: np.ndarray) -> Iterator[list[float]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    states, rate = list(np.zeros((len(windows), 2, 1, 128), np.float32)), np.array(16_000)
    for ready in ticks:
        chances = []
        for n in ready:
            feed = {"input": windows[n], "state": states[n], "sr": rate}
            chance, states[n] = session.run(["output", "stateN"], feed)
            chances.append(chance.item())
        yield chances
