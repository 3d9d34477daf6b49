"""A 25 MB frame through a multiprocessing queue, until the other process has answered.

The receiver reads the frame's first and last rows, drops it, and answers with their sum. A frame
"in place" was made where each contender would have it: in shared memory, for pytensor and PyTorch.
A "new" one is first allocated there, and copied from an ordinary array.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from multiprocessing.queues import Queue
from typing import Any

import numpy as np
import torch
import torch.multiprocessing  # It teaches every queue to send PyTorch's tensors by handle.

import pytensor as pt
from benchmarks import Row, compare
from benchmarks._copying import noise, use_one_thread

SHAPE = (2160, 3840, 3)


def _answer(frames: "Queue[Any]", answers: "Queue[int]") -> None:
    while (frame := frames.get()) is not None:
        pixels = frame if isinstance(frame, np.ndarray) else frame.numpy()
        total = int(pixels[0].sum() + pixels[-1].sum())
        del frame, pixels
        answers.put(total)


def _comparisons(send: Callable[[object], int]) -> Iterator[Row]:
    array = noise(SHAPE, "uint8")

    def new_tensor() -> pt.Tensor:
        tensor = pt.empty(SHAPE, "uint8", allocator="shared")
        tensor.copy_from(array)
        return tensor

    def new_torch() -> Any:
        return torch.from_numpy(array).share_memory_()

    ours, theirs = new_tensor(), new_torch()
    queue = {"NumPy": lambda: send(array)}
    yield compare("in place, beside a NumPy array", lambda: send(ours), queue, speedup=10)
    yield compare(
        "in place, beside torch.multiprocessing",
        lambda: send(ours),
        {"PyTorch": lambda: send(theirs)},
        speedup=1,
    )
    yield compare(
        "a new frame each time",
        lambda: send(new_tensor()),
        {**queue, "PyTorch": lambda: send(new_torch())},
        speedup=1,
        effort=2,
    )


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    context = multiprocessing.get_context("spawn")
    frames: Queue[Any] = context.Queue()
    answers: Queue[int] = context.Queue()
    receiver = context.Process(target=_answer, args=(frames, answers))
    receiver.start()

    def send(frame: object) -> int:
        frames.put(frame)
        return answers.get(timeout=120)

    try:
        yield from _comparisons(send)
    finally:
        frames.put(None)
        receiver.join()
