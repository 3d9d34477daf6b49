"""The chance of speech in each call that is ready, by one run of rows that are stacked by hand."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime


def main(ticks: Iterator[list[int]], path: Path, windows: np.ndarray) -> Iterator[list[float]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    states, rate = np.zeros((2, len(windows), 128), np.float32), np.array(16_000)
    for ready in ticks:
        samples = np.concatenate([windows[n] for n in ready])  # They arrive one by one.
        feed = {"input": samples, "state": states.take(ready, axis=1), "sr": rate}
        chances, states[:, ready] = session.run(["output", "stateN"], feed)
        yield chances[:, 0].tolist()
