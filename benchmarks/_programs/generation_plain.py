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
    cache = dict.fromkeys(CACHE.values(), np.empty((1, 3, 0, 64), np.float32))

    def read(tokens: list[int], start: int) -> int:
        ids, mask = np.array([tokens]), np.ones((1, start + len(tokens)), np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, **cache}
        logits, *presents = session.run(["logits", *CACHE], feed)
        cache.update(zip(CACHE.values(), presents, strict=True))
        return int(logits.argmax())

    for start in range(0, len(text), 512):
        read(text[start : start + 512], start)
    after_text = dict(cache)
    for question in questions:
        cache.update(after_text)
        reply = [read(question, len(text))]
        while len(reply) < 24:
            reply.append(read(reply[-1:], len(text) + len(question) + len(reply) - 1))
        yield reply
