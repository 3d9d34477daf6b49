"""A 25 MB frame through a multiprocessing queue, until the other process has answered.

The receiver reads the frame's first and last rows, drops it, and answers with their sum. A frame
"in place" was made where each contender would have it: in shared memory, for pytensor and PyTorch.
A "new" one is first allocated there, and copied from an ordinary array.

By hand, both sides keep one block of `multiprocessing.shared_memory` open. A new frame is copied
into it, and its name is sent.
"""

import math
import multiprocessing
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.queues import Queue
from multiprocessing.shared_memory import SharedMemory
from typing import Any

import numpy as np
import torch
import torch.multiprocessing  # It teaches every queue to send PyTorch's tensors by handle.

import pytensor as pt
from benchmarks import Row, compare
from benchmarks._copying import noise, use_one_thread

SHAPE = (2160, 3840, 3)


def _answer(frames: "Queue[Any]", answers: "Queue[int]") -> None:
    blocks: dict[str, SharedMemory] = {}
    while (frame := frames.get()) is not None:
        if isinstance(frame, str):
            if frame not in blocks:
                blocks[frame] = SharedMemory(frame)
            frame = np.ndarray(SHAPE, np.uint8, blocks[frame].buf)
        pixels = frame if isinstance(frame, np.ndarray) else frame.numpy()
        total = int(pixels[0].sum() + pixels[-1].sum())
        del frame, pixels
        answers.put(total)


def _comparisons(send: Callable[[object], int], block: SharedMemory) -> Iterator[Row]:
    array = noise(SHAPE, "uint8")

    def into_the_block() -> str:
        np.ndarray(SHAPE, np.uint8, block.buf)[...] = array
        return block.name

    def new_tensor() -> pt.Tensor:
        tensor = pt.empty(SHAPE, "uint8", allocator="shared")
        tensor.copy_from(array)
        return tensor

    def new_torch() -> Any:
        return torch.from_numpy(array).share_memory_()

    ours, theirs, name = new_tensor(), new_torch(), into_the_block()
    queue, by_hand = {"NumPy": lambda: send(array)}, "shared_memory, by hand"
    # The array is timed apart, or its copies would empty the caches for the others.
    slow = compare("", lambda: send(ours), queue)
    row = compare(
        "a frame in place",
        lambda: send(ours),
        {"PyTorch": lambda: send(theirs), by_hand: lambda: send(name)},
        speedup=1,
    )
    peers = {**slow.peers, **row.peers}
    yield replace(row, peers=peers, against="PyTorch", further_speedups={"NumPy": 10})
    row = compare(
        "a new frame each time",
        lambda: send(new_tensor()),
        {**queue, "PyTorch": lambda: send(new_torch()), by_hand: lambda: send(into_the_block())},
        speedup=1,
        effort=2,
    )
    yield replace(row, against="PyTorch")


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

    block = SharedMemory(create=True, size=math.prod(SHAPE))
    try:
        yield from _comparisons(send, block)
    finally:
        frames.put(None)
        receiver.join()
        block.close()
        block.unlink()
