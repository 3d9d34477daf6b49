"""Runs of a tiny model that are awaited, beside `session.run` on asyncio's threads.

Each time is that of one run, of many that one task awaits in turn, or that several tasks share.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

import pytensor as pt
from benchmarks import Row, Work, compare
from benchmarks._sessions import onnx_model, session

_RUNS = 128
Call = Callable[[], Awaitable[np.ndarray]]


def _in_tasks(runner: asyncio.Runner, call: Call, tasks: int) -> Work:
    async def client() -> np.ndarray:
        for _ in range(_RUNS // tasks):
            result = await call()
        return result

    async def clients() -> object:
        return await asyncio.gather(*(client() for _ in range(tasks)))

    return lambda: runner.run(clients())


def rows(quick: bool) -> Iterator[Row]:
    data = onnx_model("(float[1,16] x) => (float[1,16] y) { y = Relu(x) }")
    inputs = {"x": np.linspace(-1, 1, 16, dtype=np.float32)[None]}
    plain, model = session(data), pt.Computation.load(data, threads=1)

    async def ours() -> np.ndarray:
        return (await model.run_async(inputs))["y"].numpy()

    async def to_thread() -> np.ndarray:
        return np.asarray((await asyncio.to_thread(plain.run, ["y"], inputs))[0])

    async def on_own_thread() -> np.ndarray:
        loop = asyncio.get_running_loop()
        return np.asarray((await loop.run_in_executor(thread, plain.run, ["y"], inputs))[0])

    with asyncio.Runner() as runner, ThreadPoolExecutor(1) as thread:
        for name, tasks in ("one task", 1), ("32 tasks", 32):
            peers = {
                "to_thread": _in_tasks(runner, to_thread, tasks),
                "an executor of one thread": _in_tasks(runner, on_own_thread, tasks),
            }
            row = compare(f"run_async, {name}", _in_tasks(runner, ours, tasks), peers, speedup=1)
            each = {peer: seconds / _RUNS for peer, seconds in row.peers.items()}
            yield replace(row, ours=row.ours / _RUNS, peers=each, against="to_thread")
