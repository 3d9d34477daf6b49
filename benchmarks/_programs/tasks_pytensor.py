"""The chance of speech in each call that is ready, with a task for each."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import pytensor as pt
from benchmarks._programs.tasks import serve


def main(ticks: Iterator[list[int]], path: Path, windows: np.ndarray) -> Iterator[list[float]]:
    model = pt.Computation.load(path, threads=1)
    streams = model.streams(
        {"stateN": "state"}, {"state": (2, 1, 128)}, slots=64, axes={"state": 1}
    )

    async def listen(line: asyncio.Queue[np.ndarray], answer: Callable[[float], None]) -> None:
        with streams.open() as call:
            while True:
                results = await call.run_async({"input": await line.get(), "sr": 16_000})
                answer(results["output"].numpy().item())

    return serve(ticks, windows, listen)
