"""The next token of each of several chats, one at a time, by an I/O binding for each."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def main(ticks: Iterator[None], path: Path, prompts: list[list[int]]) -> Iterator[list[int]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def chat(tokens: list[int]) -> Iterator[int]:
        io, length = session.io_binding(), len(tokens)
        io.bind_output("logits")
        cache = np.zeros((len(CACHE), 1, 3, 2048, 64), np.float32)
        for (present, past), array in zip(CACHE.items(), cache, strict=True):
            io.bind_cpu_input(past, array)
            io.bind_output(present, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        while True:
            ids, mask = np.array([tokens]), np.ones((1, length), np.int64)
            io.bind_cpu_input("input_ids", ids)
            io.bind_cpu_input("attention_mask", mask)
            session.run_with_iobinding(io)
            tokens, length = [int(io.get_outputs()[0].numpy().argmax())], length + 1
            yield tokens[0]

    chats = [chat(ids) for ids in prompts]
    for _ in ticks:
        yield [next(each) for each in chats]
