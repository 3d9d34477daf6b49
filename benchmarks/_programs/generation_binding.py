"""A reply of 24 tokens to each question on a long text, which is read only once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def main(questions: Iterator[list[int]], model: Path, text: list[int]) -> Iterator[list[int]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    io = session.io_binding()
    io.bind_output("logits")
    cache = np.zeros((len(CACHE), 1, 3, len(text) + 64, 64), np.float32)
    for (present, past), array in zip(CACHE.items(), cache, strict=True):
        io.bind_cpu_input(past, array)
        io.bind_output(present, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def read(tokens: list[int], start: int) -> int:
        ids, mask = np.array([tokens]), np.ones((1, start + len(tokens)), np.int64)
        io.bind_cpu_input("input_ids", ids)
        io.bind_cpu_input("attention_mask", mask)
        session.run_with_iobinding(io)
        return int(io.get_outputs()[0].numpy().argmax())

    for start in range(0, len(text), 512):
        read(text[start : start + 512], start)
    for question in questions:
        reply = [read(question, len(text))]
        while len(reply) < 24:
            reply.append(read(reply[-1:], len(text) + len(question) + len(reply) - 1))
        yield reply
