"""The next token of each of several chats, by one I/O binding whose rows are fixed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def main(ticks: Iterator[None], path: Path, prompts: list[list[int]]) -> Iterator[list[int]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    cache = np.zeros((len(CACHE), len(prompts), 3, 2048, 64), np.float32)

    def bind(rows: slice) -> onnxruntime.IOBinding:
        io = session.io_binding()
        io.bind_output("logits")
        for (present, past), array in zip(CACHE.items(), cache[:, rows], strict=True):
            io.bind_cpu_input(past, array)
            io.bind_output(present, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        return io

    def read(io: onnxruntime.IOBinding, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        io.bind_cpu_input("input_ids", ids)
        io.bind_cpu_input("attention_mask", mask)
        session.run_with_iobinding(io)
        return np.asarray(io.get_outputs()[0].numpy().argmax(axis=1, keepdims=True))

    lengths = np.array([len(ids) for ids in prompts])
    tokens = np.empty((len(prompts), 1), np.int64)
    for row, ids in enumerate(prompts):
        tokens[row] = read(bind(slice(row, row + 1)), np.array([ids]), lengths[row : row + 1])
    together = bind(slice(None))
    for _ in ticks:
        yield tokens[:, 0].tolist()
        lengths += 1
        tokens = read(together, tokens, lengths)
