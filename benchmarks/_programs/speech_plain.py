"""The chance that each chunk of 512 samples holds speech."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime


def main(chunks: Iterator[np.ndarray], model: Path) -> Iterator[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    window = np.zeros((1, 576), np.float32)
    feed = {"input": window, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16_000)}
    for chunk in chunks:
        window[0, :64], window[0, 64:] = window[0, -64:], chunk
        chance, feed["state"] = session.run(["output", "stateN"], feed)
        yield chance.item()
