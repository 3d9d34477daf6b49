"""The chance of speech in each call that is ready, with a task for each that blocks the loop."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks._programs.tasks import serve


def main(ticks: Iterator[list[int]], path: Path, windows: np.ndarray) -> Iterator[list[float]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    async def listen(line: asyncio.Queue[np.ndarray], answer: Callable[[float], None]) -> None:
        state, rate = np.zeros((2, 1, 128), np.float32), np.array(16_000)
        while True:
            feed = {"input": await line.get(), "state": state, "sr": rate}
            chance, state = session.run(["output", "stateN"], feed)
            answer(chance.item())

    return serve(ticks, windows, listen)
