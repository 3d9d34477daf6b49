"""The chance that each chunk of 512 samples holds speech, by two bindings that swap states."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import onnxruntime


def main(chunks: Iterator[np.ndarray], model: Path) -> Iterator[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    window, chance = np.zeros((1, 576), np.float32), np.zeros((1, 1), np.float32)
    states, rate = np.zeros((2, 2, 1, 128), np.float32), np.array(16_000)
    bindings = session.io_binding(), session.io_binding()
    for io, state, following in zip(bindings, states, states[::-1], strict=True):
        for name, array in ("input", window), ("state", state), ("sr", rate):
            io.bind_cpu_input(name, array)
        for name, array in ("output", chance), ("stateN", following):
            io.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    for chunk, io in zip(chunks, cycle(bindings)):
        window[0, :64], window[0, 64:] = window[0, -64:], chunk
        session.run_with_iobinding(io)
        yield chance.item()
